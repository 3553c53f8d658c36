"""NSGA-II's crowded comparison, as one cost for each individual."""

import math

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga.kernels.ranking import in_order
from mlw_ga.population import COST, OBJECTIVES, VIOLATION

_REPEATED = 0.75


@mlw.kernel
def set_costs(marks: Array) -> None:
    """Give the feasible the cost `front + 1 / (2 + crowding distance)`, fronts counting from 0.

    One that repeats another's objectives is the last of its front, and does not crowd it.
    """
    rows, count = np.empty(len(marks), np.int64), 0
    for row in range(len(marks)):
        if marks[row, VIOLATION] == 0:
            rows[count] = row
            count += 1
    rows = rows[:count]
    for column in range(marks.shape[1] - 2, OBJECTIVES - 1, -1):
        rows = in_order(rows, marks, column, column + 1)
    distinct = _set_fronts(rows, marks)
    crowding = _crowding(distinct, marks)
    for row in distinct:
        marks[row, COST] += 1 / (2 + crowding[row])


@mlw.kernel
def _set_fronts(rows: Array, marks: Array) -> Array:
    """Put each row in the first front that does not dominate it, and return the distinct rows.

    They come in lexicographic order, so only an earlier one can dominate; with two objectives,
    only the latest of a front need be asked.
    """
    latest, previous = np.empty(len(rows), np.int64), np.empty(len(marks), np.int64)
    distinct, count, fronts = np.empty(len(rows), np.int64), 0, 0
    has_two = marks.shape[1] == OBJECTIVES + 2
    for row in rows:
        if count and _is_no_worse(marks, row, distinct[count - 1]):
            marks[row, COST] = marks[distinct[count - 1], COST] + _REPEATED
            continue
        low, high = 0, fronts
        while low < high:
            middle = (low + high) // 2
            member = latest[middle]
            while member >= 0 and not _is_no_worse(marks, member, row):
                member = -1 if has_two else previous[member]
            low, high = (middle + 1, high) if member >= 0 else (low, middle)
        previous[row] = latest[low] if low < fronts else -1
        latest[low], marks[row, COST], distinct[count] = row, low, row
        count, fronts = count + 1, max(fronts, low + 1)
    return distinct[:count]


@mlw.kernel(inline="always")
def _is_no_worse(marks: Array, a: int, b: int) -> bool:
    holds = True
    for column in range(OBJECTIVES, marks.shape[1]):
        holds &= marks[a, column] <= marks[b, column]
    return holds


@mlw.kernel
def _crowding(rows: Array, marks: Array) -> Array:
    """Over the objectives, the gap between a row's neighbours as a share of its front's extent."""
    crowding = np.empty(len(marks))
    crowding[:] = 0.0
    for column in range(OBJECTIVES, marks.shape[1]):
        rows = in_order(rows, marks, np.int64(COST), column)  # type: ignore[arg-type]
        start = 0
        for end in range(len(rows)):
            if end + 1 < len(rows) and marks[rows[end + 1], COST] == marks[rows[end], COST]:
                continue
            extent = marks[rows[end], column] - marks[rows[start], column]
            if 0 < extent < math.inf:
                for at in range(start + 1, end):
                    gap = marks[rows[at + 1], column] - marks[rows[at - 1], column]
                    crowding[rows[at]] += gap / extent
            crowding[rows[start]] = crowding[rows[end]] = math.inf
            start = end + 1
    return crowding
