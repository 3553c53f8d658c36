"""Random choices. The n-th draw of a seed is a hash of the two (SplitMix64)."""

import math

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array


@mlw.kernel
def word(seed: int, n: int) -> np.uint64:
    z = np.uint64(seed) + np.uint64(n) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@mlw.kernel
def uniform(seed: int, n: int) -> float:
    """From 0 up to, but not including, 1."""
    return float(np.int64(word(seed, n) >> np.uint64(11))) * 2.0**-53


@mlw.kernel
def below(limit: int, seed: int, n: int) -> int:
    return int(uniform(seed, n) * limit)


@mlw.kernel
def tournaments(scores: Array, count: int, size: int, seed: int) -> Array:
    """Each place in the matches is dealt from a shuffled deck, so all compete equally often."""
    winners, deck = np.empty(count, np.int64), np.empty(len(scores), np.uint32)
    for row in range(len(deck)):
        deck[row] = row
    for place in range(size):
        left = 0
        for match in range(count):
            left = (left if left else len(deck)) - 1
            card = np.uint64(below(left + 1, seed, place * count + match))
            rival = deck[card]
            deck[card], deck[left] = deck[left], rival
            holder = np.uint32(winners[match]) if place else rival
            winners[match] = rival if scores[rival] > scores[holder] else holder
    return winners


@mlw.kernel
def sites(cells: int, rate: float, seed: int) -> Array:
    """The cells that are each struck at `rate`, found by their geometric gaps."""
    scale = 1 / math.log1p(-rate)
    # Ten standard deviations above the mean, which chance does not reach.
    room = min(cells, int(cells * rate + 10 * math.sqrt(cells * rate)) + 20)
    struck, found, cell = np.empty(room, np.int64), 0, -1
    while found < room:
        gap = math.log(1 - uniform(seed, found)) * scale
        if not gap < cells - cell - 1:
            break
        cell += 1 + int(gap)
        struck[found] = cell
        found += 1
    return struck[:found]


@mlw.kernel
def subsets(rows: int, count: int, limit: int, seed: int) -> Array:
    """Sorted rows of different numbers below `limit`: each draw counts along those still free."""
    chosen = np.empty((rows, count), np.int64)
    for row in range(rows):
        for taken in range(count):
            number, place = below(limit - taken, seed, row * count + taken), 0
            while place < taken and chosen[row, place] <= number:
                number, place = number + 1, place + 1
            for later in range(taken, place, -1):
                chosen[row, later] = chosen[row, later - 1]
            chosen[row, place] = number
    return chosen
