"""Columns from Python data: polars and pandas frames, dicts of columns and lists of dicts."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from mlflowlang.diagnostics import Problem
from mlflowlang.limits import reserve
from mlflowlang.tables.coding import map_columns
from mlflowlang.tables.column_types import Column, prepared
from mlflowlang.tables.columns import tidy_name, to_series

_CATEGORICAL = ("categor", "enum")
"""How pandas and polars name such dtypes."""


def columns_of(data: Any) -> dict[str, Column]:
    """The columns, named tidily and ready to be typed."""
    given = _named_cells(data)
    names = [tidy_name(name) for name, _ in given]
    cells = [column for _, column in given]
    if len(set(names)) < len(names):
        raise Problem(f'two columns are named "{Counter(names).most_common(1)[0][0]}"')
    if len(set(map(len, cells))) > 1:
        sizes = ", ".join(f'"{n}" has {len(c)}' for n, c in zip(names, cells, strict=True))
        raise Problem(f"the columns differ in length: {sizes}")
    columns = map_columns(_column, len(cells[0]) if cells else 0, names, cells)
    return dict(zip(names, columns, strict=True))


def categorical_columns(data: Any) -> list[str]:
    dtypes = zip(data.columns, data.dtypes, strict=True) if hasattr(data, "dtypes") else ()
    return [name for name, dtype in dtypes if str(dtype).lower().startswith(_CATEGORICAL)]


def _named_cells(data: Any) -> list[tuple[Any, Any]]:
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        return [(column.name, column) for column in data.get_columns()]
    if _is_pandas(data) and hasattr(data, "columns"):
        named = [name for name in data.index.names if name is not None and name not in data]
        return list((data.reset_index(named) if named else data).items())
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        reserve(24.0 * len(names) * len(data), f"{len(data):,} rows of {len(names):,} columns")
        return [(name, [row.get(name) for row in data]) for name in names]
    if not isinstance(data, Mapping):
        raise Problem(
            f"rows cannot be given as a Python {type(data).__name__}",
            "give a polars or pandas frame, a dict of columns or a list of dicts",
        )
    if not all(map(_is_column, data.values())):
        raise Problem("each column of a dict must be a list", "give one row as a list of one dict")
    return list(data.items())


def _is_column(cells: Any) -> bool:
    unordered = isinstance(cells, str | bytes | Mapping | set)
    return hasattr(cells, "__len__") and not unordered and getattr(cells, "ndim", 1) > 0


def _is_pandas(data: Any) -> bool:
    return any(kind.__module__.partition(".")[0] == "pandas" for kind in type(data).__mro__)


def _column(name: str, cells: Any) -> Column:
    if not isinstance(cells, np.ndarray | pl.Series | list) and _is_pandas(cells):
        # Through NumPy, as polars would need pyarrow for anything but plain numbers.
        cells = cells.astype(np.float32) if str(cells.dtype) == "Float32" else cells
        cells = np.asarray(cells, None if isinstance(cells.dtype, np.dtype) else object)
    if isinstance(cells, np.ndarray) and cells.dtype == np.float16:
        # In a table, that dtype means a boolean with gaps.
        cells = cells.astype(str).astype(np.float64)
    return prepared(name, to_series(name, cells))
