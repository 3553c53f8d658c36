"""Functions that put a list in order, or find things in it."""

import numpy as np

from mlflowlang.diagnostics import Problem, suggest
from mlflowlang.expressions import operators, values as v
from mlflowlang.expressions.functions.definition import (
    flatten,
    lifted_axis,
    of_arrays,
    of_values,
)
from mlflowlang.expressions.functions.reductions import ordered
from mlflowlang.expressions.masking import masked, unevenly
from mlflowlang.expressions.values import Batch, Value
from mlflowlang.tables.columns import Array


def _keys(x: Array) -> Array:
    """What NumPy can sort in place of `x`, with gaps last."""
    if x.dtype != object:
        return x
    present = {item if v.is_single(item) else () for item in x.flat} - {None}
    if not (set(map(type, present)) <= {str} or set(map(type, present)) <= {int}):
        raise Problem("only numbers, dates or text can be sorted, one kind at a time")
    ranks = {item: rank for rank, item in enumerate(sorted(present))}
    return np.array([ranks.get(item, np.nan) for item in x.flat], float).reshape(x.shape)


def _run_starts(rising: Array) -> Array:
    """For each element of sorted lists, where its run of equal elements starts."""
    is_new = np.ones(rising.shape, bool)
    is_new[..., 1:] = rising[..., 1:] != rising[..., :-1]
    return np.maximum.accumulate(np.where(is_new, np.arange(rising.shape[-1]), 0), -1)


@of_arrays("sort", "axis")
def sort(x: Array, axis: int = -1) -> Array:
    """The list in rising order, with gaps last."""
    x, at = v.tighten(x), lifted_axis(x, axis)
    return np.take_along_axis(x, argsort(x, axis), at) if x.dtype == object else np.sort(x, at)


@of_arrays("argsort", "axis")
def argsort(x: Array, axis: int = -1) -> Array:
    """The positions that put the list in rising order. Ties keep their order, and gaps are last."""
    return np.argsort(_keys(v.tighten(x)), lifted_axis(x, axis), kind="stable")


@of_arrays("rank", "axis")
def rank(x: Array, axis: int = -1) -> Array:
    """Each element's place in rising order, from 1. Ties share the lowest, and a gap has none."""
    keys = np.moveaxis(_keys(v.tighten(x)), lifted_axis(x, axis), -1)
    order, ranks = np.argsort(keys), np.empty(keys.shape, np.int64)
    np.put_along_axis(ranks, order, _run_starts(np.take_along_axis(keys, order, -1)) + 1, -1)
    return np.moveaxis(v.with_gaps(ranks, v.missing(keys)), -1, lifted_axis(x, axis))


@of_values("unique")
def unique(x: Value) -> Value:
    """The different values, in rising order. A gap is not a value."""
    if isinstance(x, v.Ragged):
        return unevenly(unique, x)
    if not len(lists := v.lift(x)):
        return v.UNKNOWN
    rising = sort(flatten(lists))
    is_first = _run_starts(_keys(rising)) == np.arange(rising.shape[1])
    found = masked(rising, is_first & ~v.missing(rising))
    return found if isinstance(x, Batch) else found.array[0]


@of_arrays("mode")
def mode(x: Array) -> Array:
    """The most frequent value; of several, the least. A gap is not a value."""
    rising = sort(flatten(x))
    if not rising.shape[1]:
        return np.full(len(x), np.nan)
    counts = np.arange(rising.shape[1]) - _run_starts(_keys(rising))
    return np.asarray(rising[np.arange(len(x)), counts.argmax(1)])


@of_arrays("cummax", "axis")
def cummax(x: Array, axis: int = -1) -> Array:
    """The greatest so far."""
    return np.maximum.accumulate(ordered(x), lifted_axis(x, axis))


@of_arrays("cummin", "axis")
def cummin(x: Array, axis: int = -1) -> Array:
    """The least so far."""
    return np.minimum.accumulate(ordered(x), lifted_axis(x, axis))


@of_arrays("position")
def position(value: Array, list: Array) -> Array:
    """The first place of a value in a list, from 0, or that of each of several values."""
    if list.ndim != 2:
        raise Problem(f"`position` looks in a list, not {v.describe_shape(list.shape[1:])}")
    value, list = v.tighten(value), v.tighten(list)
    if len(list) == 1:
        found = _places_in(list[0], value)
    else:
        pool = list.reshape(len(list), *(1,) * (value.ndim - 1), list.shape[1])
        equal = operators.compare("==", value[..., None], pool) == 1
        found = np.where(equal.any(-1), equal.argmax(-1) if equal.shape[-1] else 0, -1)
    gaps = np.broadcast_to(v.missing(value), found.shape)
    if (absent := (found < 0) & ~gaps).any():
        wanted = np.broadcast_to(value, found.shape)[absent][0]
        texts = [item for item in list[0] if isinstance(item, str)]
        hint = suggest(wanted, texts, '"') if isinstance(wanted, str) else None
        raise Problem(f"{v.show(wanted)} is not in the list", hint)
    return v.with_gaps(found, gaps)


def _places_in(pool: Array, wanted: Array) -> Array:
    """-1 for a value that is absent."""
    if pool.dtype.kind == wanted.dtype.kind != "O" and len(pool):
        order = np.argsort(pool, kind="stable")
        at = order[np.searchsorted(pool[order], wanted).clip(max=len(pool) - 1)]
        return np.where(pool[at] == wanted, at, -1)
    items, sought = v.as_objects(pool).tolist(), v.as_objects(wanted).ravel().tolist()
    if not all(map(v.is_single, items + sought)):
        raise Problem("`position` finds numbers, dates or text")
    places = {item: place for place, item in reversed([*enumerate(items)])}
    return np.array([places.get(item, -1) for item in sought], np.int64).reshape(wanted.shape)
