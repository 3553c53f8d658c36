"""What an `mlp` settles by short trials before it trains: its first weights and its decay."""

import math
from collections.abc import Callable

import numpy as np
import polars as pl

import mlflowlang as mlw

_FEWEST_ROWS, _FEWEST_ROWS_FOR_A_CLASS = 20, 3
_MOST_STARTS, _WIDE = 64, 16
_STEP = 10**0.5
_FIRST_DECAY, _MOST_DECAY = 3.0, 1.0


def is_rule_table(rows: mlw.Rows) -> bool:
    """Whether rows are cases to be learned by heart, as none can stand in for a held-out one.

    They are if they are very few, or are a truth table: every combination of the features' values,
    each with one class.
    """
    classes = np.count_nonzero(np.bincount(rows.y)) if rows.schema.task == "classify" else 0
    if len(rows) < max(_FEWEST_ROWS, _FEWEST_ROWS_FOR_A_CLASS * classes):
        return True
    if not classes:
        return False
    columns, combinations = [], 1
    for at, feature in enumerate(rows.schema.features):
        columns.append(pl.Series(str(at), rows.column(feature)))
        levels = columns[-1].n_unique()
        combinations *= levels
        if combinations > len(rows) or (levels > _FEWEST_ROWS / 2 and not feature.categorical):
            return False
    cases = pl.DataFrame(columns)
    return combinations == cases.n_unique() == cases.with_columns(y=rows.y).n_unique()


def starts_for(hidden: list[int]) -> int:
    """How many first weights to try. Two "relu" units find XOR from one start in seven."""
    return max(1, min(_MOST_STARTS, _WIDE**2 // min(hidden, default=_WIDE) ** 2))


def first_decay(rows: int) -> float:
    """Decay acts as a prior, which counts for less with more rows."""
    return _FIRST_DECAY / rows


def best_decay(held_out_loss: Callable[[float], float], first: float, least: float) -> float:
    """Steps through the values of `l2`, for as long as the loss falls."""

    def loss_at(step: int) -> float:
        l2 = first * _STEP**step
        loss = held_out_loss(l2) if least / 2 < l2 <= _MOST_DECAY else math.inf
        return loss if math.isfinite(loss) else math.inf

    step, direction = 0, 1 if loss_at(1) < loss_at(0) else -1
    while loss_at(step + direction) < loss_at(step):
        step += direction
    return float(first * _STEP ** (step + _vertex(*map(loss_at, (step - 1, step, step + 1)))))


def _vertex(before: float, at: float, after: float) -> float:
    """Where a parabola through three evenly spaced losses is lowest, from the middle one."""
    bend = before + after - 2 * at
    return (before - after) / (2 * bend) if 0 < bend < math.inf else 0.0
