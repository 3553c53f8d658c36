"""Folds of a learner's own training rows."""

from collections.abc import Callable

import numpy as np

from mlflowlang.sdk.context import current_context
from mlflowlang.tables.columns import Array
from mlflowlang.tables.copies import copy_groups
from mlflowlang.tables.folds import held_out_folds
from mlflowlang.tables.rows import Rows, fitting_operations


def originals(rows: Rows) -> Array:
    """A number from 0 for each row, which its copies share."""
    features, targets = rows.schema.features, rows.schema.targets
    groups = copy_groups(rows.table, [v.name for v in features], [v.name for v in targets])
    return np.asarray(np.unique(rows.numbers, return_inverse=True)[1]) if groups is None else groups


def inner_folds(rows: Rows, folds: int, enough: int, rng: np.random.Generator) -> list[Array]:
    """As `held_out_folds`, but copies of a row share its fold, and no fold is empty or whole."""
    groups = originals(rows)
    firsts = np.unique(groups, return_index=True)[1]
    masks = [held[groups] for held in held_out_folds(rows.y[firsts], folds, enough, rng)]
    return [held for held in masks if held.any() and not held.all()]


def held_out_answers(
    answers: Callable[[Rows, Array, Rows, np.random.Generator], Array],
    rows: Rows,
    weights: Array,
    folds: int,
    enough: int,
    rng: np.random.Generator,
    in_threads: bool,
) -> tuple[Array, Array]:
    """The positions of the rows of `inner_folds`, and `answers(training, weights, held, rng)`."""
    masks, context = inner_folds(rows, folds, enough, rng), current_context()
    if not masks:
        return np.zeros(0, np.int64), np.zeros(0)

    def hold_out(job: tuple[Array, int]) -> Array:
        held, seed = job
        own = np.random.default_rng(seed)
        return answers(rows.take(~held), weights[~held], rows.take(held), own)

    jobs = zip(masks, rng.integers(2**63, size=len(masks)).tolist(), strict=True)
    found = context.in_threads(hold_out, jobs, fitting_operations(rows) * in_threads)
    return np.concatenate([np.flatnonzero(held) for held in masks]), np.concatenate(found)
