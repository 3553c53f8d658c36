"""Finds the row of column names among the first rows of a sheet or a delimited file."""

import re
from collections.abc import Sequence
from statistics import median_high

import mlflowlang as mlw

FIRST_ROWS = 100
"""How many rows are looked at."""
Row = Sequence[str]
_FIGURE = re.compile(r"[-+−($€£]*\s?[.,]?\d[\d.,'/:\s-]*([eE][-+]?\d+)?[%)€]?")
_YEAR = re.compile(r"(19|20)\d\d([-/]\d\d?){0,2}")
_GAPS = ("", "?", "na", "n/a", "nan", "null")
_LONGEST_PREAMBLE = 30
_SHOWN_CHARACTERS = 40


def find_header(rows: Sequence[Row], reading: mlw.Reading) -> tuple[int, list[str]]:
    """The header's row number, from 1 (0 if there is none), and a note on what is above it."""
    rows = [[cell.strip() for cell in row] for row in rows]
    if not any(map(any, rows)):
        raise mlw.Problem("the file is empty")
    number = _Top(rows).header() + 1 if reading.header_row is None else reading.header_row
    if number and (number > len(rows) or not any(rows[number - 1])):
        raise mlw.Problem(f"row {number} is empty, so it cannot be the header", at="header_row")
    above = [row for row in rows[: max(0, number - 1)] if any(row)]
    if not above:
        return number, []
    skipped = mlw.counted(len(above), "row")
    return number, [f"the header is row {number}; skipped {skipped} above it: {excerpt(above[0])}"]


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
            at = next((later for later in self._after_gaps(at) if self._starts(later, at)), at)
        if at and self.filled[at - 1] and not self._names_figures(at):
            is_title = self.filled[at - 1] == 1 and self.usual > 2
            if not (is_title or self.rows[at - 1][0].startswith(("#", "```"))):
                if not any(map(is_figure, self.rows[at])):
                    raise self._either(at - 1, at)
                at -= 1  # A header with several unnamed columns.
        names = self.rows[at]
        has_groups = len(set(names) - {""}) < self.usual and self._names_figures(at + 1)
        if has_groups and self.filled[at + 1] > len(set(names) - {""}):
            raise self._either(at, at + 1)
        if len(names) < self.usual and self._is_words(at + 1):  # Perhaps a title with a comma.
            raise self._either(at, at + 1)
        if self._is_data(at):
            raise mlw.Problem(
                f"row {at + 1} looks like data, not the names of columns: {excerpt(names)}",
                f"say header_row = 0 if there is no header, or header_row = {at + 1} if this is it",
            )
        return at

    def _is_wide(self, at: int) -> bool:
        row, filled = self.rows[at], self.filled[at]
        if row[0].startswith("# ") and (filled != self.usual or self._is_in_comments(at)):
            return False
        # Programs leave the name of an index column empty.
        return filled + (not row[0]) >= max(self.usual - 1, min(self.usual, 2))

    def _is_in_comments(self, at: int) -> bool:
        """Whether another comment, or a header, follows a line that has commas only by chance."""
        below = self.rows[at + 1 : at + 2]
        return any(row[:1] and row[0].startswith("# ") for row in below) or self._names_figures(
            at + 1
        )

    def _is_words(self, at: int) -> bool:
        return self.filled[at : at + 1] == [self.usual] and not any(map(is_figure, self.rows[at]))

    def _after_gaps(self, start: int) -> list[int]:
        return [
            at for at in self.used if start < at < _LONGEST_PREAMBLE and not self.filled[at - 1]
        ]

    def _starts(self, at: int, earlier: int) -> bool:
        """Whether the table starts here, so that the rows from `earlier` on only describe it."""
        is_wider = max(self.filled[earlier:at]) < min(self.filled[at], self.usual)
        if self._names_figures(at):
            if not is_wider:
                raise self._either(earlier, at)
            return True
        is_wider &= at < self.used[-1]
        return is_wider and bool(self.rows[earlier][0]) and not any(map(is_figure, self.rows[at]))

    def _over_figures(self, at: int) -> list[str]:
        """The row's cells in the columns that hold only figures just below it."""
        below = [self.rows[later] for later in self.used if later > at][:10]
        cells = []
        for column, cell in enumerate(self.rows[at] if below else ()):
            values = [
                r[column] for r in below if column < len(r) and r[column].lower() not in _GAPS
            ]
            if values and all(map(is_figure, values)) and cell.lower() not in _GAPS:
                cells.append(cell)
        return cells

    def _names_figures(self, at: int) -> bool:
        cells = self._over_figures(at)
        return bool(cells) and not any(map(is_figure, cells))

    def _is_data(self, at: int) -> bool:
        cells = self._over_figures(at)
        if not cells or not all(map(is_figure, cells)):
            return False
        counts = len(cells) > 1 and cells == [
            str(int(cells[0] != "0") + n) for n in range(len(cells))
        ]
        years = all(map(_YEAR.fullmatch, cells)) and len(set(cells)) == len(cells)
        return not (counts or (years and len(cells) > 1))

    def _either(self, at: int, later: int) -> mlw.Problem:
        first, second = excerpt(self.rows[at]), excerpt(self.rows[later])
        return mlw.Problem(
            f"the header could be row {at + 1} ({first}) or row {later + 1} ({second})",
            f"say which, as in header_row = {later + 1}",
        )
