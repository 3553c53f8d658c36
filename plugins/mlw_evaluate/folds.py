"""Which rows are held out when."""

import numpy as np

import mlflowlang as mlw


def deal(rows: mlw.Rows, folds: int, rng: np.random.Generator) -> mlw.Array:
    """Each row's fold. Rows are dealt out class by class, so every fold has the same mix."""
    order = rng.permutation(len(rows))
    if rows.schema.task == "classify":
        order = order[np.argsort(rows.y[order], kind="stable")]
    assigned = np.empty(len(rows), np.int64)
    assigned[order] = np.arange(len(rows)) % folds
    return assigned
