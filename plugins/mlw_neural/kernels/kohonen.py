"""A Kohonen map. `weights` is inputs by units, so that loops run along the units."""

import math

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array

GAUSSIAN, BUBBLE, MEXICAN_HAT = 0, 1, 2
_REACH = 16.0
"""Past this many squared radii the pull is too weak to matter."""
_TINY = np.float32(1e-12)
_FAST = {"contract", "nsz"}


@mlw.kernel(fastmath=_FAST, no_cpython_wrapper=True)
def _nearest(weights: Array, point: Array, squares: Array) -> int:
    """The closest unit, the first among equals. `squares` gets every squared distance."""
    for unit in range(len(squares)):
        squares[unit] = 0
    for at in range(len(point)):
        line, value = weights[at], point[at]
        for unit in range(len(squares)):
            squares[unit] += (value - line[unit]) * (value - line[unit])
    return _least(squares)


@mlw.kernel(no_cpython_wrapper=True)
def _least(values: Array) -> int:
    place, least = 0, values[0]
    for at in range(1, len(values)):
        if values[at] < least:
            place, least = at, values[at]
    return place


@mlw.kernel(no_cpython_wrapper=True)
def _closeness(kind: int, square: float, radius: float) -> float:
    """How much of the winner's step is taken by a unit at this squared distance on the grid."""
    if square == 0:
        return 1.0
    radii = square / (radius * radius)
    if kind == BUBBLE or radii > _REACH:
        return 1.0 if radii <= 1.0001 else 0.0
    bell = math.exp(np.float32(-radii / 2))
    return bell if kind == GAUSSIAN else bell * (1 - radii / 4)


@mlw.kernel(fastmath=_FAST)
def epoch(
    weights: Array,
    places: Array,
    inputs: Array,
    row_weights: Array,
    order: Array,
    kind: int,
    radii: Array,
    rates: Array,
) -> float:
    """Each row pulls its nearest unit, and that one's neighbours, towards itself.

    `places` is grid axes by units. Gives the summed distance of the rows from their winners.
    """
    units, total = weights.shape[1], 0.0
    squares, pulls = np.empty(units, np.float32), np.empty(units, np.float32)
    for step, row in enumerate(order):
        point = inputs[row]
        winner = _nearest(weights, point, squares)
        total += math.sqrt(squares[winner])
        _nearest(places, places[:, winner], squares)
        rate, first, last = min(1.0, rates[step] * row_weights[row]), winner, winner
        for unit in range(units):
            pulls[unit] = rate * _closeness(kind, squares[unit], radii[step])
            if pulls[unit]:
                first, last = min(first, unit), max(last, unit)
        moving = pulls[first : last + 1]
        for at in range(len(point)):
            line, value = weights[at, first : last + 1], point[at]
            for unit in range(len(moving)):
                gap = value - line[unit]
                # Closing the last of a gap at once keeps denormals, which are slow, away.
                line[unit] = value if abs(gap) < _TINY else line[unit] + moving[unit] * gap
    return total


@mlw.kernel(fastmath=_FAST)
def best_two(weights: Array, inputs: Array, winners: Array, distances: Array) -> None:
    """For each row, its nearest and second nearest units, and how far off the nearest is."""
    squares = np.empty(weights.shape[1], np.float32)
    for row in range(len(inputs)):
        winner = winners[row, 0] = _nearest(weights, inputs[row], squares)
        distances[row], squares[winner] = math.sqrt(squares[winner]), np.inf
        winners[row, 1] = _least(squares)
