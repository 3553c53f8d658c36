"""Functions that are defined on polars columns, and how they are called on a formula's arrays."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions import values as v
from mlflowlang.expressions.functions.definition import of_arrays
from mlflowlang.tables.coding import MANY_ROWS, map_columns
from mlflowlang.tables.columns import Array, Kind, kind_of, to_array, to_series

F = TypeVar("F", bound=Callable[..., pl.Series])
ON_COLUMNS: dict[str, Callable[..., pl.Series]] = {}
"""By name. Each takes columns of one length, and any of them may instead hold a single value."""
_DTYPES = {"text": pl.String(), "date": pl.Date(), "number": pl.Int64()}
_HINTS = {"text": '`format("{}", x)` makes text', "date": 'write a date as date("2024-06-30")'}


def of_columns(name: str, **kinds: Kind) -> Callable[[F], F]:
    """`kinds` are those of its columns. Parameters annotated `str` get one text at a time."""

    def define(call: F) -> F:
        signature = inspect.signature(call)
        plain = [key for key, p in signature.parameters.items() if p.annotation is str]

        def on_columns(*given: pl.Series, **named: pl.Series) -> pl.Series:
            keys = [*signature.parameters, *map(str, range(len(given)))]
            columns = dict(zip(keys, given, strict=False)) | named
            for key in columns.keys() & {*kinds, *plain}:
                columns[key] = as_kind(columns[key], kinds.get(key, "text"), name)
            return _for_each_setting(call, {k: columns[k] for k in keys if k in columns}, plain)

        @functools.wraps(call)
        def on_arrays(*given: Array, **named: Array) -> Array:
            arrays = v.align(*given, *named.values())
            shape = np.broadcast_shapes(*[array.shape for array in arrays])
            columns = [series_of(a if a.size == 1 else np.broadcast_to(a, shape)) for a in arrays]
            keywords = dict(zip(named, columns[len(given) :], strict=True))
            return to_array(on_columns(*columns[: len(given)], **keywords)).reshape(shape)

        ON_COLUMNS[name] = on_columns
        of_arrays(name, elementwise=True)(on_arrays)
        return call

    return define


def series_of(array: Array) -> pl.Series:
    """Its elements, in one column."""
    array = v.tighten(array)
    if array.dtype != object:
        return to_series("", array.ravel())
    cells = array.ravel().tolist()
    if odd := [kind for kind in set(map(type, cells)) if not issubclass(kind, str | int | None)]:
        raise Problem(f"expected text, but this is {v.describe(_first_of(odd[0], cells))}")
    return to_series("", cells) if cells else pl.Series("", [], pl.String)


def as_kind(column: pl.Series, kind: Kind, function: str) -> pl.Series:
    if kind_of(column.dtype) == kind:
        return column
    if not column.count():
        return pl.repeat(None, len(column), dtype=_DTYPES[kind], eager=True)
    found = v.describe(v.element(to_array(column.drop_nulls().head(1)), 0))
    wanted = kind if kind == "text" else f"a {kind}"
    raise Problem(f"`{function}` takes {wanted}, not {found}", _HINTS.get(kind))


def _first_of(kind: type, cells: list[Any]) -> Any:
    return next(cell for cell in cells if type(cell) is kind)


def _on_long_column(call: Callable[..., pl.Series], given: list[Any], at: int) -> pl.Series:
    """Each day of a span of dates is worked on once. Anything else is shared among the cores."""

    def on(part: pl.Series) -> pl.Series:
        return call(*given[:at], part, *given[at + 1 :])

    column, cores = given[at], pl.thread_pool_size()
    if column.dtype == pl.Date and column.count():
        days = column.to_physical()
        first, last = cast(int, days.min()), cast(int, days.max())
        if 4 * (last - first) < len(days):
            return on(pl.int_range(first, last + 1, eager=True).cast(pl.Date)).gather(days - first)
    step = -(-len(column) // cores)
    parts = [column.slice(start, step) for start in range(0, len(column), step)]
    return pl.concat(map_columns(on, len(column), parts))


def _for_each_setting(
    call: Callable[..., pl.Series], columns: Mapping[str, pl.Series], plain: list[str]
) -> pl.Series:
    """Patterns and the like are nearly always the same for every row, but need not be."""
    size = next((len(column) for column in columns.values() if len(column) != 1), 1)
    first = next(key for key in [*columns, ""] if key not in plain)
    if first and len(columns[first]) != size:
        columns = {**columns, first: columns[first].new_from_index(0, size)}
    if all(len(columns[key]) == 1 and columns[key].count() for key in plain):
        given = [column[0] if key in plain else column for key, column in columns.items()]
        is_long = size >= MANY_ROWS and [len(c) for c in columns.values()].count(size) == 1
        at = list(columns).index(first) if is_long else 0
        return _on_long_column(call, given, at) if is_long else call(*given)
    frame = pl.DataFrame({k: c if len(c) == size else c[[0] * size] for k, c in columns.items()})
    parts = frame.with_row_index("#").drop_nulls(plain).partition_by(plain)
    if not parts:
        return pl.repeat(None, size, dtype=pl.Float64, eager=True)
    results = [
        call(*[part[key][0] if key in plain else part[key] for key in columns]) for part in parts
    ]
    places = np.full(size, -1)
    rows = pl.concat([part["#"] for part in parts]).to_numpy()
    places[rows] = np.arange(len(rows))
    return pl.concat(results).extend_constant(None, 1).gather(places)
