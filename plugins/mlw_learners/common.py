"""What several of these learners need."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array

T = TypeVar("T")


def require_classes(rows: mlw.Rows, block: str, at: str) -> None:
    targets = rows.schema.targets
    if len(targets) != 1:
        message = f"`{block}` needs a learner with one target, but this has {len(targets)}"
        raise mlw.Problem(message, at=at)
    if not targets[0].categorical:
        raise mlw.Problem(
            f'`{block}` is for classes, but "{targets[0].name}" is regressed',
            'if its values are classes, give `task = "classify"` beside `target`',
            at=at,
        )


def softmax(log_scores: Array) -> Array:
    """Probabilities of shape (rows, classes), from scores of shape (classes, rows)."""
    chances = np.exp(log_scores - log_scores.max(axis=0))
    chances /= chances.sum(axis=0)
    return np.asarray(chances.T)


def each_feature(work: Callable[[mlw.Variable], T], rows: mlw.Rows) -> list[T]:
    # Each feature is a task, and short ones would only contend for the GIL.
    operations = 2 * len(rows) * min(len(rows.schema.features), 100)
    return mlw.current_context().in_threads(work, rows.schema.features, operations)
