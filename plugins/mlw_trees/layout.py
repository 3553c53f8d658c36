"""The arrays and settings that the kernels share."""

from typing import Any, NamedTuple

import numpy as np

from mlflowlang import Array

NODE = np.dtype(
    [
        ("threshold", "<f8"),
        ("feature", "<u4"),
        ("first", "<u4"),
        ("branches", "<u4"),
        ("gaps", "<u4"),
        ("codes_from", "<u4"),
        ("codes_to", "<u4"),
    ],
    align=True,
)
"""A node's children are `branches` adjacent nodes from `first`; a leaf has none.

A test of a number sends values up to `threshold` to branch 0, the rest to branch 1, and missing
ones to branch `gaps`. A test of a category lists some of the tree's sorted `codes`. Each has a
branch of its own or, if there are only two branches, all share branch 0. The last branch takes
every value that is not listed.
"""


def aligned(nodes: Array) -> Array:
    """A file forgets that the nodes are aligned, and Numba would take them for another type."""
    return nodes.view(NODE) if nodes.dtype == NODE else nodes


GAP = 2**31 - 1
"""The rank, and the category code, of a missing value. It sorts last."""
ROW = 2**32 - 1
"""An entry of a lane is `rank << 32 | row`, so a sorted lane is a feature's rows in order."""

SIZE, WEIGHT, SUMS = 0, 1, 2
"""A tally of some rows: how many they are, their weight, and then that of each class."""
MEAN, SQUARES = 2, 3
"""In place of classes, a node of a regression tree has its mean and its squared error."""

GAIN, GAIN_RATIO, GINI, VARIANCE, PURE_LEAVES = range(5)
CRITERIA = ("gain", "gain_ratio", "gini", "variance", "pure_leaves")

INNER: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
"""For kernels that only kernels call. None allocates, so none needs to count references."""
INLINE: dict[str, Any] = {**INNER, "forceinline": True}
OUTER: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True}


class Settings(NamedTuple):
    """All that tells the methods apart while a tree grows."""

    criterion: int
    binary: bool
    """Categories split into two subsets, not one branch each."""
    shares_gaps: bool
    """A row with no value for a test takes every branch, in part."""
    release_8: bool
    """C4.5's guards: a price and a least size for thresholds, and no split without gain."""
    min_leaf: float
    max_depth: int
    tolerance: float
    """Gains that differ by less are tied."""
    tried: int = 0
    """How many features that can split it a node draws at random; 0 for all of them."""


class Nodes(NamedTuple):
    """A tree. Node 0 is the root, and children come after their parent."""

    nodes: Array
    codes: Array
    tallies: Array


class Work(NamedTuple):
    """The rows of the node that is being split, and room to try its splits in."""

    labels: Array
    """Each row's class; 0 for regression."""
    amounts: Array
    """What each row adds to a tally: its size, its weight, and its term of the sums."""
    steps: Array
    """f(c + 1) − f(c), where f is c log c for entropy, and c² otherwise."""
    terms: Array
    """f(c)."""
    counts: Array
    costs: Array
    spare: Array
    tallies: Array
    """Of the node, its rows with a value, and the two sides of a split."""
    groups: Array
    """The tally of each category that the node has."""
    group_codes: Array
    order: Array
    chosen: Array
    """Which groups form one side of the best subset split."""


NODE_TALLY, KNOWN, LEFT, RIGHT = range(4)
