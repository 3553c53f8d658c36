"""Which rows are held out when."""

import heapq
from typing import NamedTuple

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array


class Fold(NamedTuple):
    repeat: int
    number: int
    assigned: Array
    """The fold of each row. -1 is never held out."""
    past_only: bool = False

    def held(self) -> Array:
        return np.flatnonzero(self.assigned == self.number)

    def training(self) -> Array:
        return self.assigned < self.number if self.past_only else self.assigned != self.number


def stratified(rows: mlw.Rows, folds: int, rng: np.random.Generator) -> Array:
    """Rows are dealt out class by class, so every fold has the same mix."""
    order = rng.permutation(len(rows))
    if rows.schema.task == "classify":
        order = order[np.argsort(rows.y[order], kind="stable")]
    assigned = np.empty(len(rows), np.int64)
    assigned[order] = np.arange(len(rows)) % folds
    return assigned


def grouped(groups: Array, folds: int, rng: np.random.Generator) -> Array:
    """Each group goes whole to the emptiest fold: at random, but the largest tend to go first."""
    sizes = np.bincount(groups)
    order = np.argsort(-sizes * rng.uniform(0.5, 1, len(sizes)))
    fold_of, filled = np.empty(len(sizes), np.int64), [(0, fold) for fold in range(folds)]
    for group, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        rows, fold_of[group] = fold = filled[0]
        heapq.heapreplace(filled, (rows + size, fold[1]))
    return np.asarray(fold_of[groups])


def in_order(moments: Array, folds: int) -> Array:
    """`folds + 1` periods of about equal rows, none dividing a moment. The first only trains."""
    ends = np.cumsum(np.bincount(moments))
    steps = np.arange(folds)
    cuts = np.searchsorted(ends, (steps + 1) * len(moments) // (folds + 1))
    # Where one moment holds many rows, cuts move apart so that no period is empty.
    cuts = np.minimum(np.maximum.accumulate(cuts - steps), len(ends) - 1 - folds) + steps
    return np.asarray(np.searchsorted(cuts, moments) - 1)
