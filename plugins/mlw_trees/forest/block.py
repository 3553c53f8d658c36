"""The `forest` block."""

import math
from typing import Any

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlw_trees.ensemble.learner import IMPORTANCE, EnsembleLearner
from mlw_trees.forest.model import ForestModel
from mlw_trees.layout import GINI, VARIANCE, Settings

_MOST_CLASSES = 1_000
_DEEPEST = 2**31


class Forest(EnsembleLearner):
    """A random forest: the mean of deep trees, each grown on a part of the rows."""

    model = ForestModel
    outputs = {
        "trees": "How many trees it has.",
        "out_of_bag": "The accuracy, or the rmse, of each row's answer from the trees without it.",
        "importance": IMPORTANCE,
    }

    trees: int = Field(200, ge=1, le=100_000, description="How many trees to grow.")
    max_depth: int | None = Field(
        None, ge=0, le=_DEEPEST, description="The most tests on one path."
    )
    min_leaf: int | None = Field(
        None,
        ge=1,
        le=_DEEPEST,
        description="The fewest rows in a leaf: 1 for classes, 2 for numbers.",
    )
    sample_features: float | None = Field(
        None,
        gt=0,
        le=1,
        description="The share of the features that each split tries. By default their square "
        "root for classes, and half for numbers.",
    )

    def check(self, checker: mlw.Checker) -> None:
        super().check(checker)
        if len(self.rows.schema.target.categories) > _MOST_CLASSES:
            message = f"a forest takes at most {_MOST_CLASSES:,} classes"
            checker.error(message, "use `cbr` or `naive_bayes`", at="target")

    def fit(self, rows: mlw.Rows, weights: mlw.Array, rng: np.random.Generator) -> ForestModel:
        from mlw_trees.forest.learning import learn

        regress, features = rows.schema.task == "regress", len(rows.schema.features)
        share = self.sample_features or (0.5 if regress else 1 / math.sqrt(features))
        settings = Settings(
            VARIANCE if regress else GINI,
            binary=True,
            shares_gaps=False,
            release_8=False,
            min_leaf=float(self.min_leaf or 1 + regress),
            max_depth=_DEEPEST if self.max_depth is None else self.max_depth,
            tolerance=1e-11,
        )
        return learn(rows.take(weights > 0), weights[weights > 0], settings, share, self.trees, rng)

    def outputs_of(self, model: ForestModel, rows: mlw.Rows) -> dict[str, Any]:
        return {
            "trees": len(model.trees.slots),
            "out_of_bag": model.out_of_bag,
            "importance": model.importance(rows.schema),
        }
