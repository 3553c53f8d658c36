"""A column from the cells of a format that tells numbers from text."""

from typing import Any

import polars as pl

import mlflowlang as mlw


def column_of(name: str, cells: list[Any], reading: mlw.Reading) -> pl.Series:
    """Whole numbers are whole, as they would be in a text file."""
    types = set(map(type, cells))
    if reading.decimal == "," and {str, float} <= types:
        # Among text, a number is read as text, so it needs the same mark.
        cells = [str(cell).replace(".", ",") if type(cell) is float else cell for cell in cells]
    column = mlw.Table({name: cells}).series(name)
    if column.dtype == pl.Float64 and ((column == column.floor()) & (column.abs() < 2**53)).all():
        return column.cast(pl.Int64) if column.count() else column
    return column
