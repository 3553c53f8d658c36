"""The tables of naive Bayes: how they are estimated, and how they answer."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_learners.common import each_feature, softmax

_LEAST_CHANCE = 1e-300
"""Stands for 0, so that where every class is impossible, the least impossible one wins."""
Spike = tuple[float, Array]
"""A value of a number that is counted as a category is, and its chance in each class."""


@dataclass
class BayesModel(mlw.Model):
    priors: Array
    tables: list[Array]
    """For each feature, a row for each class: the chance of each category, or a mean and a
    standard deviation. NaN marks a category or a feature of which training showed nothing."""
    spikes: dict[str, Spike] = field(default_factory=dict)
    """By feature. That feature's table then describes its other values."""

    @classmethod
    def estimate(cls, rows: mlw.Rows, weights: Array, smoothing: float) -> Self:
        from mlw_learners.bayes.numbers import described

        classes, y = len(rows.schema.target.categories), rows.y
        cells = classes * sum(len(feature.categories) or 2 for feature in rows.schema.features)
        mlw.reserve(24 * cells, f"the probability tables of {classes:,} classes", at="target")
        weights = weights / weights.mean()

        def table_of(feature: mlw.Variable) -> tuple[Array, Spike | None]:
            column, shape = rows.column(feature), (classes, len(feature.categories))
            if feature.categorical:
                return _chances(column, y, weights, shape, smoothing), None
            return described(column, y, weights, classes, feature.name)

        found = each_feature(table_of, rows)
        spikes = {f.name: s for f, (_, s) in zip(rows.schema.features, found, strict=True) if s}
        return cls(np.bincount(y, weights, classes) / len(rows), [t for t, _ in found], spikes)

    def fits(self, schema: mlw.Schema) -> bool:
        classes = len(schema.target.categories)
        shapes = [(classes, len(f.categories) if f.categorical else 2) for f in schema.features]
        return (
            mlw.is_floats(self.priors, classes)
            and self.priors.max() > 0
            and [table.shape for table in self.tables] == shapes
            and all(table.dtype == np.float64 for table in self.tables)
            and all(
                isinstance(value, float) and mlw.is_floats(chances, classes)
                for value, chances in self.spikes.values()
            )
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
        from mlw_learners.bayes import kernels as bayes

        mlw.reserve(16 * len(self.priors) * len(rows), f"scoring {len(rows):,} rows")
        scores = np.repeat(self._log_priors[:, None], len(rows), axis=1)
        for feature, table in zip(rows.schema.features, self.tables, strict=True):
            if feature.categorical:
                bayes.add_log_chances(rows.column(feature), _logs(table), scores)
                continue
            values = rows.column(feature)
            if feature.name in self.spikes:
                spike, chances = self.spikes[feature.name]
                codes = np.where(np.isnan(values), mlw.MISSING, values != spike).astype(np.int32)
                bayes.add_log_chances(codes, _logs(spike_table(chances)), scores)
                values = np.where(codes, values, np.nan)
            bayes.add_log_densities(values, table, scores)
        return scores


def spike_table(chances: Array) -> Array:
    """As for a feature of two categories: the spike, and any other value."""
    return np.column_stack([chances, 1 - chances])


def _logs(chances: Array) -> Array:
    return np.asarray(np.log(np.fmin(np.maximum(chances, _LEAST_CHANCE), 1)))


def _chances(
    codes: Array, y: Array, weights: Array, shape: tuple[int, int], smoothing: float
) -> Array:
    """Only categories that these rows have are smoothed, so held-out rows change nothing."""
    from mlw_learners.bayes import kernels as bayes

    counts = np.zeros(shape)
    bayes.add_counts(codes, y, weights, counts)
    seen = counts.any(axis=0)
    counts += smoothing * seen
    counts[~counts.any(axis=1)] = seen
    totals = counts.sum(axis=1, keepdims=True)
    return np.asarray(np.divide(counts, totals, out=np.full(shape, np.nan), where=seen))
