"""A model with calibrated probabilities, and a rule that turns them into answers."""

from dataclasses import dataclass

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_learners.decide.calibration import calibrated


@dataclass
class Decision(mlw.Model):
    inner: mlw.Model
    calibration: Array
    threshold: float
    positive: int | None
    """The class that is given from the threshold up. Without one, it is the least confidence."""

    def probabilities(self, rows: mlw.Rows) -> Array:
        return self._chances(rows)[0]

    def predict(self, rows: mlw.Rows) -> Array:
        chances, is_known = self._chances(rows)
        if self.positive is None:
            is_sure = is_known & (chances.max(axis=1) >= self.threshold)
            return np.where(is_sure, chances.argmax(axis=1), -1)
        is_positive = chances[:, self.positive] >= self.threshold
        chances[:, self.positive] = np.where(is_positive, 2, -1)
        return np.where(is_known, chances.argmax(axis=1), -1)

    def effects(self, rows: mlw.Rows, classes: Array) -> mlw.Effects | None:
        return self.inner.effects(rows, classes)

    def fits(self, schema: mlw.Schema) -> bool:
        classes = len(schema.target.categories)
        return (
            self.inner.fits(schema)
            and mlw.is_floats(self.calibration, 1 + classes)
            and isinstance(self.threshold, float)
            and self.positive in (None, *range(classes))
        )

    def _chances(self, rows: mlw.Rows) -> tuple[Array, Array]:
        """The probabilities, and for which rows the inner model has any."""
        chances = self.inner.probabilities(rows)
        assert chances is not None
        return calibrated(chances, self.calibration), chances.sum(axis=1) > 0
