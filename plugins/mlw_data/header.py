"""Finds the row of column names among the first rows of a sheet or a delimited file."""

import re
from collections.abc import Iterator, Sequence
from statistics import median_high

import mlflowlang as mlw

FIRST_ROWS = 100
"""How many rows are looked at."""
Row = Sequence[str]
_FIGURE = re.compile(r"[-+−($€£]*\s?[.,]?\d[\d.,'/:\s-]*([eE][-+]?\d+)?[%)€]?")
_YEAR = re.compile(r"(19|20)\d\d([-/]\d\d?){0,2}")
GAPS = ("", "?", "na", "n/a", "nan", "null")
_PREAMBLE = 30
_SHOWN_CHARACTERS = 40


def rows_to_see(reading: mlw.Reading) -> int:
    return FIRST_ROWS + (reading.header_row or 0) + (reading.skip_rows or 0)


def find_header(rows: Sequence[Row], reading: mlw.Reading) -> tuple[int, list[str], list[str]]:
    """The header's row number from 1, its cells and a note; with no header, 0 and blank cells."""
    if not any(cell.strip() for row in rows for cell in row):
        raise mlw.Problem("the file is empty")
    top = _Top([[cell.strip().lstrip("\ufeff") for cell in row] for row in rows])
    number = top.header() + 1 if reading.header_row is None else reading.header_row
    if not number:
        first = next((at for at in top.used if at >= (reading.skip_rows or 0)), top.used[0])
        return 0, [""] * len(rows[first]), []
    if number - 1 not in top.used:
        raise mlw.Problem(f"row {number} is empty, so it cannot be the header", at="header_row")
    if reading.skip_rows is None and top.is_second_header(number):
        message = f"row {number + 1} looks like a second header: {excerpt(top.rows[number])}"
        raise mlw.data.Question(message, {"skip_rows": 1}, {"skip_rows": 0})
    above = [top.rows[at] for at in top.used if at < number - 1]
    skipped = f"skipped {mlw.text.counted(len(above), 'row')} above it"
    notes = [f"the header is row {number}; {skipped}: {excerpt(above[0])}"] if above else []
    return number, list(rows[number - 1]), notes


def is_figure(cell: str) -> bool:
    """Whether it looks like a number or a date."""
    return bool(_FIGURE.fullmatch(cell))


def excerpt(row: Row) -> str:
    text = ", ".join(filter(None, row))
    return f'"{text}"' if len(text) <= _SHOWN_CHARACTERS else f'"{text[:_SHOWN_CHARACTERS]}..."'


class _Top:
    """The first rows, with positions from 0."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self.filled = [sum(map(bool, row)) for row in rows]
        self.used = [at for at, count in enumerate(self.filled) if count]
        self.usual = median_high(self.filled[at] for at in self.used[len(self.used) // 2 :])

    def header(self) -> int:
        at = next((at for at in self.used if self._is_wide(at)), self.used[0])
        if not self._names_figures(at):
            after_gaps = (n for n in self.used if at < n < _PREAMBLE and not self.filled[n - 1])
            at = next((later for later in after_gaps if self._starts(later, at)), at)
        if at and self.filled[at - 1] and not self._names_figures(at):
            is_title = self.filled[at - 1] == 1 and self.usual > 2
            if not (is_title or self.rows[at - 1][0].startswith(("#", "```"))):
                if self._has_words(at):
                    raise self._either(at - 1, at)
                at -= 1  # A header with several unnamed columns.
        names = self.rows[at]
        if at + 1 in self.used:
            distinct, below = len(set(names) - {""}), self.filled[at + 1]
            has_groups = distinct < min(self.usual, below) and self._names_figures(at + 1)
            may_be_title = len(names) < self.usual == below and self._has_words(at + 1)
            if has_groups or may_be_title:
                raise self._either(at, at + 1)
        if self._is_data(at) or self._recurs(at):
            skipped = {"skip_rows": at} if at > self.used[0] else {}
            message = f"row {at + 1} looks like data, not the names of columns: {excerpt(names)}"
            raise mlw.data.Question(message, {"header_row": 0, **skipped}, {"header_row": at + 1})
        return at

    def is_second_header(self, at: int) -> bool:
        """Whether the row has only words, such as units, that are foreign to their columns."""
        if at not in self.used or self.rows[at] == self.rows[at - 1] or not self._has_words(at):
            return False
        later = range(at + 1, len(self.rows))
        if any(
            self.rows[n] == self.rows[at] and self.rows[n - 1] != self.rows[at - 1] for n in later
        ):
            return False  # It recurs without the header above it, so it is data.
        figures, foreign = [], []
        for cell, values in self._columns(at, FIRST_ROWS):
            figures.append(len(values) > 1 and all(map(is_figure, values)))
            are_categories = len(values) >= 4 * len(set(values)) > 0 and cell not in values
            foreign += [figures[-1] or are_categories] if cell.lower() not in GAPS else []
        if any(figures):
            return 2 * sum(foreign) > len(foreign) or sum(foreign) >= max(2, len(foreign) / 4)
        return len(foreign) > 1 and all(foreign)

    def _recurs(self, at: int) -> bool:
        """Whether the row's words are among their columns' values. Ticks are, and nothing else."""
        words = [(c, set(v)) for c, v in self._columns(at, FIRST_ROWS) if c and not is_figure(c)]
        recurring = sum(values > {cell} for cell, values in words)
        return 4 * recurring >= max(1, len(words)) and not self._names_figures(at)

    def _columns(self, at: int, depth: int) -> Iterator[tuple[str, list[str]]]:
        """Each cell of the row, with the values below it. Repeats of the row are left out."""
        row = self.rows[at] if at < len(self.rows) else []
        below = [self.rows[later] for later in self.used if later > at][:depth]
        below = [other for other in below if other != row] or below
        for column, cell in enumerate(row):
            values = (other[column] for other in below if column < len(other))
            yield cell, [value for value in values if value.lower() not in GAPS]

    def _is_wide(self, at: int) -> bool:
        row, filled = self.rows[at], self.filled[at]
        if row[0].startswith("# "):  # A comment, which may have the right commas by chance.
            has_more = at + 1 in self.used and self.rows[at + 1][0].startswith("# ")
            if filled != self.usual or has_more or self._names_figures(at + 1):
                return False
        # Programs leave the name of an index column empty.
        return filled + (not row[0]) >= max(self.usual - 1, min(self.usual, 2))

    def _has_words(self, at: int) -> bool:
        return not any(map(is_figure, self.rows[at]))

    def _starts(self, at: int, earlier: int) -> bool:
        """Whether the table starts here, so that the rows from `earlier` on only describe it."""
        is_wider = max(self.filled[earlier:at]) < min(self.filled[at], self.usual)
        if self._names_figures(at):
            if not is_wider:
                raise self._either(earlier, at)
            return True
        is_wider &= at < self.used[-1]
        return is_wider and bool(self.rows[earlier][0]) and self._has_words(at)

    def _over_figures(self, at: int) -> list[str]:
        """The row's cells in the columns that hold only figures just below it."""
        columns = ((c, v) for c, v in self._columns(at, 10) if v and c.lower() not in GAPS)
        return [cell for cell, values in columns if all(map(is_figure, values))]

    def _names_figures(self, at: int) -> bool:
        cells = self._over_figures(at)
        return bool(cells) and not any(map(is_figure, cells))

    def _is_data(self, at: int) -> bool:
        cells = self._over_figures(at)
        if not cells or not all(map(is_figure, cells)):
            return False
        counts = cells == [str(int(cells[0] != "0") + n) for n in range(len(cells))]
        years = all(map(_YEAR.fullmatch, cells)) and len(set(cells)) == len(cells)
        return len(cells) == 1 or not (counts or years)

    def _either(self, at: int, later: int) -> mlw.data.Question:
        first, second = excerpt(self.rows[at]), excerpt(self.rows[later])
        message = f"the header could be row {at + 1} ({first}) or row {later + 1} ({second})"
        return mlw.data.Question(message, {"header_row": later + 1}, {"header_row": at + 1})
