"""Who survives, and how a population stands. See `mlw_ga.population` for the columns of scores."""

import math

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga.kernels.chance import word
from mlw_ga.population import COST, FINGERPRINT, VIOLATION

_TIERS = 4
_LOOKED_AT = 64
_LARGEST_SCORE = 1e307


@mlw.kernel
def add_fingerprints(words: Array, multipliers: Array, scores: Array) -> None:
    """Fold a hash of each row of words into its fingerprint, of 53 bits so as to fit a float."""
    for row in range(len(words)):
        total = np.uint64(0)
        for at in range(words.shape[1]):
            value = np.uint64(words[row, at])
            total += (value ^ (value >> np.uint64(32))) * multipliers[at]
        mixed = word(int(scores[row, FINGERPRINT]), np.int64(total))  # type: ignore[arg-type]
        scores[row, FINGERPRINT] = np.int64(mixed >> np.uint64(11))


@mlw.kernel
def enter_costs(scores: Array, rows: Array, column: int, fitness: Array, sign: int) -> None:
    """Write the fitness of these rows as costs, and rule out those for which it is not finite."""
    for at in range(len(rows)):
        if abs(fitness[at]) < math.inf:
            scores[rows[at], column] = -sign * fitness[at]
        else:
            scores[rows[at], VIOLATION] = math.inf


@mlw.kernel
def count_unscored(scores: Array) -> int:
    count = 0
    for row in range(len(scores)):
        count += scores[row, VIOLATION] == math.inf
    return count


@mlw.kernel
def sorted_by(rows: Array, keys: Array, order: Array) -> Array:
    """The rows by their keys, ties staying as they are, given any `order` that sorts all keys.

    NumPy's quickest sort breaks ties differently on each processor, which this undoes.
    """
    # Unsigned positions spare every look-up a test for a negative one.
    places, first, last = np.empty(len(keys), np.uint32), 0, keys[order[0]]
    for at in range(len(order)):
        row = np.uint64(order[at])
        first, last = first if keys[row] == last else at, keys[row]
        places[row] = first
    taken, slots = np.zeros(len(keys), np.uint32), np.empty(len(keys), np.int64)
    slots[:] = -1
    for row in rows:
        place = places[np.uint64(row)]
        slots[place + taken[place]] = row
        taken[place] += 1
    filled = np.uint64(0)
    for at in range(len(slots) if len(rows) < len(slots) else 0):
        slots[filled] = slots[at]
        filled += np.uint64(slots[at] >= 0)
    return slots[: len(rows)]


def best_first(scores: Array) -> Array:
    """Every row, by violation and then cost. Ties go to the earlier, and repeats come last."""
    keys, rows = np.empty(len(scores)), np.arange(len(scores))
    _fill_keys(scores, keys)
    _sort_rows(scores, keys, keys.argsort(), rows)
    return rows


@mlw.kernel
def _fill_keys(scores: Array, keys: Array) -> None:
    for row in range(len(scores)):
        keys[row] = scores[row, VIOLATION] if scores[row, VIOLATION] else scores[row, COST]


@mlw.kernel
def _tiers(scores: Array) -> Array:
    """1 for a row that is infeasible, plus 2 if it repeats an earlier one."""
    size, slots = len(scores), 8
    while slots < 8 * size:
        slots *= 2
    tiers, seen, mask = np.empty(size, np.uint8), np.zeros(slots, np.uint32), np.uint64(slots - 1)
    for row in range(size):
        fingerprint = scores[row, FINGERPRINT]
        slot = np.uint64(np.int64(fingerprint)) & mask
        while seen[slot] and scores[seen[slot] - 1, FINGERPRINT] != fingerprint:
            slot = (slot + np.uint64(1)) & mask
        tiers[row] = (scores[row, VIOLATION] > 0) + 2 * (seen[slot] > 0)
        seen[slot] = row + 1
    return tiers


@mlw.kernel
def _sort_rows(scores: Array, keys: Array, order: Array, rows: Array) -> None:
    by_key, tiers, placed = sorted_by(rows, keys, order), _tiers(scores), np.uint64(0)
    for tier in range(_TIERS):
        for row in by_key:
            if placed < len(rows):
                rows[placed] = row
                placed += np.uint64(tiers[np.uint64(row)] == tier)


@mlw.kernel
def rows_of_both(first: Array, second: Array, rows: Array, taken: Array) -> None:
    """`taken[:] = concatenate([first, second])[rows]`, without making the whole."""
    for number in range(len(rows)):
        row = rows[number]
        source = first[row] if row < len(first) else second[row - len(first)]
        for at in range(first.shape[1]):
            taken[number, at] = source[at]


@mlw.kernel
def survey(scores: Array, column: int) -> tuple[int, float, float, float, int, float]:
    """The best row and its violation; the least, sum, count and greatest of feasible costs."""
    leader, least, total, count, greatest = 0, math.inf, 0.0, 0, -math.inf
    for row in range(len(scores)):
        violation, cost = scores[row, VIOLATION], scores[row, column]
        if violation == 0:
            leader = row if cost < least else leader
            least, greatest = min(least, cost), max(greatest, cost)
            total, count = total + cost, count + 1
        elif violation < scores[leader, VIOLATION]:
            leader = row
    return leader, scores[leader, VIOLATION], least, total, count, greatest


@mlw.kernel
def selection_scores(scores: Array, maximising: bool) -> Array:
    """The fitness if it is maximised, else how far it trails the best, as a negative number.

    The infeasible lie in a band under the worst feasible score, lower the more they violate.
    The band ends at 0 if it can, so that the feasible keep their true proportions.
    """
    least, greatest, deepest = math.inf, -math.inf, 0.0
    for row in range(len(scores)):
        if scores[row, VIOLATION] == 0:
            least, greatest = min(least, scores[row, COST]), max(greatest, scores[row, COST])
        elif scores[row, VIOLATION] < math.inf:
            deepest = max(deepest, scores[row, VIOLATION])
    origin = 0.0 if maximising else least
    worst = max(origin - greatest, -_LARGEST_SCORE) if least <= greatest else 0.0
    band = abs(worst) if worst else 1.0
    merits = np.empty(len(scores))
    for row in range(len(scores)):
        if scores[row, VIOLATION] == 0:
            merits[row] = max(origin - scores[row, COST], worst)
        else:
            depth = 0.1 + 0.8 * math.log1p(scores[row, VIOLATION]) / math.log1p(deepest)
            merits[row] = worst - band * min(depth, 1.0)
    return merits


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
    return float(total / (count * length))
