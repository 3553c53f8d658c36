"""Functions that make, measure and rearrange lists."""

import math
from collections.abc import Mapping

import numpy as np

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions import operators, values as v
from mlflowlang.expressions.functions.definition import (
    ItemByItem,
    flatten,
    lifted_axis,
    of_arrays,
    of_values,
)
from mlflowlang.expressions.functions.reductions import sum_type
from mlflowlang.expressions.indexing import whole_batches, whole_number
from mlflowlang.expressions.masking import Masked, Tables, cut, masked, runs
from mlflowlang.expressions.values import UNKNOWN, Batch, BlockValue, Value
from mlflowlang.limits import reserve
from mlflowlang.tables.columns import Array
from mlflowlang.tables.table import Table


@of_values("len")
def length(x: Value) -> Value:
    """How many items a list has, rows a table, or letters a text."""
    x = x.rows if isinstance(x, Tables) else x
    if type(x) is Batch and x.array.ndim > 1:
        return x.array.shape[1]
    if isinstance(x, Batch):
        return Batch(x.lengths) if isinstance(x, Masked) else v.each(length, x)
    x = x.as_table() if isinstance(x, BlockValue) else x
    if x is None or x is UNKNOWN:
        return x
    if not isinstance(x, np.ndarray | Table | str | Mapping):
        raise Problem(f"`len` takes a list, a table or text, not {v.describe(x)}")
    return len(x)


@of_values("range")
def counting(start: Value, stop: Value = None, step: Value = 1) -> Value:
    """The numbers from start up to, but without, stop. `range(n)` is 0 to n - 1."""
    bounds = (0, start) if stop is None else (start, stop)
    if type(step) is int and step and (whole := whole_batches(*bounds)):
        lengths = (-((whole[0] - whole[1]) // step)).clip(0)
        return cut(runs(whole[0], lengths, step), lengths)
    return v.each(_range, *bounds, step)


def _range(*bounds: Value) -> Array:
    if not all(isinstance(b, int | float) and math.isfinite(b) for b in bounds) or not bounds[2]:
        raise Problem("`range` takes single numbers, and a step other than 0")
    start, stop, step = (b + 0 for b in bounds)
    count = (stop - start) / step
    reserve(8 * count, f"a range of {count:,.0f} numbers")
    return np.arange(start, stop if count > 0 else start, step)


@of_values("zeros")
def zeros(size: Value) -> Value:
    """A list of so many zeros, or with `[rows, columns]` a matrix."""
    return full(size, 0)


@of_values("full")
def full(size: Value, value: Value) -> Value:
    """A list of so many copies of a value, or with `[rows, columns]` a matrix."""
    if isinstance(size, Batch) or isinstance(value, v.Ragged | Mapping):
        return v.each(_copies, size, value)
    return _copies(size, value)


def _copies(size: Value, value: Value) -> Value:
    array, shape = v.lift(value), _shape(size)
    whole = len(array), *shape, *array.shape[1:]
    v.allot(whole)
    copies = np.broadcast_to(np.expand_dims(array, tuple(range(1, len(shape) + 1))), whole)
    return v.lower(copies.copy(), isinstance(value, Batch))


def _shape(size: Value, least: int = 0) -> list[int]:
    sizes = size.tolist() if isinstance(size, np.ndarray) else [size]
    shape = [whole_number(count, "`size`") for count in sizes]
    if not 1 <= len(shape) <= 8 or min(shape) < least:
        raise Problem(f"{v.show(size)} is not a size", "give a count, or `[rows, columns]`")
    return shape


@of_values("reshape")
def reshape(x: Value, size: Value) -> Value:
    """The same elements, row by row, in another shape. One count may be -1, for what is left."""
    if isinstance(x, v.Ragged) or isinstance(size, Batch):
        return v.each(reshape, x, size)
    array, shape = v.lift(x), _shape(size, least=-1)
    count, known = math.prod(array.shape[1:]), abs(math.prod(shape))
    if shape.count(-1) == 1 and known:
        shape[shape.index(-1)] = count // known
    if math.prod(shape) != count or -1 in shape:
        raise Problem(f"{v.describe(x)} does not fit the size {v.show(size)}")
    return v.lower(array.reshape(len(array), *shape), isinstance(x, Batch))


@of_arrays("transpose")
def transpose(m: Array) -> Array:
    """The matrix with its rows as columns."""
    return m.transpose(0, *range(m.ndim - 1, 0, -1))


@of_arrays("reverse", "axis")
def reverse(x: Array, axis: int = -1) -> Array:
    """The list from its end to its start."""
    return np.flip(x, lifted_axis(x, axis))


@of_arrays("diff", "axis")
def diff(x: Array, axis: int = -1) -> Array:
    """Each element less the one before it: n - 1 differences."""
    x, axis = np.moveaxis(x, lifted_axis(x, axis), -1), lifted_axis(x, axis)
    return np.moveaxis(operators.subtract(x[..., 1:], x[..., :-1]), -1, axis)


@of_arrays("cumsum", "axis")
def cumsum(x: Array, axis: int = -1) -> Array:
    """The running total."""
    x, axis = v.numbers(x), lifted_axis(x, axis)
    return np.cumsum(x, axis, dtype=sum_type(x, x.shape[axis]))


@of_arrays("rolling_sum", "window", "axis")
def rolling_sum(x: Array, window: int, axis: int = -1) -> Array:
    """The sum of each run of `window` neighbours: n - window + 1 sums."""
    x, axis = v.numbers(x), lifted_axis(x, axis)
    if not 1 <= window <= x.shape[axis]:
        raise Problem(f"the window must be from 1 to {x.shape[axis]}, not {window}")
    if x.dtype.kind == "f":
        # Differences of running totals would spread a gap, and lose small values after large.
        return np.asarray(np.lib.stride_tricks.sliding_window_view(x, window, axis).sum(-1))
    running = np.moveaxis(cumsum(x, axis - 1), axis, -1)
    sums = running[..., window - 1 :].copy()
    sums[..., 1:] -= running[..., :-window]
    return np.moveaxis(sums, -1, axis)


@of_arrays("roll", "shift", "axis")
def roll(x: Array, shift: int, axis: int = -1) -> Array:
    """The list moved round by `shift` places; what falls off one end comes in at the other."""
    return np.roll(x, shift, lifted_axis(x, axis))


@of_arrays("concat")
def concat(*lists: Array) -> Array:
    """Lists, or single values, joined end to end."""
    parts = [part[:, None] if part.ndim == 1 else part for part in lists]
    if len({part.shape[2:] for part in parts}) != 1:
        raise Problem("`concat` joins lists with lists, or matrices with as many columns")
    (size,) = np.broadcast_shapes(*[part.shape[:1] for part in parts])
    v.allot((size, sum(part.shape[1] for part in parts), *parts[0].shape[2:]))
    parts = v.same_type([part for part in parts if part.shape[1]] or parts[:1])
    return np.concatenate([np.broadcast_to(p, (size, *p.shape[1:])) for p in parts], axis=1)


@of_values("present")
def present(x: Value) -> Value:
    """The elements that are not missing."""
    if type(x) is Batch and x.array.size:
        lists = flatten(x.array)
        return masked(lists, ~v.missing(lists))
    if v.batch_size(x) is not None:
        return v.each(present, x)
    lifted = v.lift(x)
    return lifted[~v.missing(lifted)]


@of_arrays("bincount", "size")
def bincount(x: Array, size: int | None = None, weights: Array | None = None) -> Array:
    """How often each of 0, 1, 2... occurs, or the sum of their weights.

    The result has `size` items; by default, just enough for the largest value.
    """
    x = v.numbers(x)
    if x.size and not ((x >= 0) & (x == np.floor(x)) & np.isfinite(x)).all():
        raise Problem("`bincount` counts whole numbers from 0")
    needed = flatten(x).max(axis=1, initial=0).astype(float) + bool(x.size)
    if size is None and (not len(x) or needed.min() != needed.max()):
        raise ItemByItem
    size = int(needed.max()) if size is None else size
    if needed.max(initial=0) > size:
        raise Problem(f"`bincount` met {needed.max() - 1:.0f}, but its `size` is {size}")
    if weights is not None:
        x, weights = np.broadcast_arrays(*v.align(x, v.numbers(weights)))
        weights = weights.ravel()
    v.allot((len(x), size))
    bins = flatten(x).astype(np.int64) + size * np.arange(len(x))[:, None]
    return np.bincount(bins.ravel(), weights, len(x) * size).reshape(len(x), size)


@of_values("matrix")
def matrix(table: Value) -> Value:
    """A table of numbers as a matrix, one row for each of its rows."""
    if isinstance(table, Batch):
        return v.each(matrix, table)
    table = v.table_of(table)
    if table is UNKNOWN:
        return UNKNOWN
    for name in table.columns:
        if table.kind(name) not in ("number", "boolean"):
            raise Problem(f'column "{name}" is not numbers', "leave it out with `drop`")
    return v.list_of([v.numbers(table.values(name)) + 0 for name in table.columns]).T
