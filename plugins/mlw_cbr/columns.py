"""Columns as measures see them, and tables typed as the case base is."""

import datetime
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlflowlang import Array

Cells = dict[str, Any]
"""One row, by column name."""


class Attribute(NamedTuple):
    """A compared column, with its fitted measure."""

    name: str
    kind: mlw.ColumnType
    measure: mlw.Measure

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("number", "date")


def raw(table: mlw.Table, name: str) -> Array:
    """Floats with NaN for numbers and dates; else objects with None."""

    def convert() -> Array:
        kind = table.kind(name)
        if kind == "number" or kind == "date":
            return np.ascontiguousarray(mlw.Variable(name, kind).encode(table))
        if kind == "text":
            return table.values(name)
        return np.array(table.series(name).to_list(), object)

    return table.remember(("cbr raw", name), convert)


def is_given(values: Array) -> Array:
    if values.dtype != object:
        return ~np.isnan(values)
    return np.asarray(np.not_equal(values, np.array(None)))


def given(table: mlw.Table, name: str) -> Array:
    """Whether each row has a value."""
    return table.remember(("cbr given", name), lambda: is_given(raw(table, name)))


def distinct(table: mlw.Table, name: str) -> Array:
    """The `raw` value of each of the column's codes."""
    return table.remember(
        ("cbr distinct", name), lambda: raw(mlw.Table({name: table.codes(name)[1]}), name)
    )


def code_by_value(table: mlw.Table, name: str) -> dict[Any, int]:
    return table.remember(
        ("cbr codes", name),
        lambda: {value: code for code, value in enumerate(distinct(table, name).tolist())},
    )


def conformed(table: mlw.Table, like: mlw.Table, names: Sequence[str] | None = None) -> mlw.Table:
    """The table with these columns, by default all that they share, of the kinds in `like`.

    One that it lacks is all gaps.
    """
    columns = {}
    for name in [name for name in like.columns if name in table] if names is None else names:
        kind = like.kind(name)
        if name in table and kind in ("list", table.kind(name)):
            continue
        if name in table and (column := table.series(name)).count():
            reading = mlw.Reading(expected={name: cast(mlw.ColumnType, kind)})
            columns[name] = mlw.data.read_rows(column.to_frame(name), reading).series(name)
        else:
            columns[name] = like.series(name).clear(len(table))
    return table.with_columns(columns) if columns else table


def cells_of(table: mlw.Table, like: mlw.Table) -> list[Cells]:
    """What each row gives of the columns of `like`, spelled as there and as JSON can hold it."""
    table = conformed(table, like)
    names = [name for name in like.columns if name in table and like.kind(name) != "list"]
    rows = zip(*[table.series(name).to_list() for name in names], strict=True)
    return [
        {name: plain(cell) for name, cell in zip(names, row, strict=True) if cell is not None}
        for row in rows
    ]


def plain(cell: Any) -> Any:
    return cell.isoformat() if isinstance(cell, datetime.date) else cell


def table_of(rows: Sequence[Mapping[str, Any]], like: mlw.Table) -> mlw.Table:
    """The inverse of `cells_of`."""
    columns = []
    for name, dtype in like.frame.schema.items():
        cells = [row.get(name) for row in rows]
        if like.kind(name) == "date":
            columns.append(narrowed(pl.Series(name, np.array(cells, "M8[us]")), dtype))
        elif dtype.is_integer() and any(isinstance(cell, float) for cell in cells):
            columns.append(narrowed(pl.Series(name, cells, pl.Float64), dtype))
        else:
            columns.append(pl.Series(name, cells, dtype))
    return mlw.Table(pl.DataFrame(columns), like.label)


def narrowed(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """The column as whole numbers or plain dates, if that is wanted and loses nothing."""
    narrow = column.cast(dtype, strict=False)
    return narrow if narrow.cast(column.dtype).equals(column) else column


def stacked(tables: Sequence[mlw.Table]) -> mlw.Table:
    if len(tables) == 1:
        return tables[0]
    frames = [table.frame for table in tables]
    return mlw.Table(pl.concat(frames, how="vertical_relaxed", rechunk=True), tables[0].label)


def picked(column: pl.Series, positions: Array) -> pl.Series:
    """The cells at these positions, and a gap for each that is negative."""
    return mlw.Variable(column.name, "text", column).decode(positions)
