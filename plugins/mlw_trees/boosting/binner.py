"""Turns numbers into bytes, by their rank."""

import sys

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.layout import OUTER

MOST_BINS = 255
_MOST_SORTED = 100_000


def looked_at(count: int, rng: np.random.Generator) -> Array | slice:
    """The rows that the edges are taken from."""
    return slice(None) if count <= _MOST_SORTED else np.sort(rng.integers(count, size=_MOST_SORTED))


def edges_of(values: Array, bins: int, whole: bool = False) -> Array:
    """The top of each bin, the last infinite. With `whole`, whole numbers where they can be."""
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered) or mlw.learning.is_constant(ordered[0], ordered[-1]):
        return np.array([np.inf])
    ends = np.flatnonzero(ordered[1:] != ordered[:-1])
    if len(ends) >= bins:
        # A very common value counts as one bin's worth, which leaves the other bins to the rest.
        filled = np.cumsum(np.minimum(np.diff(ends, prepend=-1), len(ordered) / bins))
        ends = ends[np.unique(np.searchsorted(filled, filled[-1] * np.arange(1, bins) / bins))]
    low, high = np.maximum(ordered[ends], -sys.float_info.max), ordered[ends + 1]
    middle = np.floor(low / 2 + high / 2) if whole else low / 2 + high / 2
    return np.append(np.where((low <= middle) & (middle < high), middle, low), np.inf)


def fill_bins(values: Array, edges: Array, bins: Array) -> None:
    padded = np.full(MOST_BINS + 1, np.inf)
    padded[: len(edges)] = edges
    # One type of array, so that the kernel compiles once.
    values = np.ascontiguousarray(values).view()
    values.flags.writeable = False
    _search(values, padded, bins)


@mlw.kernel(**OUTER)
def _search(values: Array, edges: Array, bins: Array) -> None:
    for row in range(len(values)):
        value, below = values[row], np.uint64(0)
        for power in range(7, -1, -1):
            step = np.uint64(1 << power)
            below += step * np.uint64(edges[below + step - np.uint64(1)] < value)
        bins[row] = (below + np.uint64(1)) * np.uint64(value == value)
