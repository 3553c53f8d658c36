"""Categories as numbers: the mean target of their rows."""

from typing import NamedTuple

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array

_MOST_CLASSES = 6
_PRIOR_ROWS = 2.0
_FEWEST_THIN, _FEW_ROWS_EACH = 16, 100


class Encoded(NamedTuple):
    table: Array
    """A number for each category, then for an unseen and a missing one, where their codes land."""
    values: Array
    """The numbers that the rows are trained with."""


def aims_of(rows: mlw.Rows) -> list[Array]:
    """What categories are averaged by: the target, or having each of the commonest classes."""
    if rows.schema.task == "regress":
        return [rows.y]
    sizes = np.bincount(rows.y)
    count = 1 if np.count_nonzero(sizes) <= 2 else min(np.count_nonzero(sizes), _MOST_CLASSES)
    return [rows.y == label for label in np.argsort(-sizes, kind="stable")[:count]]


def is_thin(codes: Array) -> bool:
    """Whether the categories are so many and small that their means would give rows away."""
    count = np.count_nonzero(np.bincount(codes + 2))
    return bool(count > max(_FEWEST_THIN, min(len(codes) / _FEW_ROWS_EACH, 250)))


def encoded(codes: Array, levels: int, aim: Array, weights: Array, order: Array | None) -> Encoded:
    """Rows without weight add nothing. With an `order`, a row sees only the rows before it."""
    codes = np.where(codes < 0, codes + levels + 2, codes)
    prior = np.average(aim, weights=weights)
    terms = weights * (aim - prior)
    sizes, sums = (np.bincount(codes, each, levels + 2) for each in (weights, terms))
    table = prior + sums / (sizes + _PRIOR_ROWS)
    values = table[codes]
    if order is not None:
        order = order[weights[order] > 0]
        order = order[np.argsort(codes[order], kind="stable")]
        firsts = np.searchsorted(codes[order], codes[order])
        sizes, sums = (np.cumsum(each[order]) - each[order] for each in (weights, terms))
        values[order] = prior + (sums - sums[firsts]) / (sizes - sizes[firsts] + _PRIOR_ROWS)
    return Encoded(table, values)
