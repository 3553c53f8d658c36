"""The tables of naive Bayes: how they are estimated, and how they answer."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_learners.common import each_feature, softmax

_LEAST_CHANCE = 1e-300
"""Stands for 0, so that where every class is impossible, the least impossible one wins."""
_LEAST_VARIANCE = 1e-9
"""As a share of the feature's variance over all classes."""


@dataclass
class BayesModel(mlw.Model):
    priors: Array
    tables: list[Array]
    """For each feature, a row for each class: the chance of each category, or a mean and a
    standard deviation. NaN marks a category or a feature of which training showed nothing."""

    @classmethod
    def estimate(cls, rows: mlw.Rows, weights: Array, smoothing: float) -> Self:
        classes, y = len(rows.schema.target.categories), rows.y
        cells = classes * sum(len(feature.categories) or 2 for feature in rows.schema.features)
        mlw.reserve(24 * cells, f"the probability tables of {classes:,} classes", at="target")
        weights = weights / weights.mean()

        def table_of(feature: mlw.Variable) -> Array:
            column = rows.column(feature)
            if feature.categorical:
                return _chances(column, y, weights, (classes, len(feature.categories)), smoothing)
            return _bells(column, y, weights, classes, feature.name)

        return cls(np.bincount(y, weights, classes) / len(rows), each_feature(table_of, rows))

    def fits(self, schema: mlw.Schema) -> bool:
        classes = len(schema.target.categories)
        shapes = [(classes, len(f.categories) if f.categorical else 2) for f in schema.features]
        return (
            mlw.is_floats(self.priors, classes)
            and self.priors.max() > 0
            and [table.shape for table in self.tables] == shapes
            and all(table.dtype == np.float64 for table in self.tables)
        )

    def predict(self, rows: mlw.Rows) -> Array:
        return np.asarray(self._log_scores(rows).argmax(axis=0))

    def probabilities(self, rows: mlw.Rows) -> Array:
        return softmax(self._log_scores(rows))

    @cached_property
    def _log_priors(self) -> Array:
        return np.log(self.priors, out=np.full(len(self.priors), -np.inf), where=self.priors > 0)

    def _log_scores(self, rows: mlw.Rows) -> Array:
        """Of shape (classes, rows): log P(class) + the sum of log P(value | class)."""
        from mlw_learners.kernels import bayes

        mlw.reserve(16 * len(self.priors) * len(rows), f"scoring {len(rows):,} rows")
        scores = np.repeat(self._log_priors[:, None], len(rows), axis=1)
        for feature, table in zip(rows.schema.features, self.tables, strict=True):
            if feature.categorical:
                logs = np.log(np.fmin(np.maximum(table, _LEAST_CHANCE), 1))
                bayes.add_log_chances(rows.column(feature), logs, scores)
            else:
                bayes.add_log_densities(rows.column(feature), table, scores)
        return scores


def _chances(
    codes: Array, y: Array, weights: Array, shape: tuple[int, int], smoothing: float
) -> Array:
    """Only categories that these rows have are smoothed, so held-out rows change nothing."""
    from mlw_learners.kernels import bayes

    counts = np.zeros(shape)
    bayes.add_counts(codes, y, weights, counts)
    seen = counts.any(axis=0)
    counts += smoothing * seen
    counts[~counts.any(axis=1)] = seen
    totals = counts.sum(axis=1, keepdims=True)
    return np.asarray(np.divide(counts, totals, out=np.full(shape, np.nan), where=seen))


def _bells(values: Array, y: Array, weights: Array, classes: int, name: str) -> Array:
    from mlw_learners.kernels import bayes

    moments = np.zeros((classes, 4))
    bayes.add_moments(values, y, weights, moments)
    if not np.isfinite(moments).all():
        message = f'column "{name}" has an infinite or enormous value'
        raise mlw.Problem(message, "filter it out with `where`", at="data")
    bells, known = np.full((classes, 2), np.nan), moments[:, 0] > 0
    sizes, origins, sums, squares = moments[known].T
    means, variances = origins + sums / sizes, squares / sizes - (sums / sizes) ** 2
    if not len(means) or (variances.max() <= 0 and means.min() == means.max()):
        return bells
    shares = sizes / sizes.sum()
    mean, within = shares @ means, shares @ variances
    overall = within + shares @ (means - mean) ** 2
    floor = _LEAST_VARIANCE * overall
    # A class whose values are all alike is given one more row, of the usual spread.
    variances = np.where(variances > floor, variances, np.maximum(within / (sizes + 1), floor))
    bells[:] = mean, overall**0.5
    bells[known, 0], bells[known, 1] = means, variances**0.5
    return bells
