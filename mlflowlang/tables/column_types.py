"""Gives every column of a table its type, letting the clear columns settle the doubtful ones."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import TypeVar, cast

import polars as pl

from mlflowlang.diagnostics import Problem, suggest
from mlflowlang.tables import dates
from mlflowlang.tables.coding import MANY_ROWS, Cells, map_columns
from mlflowlang.tables.columns import kind_of, match_name, tidy_name, to_series, whole_if_all
from mlflowlang.tables.guessing import Guess, Wanted, guess, plain_numbers
from mlflowlang.tables.lineage import Recipe
from mlflowlang.tables.options import ColumnType, RawTable, Reading
from mlflowlang.tables.questions import Question
from mlflowlang.tables.table import Table

T = TypeVar("T")
Column = pl.Series | Cells
_REMARKABLE_STYLES = {",": "numbers have a decimal comma"} | {
    order: f"dates have the {order}" for order in dates.ORDERS
}
_MOST_SPELLINGS = 10_000
_FIRST_VALUES = 4_000


class _Keys(Cells):
    """Numbers that stay text, as they have more digits than a number can tell apart."""


def typed_table(columns: Mapping[str, Column], reading: Reading, raw: RawTable) -> Table:
    """`columns` come from `prepared`. What was assumed is added to the notes of `raw`."""
    names = list(columns)
    # A model names the text that it was trained on, and may have taken other text for numbers.
    texts = [] if reading.expected else list(map(tidy_name, raw.texts))
    wanted: dict[str, Wanted] = dict.fromkeys(texts, "declared text")
    wanted |= {name: "text" for name in names if isinstance(columns[name], _Keys)}
    wanted |= {**raw.types, **_forced(names, reading)}
    reading = dataclasses.replace(reading, spellings=_renamed(reading.spellings, names))

    def guessed(name: str, column: Column) -> Guess:
        column = _to_be_typed(name, column, wanted.get(name))
        if isinstance(column, Cells):
            return guess(name, column, reading, raw, wanted.get(name))
        return Guess(column, "." if raw.has_decimal_point and column.dtype.is_float() else None)

    words = max((len(c.words) for c in columns.values() if isinstance(c, Cells)), default=0)
    guesses = dict(zip(names, map_columns(guessed, words, names, columns.values()), strict=True))
    shown = {found.style for found in guesses.values()}
    learned, questions = _renamed(reading.styles, names), []
    for name, found in guesses.items():
        if style := _deciding_style(found, shown, learned.get(name), raw.english_marks):
            found.column, found.style, found.doubt = found.choices[style], style, None
            if style in shown and not (style == "." and "," in raw.english_marks):
                raw.notes.append(f'"{name}" could be read two ways, and follows the other columns')
        found.column = _without_markers(found.column, reading)
        if name not in wanted and dates.are_serials(name, found.column):
            at = int(found.column.is_not_null().arg_true()[0])
            message = f"{raw.place(at, name)}: {found.column[at]} could be a spreadsheet's date"
            found.doubt = Question(message, {"types": {name: "date"}}, {"types": {name: "number"}})
        if found.doubt and (name in wanted or not reading.expected):
            questions.append(found.doubt)
    if questions:
        questions[0].others, questions[0].__notes__ = questions[1:], raw.notes
        raise questions[0]
    styles = {name: found.style for name, found in guesses.items() if found.style}
    raw.notes += [found.note for found in guesses.values() if found.note]
    raw.notes += [note for style, note in _REMARKABLE_STYLES.items() if style in styles.values()]
    typed = [found.column.alias(name) for name, found in guesses.items()]
    kept: dict[str, ColumnType] = {n: "text" for n in texts if guesses[n].column.dtype == pl.String}
    # Rows that were skipped in training may be data in the next file.
    reading = dataclasses.replace(reading, types={**kept, **reading.types}, skip_rows=None)
    table = Table(pl.DataFrame(typed), recipe=_recipe(typed, reading, styles))
    for name, column in columns.items():
        if isinstance(column, Cells) and column.coded and guesses[name].column is column.column:
            table.know_codes(name, column.coded)
    return table


def number_types(first: Mapping[str, Sequence[str]], reading: Reading) -> dict[str, pl.DataType]:
    """The columns that a reader may parse as numbers itself, given their first cells.

    Typing gives such a column this dtype and the same values whatever its later cells are, so
    long as each parses as that dtype and none begins with 0 or + and another digit. Even
    those may follow a first cell that matches `MEASURED`.
    """
    forced = _renamed({**reading.expected, **reading.types}, list(first))
    found = {
        name: plain_numbers(Cells(pl.Series("", cells, pl.String)), reading)
        for name, cells in first.items()
        if forced.get(name, "number") == "number"
    }
    return {name: guess.column.dtype for name, guess in found.items() if guess}


def prepared(name: str, column: pl.Series) -> Column:
    """Text as `Cells`, and anything else in the one dtype that tables use for its kind."""
    # polars takes a name such as "^a$" for a pattern, so columns go without one while typed.
    column, dtype = column.alias(""), column.dtype
    if dtype == pl.Float64:
        return column.fill_nan(None) if math.isnan(column.sum()) else column
    if dtype == pl.String:
        return Cells(column)
    if dtype in (pl.Int64, pl.Boolean, pl.Date) or dtype.is_nested():
        return column
    if dtype.is_numeric():
        return _exact(column)
    if dtype == pl.Datetime:
        return dates.tidy(column)
    if dtype == pl.Duration:
        return column.dt.total_microseconds() / 86_400e6
    if dtype == pl.Object:
        return prepared(name, to_series(name, column.to_list()))
    try:
        return prepared(name, column.cast(pl.Float64 if dtype == pl.Null else pl.String))
    except pl.exceptions.PolarsError:
        if dtype == pl.Binary:
            return Cells(column.bin.encode("hex"))
        raise Problem(f'column "{name}" holds values that a table cannot') from None


def convert(column: pl.Series, wanted: ColumnType) -> pl.Series:
    """The column as another type, as when new rows meet a trained model."""
    if kind_of(column.dtype) == wanted:
        return column
    reading = Reading(expected={column.name: wanted})
    columns = {column.name: prepared(column.name, column)}
    return typed_table(columns, reading, RawTable(pl.DataFrame())).frame.to_series()


def _exact(numbers: pl.Series) -> Column:
    """The numbers that were written: a Float32 0.3 is 0.3. Keys too long for a number are text."""
    if not numbers.dtype.is_float():
        whole = numbers.cast(pl.Int64, strict=False)
        if whole.count() == numbers.count() and (whole.cast(numbers.dtype) == numbers).all():
            return whole
    floats = (words := numbers.cast(pl.String)).cast(pl.Float64)
    is_apart = getattr(numbers.dtype, "scale", 0) and floats.n_unique() == numbers.n_unique()
    return floats.fill_nan(None) if is_apart or numbers.dtype.is_float() else _Keys(words)


def _series(column: Column) -> pl.Series:
    return column.column if isinstance(column, Cells) else column


def _renamed(by_name: Mapping[str, T], names: list[str]) -> dict[str, T]:
    """The entries for the columns that are there, under the names that they have here."""
    present = dict.fromkeys(names)
    matched = ((match_name(name, present), entry) for name, entry in by_name.items())
    return {name: entry for name, entry in matched if name is not None}


def _forced(names: list[str], reading: Reading) -> dict[str, ColumnType]:
    for name in reading.types:
        if match_name(name, names) is None:
            hint = suggest(name, names, '"')
            raise Problem(f'there is no column "{name}"', hint, at=("types", name))
    return _renamed({**reading.expected, **reading.types}, names)


def _to_be_typed(name: str, column: Column, wanted: Wanted) -> Column:
    """A column of another type than the one that is wanted goes by way of text."""
    if isinstance(column, Cells) or wanted in (None, kind_of(column.dtype)):
        return column
    if wanted == "declared text" and not (column.dtype.is_numeric() and column.count()):
        return column
    if column.dtype.is_nested():
        raise Problem(f'column "{name}" holds lists, which cannot be read as {wanted}')
    if column.dtype == pl.Boolean and wanted == "number":
        return column.cast(pl.Int64)
    return Cells(whole_if_all(column).cast(pl.String))


def _without_markers(column: pl.Series, reading: Reading) -> pl.Series:
    """Among numbers, the marker -999 also stands for -999.0."""
    if not (reading.missing and column.dtype.is_numeric()):
        return column
    markers = pl.Series(list(reading.missing)).cast(pl.Float64, strict=False).drop_nulls()
    return column.set(column.cast(pl.Float64).is_in(markers.to_list()).fill_null(False), None)


def _deciding_style(
    found: Guess, shown: set[str | None], learned: str | None, english_marks: str
) -> str | None:
    """The style of the file's other columns, or of the training file, or of the format."""
    if agreeing := [style for style in found.choices if style in shown]:
        # Where commas divide the cells, one column's decimal comma is too odd to rewrite another.
        is_odd = agreeing == [","] and "," in english_marks and learned is None
        return agreeing[0] if len(agreeing) == 1 and not is_odd else None
    # A comma-separated 1.234 is what any program writes, whatever the training file was like.
    if found.mark == "." and "," in english_marks:
        return "."
    if learned in found.choices:
        return learned
    return "." if found.mark and found.mark in english_marks else None


def _recipe(columns: list[pl.Series], reading: Reading, styles: Mapping[str, str]) -> Recipe:
    kinds = {column.name: kind_of(column.dtype) for column in columns}
    words = {c.name: c.alias("") for c in columns if reading.fold_case and c.dtype == pl.String}
    texts = [column.drop_nulls().unique().alias(name) for name, column in words.items()]
    seen = dataclasses.replace(
        reading,
        expected={name: kind for name, kind in kinds.items() if kind != "list"},
        styles=styles,
        spellings={t.name: t.sort().to_list() for t in texts if len(t) <= _MOST_SPELLINGS},
    )
    return Recipe(seen, counters=tuple(column.name for column in columns if _is_counter(column)))


def _is_counter(column: pl.Series) -> bool:
    if not column.dtype.is_integer() or len(column) < 2 or column.has_nulls():
        return False
    if len(column) >= MANY_ROWS and column.head(_FIRST_VALUES).n_unique() < _FIRST_VALUES:
        return False
    low, high = cast(int, column.min()), cast(int, column.max())
    if high - low != len(column) - 1:
        return False
    return (low in (0, 1) or column.is_sorted()) and column.n_unique() == len(column)
