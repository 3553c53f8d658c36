"""Columns between their two forms: polars series in a table, NumPy arrays in a formula.

In an array, a missing number is NaN, a missing date NaT, and missing text None. NumPy has no
boolean with a gap, so those are `GAPPED_TRUTH` arrays of 0, 1 and NaN; nothing else has that dtype.
"""

import contextlib
import datetime
import enum
import unicodedata
from collections.abc import Collection, Sequence
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any, Literal
from uuid import UUID

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlflowlang.diagnostics import Problem

Array = NDArray[Any]
"""A NumPy array of any type."""
Kind = Literal["number", "text", "boolean", "date", "list"]
EXACT_IN_FLOAT = 2**53
GAPPED_TRUTH = np.dtype(np.float16)
_USUAL_KINDS: dict[type, Kind] = {
    pl.Float64: "number",
    pl.String: "text",
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Datetime: "date",
}
_PLAIN_TYPES = {str, int, float, bool, datetime.date, list, dict}
_CELL_TYPES = _PLAIN_TYPES | {datetime.datetime}


def kind_of(dtype: pl.DataType) -> Kind:
    if usual := _USUAL_KINDS.get(type(dtype)):
        return usual
    if dtype.is_numeric() or dtype == pl.Null:
        return "number"
    return "list" if dtype.is_nested() else "text"


def tidy_name(name: object) -> str:
    return unicodedata.normalize("NFC", str(name).strip())


def match_name(name: str, names: Collection[str]) -> str | None:
    """`name` as it is spelled in `names`, allowing for letter case where that is unambiguous."""
    if name in names:
        return name
    folded = _fold(name)
    matches = [other for other in names if _fold(other) == folded]
    return matches[0] if len(matches) == 1 else None


@lru_cache(maxsize=1 << 16)
def _fold(name: str) -> str:
    """Capitals lose their accents in Greek, so Greek letters are compared without them."""
    letters = unicodedata.normalize("NFD", name.strip().casefold())
    is_greek = any("α" <= letter <= "ω" for letter in letters)
    return letters.replace("\u0301", "") if is_greek else letters


def to_array(series: pl.Series) -> Array:
    kind = kind_of(series.dtype)
    if kind == "boolean" and series.has_nulls():
        return series.cast(pl.Float32).to_numpy().astype(GAPPED_TRUTH)
    if kind == "list":
        cells = [to_array(cell) if isinstance(cell, pl.Series) else cell for cell in series]
        return objects(cells)
    if series.dtype == pl.Int64 and series.has_nulls() and (series.abs() > EXACT_IN_FLOAT).any():
        return objects(series.to_list())
    return series.to_numpy()


def to_series(name: str, values: pl.Series | Array | Sequence[Any]) -> pl.Series:
    if isinstance(values, pl.Series):
        return values if values.name == name else values.alias(name)
    if not isinstance(values, np.ndarray) or values.ndim > 1:
        return _from_cells(name, list(values))
    if isinstance(values, np.ma.MaskedArray) or values.dtype.kind not in "fiubMm":
        return _from_cells(name, values.tolist())
    if values.dtype == GAPPED_TRUTH:
        return pl.Series(name, values.astype(np.float32), nan_to_null=True).cast(pl.Boolean)
    if values.dtype.kind in "Mm" and values.dtype != "M8[D]":
        values = values.astype(f"{values.dtype.kind}8[us]", copy=False)
    return pl.Series(name, values, nan_to_null=True)


def whole_if_all(column: pl.Series) -> pl.Series:
    """Floats that are all whole as integers, as they would be in a text file."""
    if column.dtype != pl.Float64 or not (bare := column.alias("")).count():
        return column
    are_whole = ((bare == bare.floor()) & (bare.abs() < 2**53)).all()
    return column.cast(pl.Int64) if are_whole else column


def objects(items: Sequence[Any]) -> Array:
    """A one-dimensional array of any items, even lists."""
    return np.fromiter(items, dtype=object, count=len(items))


def _from_cells(name: str, cells: list[Any]) -> pl.Series:
    if cells and type(cells[0]) is str:
        with contextlib.suppress(TypeError, ValueError):
            return pl.Series(name, cells, pl.String)
    types = set(map(type, cells)) - {type(None)}
    if not types <= _PLAIN_TYPES:
        cells = [cell if type(cell) in _PLAIN_TYPES else _plain(name, cell) for cell in cells]
        types = set(map(type, cells)) - {type(None)}
    if types == {int}:
        with contextlib.suppress(TypeError, OverflowError):
            return pl.Series(name, cells, pl.Int64)
    elif types <= {int, float}:
        return pl.Series("", cells, pl.Float64, strict=False).fill_nan(None).alias(name)
    elif types == {datetime.date, datetime.datetime}:
        return pl.Series(name, np.array(cells, "M8[us]"))
    elif len(types) == 1 or types & {list, dict}:
        try:
            if len(types) == 1 and _is_uniform(cells):
                return pl.Series(name, cells, strict=False)
        except (TypeError, ValueError, pl.exceptions.PolarsError):
            pass
        raise Problem(f'column "{name}" holds values that a table cannot, or of several shapes')
    # Mixed cells become text, as in a file, and are typed as a file's are.
    return pl.Series(
        name, [None if c is None or c != c else cell_text(c) for c in cells], pl.String
    )


def _is_uniform(cells: list[Any]) -> bool:
    """Whether lists and records nest alike at every level. polars mangles those that do not."""
    present = [cell for cell in cells if cell is not None]
    kinds = {float if type(cell) is int else type(cell) for cell in present}
    if len(kinds) > 1 or not kinds <= _CELL_TYPES:
        return False
    if kinds == {dict}:
        keys = {key for record in present for key in record}
        return all(_is_uniform([record.get(key) for record in present]) for key in keys)
    return kinds != {list} or _is_uniform([item for items in present for item in items])


def _plain(name: str, cell: Any) -> Any:
    """A cell of NumPy, of pandas or of a subclass as one of `_CELL_TYPES`."""
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return None
    if type(cell).__name__ == "Period":
        return _plain(name, cell.start_time)
    if isinstance(cell, np.float32):
        return float(str(cell))
    if isinstance(cell, np.datetime64):
        return cell.astype("M8[us]").item()
    if isinstance(cell, np.ndarray | np.generic) and not isinstance(cell, bytes | complex):
        return cell.tolist()
    if isinstance(cell, enum.Enum):
        return cell.value if type(cell.value) in _CELL_TYPES else cell.name
    if isinstance(cell, datetime.datetime):
        moment = datetime.datetime.combine(cell.date(), cell.time())
        return moment - (cell.utcoffset() or datetime.timedelta())
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds() / 86_400
    if isinstance(cell, tuple):
        return list(cell)
    if isinstance(cell, str | datetime.time | UUID) or type(cell).__name__ == "Interval":
        return str(cell)
    if isinstance(cell, Decimal) and cell.is_finite() and cell == int(cell):
        return int(cell)
    if isinstance(cell, Real | Decimal):
        return float(cell)
    raise Problem(f'column "{name}" holds a {type(cell).__name__}, which a table cannot')


def cell_text(cell: object) -> str:
    """A value as a file would have it."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**63:
        return str(int(cell))
    return str(cell).lower() if isinstance(cell, bool) else str(cell)
