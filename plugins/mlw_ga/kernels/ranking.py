"""Who survives, and how a population stands. See `mlw_ga.population` for the columns of marks."""

import math

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga.kernels.chance import word
from mlw_ga.population import COST, FINGERPRINT, VIOLATION

_LOOKED_AT = 64
_LARGEST_SCORE = 1e307


@mlw.kernel
def add_fingerprints(words: Array, multipliers: Array, marks: Array) -> None:
    """Fold a hash of each row of words into its fingerprint, of 53 bits so as to fit a float."""
    for row in range(len(words)):
        total = np.uint64(0)
        for at in range(words.shape[1]):
            value = np.uint64(words[row, at])
            total += (value ^ (value >> np.uint64(32))) * multipliers[at]
        mixed = word(int(marks[row, FINGERPRINT]), np.int64(total))  # type: ignore[arg-type]
        marks[row, FINGERPRINT] = np.int64(mixed >> np.uint64(11))


@mlw.kernel
def in_order(rows: Array, marks: Array, major: int, minor: int) -> Array:
    """The rows sorted by two columns: a stable merge sort, quick on runs that are in order."""
    size = len(rows)
    order, spare = np.empty(size, np.int64), np.empty(size, np.int64)
    for at in range(size):
        order[at] = rows[at]

    def precedes(a: int, b: int) -> bool:
        x, y = np.uint64(a), np.uint64(b)  # Unsigned, to spare the test for a negative index.
        first, second = np.uint64(major), np.uint64(minor)
        is_tie = marks[x, first] == marks[y, first]
        ahead: bool = (marks[x, first] < marks[y, first]) | (
            is_tie & (marks[x, second] < marks[y, second])
        )
        return ahead

    width = 1
    while width < size:
        for start in range(0, size - width, 2 * width):
            middle, end = start + width, min(start + 2 * width, size)
            if not precedes(order[middle], order[middle - 1]):
                continue
            for at in range(start, middle):
                spare[at] = order[at]
            left, right = start, middle
            while left < middle and right < end:
                a, b = spare[np.uint64(left)], order[np.uint64(right)]
                takes_right = precedes(b, a)
                order[np.uint64(left + right - middle)] = b if takes_right else a
                left, right = left + 1 - takes_right, right + takes_right
            for at in range(left, middle):
                order[at + right - middle] = spare[at]
        width *= 2
    return order


@mlw.kernel
def best_first(marks: Array) -> Array:
    """Every row, by violation and then cost. Ties go to the earlier, and repeats come last."""
    size = len(marks)
    slots = 4
    while slots < 4 * size:
        slots *= 2
    seen, rows = np.empty(slots), np.empty(size, np.int64)
    seen[:] = -1.0
    distinct, repeats = 0, size
    for row in range(size):
        fingerprint = marks[row, FINGERPRINT]
        slot = int(fingerprint) & (slots - 1)
        while seen[slot] >= 0 and seen[slot] != fingerprint:
            slot = (slot + 1) & (slots - 1)
        if seen[slot] < 0:
            seen[slot], rows[distinct] = fingerprint, row
            distinct += 1
        else:
            repeats -= 1
            rows[repeats] = row
    for start, end in ((0, distinct), (distinct, size)):
        order = in_order(rows[start:end], marks, np.int64(VIOLATION), np.int64(COST))  # type: ignore[arg-type]
        for at in range(end - start):
            rows[start + at] = order[at]
    return rows


@mlw.kernel
def survey(marks: Array, column: int) -> tuple[int, float, float, float, int, float]:
    """The best row and its violation; the least, sum, count and greatest of feasible costs."""
    leader, least, total, count, greatest = 0, math.inf, 0.0, 0, -math.inf
    for row in range(len(marks)):
        violation, cost = marks[row, VIOLATION], marks[row, column]
        if violation == 0:
            leader = row if cost < least else leader
            least, greatest = min(least, cost), max(greatest, cost)
            total, count = total + cost, count + 1
        elif violation < marks[leader, VIOLATION]:
            leader = row
    return leader, marks[leader, VIOLATION], least, total, count, greatest


@mlw.kernel
def selection_scores(marks: Array, maximising: bool) -> Array:
    """The fitness if it is maximised, else how far it trails the best, as a negative number.

    The infeasible lie in a band under the worst feasible score, lower the more they violate.
    The band ends at 0 if it can, so that the feasible keep their true proportions.
    """
    least, greatest, deepest = math.inf, -math.inf, 0.0
    for row in range(len(marks)):
        if marks[row, VIOLATION] == 0:
            least, greatest = min(least, marks[row, COST]), max(greatest, marks[row, COST])
        elif marks[row, VIOLATION] < math.inf:
            deepest = max(deepest, marks[row, VIOLATION])
    origin = 0.0 if maximising else least
    worst = max(origin - greatest, -_LARGEST_SCORE) if least <= greatest else 0.0
    band = abs(worst) if worst else 1.0
    scores = np.empty(len(marks))
    for row in range(len(marks)):
        if marks[row, VIOLATION] == 0:
            scores[row] = max(origin - marks[row, COST], worst)
        else:
            depth = 0.1 + 0.8 * math.log1p(marks[row, VIOLATION]) / math.log1p(deepest)
            scores[row] = worst - band * min(depth, 1.0)
    return scores


@mlw.kernel
def distance_from(genotypes: Array, leader: int, scales: Array) -> float:
    """The mean, over positions and up to 64 evenly spaced rows, of min(1, scale × difference)."""
    size, length = genotypes.shape
    count = min(size, _LOOKED_AT)
    sums, centre = np.empty(length), np.empty(length)
    for at in range(length):
        sums[at], centre[at] = 0.0, genotypes[leader, at]
    for sample in range(count):
        row = (2 * sample + 1) * size // (2 * count)
        for at in range(length):
            sums[at] += min(abs(genotypes[row, at] - centre[at]) * scales[at], 1.0)
    total = 0.0
    for at in range(length):
        total += sums[at]
    return total / (count * length)
