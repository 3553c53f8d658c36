"""The `tree` block."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlw_trees import insight, views
from mlw_trees.layout import SIZE
from mlw_trees.model import TreeModel
from mlw_trees.options import (
    TreeOptions,
)
from mlw_trees.rules import Wording

_MOST_EVENTS = 1_000


@dataclass(frozen=True)
class Split(mlw.Event):
    """One for each test of the finished tree, from the root down, up to the first thousand."""

    name = "tree.split"
    node: int
    feature: str
    branches: int
    rows: float


class Tree(TreeOptions):
    """A decision tree, for classes or numbers, that can be read as IF-THEN rules.

    "id3" is the textbook's: information gain, a branch for each value, no pruning. "c45" is
    Quinlan's release 8, as in Weka's J48. "cart" splits in two, and also predicts numbers.
    """

    def fit(self, rows: mlw.Rows, weights: mlw.Array, rng: np.random.Generator) -> TreeModel:
        from mlw_trees.learning import learn

        return learn(self, rows, weights, rng)

    def run(self, context: mlw.Context) -> mlw.Result:
        result = super().run(context)
        model, features = mlw.model_of(result, TreeModel), self.rows.schema.features
        if context.listening:
            for at in np.flatnonzero(model.nodes["branches"])[:_MOST_EVENTS].tolist():
                branches = int((~model.is_empty[model.children(at)]).sum())
                name = features[model.nodes["feature"][at]].name
                context.emit(Split(at, name, branches, float(model.tallies[at, SIZE])))
        return result

    def outputs_of(self, model: TreeModel, rows: mlw.Rows) -> dict[str, Any]:
        schema, weights = rows.schema, self.weights_for(rows)
        grown_on = rows if model.window is None else rows.take(model.window)
        outputs: dict[str, Any] = {
            "root": schema.features[model.nodes["feature"][0]].name if model.depth else None,
            "leaves": insight.leaves(model),
            "depth": model.depth,
            "rules": lambda: Wording(model, schema).rules(),
            "gains": partial(insight.root_gains, self.settings, rows, weights),
            "importance": partial(insight.importance, model, schema, self.settings),
            "window_rows": len(grown_on),
            "inseparable": partial(insight.inseparable, rows),
        }
        if not model.regress:
            outputs["entropy"] = partial(insight.entropy, rows, weights)
        if self.trace:
            outputs["steps"] = partial(
                insight.steps, self.settings, grown_on, self.weights_for(grown_on), model.left_out
            )
        return outputs

    def summary(self, result: mlw.Result) -> Iterable[mlw.View]:
        return views.summary(result, mlw.model_of(result, TreeModel), self.rows)

    def explanation(self, result: mlw.Result) -> Iterable[mlw.View]:
        return views.explanation(result["steps"], self.prunes) if "steps" in result else []

    def figures(self, result: mlw.Result) -> Iterable[mlw.Figure]:
        return views.figures(result, mlw.model_of(result, TreeModel), self.rows.schema)
