"""Decides each column's type, and which cells are missing."""

from typing import TYPE_CHECKING

import polars as pl

from mlflowlang.diagnostics import Problem, suggest
from mlflowlang.tables.columns import kind_of, match_name

if TYPE_CHECKING:
    from mlflowlang.tables.reading import ColumnType, Reading

_ALWAYS_MISSING = ["", "?"]
_MISSING_UNLESS_TEXT = ["NA", "N/A", "NaN", "null"]


def type_columns(frame: pl.DataFrame, reading: "Reading") -> pl.DataFrame:
    forced = {match_name(name, frame.columns): kind for name, kind in reading.expected.items()}
    for name, wanted in reading.types.items():
        column = match_name(name, frame.columns)
        if column is None:
            hint = suggest(name, frame.columns, '"')
            raise Problem(f'there is no column "{name}"', hint, at=("types", name))
        forced[column] = wanted
    return pl.DataFrame([_typed(column, reading, forced.get(column.name)) for column in frame])


def convert(column: pl.Series, wanted: "ColumnType") -> pl.Series:
    """The column as another type, as when new rows meet a trained model."""
    if kind_of(column.dtype) == wanted:
        return column
    if column.dtype.is_float() and (column == column.floor()).all():
        column = column.cast(pl.Int64, strict=False)
    text = column.cast(pl.String)
    return text if wanted == "text" else _parse(text, wanted)


def _typed(column: pl.Series, reading: "Reading", wanted: "ColumnType | None") -> pl.Series:
    if kind_of(column.dtype) != "text":
        return convert(_widened(column), wanted) if wanted else _widened(column)
    text = _without(column.cast(pl.String).str.strip_chars(), [*_ALWAYS_MISSING, *reading.missing])
    if wanted:
        return text if wanted == "text" else _parse(text, wanted)
    distinct = _without(text.unique(), _MISSING_UNLESS_TEXT).drop_nulls()
    if distinct.str.contains(r"^0\d").any() or (distinct.is_empty() and text.count()):
        return text
    kinds: tuple[ColumnType, ...] = ("number", "boolean", "date")
    fitting = next((kind for kind in kinds if not _cast(distinct, kind).has_nulls()), None)
    return _parse(text, fitting) if fitting else text


def _widened(column: pl.Series) -> pl.Series:
    if column.dtype.is_integer():
        return column.cast(pl.Int64)
    if kind_of(column.dtype) == "number":
        floats = column.cast(pl.Float64)
        return floats.fill_nan(None) if floats.is_nan().any() else floats
    return column


def _without(text: pl.Series, markers: list[str]) -> pl.Series:
    marked = text.is_in(markers)
    return text.set(marked, None) if marked.any() else text


def _parse(text: pl.Series, wanted: "ColumnType") -> pl.Series:
    text = _without(text, _MISSING_UNLESS_TEXT)
    parsed = _cast(text, wanted)
    if parsed.null_count() > text.null_count():
        row = (parsed.is_null() & text.is_not_null()).arg_true()[0]
        raise Problem(f'row {row + 1} of column "{text.name}" is "{text[row]}", not a {wanted}')
    return parsed


def _cast(text: pl.Series, wanted: "ColumnType") -> pl.Series:
    if wanted == "boolean":
        words = {"true": True, "false": False}
        return text.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Boolean)
    if wanted == "date":
        return text.str.to_date("%Y-%m-%d", strict=False)
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == text.null_count() else text.cast(pl.Float64, strict=False)
