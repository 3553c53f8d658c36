"""Columns between their two forms: polars series in a table, NumPy arrays in a formula.

In an array, a missing number is NaN, a missing date NaT, and missing text None. NumPy has no
boolean with a gap, so those are `LOGIC` arrays of 0, 1 and NaN; nothing else has that dtype.
"""

import datetime
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlflowlang.diagnostics import Problem

Array = NDArray[Any]
Kind = Literal["number", "text", "boolean", "date", "list"]
LOGIC = np.dtype(np.float16)


def kind_of(dtype: pl.DataType) -> Kind:
    if dtype == pl.Boolean:
        return "boolean"
    if dtype.is_numeric() or dtype == pl.Null:
        return "number"
    if dtype.is_temporal():
        return "date"
    return "list" if dtype.is_nested() else "text"


def match_name(name: str, names: Collection[str]) -> str | None:
    """`name` as it is spelled in `names`, allowing for letter case where that is unambiguous."""
    if name in names:
        return name
    folded = _fold(name)
    matches = [other for other in names if _fold(other) == folded]
    return matches[0] if len(matches) == 1 else None


def _fold(name: str) -> str:
    """Capitals lose their accents in Greek, so Greek letters are compared without them."""
    letters = unicodedata.normalize("NFD", name.strip().casefold())
    is_greek = any("α" <= letter <= "ω" for letter in letters)
    return letters.replace("\u0301", "") if is_greek else letters


def to_array(series: pl.Series) -> Array:
    kind = kind_of(series.dtype)
    if kind == "boolean" and series.has_nulls():
        return series.cast(pl.Float32).to_numpy().astype(LOGIC)
    if kind == "list":
        cells = [to_array(cell) if isinstance(cell, pl.Series) else cell for cell in series]
        return objects(cells)
    return series.to_numpy()


def to_series(name: str, values: pl.Series | Array | Sequence[Any]) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    if not isinstance(values, np.ndarray):
        return _from_cells(name, list(values))
    if values.ndim > 1:
        return _from_cells(name, list(values))
    if values.dtype == object:
        return _from_cells(name, values.tolist())
    if values.dtype == LOGIC:
        return pl.Series(name, values.astype(np.float32), nan_to_null=True).cast(pl.Boolean)
    return pl.Series(name, values, nan_to_null=True)


def objects(items: Sequence[Any]) -> Array:
    """A one-dimensional array of any items, even lists."""
    return np.fromiter(items, dtype=object, count=len(items))


def _from_cells(name: str, cells: list[Any]) -> pl.Series:
    types = set(map(type, cells)) - {type(None)}
    if any(issubclass(kind, np.ndarray | np.generic) for kind in types):
        plain = [c.tolist() if isinstance(c, np.ndarray | np.generic) else c for c in cells]
        return _from_cells(name, plain)
    if types <= {int, float, bool} and types != {bool}:
        series = pl.Series(name, cells, pl.Int64 if types == {int} else pl.Float64, strict=False)
        return series.fill_nan(None) if float in types else series
    if types in ({str}, {bool}, {datetime.date}, {datetime.datetime}, {list}, {dict}):
        return pl.Series(name, cells, strict=False)
    if types <= {str, int, float, bool, datetime.date, datetime.datetime}:
        # Mixed cells become text, as in a file, and are typed as a file's are.
        return pl.Series(name, [None if c is None or c != c else _cell_text(c) for c in cells])
    raise Problem(f'column "{name}" holds values that a table cannot')


def _cell_text(cell: object) -> str:
    return str(cell).lower() if isinstance(cell, bool) else str(cell)
