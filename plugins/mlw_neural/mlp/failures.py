"""Tells when a trained `mlp` has not learned."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array

_NO_BETTER = 0.99


def wrong_rows(model: mlw.Model, rows: mlw.Rows) -> str | None:
    """For rows that it should have learned by heart."""
    wrong = np.count_nonzero(model.predict(rows) != rows.y)
    return f"the network gets {wrong:,} of its {len(rows):,} training rows wrong" if wrong else None


def learned_nothing(loss: float, y: Array, weights: Array, regress: bool) -> bool:
    """Whether the loss is about that of always giving the mean, or the share of each class."""
    if regress:
        constant = float(y.var())
    else:
        shares = np.bincount(y, weights) / weights.sum()
        constant = float(-shares @ np.log(np.where(shares > 0, shares, 1)))
    return loss > _NO_BETTER * constant > 0
