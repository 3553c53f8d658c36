"""Decides what one column of text holds. Where it could be either of two things, it asks."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from mlflowlang.diagnostics import Problem
from mlflowlang.tables import categories, dates, numbers
from mlflowlang.tables.coding import Cells
from mlflowlang.tables.options import ColumnType, Reading

ALWAYS_MISSING = ("", "?")
MISSING_UNLESS_TEXT = ("na", "n/a", "nan", "null", "#n/a")
_BOOLEANS = {"true": True, "false": False}
_ANSWERS = _BOOLEANS | dict.fromkeys(("yes", "y", "t", "1", "1.0"), True)
_ANSWERS |= dict.fromkeys(("no", "n", "f", "0", "0.0"), False)
_THREE_PARTS = r"\w[-/., ]+\w+[-/., ]+\d"
"""As every date has."""
_PLAIN_WORD = re.compile(
    rf"(?!(?i:true|false|inf|n/?a$|nan$|null$)|.*{_THREE_PARTS})[A-Za-z][ -~]*(?<! )", re.A
)
_PLAIN_NUMBER = r"^-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?(e-?[0-9]+)?$"
_FEW_VALUES = 10
"""Up to this many different numbers may be the names of categories."""
_MOST_CATEGORIES = 50_000
_SHORT_LIST = 200


class Doubt(Problem):
    """A question about one cell. Whoever knows the rows' numbers says where it is."""

    def __init__(self, position: int, message: str, hint: str) -> None:
        super().__init__(message, hint)
        self.position = position


@dataclass
class Guess:
    """A typed column or, where the rest of the file must decide, one for each style."""

    column: pl.Series
    style: str | None = None
    """The decimal mark or the date order that the column shows."""
    choices: Mapping[str, pl.Series] = field(default_factory=dict)
    doubt: Doubt | None = None
    """What to ask if nothing decides between the choices."""
    mark: str = ""
    """The mark in the numbers that are in doubt."""
    note: str | None = None


def guess(cells: Cells, reading: Reading, wanted: ColumnType | None) -> Guess:
    if wanted in (None, "text") and _are_plain_words(cells.words, reading):
        return Guess(cells.column)
    if wanted in (None, "number") and (found := _plain_numbers(cells, reading)):
        return found
    return _Column(cells, reading).typed(wanted)


def _plain_numbers(cells: Cells, reading: Reading) -> Guess | None:
    """A short cut for numbers as programs write them, where they can be read in only one way."""
    words = cells.words
    if reading.decimal == "," or reading.date_format or not words.count():
        return None
    if not numbers.all_match(words, _PLAIN_NUMBER):
        return None
    if reading.missing and words.is_in(list(reading.missing)).any():
        return None
    parsed = numbers.plain(words)
    if parsed.dtype.is_integer():
        return Guess(cells.spread(parsed))
    is_clear = words.str.contains(numbers.DECIMAL_POINT).any()
    return Guess(cells.spread(parsed), ".") if is_clear else None


def _are_plain_words(words: pl.Series, reading: Reading) -> bool:
    """A short cut for the commonest text: a few tidy words, with nothing to change or to ask."""
    if not 0 < len(words) <= _SHORT_LIST or reading.fold_case or reading.date_format:
        return False
    listed = words.to_list()
    return (
        all(len(word) < 40 and _PLAIN_WORD.fullmatch(word) for word in listed)
        and set(reading.missing).isdisjoint(listed)
        and not categories.have_twins(listed)
    )


def _without(words: pl.Series, unwanted: pl.Series) -> pl.Series:
    return words.set(unwanted.fill_null(False), None) if unwanted.any() else words


class _Column:
    def __init__(self, cells: Cells, reading: Reading) -> None:
        self.cells = cells
        self.reading = reading
        self.name = cells.column.name
        self.key = self.name if self.name.isidentifier() else f'"{self.name}"'
        words = cells.words.str.strip_chars()
        if (words.str.len_bytes() != words.str.len_chars()).any():
            words = words.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)
        if words.str.contains("\r", literal=True).any():
            words = words.str.replace_all(r"\r\n?", "\n")
        self.words = _without(words, words.is_in([*ALWAYS_MISSING, *reading.missing]))
        short = self.words.str.len_bytes() <= max(map(len, MISSING_UNLESS_TEXT))
        spellings = self.words.filter(short).unique()
        gaps = spellings.filter(spellings.str.to_lowercase().is_in(MISSING_UNLESS_TEXT))
        self.values = _without(self.words, self.words.is_in(gaps.to_list()))
        """The words that are not missing, should this turn out not to be text."""

    def typed(self, wanted: ColumnType | None) -> Guess:
        if wanted == "text":
            return self._text(asks=False)
        if wanted:
            parse = {"number": self._numbers, "date": self._dates, "boolean": self._booleans}
            found = parse[wanted](True)
            assert found is not None
            return found
        if not self.words.count():
            return Guess(self.cells.spread(self.words.cast(pl.Float64)))
        if not self.values.count():
            return self._text(asks=False)
        written_as = self.reading.date_format
        if written_as and self._fits(dates.by_format(self.values, written_as)):
            return self.typed("date")
        sample = self.values.drop_nulls()
        sample = sample.gather_every(max(1, len(sample) // _SHORT_LIST))
        found = self._booleans(False) if len(sample) < _SHORT_LIST else None
        if not found and sample.str.contains(_THREE_PARTS).mean() > 0.3:  # type: ignore[operator]
            found = self._dates(False)
        if not found and sample.str.contains(r"^[^\p{L}\d]*\d").mean() > 0.2:  # type: ignore[operator]
            found = self._numbers(False)
        return found or self._text(asks=True)

    def _booleans(self, forced: bool) -> Guess | None:
        spellings = _ANSWERS if forced else _BOOLEANS
        lower = self.values.str.to_lowercase()
        if not forced and not lower.is_in(list(spellings)).all():
            return None
        truths = lower.replace_strict(spellings, default=None, return_dtype=pl.Boolean)
        if not self._fits(truths):
            raise self._stray(truths, "true or false")
        return Guess(self.cells.spread(truths))

    def _numbers(self, forced: bool) -> Guess | None:
        values = self.values
        if not forced and (values.str.contains(numbers.CODE).any() or numbers.too_long(values)):
            return None
        if not (forced or self.reading.decimal) and numbers.all_match(values, numbers.ADDRESS):
            return None
        marks = [self.reading.decimal] if self.reading.decimal else list(numbers.MARKS)
        parsed = {marks[0]: numbers.parse(values, marks[0])}
        if not parsed[marks[0]].count() and (unit := numbers.unit_of(values)):
            if not forced:
                return self._ask_about_unit(unit)
            values = values.str.strip_suffix(unit).str.strip_chars_end()
            parsed = {marks[0]: numbers.parse(values, marks[0])}
        marked = values.filter(values.str.contains("[.,]"))
        either_way = marked.str.contains(numbers.EITHER_WAY).all()
        if len(marks) > 1 and len(marked) and (either_way or not self._fits(parsed["."])):
            parsed[","] = numbers.parse(values, ",")
        found = self._styled(parsed, "a number", forced, self._ask_about_marks)
        if found and not len(marked):
            found.style = None
        elif found and found.choices:
            found.mark = "." if marked.str.contains(".", literal=True).any() else ","
        if found and values.str.ends_with("%").any():
            found.note = f'"{self.name}" is read as fractions: 15% is 0.15'
        return found

    def _dates(self, forced: bool) -> Guess | None:
        values, written_as = self.values, self.reading.date_format
        if forced and values.count() and not written_as and self._fits(numbers.plain(values)):
            counted = {"": dates.from_numbers(numbers.plain(values))}
            return self._styled(counted, "a date", forced, self._ask_about_order)
        has_order = values.str.contains(r"^(\p{L}+,\s)?\d\d?[-/.]\s?\d\d?[-/.]").any()
        orders = [dates.order_of(written_as)] if written_as else dates.ORDERS[: 1 + has_order]
        parsed = {order: dates.parse(values, order, written_as) for order in orders}
        if not values.str.contains("[-/]").any() and self._fits(parsed[orders[0]]):
            parsed = {orders[0]: parsed[orders[0]]}  # With dots, the day comes first.
        found = self._styled(parsed, "a date", forced, self._ask_about_order)
        unsure = values.str.contains(r"^[0-2]\d-\d\d-([0-2]\d|3[01])(\s|$)")
        if found and not written_as and unsure.any() and unsure.all():
            hint = 'say which, as in date_format = "%d-%m-%y" or "%y-%m-%d"'
            raise self._doubt(unsure, "could have its year first or last", hint)
        if found and not has_order:
            found.style = None
        return found

    def _styled(
        self,
        parsed: Mapping[str, pl.Series],
        what: str,
        forced: bool,
        ask: Callable[[pl.Series, bool], Doubt],
    ) -> Guess | None:
        """Choose among the ways of reading the column; None if it is text after all."""
        fitting = {style: values for style, values in parsed.items() if self._fits(values)}
        first, last = next(iter(parsed.values())), next(reversed(list(parsed.values())))
        if len(fitting) == 2:
            if not (first != last).any():
                return Guess(self.cells.spread(first))
            choices = {style: self.cells.spread(values) for style, values in fitting.items()}
            return Guess(self.cells.column, choices=choices, doubt=ask(first != last, False))
        for style, values in fitting.items():
            return Guess(self.cells.spread(values), style)
        best = first if first.count() >= last.count() else last
        if (first.is_not_null() | last.is_not_null()).sum() == self.values.count():
            raise ask(self._unread(best), True)
        if forced or self._has_strays(best):
            raise self._stray(best, what)
        return None

    def _has_strays(self, parsed: pl.Series) -> bool:
        """Whether the unread words look like slips, and not like values of a column of text."""
        unread = self._unread(parsed)
        strays, read = len(self.cells.rows(unread)), len(self.cells.rows(parsed.is_not_null()))
        words = self.values.filter(unread).unique()
        if parsed.drop_nulls().n_unique() > _FEW_VALUES:
            return strays * 4 <= read or (len(words) <= 3 and strays <= 2 * read)
        if strays >= 3 and len(words) <= 2 and words.str.contains(r"\d").all():
            return False  # Such as 1, 2 and 3+.
        return strays * 9 <= read or (strays == 1 and read >= 2)

    def _text(self, asks: bool) -> Guess:
        words, fold, note = self.words, self.reading.fold_case, None
        if fold or (asks and fold is None and words.approx_n_unique() <= _MOST_CATEGORIES):  # type: ignore[operator]
            distinct = words.drop_nulls().unique().to_list()
            known = self.reading.spellings.get(self.name, ())
            if known or categories.have_twins(distinct):
                words, note = self._folded(known)
        if words.equals(self.cells.words):
            return Guess(self.cells.column)
        return Guess(self.cells.spread(words), note=note)

    def _folded(self, known: Sequence[str]) -> tuple[pl.Series, str | None]:
        column = self.cells.spread(self.words).drop_nulls()
        commonest = column.unique(maintain_order=True).gather(
            (-column.unique_counts().cast(pl.Int64).to_numpy()).argsort(kind="stable")
        )
        usual = categories.respellings(commonest.to_list(), known)
        if not usual:
            return self.words, None
        if self.reading.fold_case:
            word = next(iter(usual))
            more = f", and {len(usual) - 1:,} more like it" if len(usual) > 1 else ""
            note = f'"{word}" in "{self.name}" is read as "{usual[word]}"{more}'
            return self.words.replace(usual), note
        if len(commonest) - len(usual) > max(len(column) // 2, min(len(column) - 1, _FEW_VALUES)):
            return self.words, None  # Free text, not categories.
        chosen = self.words.is_in(list(usual))
        twin = usual[self._first(chosen)[1]]
        hint = "merge such categories with fold_case = true, or keep them with fold_case = false"
        raise self._doubt(chosen, f'differs from "{twin}" only in case or punctuation', hint)

    def _ask_about_unit(self, unit: str) -> Guess | None:
        distinct, rows = self.values.drop_nulls().n_unique(), self.cells.column.count()
        if distinct <= _FEW_VALUES and (distinct < 3 or 2 * distinct <= rows):
            return None
        hint = (
            f'drop the unit with types {{ {self.key} = "number" }},'
            f' or keep it with types {{ {self.key} = "text" }}'
        )
        raise self._doubt(self.values.is_not_null(), f'is a number with the unit "{unit}"', hint)

    def _ask_about_marks(self, chosen: pl.Series, mixed: bool) -> Doubt:
        if mixed:
            return self._mixed(chosen, "has another decimal mark than the rest")
        hint = 'say which is the decimal mark: decimal = "." or decimal = ","'
        return self._doubt(chosen, "could have decimals or thousands", hint)

    def _ask_about_order(self, chosen: pl.Series, mixed: bool) -> Doubt:
        if mixed:
            return self._mixed(chosen, "has its day and month in another order than the rest")
        hint = 'say which: date_format = "%d/%m/%Y" or date_format = "%m/%d/%Y"'
        return self._doubt(chosen, "could have the day or the month first", hint)

    def _mixed(self, chosen: pl.Series, predicate: str) -> Doubt:
        hint = f'write them all one way, or keep them with types {{ {self.key} = "text" }}'
        return self._doubt(chosen, predicate, hint)

    def _stray(self, parsed: pl.Series, what: str) -> Doubt:
        unread = self._unread(parsed)
        position, word = self._first(unread)
        if self.reading.expected:
            hint = "correct it, or leave it empty if it is missing"
        else:
            hint = f'correct it, or add missing = ["{_shortened(word)}"]'
            hint += f', or read the column with types {{ {self.key} = "text" }}'
        if what == "a date":
            hint += "; date_format names another spelling"
        elif self.reading.decimal:
            hint += f'; decimal is "{self.reading.decimal}"'
        return Doubt(position, f'"{_shortened(word)}" is not {what}', hint)

    def _doubt(self, chosen: pl.Series, predicate: str, hint: str) -> Doubt:
        position, word = self._first(chosen)
        return Doubt(position, f'"{_shortened(word)}" {predicate}', hint)

    def _first(self, chosen: pl.Series) -> tuple[int, str]:
        position = int(self.cells.rows(chosen)[0])
        return position, self.cells.spread(self.words)[position]

    def _fits(self, parsed: pl.Series) -> bool:
        return parsed.null_count() == self.values.null_count()

    def _unread(self, parsed: pl.Series) -> pl.Series:
        return parsed.is_null() & self.values.is_not_null()


def _shortened(word: str) -> str:
    return word if len(word) <= 60 else f"{word[:57]}..."
