"""Distances and tours."""

import numpy as np

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions import values as v
from mlflowlang.expressions.functions.definition import of_arrays
from mlflowlang.expressions.functions.reductions import total
from mlflowlang.expressions.indexing import index
from mlflowlang.expressions.values import Batch
from mlflowlang.tables.columns import Array


@of_arrays("distances")
def distances(x: Array, y: Array) -> Array:
    """The matrix of straight-line distances between the points (x[i], y[i])."""
    if x.ndim != 2 or x.shape[1:] != y.shape[1:]:
        raise Problem("`distances` takes two lists of the same length")
    x, y = np.broadcast_arrays(v.numbers(x) + 0.0, v.numbers(y) + 0.0)
    v.allot((len(x), x.shape[1], x.shape[1]))
    result = np.empty((len(x), x.shape[1], x.shape[1]))
    for start in range(0, x.shape[1], 256):
        rows = slice(start, start + 256)
        across, up = x[:, rows, None] - x[:, None], y[:, rows, None] - y[:, None]
        np.sqrt(across * across + up * up, out=result[:, rows])
    return result


@of_arrays("tour_length")
def tour_length(route: Array, matrix: Array) -> Array:
    """The length of the route, back to its start, with legs taken from the matrix."""
    if route.ndim != 2 or matrix.ndim != 3 or matrix.shape[1] != matrix.shape[2]:
        raise Problem("`tour_length` takes a list of positions and a square matrix")
    stops = v.numbers(route) + 0 if route.dtype == bool else route
    return total(index(Batch(matrix), [Batch(stops), Batch(np.roll(stops, -1, 1))]).array)
