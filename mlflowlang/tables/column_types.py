"""Gives every column of a table its type, letting the clear columns settle the doubtful ones."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import TypeVar, cast

import polars as pl

from mlflowlang.diagnostics import Problem, suggest
from mlflowlang.tables import dates
from mlflowlang.tables.coding import MANY_ROWS, Cells, map_columns
from mlflowlang.tables.columns import kind_of, match_name, to_series
from mlflowlang.tables.guessing import Doubt, Guess, guess
from mlflowlang.tables.lineage import Recipe
from mlflowlang.tables.options import ColumnType, RawTable, Reading
from mlflowlang.tables.table import Table

T = TypeVar("T")
Column = pl.Series | Cells
_REMARKABLE_STYLES = {",": "numbers have a decimal comma"} | {
    order: f"dates have the {order}" for order in dates.ORDERS
}
_MOST_SPELLINGS = 10_000
_FIRST_VALUES = 4_000


def typed_table(columns: Sequence[Column], reading: Reading, raw: RawTable) -> Table:
    """`columns` come from `prepared`. What was assumed is added to the notes of `raw`."""
    names = [_series(column).name for column in columns]
    forced = {**raw.types, **_forced(names, reading)}
    reading = dataclasses.replace(reading, spellings=_renamed(reading.spellings, names))

    def guessed(name: str, column: Column) -> Guess:
        try:
            return _guess(column, reading, forced.get(name))
        except Doubt as doubt:
            return Guess(_series(column), doubt=doubt)

    words = max((len(column.words) for column in columns if isinstance(column, Cells)), default=0)
    guesses = dict(zip(names, map_columns(guessed, words, names, columns), strict=True))
    shown = {found.style for found in guesses.values()} | set(raw.styles.values())
    learned = _renamed(reading.styles, names)
    for name, found in guesses.items():
        if style := _deciding_style(found, shown, learned.get(name), raw.english_marks):
            guesses[name] = Guess(found.choices[style], style, note=found.note)
        elif found.doubt and (name in forced or not reading.expected):
            raise _located(found.doubt, name, raw)
        elif name not in forced and not reading.expected and dates.are_serials(found.column):
            hint = f'say which: types {{ "{name}" = "date" }} or types {{ "{name}" = "number" }}'
            at = int(found.column.is_not_null().arg_true()[0])
            message = f"{found.column[at]} could be a date that a spreadsheet wrote as a number"
            raise _located(Doubt(at, message, hint), name, raw)
    styles = {**raw.styles, **{name: g.style for name, g in guesses.items() if g.style}}
    raw.notes += [found.note for found in guesses.values() if found.note]
    raw.notes += [note for style, note in _REMARKABLE_STYLES.items() if style in styles.values()]
    typed = [found.column for found in guesses.values()]
    table = Table(pl.DataFrame(typed), recipe=_recipe(typed, reading, styles))
    for name, column in zip(names, columns, strict=True):
        if isinstance(column, Cells) and column.coded and guesses[name].column is column.column:
            table.know_codes(name, column.coded)
    return table


def prepared(column: pl.Series) -> Column:
    """Text as `Cells`, and anything else in the one dtype that tables use for its kind."""
    dtype = column.dtype
    if dtype == pl.Float64:
        return column.fill_nan(None) if math.isnan(column.sum()) else column
    if dtype == pl.String:
        return Cells(column)
    if dtype in (pl.Int64, pl.Boolean, pl.Date) or dtype.is_nested():
        return column
    if dtype.is_integer():
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.count() == column.count() else Cells(column.cast(pl.String))
    if dtype == pl.Datetime:
        return dates.tidy(column)
    if dtype == pl.Duration:
        return column.dt.total_microseconds() / 86_400e6
    if dtype == pl.Object:
        return prepared(to_series(column.name, column.to_list()))
    try:
        return prepared(column.cast(pl.Float64 if kind_of(dtype) == "number" else pl.String))
    except pl.exceptions.PolarsError:
        raise Problem(f'column "{column.name}" holds values that a table cannot') from None


def convert(column: pl.Series, wanted: ColumnType) -> pl.Series:
    """The column as another type, as when new rows meet a trained model."""
    if kind_of(column.dtype) == wanted:
        return column
    reading = Reading(expected={column.name: wanted})
    table = typed_table([prepared(column)], reading, RawTable(pl.DataFrame()))
    return table.frame.to_series()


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


def _guess(column: Column, reading: Reading, wanted: ColumnType | None) -> Guess:
    if isinstance(column, Cells):
        return guess(column, reading, wanted)
    if reading.missing and column.dtype.is_numeric():
        markers = pl.Series(list(reading.missing)).cast(pl.Float64, strict=False).drop_nulls()
        column = column.set(column.cast(pl.Float64).is_in(markers.to_list()).fill_null(False), None)
    if wanted is None or wanted == kind_of(column.dtype):
        return Guess(column)
    if column.dtype.is_nested():
        raise Problem(f'column "{column.name}" holds lists, which cannot be read as {wanted}')
    if column.dtype == pl.Boolean and wanted == "number":
        return Guess(column.cast(pl.Int64))
    if column.dtype.is_float() and ((column == column.floor()) & (column.abs() < 2**63)).all():
        column = column.cast(pl.Int64)
    return guess(Cells(column.cast(pl.String)), reading, wanted)


def _deciding_style(
    found: Guess, shown: set[str | None], learned: str | None, english_marks: str
) -> str | None:
    """The style of the file's other columns, or of the training file, or of the format."""
    if not found.choices:
        return None
    if agreeing := [style for style in found.choices if style in shown]:
        return agreeing[0] if len(agreeing) == 1 else None
    # A comma-separated 1.234 is what any program writes, whatever the training file was like.
    if found.mark == "." and "," in english_marks:
        return "."
    if learned in found.choices:
        return learned
    return "." if found.mark and found.mark in english_marks else None


def _located(doubt: Doubt, name: str, raw: RawTable) -> Problem:
    place = f'row {raw.row_number(doubt.position)}, column "{name}"'
    return Problem(f"{place}: {doubt.message}", doubt.hint, at=doubt.at)


def _recipe(columns: list[pl.Series], reading: Reading, styles: Mapping[str, str]) -> Recipe:
    kinds = {column.name: kind_of(column.dtype) for column in columns}
    texts = [c.drop_nulls().unique() for c in columns if reading.fold_case and c.dtype == pl.String]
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
