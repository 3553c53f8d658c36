"""Decides what one column of text holds. Where it could be either of two things, it asks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, cast

import polars as pl

from mlflowlang.tables import categories, dates, numbers
from mlflowlang.tables.coding import Cells
from mlflowlang.tables.options import ColumnType, RawTable, Reading
from mlflowlang.tables.questions import Options, Question

Wanted = ColumnType | Literal["declared text"] | None
"""Declared text is never a number, but is looked over as any other text is."""
MISSING_UNLESS_TEXT = ("na", "n/a", "nan", "-nan", "+nan", "null", "#n/a")
_ANSWERS = dict.fromkeys(("true", "yes", "y", "t", "1", "1.0"), True)
_ANSWERS |= dict.fromkeys(("false", "no", "n", "f", "0", "0.0"), False)
_LIKE_DATE = r"^(\p{L}+,\s)?\w+[-/., ]+\w+[-/., ]+\d"
_LIKE_NUMBER = r"^[^\p{L}\d]*\d|^[-+]?(?i:inf)"
_PLAIN_WORD = re.compile(
    r"(?!(?i:true|false|inf|n/?a$|nan$|null$)|.*[-/., ]\w+[-/., ]+\d)[A-Za-z][ -~]*(?<! )", re.A
)
_PLAIN_NUMBER = r"^-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?(e-?[0-9]+)?$"
_SORT_CODE = r"^\d\d-\d\d-\d\d$"
_YEAR_AT_EITHER_END = r"^[0-2]\d-\d\d-([0-2]\d|3[01])(\s|$)"
_TWO_WAYS = {
    "a number": ("could have decimals or thousands", "decimal", ".", ","),
    "a date": ("could have the day or the month first", "date_format", "%d/%m/%Y", "%m/%d/%Y"),
}
_FEW_VALUES = 10
"""Up to this many different numbers may be the names of categories."""
_MOST_CATEGORIES = 50_000
_SHORT_LIST = 200


@dataclass
class Guess:
    """A typed column or, where the rest of the file must decide, one for each style."""

    column: pl.Series
    style: str | None = None
    """The decimal mark or the date order that the column shows."""
    choices: Mapping[str, pl.Series] = field(default_factory=dict)
    doubt: Question | None = None
    """What to ask if nothing decides between the choices."""
    mark: str = ""
    """The mark in the numbers that are in doubt."""
    note: str | None = None


def guess(name: str, cells: Cells, reading: Reading, raw: RawTable, wanted: Wanted) -> Guess:
    if wanted in (None, "text", "declared text") and _are_plain_words(cells.words, reading):
        return Guess(cells.column)
    if wanted in (None, "number") and (found := plain_numbers(cells, reading)):
        return found
    try:
        return _Column(name, cells, reading, raw).typed(wanted)
    except Question as question:
        return Guess(cells.column, doubt=question)


def plain_numbers(cells: Cells, reading: Reading) -> Guess | None:
    """A short cut for numbers as programs write them, where they can be read in only one way."""
    words = cells.words
    if reading.decimal == "," or reading.date_format or not words.count():
        return None
    if not numbers.all_match(words, _PLAIN_NUMBER):
        return None
    if reading.missing and words.is_in(list(reading.missing)).any():
        return None
    if (parsed := numbers.plain(words)).dtype.is_integer():
        return Guess(cells.spread(parsed))
    is_clear = any(w.str.contains(numbers.DECIMAL_POINT).any() for w in (words.head(200), words))
    return Guess(cells.spread(parsed), ".") if is_clear else None


def _are_plain_words(words: pl.Series, reading: Reading) -> bool:
    """A short cut for the commonest text: a few tidy words, or keys such as ID17."""
    if not len(words) or reading.fold_case or reading.date_format:
        return False
    if len(words) > _SHORT_LIST:
        are_keys = not reading.missing and numbers.all_match(words, "^[A-Za-z]+[0-9]+$")
        return are_keys and _are_too_many_to_fold(words)
    listed = words.to_list()
    return (
        all(len(word) < 40 and _PLAIN_WORD.fullmatch(word) for word in listed)
        and set(reading.missing).isdisjoint(listed)
        and not categories.have_twins(listed)
    )


def _are_too_many_to_fold(words: pl.Series) -> bool:
    return cast(int, words.approx_n_unique()) > _MOST_CATEGORIES


def _without(words: pl.Series, unwanted: pl.Series) -> pl.Series:
    return words.set(unwanted.fill_null(False), None) if unwanted.any() else words


class _Column:
    def __init__(self, name: str, cells: Cells, reading: Reading, raw: RawTable) -> None:
        self.name, self.cells, self.reading, self.raw = name, cells, reading, raw
        words = cells.words.str.strip_chars()
        if (words.str.len_bytes() != words.str.len_chars()).any():
            words = words.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)
        if words.str.contains("\r", literal=True).any():
            words = words.str.replace_all(r"\r\n?", "\n")
        always = [""] if name in raw.types else ["", "?"]
        self.words = _without(words, words.is_in([*always, *reading.missing]))
        short = self.words.filter(self.words.str.len_bytes() <= 4).unique()
        gaps = short.filter(short.str.to_lowercase().is_in(MISSING_UNLESS_TEXT))
        self.values = _without(self.words, self.words.is_in(gaps.to_list()))
        """The words that are not missing, should this turn out not to be text."""

    def typed(self, wanted: Wanted) -> Guess:
        written_as, values = self.reading.date_format, self.values
        parsers = {"number": self._numbers, "date": self._dates, "boolean": self._booleans}
        if wanted in parsers:
            return parsers[wanted](True) or self._text(asks=False)
        if not (wanted or self.words.count()):
            return Guess(self.cells.spread(self.words.cast(pl.Float64)))
        if wanted == "text" or not values.count():
            return self._text(asks=False)
        if written_as and self._fits(dates.by_format(values, written_as)):
            return self.typed("date")
        if not wanted and numbers.all_match(values, "^(?i-u:true|false)$"):
            return self.typed("boolean")
        found = None
        if (written_as or not wanted) and self._could_be(_LIKE_DATE):
            found = self._dates(False)
        if not (found or wanted) and self._could_be(_LIKE_NUMBER):
            found = self._numbers(False)
        found = found or self._text(asks=True)
        if wanted and numbers.all_match(values, _PLAIN_NUMBER):
            found.note = f'"{self.name}" is text, as in the file; `types` can make it a number'
        return found

    def _could_be(self, pattern: str) -> bool:
        """Whether a third of the rows match. With fewer, the rest cannot count as strays."""
        like = self.values.str.contains(pattern)
        return like.all() or (like.any() and 2 * self._count(like) >= self._count(~like))

    def _booleans(self, forced: bool) -> Guess | None:
        lower = self.values.str.to_lowercase()
        truths = lower.replace_strict(_ANSWERS, default=None, return_dtype=pl.Boolean)
        return self._styled({"": truths}, "true or false", forced)

    def _numbers(self, forced: bool) -> Guess | None:
        values, decimal = self.values, self.reading.decimal
        if not forced and numbers.are_codes(values, decimal):
            return None
        parsed = numbers.parse(values, decimal or ".")
        if not parsed.count() and (unit := numbers.unit_of(values)):
            if not forced:
                self._ask_about_unit(unit)
                return None
            values = values.str.strip_suffix(unit).str.strip_chars_end()
            parsed = numbers.parse(values, decimal or ".")
        marked = values.filter(values.str.contains("[.,]"))
        if not (forced or len(marked)) and self._fits(parsed):
            codes = values.str.contains(numbers.WITH_EXPONENT)
            if codes.any() and not values.str.contains("[-+]").any():
                raise self._ask(codes, "could be a code or a number", *self._as("text", "number"))
        has_commas = "," in self.raw.english_marks
        if not forced and decimal != "," and numbers.may_be_ticks(marked, has_commas):
            return None if decimal else self._ticks()
        ways = {decimal or ".": parsed}
        either_way = marked.str.contains(numbers.EITHER_WAY).all()
        if not decimal and len(marked) and (either_way or not self._fits(parsed)):
            ways[","] = numbers.parse(values, ",")
        if found := self._styled(ways, "a number", forced):
            found.style = found.style if len(marked) else None
            found.mark = "" if not found.choices else "." if "." in marked[0] else ","
            if values.str.ends_with("%").any():
                found.note = f'"{self.name}" is read as fractions: 15% is 0.15'
        return found

    def _ticks(self) -> Guess | None:
        if not self._fits(parsed := numbers.parse(self.values, ",")):
            return None
        lists, choices = self.values.str.contains(","), (*self._as("text"), {"decimal": ","})
        doubt = self._ask(lists, "could be a list of answers or a decimal", *choices)
        ways = {".": self.cells.spread(self.words), ",": self.cells.spread(parsed)}
        return Guess(self.cells.column, choices=ways, doubt=doubt)

    def _ask_about_unit(self, unit: str) -> None:
        distinct, rows = self.values.drop_nulls().n_unique(), self.cells.column.count()
        if distinct > _FEW_VALUES or 3 <= distinct > rows / 2:
            predicate = f'is a number with the unit "{unit}"'
            raise self._ask(self.values.is_not_null(), predicate, *self._as("number", "text"))

    def _dates(self, forced: bool) -> Guess | None:
        values, written_as = self.values, self.reading.date_format
        if forced and values.count() and not written_as and self._fits(numbers.plain(values)):
            return self._styled({"": dates.from_numbers(numbers.plain(values))}, "a date", forced)
        has_order = values.str.contains(r"^(\p{L}+,\s)?\d\d?[-/.]\s?\d\d?[-/.]").any()
        orders = [dates.order_of(written_as)] if written_as else dates.ORDERS[: 1 + has_order]
        ways = {order: dates.parse(values, order, written_as) for order in orders}
        if not values.str.contains("[-/]").any() and self._fits(ways[orders[0]]):
            ways = {orders[0]: ways[orders[0]]}  # With dots, the day comes first.
        short = dates.have_short_years(values, written_as)
        if first_year := self.reading.first_year:
            ways = {order: dates.from_year(ways[order], short, first_year) for order in ways}
        if found := self._styled(ways, "a date", forced):
            if short.any():
                found.note = self._short_years(ways[found.style or orders[0]], short, forced)
            found.style = found.style if has_order else None
        return found

    def _short_years(self, moments: pl.Series, short: pl.Series, forced: bool) -> str:
        """Ask what two digits for the year leave open, or give a note on how they were read."""
        values, years = self.values, moments.dt.year()
        if not (forced or dates.is_date_name(self.name)) and numbers.all_match(values, _SORT_CODE):
            raise self._ask(short, "could be a code or a date", *self._as("text", "date"))
        if not self.reading.date_format and numbers.all_match(values, _YEAR_AT_EITHER_END):
            formats = ({"date_format": each} for each in ("%d-%m-%y", "%y-%m-%d"))
            raise self._ask(short, "could have its year first or last", *formats)
        late = short & (years > (last := dates.last_likely_year(self.name)))
        if self.reading.first_year is None and late.any():
            choices = {"first_year": last - 99}, {"first_year": 1970}
            raise self._ask(late, "could be in the last century or in this one", *choices)
        return f'the years of "{self.name}" are read as {years.min()!s} to {years.max()!s}'

    def _styled(self, ways: Mapping[str, pl.Series], what: str, forced: bool) -> Guess | None:
        """Choose among the ways of reading the column; None if it is text after all."""
        fitting = {style: values for style, values in ways.items() if self._fits(values)}
        first, last = next(iter(ways.values())), next(reversed(list(ways.values())))
        if len(fitting) == 2:
            if not (first != last).any():
                return Guess(self.cells.spread(first))
            predicate, option, *answers = _TWO_WAYS[what]
            doubt = self._ask(first != last, predicate, *({option: each} for each in answers))
            choices = {style: self.cells.spread(values) for style, values in fitting.items()}
            return Guess(self.cells.column, choices=choices, doubt=doubt)
        for style, values in fitting.items():
            return Guess(self.cells.spread(values), style or None)
        best = first if first.count() >= last.count() else last
        unread = best.is_null() & self.values.is_not_null()
        if (first.is_not_null() | last.is_not_null()).sum() == self.values.count():
            raise self._ask(unread, f"is {what} in another style than the rest", *self._as("text"))
        if forced or self._are_strays(unread, best):
            raise self._stray(unread, what)
        return None

    def _are_strays(self, unread: pl.Series, parsed: pl.Series) -> bool:
        """Whether the unread words look like slips, and not like values of a column of text."""
        strays, read = self._count(unread), self._count(parsed.is_not_null())
        words = self.values.filter(unread).unique()
        if parsed.drop_nulls().n_unique() > _FEW_VALUES:
            return strays * 4 <= read or (len(words) <= 3 and strays <= 2 * read)
        if strays >= 3 and len(words) <= 2 and words.str.contains(r"\d").all():
            return False  # Such as 1, 2 and 3+.
        return strays * 9 <= read or (strays == 1 and read >= 2)

    def _stray(self, unread: pl.Series, what: str) -> Question:
        words, choices = self.values.filter(unread).unique().sort(), self._as("text")
        if len(words) <= _FEW_VALUES and not unread.all() and len("".join(words)) < 2_000:
            # A word with a digit in it is more likely a value than a mark for a gap.
            choices.insert(int(words.str.contains(r"\d").any()), {"missing": words.to_list()})
        question = self._ask(unread, f"is not {what}", *([] if self.reading.expected else choices))
        advice = "correct it, or leave it empty if it is missing"
        question.hint = f"{question.hint}, or correct it" if question.hint else advice
        if what == "a date":
            question.hint += "; date_format names another spelling"
        elif self.reading.decimal:
            question.hint += f'; decimal is "{self.reading.decimal}"'
        return question

    def _text(self, asks: bool) -> Guess:
        words, fold, note = self.words, self.reading.fold_case, None
        if fold or (asks and fold is None and not _are_too_many_to_fold(words)):
            known = self.reading.spellings.get(self.name, ())
            if known or categories.have_twins(words.drop_nulls().unique().to_list()):
                words, note = self._folded(known)
        is_same = words.equals(self.cells.words)
        return Guess(self.cells.column if is_same else self.cells.spread(words), note=note)

    def _folded(self, known: Sequence[str]) -> tuple[pl.Series, str | None]:
        column = self.cells.spread(self.words).drop_nulls()
        counts = column.unique_counts().cast(pl.Int64).to_numpy()
        commonest = column.unique(maintain_order=True).gather((-counts).argsort(kind="stable"))
        if not (usual := categories.respellings(commonest.to_list(), known)):
            return self.words, None
        word = next(iter(usual))
        if self.reading.fold_case:
            more = f", and {len(usual) - 1:,} more like it" if len(usual) > 1 else ""
            note = f'"{word}" in "{self.name}" is read as "{usual[word]}"{more}'
            return self.words.replace(usual), note
        if len(commonest) - len(usual) > max(len(column) // counts.min() // 2, _FEW_VALUES):
            return self.words, None  # Free text, not categories.
        predicate = f'differs from "{usual[word]}" only in case or punctuation, so they may be one'
        raise self._ask(self.words == word, predicate, {"fold_case": True}, {"fold_case": False})

    def _ask(self, chosen: pl.Series, predicate: str, *choices: Options) -> Question:
        """A question about the first cell that holds one of the chosen words."""
        position = int(self.cells.rows(chosen)[0])
        word = self.cells.spread(self.words)[position]
        shown = word if len(word) <= 60 else f"{word[:57]}..."
        return Question(f'{self.raw.place(position, self.name)}: "{shown}" {predicate}', *choices)

    def _as(self, *kinds: ColumnType) -> list[Options]:
        return [{"types": {self.name: kind}} for kind in kinds]

    def _count(self, chosen: pl.Series) -> int:
        return int(self.cells.spread(chosen).sum())

    def _fits(self, parsed: pl.Series) -> bool:
        return parsed.null_count() == self.values.null_count()
