"""The operators, and the making of lists, records and slices, as functions."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions import indexing, operators, values
from mlflowlang.expressions.functions.definition import OPERATORS, Function, flatten, of_values
from mlflowlang.expressions.values import Batch, Value
from mlflowlang.tables.columns import Array


def make_list(*items: Value) -> Value:
    size = values.batch_size(dict(enumerate(items)))
    if size is None:
        return values.list_of(items)
    if not any(isinstance(item, values.Ragged | dict | values.EachRow) for item in items):
        arrays = values.same_type([values.lift(item) for item in items])
        if len({array.shape[1:] for array in arrays}) == 1:
            values.allot((size, len(arrays), *arrays[0].shape[1:]))
            return Batch(np.stack([np.broadcast_to(a, (size, *a.shape[1:])) for a in arrays], 1))
    return values.each(make_list, *items)


def with_axis(owner: Value, axis: int) -> Value:
    """For the `none` in `x[:, none]`."""

    def expand(array: Array) -> Array:
        if axis >= array.ndim:
            raise Problem(f"{values.describe_shape(array.shape[1:])} cannot take so many indices")
        return np.expand_dims(array, axis + 1)

    return operators.on_values(expand)(owner)


def replaced(owner: Value, new: Value, *subscripts: Value) -> Value:
    """A copy of a list, with `new` at the places that the subscripts pick."""
    if not (isinstance(owner, np.ndarray) or type(owner) is Batch):
        if isinstance(owner, values.Ragged):
            return values.each(replaced, owner, new, *subscripts)
        raise Problem(f"only a list has elements to replace, and this is {values.describe(owner)}")
    array = values.lift(owner)
    places = indexing.index(_places(array.shape[1:]), subscripts)
    if isinstance(places, values.Ragged) or isinstance(new, values.Ragged):
        return values.each(replaced, owner, new, *subscripts)
    if (at := values.lift(places)).dtype.kind != "i":
        raise Problem("the position to replace is missing")
    array, given = values.same_type([array, values.lift(new)])
    if given.ndim > at.ndim:
        shapes = [values.describe_shape(part.shape[1:]) for part in (given, at)]
        raise Problem("{} cannot take the place of {}".format(*shapes))
    at, given = values.align(at, given)
    size = values.batch_size({0: owner, 1: new, 2: places})
    count = 1 if size is None else size
    result = np.empty((count, *array.shape[1:]), array.dtype)
    result[...] = array
    flatten(result)[np.arange(count).reshape(count, *(1,) * (at.ndim - 1)), at] = given
    return values.lower(result, size is not None)


@lru_cache(16)
def _places(shape: tuple[int, ...]) -> Array:
    return np.arange(math.prod(shape)).reshape(shape)


_CALLS: dict[str, Callable[..., Value]] = {
    **operators.SYMBOLS,
    "[]": make_list,
    ":": indexing.make_ranges,
    "[]=": replaced,
    "new axis": with_axis,
}
for _name, _call in _CALLS.items():
    _is_elementwise = _name in operators.SYMBOLS and _name != "in"
    OPERATORS[_name] = Function(_name, _call, "operands", elementwise=_is_elementwise)
OPERATORS["{}"] = Function("{}", dict, "values")


@of_values("violation")
def violation(condition: Value) -> Value:
    """How far a condition is from holding, as a constraint measures it; 0 if it holds."""
    raise AssertionError("the evaluator rewrites this call, since it needs the condition's terms")
