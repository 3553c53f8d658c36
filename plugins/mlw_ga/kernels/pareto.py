"""NSGA-II's crowded comparison, as one cost for each individual."""

import math

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga.kernels.chance import word
from mlw_ga.kernels.ranking import sorted_by
from mlw_ga.population import COST, OBJECTIVES, VIOLATION

_REPEATED = 0.75


def set_costs(scores: Array) -> None:
    """Give the feasible the cost `front + 1 / (2 + crowding distance)`, fronts counting from 0.

    One that repeats another's objectives is the last of its front, and does not crowd it.
    """
    objectives = scores.T[OBJECTIVES:].copy()
    _set_costs(scores, objectives, objectives.argsort())


@mlw.kernel
def _set_costs(scores: Array, objectives: Array, orders: Array) -> None:
    rows, count = np.empty(len(scores), np.int64), 0
    for row in range(len(scores)):
        if scores[row, VIOLATION] == 0:
            rows[count] = row
            count += 1
    rows = rows[:count]
    for which in range(len(objectives) - 1, -1, -1):
        rows = sorted_by(rows, objectives[which], orders[which])
    rows = _set_fronts(rows, scores)
    crowding = np.empty(len(scores))
    crowding[:] = 0.0
    for which in range(len(objectives)):
        _add_gaps(
            sorted_by(rows, objectives[which], orders[which]), objectives[which], scores, crowding
        )
    for member in rows:
        scores[member, COST] += 1 / (2 + crowding[member])


@mlw.kernel
def _set_fronts(rows: Array, scores: Array) -> Array:
    """Put each row in the first front that does not dominate it, and return the distinct rows.

    They come in lexicographic order, so only an earlier one can dominate; with two objectives,
    only the latest of a front need be asked.
    """
    latest, previous = np.empty(len(rows), np.int64), np.empty(len(scores), np.int64)
    distinct, count, fronts = np.empty(len(rows), np.int64), 0, 0
    has_two = scores.shape[1] == OBJECTIVES + 2
    for row in rows:
        if count and _is_no_worse(scores, row, distinct[count - 1]):
            scores[row, COST] = scores[distinct[count - 1], COST] + _REPEATED
            continue
        low, high = 0, fronts
        while low < high:
            middle = (low + high) // 2
            member = latest[middle]
            while member >= 0 and not _is_no_worse(scores, member, row):
                member = -1 if has_two else previous[member]
            low, high = (middle + 1, high) if member >= 0 else (low, middle)
        previous[row] = latest[low] if low < fronts else -1
        latest[low], scores[row, COST], distinct[count] = row, low, row
        count, fronts = count + 1, max(fronts, low + 1)
    return distinct[:count]


@mlw.kernel(inline="always")
def _is_no_worse(scores: Array, a: int, b: int) -> bool:
    holds = True
    for column in range(OBJECTIVES, scores.shape[1]):
        holds &= scores[a, column] <= scores[b, column]
    return holds


@mlw.kernel
def _add_gaps(rows: Array, values: Array, scores: Array, crowding: Array) -> None:
    """Add the gap between each row's neighbours in its front, as a share of the front's extent.

    The rows come sorted by `values`. The ends of a front are infinitely far from crowded.
    """
    first, last = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    lower, upper = np.empty(len(scores), np.int64), np.empty(len(scores), np.int64)
    last[:] = -1
    for row in rows:
        front = int(scores[row, COST])
        if last[front] < 0:
            first[front] = row
        else:
            lower[row], upper[last[front]] = last[front], row
        last[front] = row
    for row in rows:
        low, high = first[int(scores[row, COST])], last[int(scores[row, COST])]
        extent = values[high] - values[low]
        if row == low or row == high:  # noqa: SIM109
            crowding[row] = math.inf
        elif 0 < extent < math.inf:
            crowding[row] += (values[upper[row]] - values[lower[row]]) / extent


@mlw.kernel
def front_total(scores: Array) -> float:
    """A sum over the points of the first front, in any order the same, that changes if they do."""
    total = np.uint64(0)
    words = scores.view(np.int64)
    for row in range(len(scores)):
        if scores[row, VIOLATION] == 0 and scores[row, COST] < _REPEATED:
            for column in range(OBJECTIVES, scores.shape[1]):
                total += word(words[row, column], column) >> np.uint64(32)
    return float(total)
