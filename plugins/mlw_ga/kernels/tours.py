"""2-opt over each stop's nearest neighbours."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array

_ROUNDING = 1e-12


@mlw.kernel
def two_opt(tours: Array, distances: Array, neighbours: Array) -> None:
    """Shorten each tour in place. A stop is looked at again only once one of its legs changes."""
    length = tours.shape[1]
    place, is_due = np.empty(length, np.int64), np.empty(length, np.bool_)
    for row in range(len(tours)):
        tour = tours[row]
        for at in range(length):
            place[tour[at]], is_due[at] = at, True
        changed = True
        while changed:
            changed = False
            for a in range(length):
                while is_due[a]:
                    b, c, d, step = _best_exchange(a, tour, place, distances, neighbours)
                    is_due[a] = step != 0
                    if step:
                        first, last = (b, c) if step == 1 else (c, b)
                        _reverse(tour, place, place[first], place[last])
                        is_due[b] = is_due[c] = is_due[d] = changed = True


@mlw.kernel(inline="always")
def _best_exchange(
    a: int, tour: Array, place: Array, distances: Array, neighbours: Array
) -> tuple[int, int, int, int]:
    """The legs a-b and c-d best replaced by a-c and b-d, and their direction; 0 if none gains."""
    best, most = (a, a, a, 0), 0.0
    for step in (1, -1):
        b = tour[_around(place[a] + step, len(tour))]
        for nearest in range(neighbours.shape[1]):
            c = neighbours[a, nearest]
            if distances[a, c] >= distances[a, b]:
                break
            d = tour[_around(place[c] + step, len(tour))]
            before, after = distances[a, b] + distances[c, d], distances[a, c] + distances[b, d]
            if before - after > max(most, _ROUNDING * abs(before)):
                best, most = (b, c, d, step), before - after
    return best


@mlw.kernel(inline="always")
def _reverse(tour: Array, place: Array, start: int, end: int) -> None:
    """Reverse from start to end or, if it is shorter, the rest, which gives the same cycle."""
    length = len(tour)
    count = _around(end - start, length) + 1
    if 2 * count > length:
        start, end, count = end + 1, start - 1, length - count
    for step in range(count // 2):
        left, right = _around(start + step, length), _around(end - step, length)
        tour[left], tour[right] = tour[right], tour[left]
        place[tour[left]], place[tour[right]] = left, right


@mlw.kernel
def _around(at: int, length: int) -> int:
    return at + length if at < 0 else at - length if at >= length else at
