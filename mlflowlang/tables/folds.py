"""Folds for a learner that settles one of its own settings on held-out training rows."""

import math

import numpy as np

from mlflowlang.tables.columns import Array


def held_out_folds(y: Array, folds: int, enough: int, rng: np.random.Generator) -> list[Array]:
    """A mask for each fold, with the targets spread evenly over them.

    On a large table only the first folds are given: as many as hold `enough` rows.
    """
    fold_of = np.empty(len(y), np.int64)
    fold_of[np.lexsort((rng.random(len(y)), y))] = np.arange(len(y)) % folds
    return [fold_of == fold for fold in range(min(folds, math.ceil(enough * folds / len(y))))]
