"""A column from the cells of a format that tells numbers from text."""

import re
from typing import Any

import polars as pl

import mlflowlang as mlw

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+(Z|[-+]\d\d:?\d\d)?)?|\??")


def column_of(name: str, cells: list[Any], reading: mlw.Reading) -> pl.Series:
    if reading.decimal == "," and {str, float} <= set(map(type, cells)):
        # Among text, a number is read as text, so it needs the same mark.
        cells = [str(cell).replace(".", ",") if type(cell) is float else cell for cell in cells]
    return mlw.data.whole_if_all(mlw.Table({name: cells}).frame.to_series())


def is_quoted_text(cells: list[Any], date: re.Pattern[str] = _ISO_DATE) -> bool:
    """In JSON and in a workflow, quotes make "4" text. Only a date may be written in them."""
    present = [cell for cell in cells if cell is not None]
    return all(isinstance(c, str) for c in present) and not all(map(date.fullmatch, present))
