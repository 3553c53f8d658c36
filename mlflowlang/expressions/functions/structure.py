"""The operators, and the making of lists, records and slices, as functions."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mlflowlang.expressions import indexing, operators, values
from mlflowlang.expressions.functions.definition import OPERATORS, Function
from mlflowlang.expressions.values import Batch, Value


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


_CALLS: dict[str, Callable[..., Value]] = {
    **operators.SYMBOLS,
    "[]": make_list,
    ":": partial(values.each, indexing.make_range),
}
OPERATORS.update({name: Function(name, call, "operands") for name, call in _CALLS.items()})
OPERATORS["{}"] = Function("{}", dict, "values")
