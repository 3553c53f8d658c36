"""How naive Bayes describes a column of numbers in each class."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_learners.bayes import kernels as bayes
from mlw_learners.bayes.kernels import SQUARES, WEIGHT

_LEAST_VARIANCE = 1e-9
"""As a share of the feature's variance over all classes."""
_MOST_ROUNDING = 1e-6
"""A column whose spread is a larger share of its size needs no closer look to be known to vary."""
_SHARE_OF_A_SPIKE, _FEWEST_ROWS_FOR_A_SPIKE = 0.6, 20
_FEWEST_REPEATS = 3
"""A spike in a share p of the rows repeats itself in at least 2p - 1 of them, less one."""
_BORROWED_ROWS = 5
"""Beside a spike a class may have few rows, so its curve borrows from that of all classes."""


def described(
    values: Array, y: Array, weights: Array, classes: int, name: str
) -> tuple[Array, tuple[float, Array] | None]:
    """Each class's mean and standard deviation; and any spike, with its chance in each class.

    A spike is a value that fills most of a class, such as the 0 of a rare amount. A curve fitted
    to it would be so narrow that any other value ruled the class out. So it is counted as a
    category is, and the curves describe the other values.
    """
    moments = np.zeros((classes, SQUARES + 1))
    repeats = bayes.add_moments(values, y, weights, moments)
    if not np.isfinite(moments).all():
        message = f'column "{name}" has an infinite or enormous value'
        raise mlw.Problem(message, "filter it out with `where`", at="data")
    bells = _bells(values, moments, 0)
    if repeats < _FEWEST_REPEATS or np.isnan(bells[0, 0]):
        return bells, None
    if (spike := _spike(values, y, classes)) is None:
        return bells, None
    values, rest = np.where(values == spike, np.nan, values), np.zeros_like(moments)
    bayes.add_moments(values, y, weights, rest)
    totals, others = moments[:, WEIGHT], rest[:, WEIGHT]
    # Two more rows, divided as all rows are, keep a small class from seeming unusual.
    chances = 1 - (others + 2 * others.sum() / totals.sum()) / (totals + 2)
    return _bells(values, rest, _BORROWED_ROWS), (spike, chances)


def _spike(values: Array, y: Array, classes: int) -> float | None:
    """The value that fills the classes of the most rows, if those are enough to tell."""
    leaders, agreeing, known = bayes.commonest(values, y, classes)
    filled = known * (agreeing >= _SHARE_OF_A_SPIKE * known)
    if not filled.any():
        return None
    candidates, which = np.unique(leaders, return_inverse=True)
    rows = np.bincount(which, filled)
    return float(candidates[rows.argmax()]) if rows.max() >= _FEWEST_ROWS_FOR_A_SPIKE else None


def _bells(values: Array, moments: Array, borrowed: float) -> Array:
    """NaN if the values are all alike, and so tell nothing."""
    bells, known = np.full((len(moments), 2), np.nan), moments[:, WEIGHT] > 0
    sizes, origins, sums, squares = moments[known].T
    means, variances = origins + sums / sizes, squares / sizes - (sums / sizes) ** 2
    if not len(means) or (variances.max() <= 0 and means.min() == means.max()):
        return bells
    shares = sizes / sizes.sum()
    mean, within = shares @ means, shares @ variances
    overall = within + shares @ (means - mean) ** 2
    is_narrow = overall < (_MOST_ROUNDING * max(abs(mean), 1)) ** 2
    if is_narrow and mlw.learning.is_constant(np.nanmin(values), np.nanmax(values)):
        return bells
    if borrowed:
        own = sizes / (sizes + borrowed)
        means, variances = mean + own * (means - mean), overall + own * (variances - overall)
    floor = _LEAST_VARIANCE * overall
    # A class whose values are all alike is given one more row, of the usual spread.
    variances = np.where(variances > floor, variances, np.maximum(within / (sizes + 1), floor))
    bells[:] = mean, overall**0.5
    bells[known, 0], bells[known, 1] = means, variances**0.5
    return bells
