"""The `gradient_boost` block."""

from typing import Any

import numpy as np

import mlflowlang as mlw
from mlw_trees.boosting.options import BoostedModel, BoostingOptions


class GradientBoost(BoostingOptions):
    """Gradient-boosted trees, for classes or numbers: usually the most accurate on a table.

    With no options it finds the size and the number of its trees on held-out rows.
    """

    def fit(self, rows: mlw.Rows, weights: mlw.Array, rng: np.random.Generator) -> BoostedModel:
        from mlw_trees.boosting.learning import learn

        if not weights.all():
            rows, weights = rows.take(weights > 0), weights[weights > 0]
        return learn(self, rows, weights / weights.mean(), rng)

    def outputs_of(self, model: BoostedModel, rows: mlw.Rows) -> dict[str, Any]:
        count = len(model.trees.slots) // len(model.trees.base)
        return {"trees": count, "importance": model.importance(rows.schema)}
