"""The `tree` block."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlw_trees.model import TreeModel, feature_matrix
from mlw_trees.rules import rules


class Tree(mlw.Learner):
    """A decision tree, grown by C4.5."""

    model = TreeModel
    outputs = {
        "root": "The feature that is tested first.",
        "leaves": "How many leaves it has.",
        "depth": "The most tests on one path.",
        "rules": "One IF-THEN text for each leaf that has rows.",
    }

    method: Literal["c45"] = Field("c45", description="The algorithm.")
    criterion: Literal["gain", "gain_ratio"] = Field("gain_ratio", description="Ranks the splits.")
    max_depth: int | None = Field(None, ge=0, description="The most tests on one path.")
    min_leaf: int = Field(2, ge=1, description="The rows that two branches of a split must have.")
    prune: bool = Field(True, description="Cut back what is unlikely to hold on new rows.")
    confidence: float = Field(0.25, gt=0, le=0.5, description="Smaller values prune more.")

    def check(self, checker: mlw.Checker) -> None:
        super().check(checker)
        if self.rows.schema.task != "classify":
            checker.error("C4.5 needs a target of classes", at="target")

    def fit(self, rows: mlw.Rows, weights: mlw.Array, rng: np.random.Generator) -> TreeModel:
        from mlw_trees.growing import grow
        from mlw_trees.pruning import pruned

        columns = feature_matrix(rows)
        levels = np.array([len(feature.categories) for feature in rows.schema.features])
        order = np.argsort(columns, axis=1).astype(np.int32)
        depth = len(rows) if self.max_depth is None else self.max_depth
        classes = len(rows.schema.target.categories)
        by_ratio = self.criterion == "gain_ratio"
        nodes = grow(
            columns, order, levels, rows.y, weights, classes, self.min_leaf, depth, by_ratio
        )
        return pruned(TreeModel(*nodes), self.confidence if self.prune else None)

    def outputs_of(self, model: TreeModel, rows: mlw.Rows) -> dict[str, Any]:
        return {
            "root": rows.schema.features[model.feature[0]].name if model.branches[0] else None,
            "leaves": int((model.branches == 0).sum()),
            "depth": model.depth,
            "rules": partial(rules, model, rows.schema),
        }

    def summary(self, result: mlw.Result) -> Iterable[mlw.View]:
        size = f"{mlw.counted(result['leaves'], 'leaf', 'leaves')}, depth {result['depth']}"
        return [mlw.Lines(result["rules"], f"Rules ({size})")]
