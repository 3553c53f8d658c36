"""Crossover and mutation, position by position."""

import math

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga.kernels.chance import uniform, word

_STEEP = 16


@mlw.kernel
def odd_segments(cuts: Array, length: int) -> Array:
    """A mask of the positions that have an odd number of cuts before them."""
    mask = np.empty((len(cuts), length), np.bool_)
    for row in range(len(cuts)):
        start = 0
        for segment in range(cuts.shape[1] + 1):
            end = cuts[row, segment] if segment < cuts.shape[1] else length
            mask[row, start:end] = segment % 2 == 1
            start = end
    return mask


@mlw.kernel
def approach(
    first: Array, second: Array, weights: Array, low: Array, high: Array, seed: int
) -> tuple[Array, Array]:
    """Move two parents towards each other, at each position by a random one of the weights.

    Their number is a power of two, up to 2^16, so that 16 random bits pick one.
    """
    pairs, length = first.shape
    one, other = np.empty((pairs, length)), np.empty((pairs, length))
    words = np.empty(pairs * length // 4 + 1, np.uint64)
    for n in range(len(words)):
        words[n] = word(seed, n)
    draws, mask = words.view(np.uint16), np.uint64(len(weights) - 1)
    shares = np.empty(pairs * length)
    # Looking up in a loop of its own lets the arithmetic below be vectorised.
    for cell in range(len(shares)):
        shares[cell] = weights[draws[cell] & mask]
    for pair in range(pairs):
        for at in range(length):
            move = shares[np.uint64(pair * length + at)] * (second[pair, at] - first[pair, at])
            one[pair, at] = min(max(first[pair, at] + move, low[at]), high[at])
            other[pair, at] = min(max(second[pair, at] - move, low[at]), high[at])
    return one, other


@mlw.kernel
def nudge(
    genotypes: Array,
    sites: Array,
    low: Array,
    high: Array,
    power: float,
    steps: Array,
    whole: bool,
    seed: int,
) -> None:
    """Polynomial mutation: move by ±(1 - u ^ power) of the range, with u uniform from 0 to 1.

    `steps` has that share at evenly spaced u. It is interpolated, except where it is steep.
    """
    for site in range(len(sites)):
        row, at = divmod(np.uint64(sites[site]), np.uint64(len(low)))
        draw = 2 * uniform(seed, site) - 1
        place = abs(draw) * (len(steps) - 2)
        below = np.uint64(place)
        share = steps[below] + (place - below) * (steps[below + np.uint64(1)] - steps[below])
        step = (share if place > _STEEP else 1 - abs(draw) ** power) * (high[at] - low[at])
        if whole:
            step = max(1.0, np.rint(step))
        moved = genotypes[row, at] + math.copysign(step, draw)
        genotypes[row, at] = min(max(moved, low[at]), high[at])
