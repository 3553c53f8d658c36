"""The arrays and settings that the booster's kernels share."""

from typing import NamedTuple

import numpy as np

from mlflowlang import Array

SQUARED, QUANTILE, POISSON, LOGISTIC, SOFTMAX = range(5)
LOW_BITS = 2**32 - 1
"""A pair is `gradient << 32 | hessian`, both whole numbers, so that one add sums both."""
PAIR_TOTAL = 2.0**30
"""What the gradients' sizes, and the hessians, are scaled to add up to."""

BUD = np.dtype(
    [(name, "<i8") for name in ("total", "left", "start", "end", "rest_start", "rest_end")]
    + [(name, "<i4") for name in ("first", "line", "cut", "gaps", "depth", "slot")]
    + [(name, "<f8") for name in ("gain", "low", "high", "fewest", "value", "cover")]
)
"""A node while its tree grows.

It has the pair of its rows and of its left side, its stretches of `Work.sampled` and `Work.rest`,
its first child (0 for a leaf), its best test, its histogram's slot, the bounds of its value, and
the rows that it asks of each side. Bins from 1 to `cut` go left, and bin 0 to branch `gaps`.
"""


class Settings(NamedTuple):
    loss: int
    quantile: float
    rate: float
    leaves: int
    max_depth: int
    min_leaf: int
    l2: float
    sample_rows: float
    sample_features: float
    cuts: int
    """About how many thresholds of a feature a node tries, from a random start."""


class Sample(NamedTuple):
    """Binned rows. Bin 0 is for a missing value."""

    by_row: Array
    by_line: Array
    sizes: Array
    """How many bins each line has."""
    signs: Array
    """1 or -1 where the score may only rise or fall with a line."""
    y: Array
    weights: Array
    """0 for a row that is held out."""
    is_plain: bool
    """Whether every weight is 1."""


class Work(NamedTuple):
    scores: Array
    """Of shape (scores, rows)."""
    chances: Array
    gradients: Array
    hessians: Array
    pairs: Array
    sampled: Array
    """The rows that this round learns from."""
    rest: Array
    spare: Array
    histograms: Array
    """Of shape (leaves, lines, bins)."""
    sums: Array
    merits: Array
    merit_bits: Array
    """`merits` as integers, which order the same way and whose maximum vectorises."""
    turns: Array
    state: Array
