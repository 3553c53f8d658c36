"""A Kohonen map. `weights` is inputs by units, so that loops run along the units."""

import math

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array

GAUSSIAN, BUBBLE, MEXICAN_HAT = 0, 1, 2
_REACH = 12.0
"""Past this many squared radii the pull is too weak to matter."""
_ZERO = np.float32(0)
_TINY = np.float32(1e-12)
_FAST = {"contract", "nsz"}


@mlw.kernel(fastmath=_FAST, no_cpython_wrapper=True)
def _measure(weights: Array, point: Array, squares: Array) -> None:
    """Each unit's squared distance from the point. Two inputs at a time halves the stores."""
    for unit in range(len(squares)):
        gap = point[-1] - weights[-1, unit]
        squares[unit] = gap * gap if len(point) % 2 else _ZERO
    for at in range(0, len(point) - 1, 2):
        line, next_line, value, next_value = weights[at], weights[at + 1], point[at], point[at + 1]
        for unit in range(len(squares)):
            gap, next_gap = value - line[unit], next_value - next_line[unit]
            squares[unit] += gap * gap + next_gap * next_gap


@mlw.kernel(no_cpython_wrapper=True)
def _least(squares: Array) -> int:
    """The first of the smallest. Such floats sort as their bits do, and integers vectorise."""
    bits = squares.view(np.int32)
    least, place = bits[0], 0
    for at in range(len(bits)):
        least = min(least, bits[at])
    while bits[place] != least:
        place += 1
    return place


@mlw.kernel(no_cpython_wrapper=True)
def _closeness(kind: int, radii: float) -> float:
    """How much of the winner's step is taken by a unit so many squared radii away on the grid."""
    if kind == BUBBLE:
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
        _measure(weights, point, squares)
        winner = _least(squares)
        total += math.sqrt(squares[winner])
        _measure(places, places[:, winner], squares)
        rate, per_square = min(1.0, rates[step] * row_weights[row]), 1 / (radii[step] ** 2 + 1e-9)
        first = last = winner
        for unit in range(units):
            pulls[unit] = 0
            if squares[unit] * per_square < _REACH:
                pulls[unit] = rate * _closeness(kind, squares[unit] * per_square)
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
        _measure(weights, inputs[row], squares)
        winner = winners[row, 0] = _least(squares)
        distances[row], squares[winner] = math.sqrt(squares[winner]), np.inf
        winners[row, 1] = _least(squares)
