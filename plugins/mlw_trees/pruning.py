"""Replaces subtrees by leaves."""

from statistics import NormalDist

import numpy as np

import mlflowlang as mlw
from mlw_trees.model import TreeModel


def pruned(tree: TreeModel, confidence: float | None) -> TreeModel:
    """Drop the splits that do not lower the errors: estimated, or with None those in training."""
    sizes = tree.counts.sum(axis=1)
    errors = sizes - tree.counts.max(axis=1)
    margin = 1e-3
    if confidence is not None:
        errors, margin = _pessimistic(sizes, errors, confidence), 0.1
    branches = tree.branches.copy()
    for node in np.flatnonzero(branches)[::-1]:
        below = errors[tree.children(node)].sum()
        if errors[node] <= below + margin:
            branches[node] = 0
        else:
            errors[node] = below
    kept = np.zeros(len(branches), bool)
    kept[0] = True
    for node in np.flatnonzero(branches):
        kept[tree.children(node)] = kept[node]
    first_child = (np.cumsum(kept) - 1)[tree.first_child]
    fields = (tree.feature, tree.threshold, first_child, branches, tree.counts)
    return TreeModel(*[field[kept] for field in fields])


def _pessimistic(sizes: mlw.Array, errors: mlw.Array, confidence: float) -> mlw.Array:
    """The upper confidence limit of each node's errors, as C4.5 approximates it."""
    z, n = NormalDist().inv_cdf(1 - confidence), np.maximum(sizes, 1e-12)

    def normal(seen: mlw.Array) -> mlw.Array:
        rate = np.minimum((seen + 0.5) / n, 1)
        spread = z * np.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
        return np.asarray(n * (rate + z * z / (2 * n) + spread) / (1 + z * z / n))

    with_none = n * (1 - confidence ** (1 / n))
    with_few = with_none + errors * (normal(np.ones_like(n)) - with_none)
    return np.where(errors < 1, with_few, normal(errors))
