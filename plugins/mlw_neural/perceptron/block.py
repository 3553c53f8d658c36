"""The `perceptron` block."""

from collections.abc import Iterator

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural import drawing
from mlw_neural.perceptron.options import PerceptronModel, PerceptronOptions


class Perceptron(PerceptronOptions):
    """One layer of units, which draws straight boundaries between classes.

    Two classes have one unit, with targets -1 and 1 in sorted order; more have one unit each.
    It keeps the best weights seen at the end of an epoch.
    """

    def fit(self, rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> PerceptronModel:
        from mlw_neural.perceptron.training import Corrections

        return Corrections(self, rows, weights).run(rng)

    def summary(self, result: mlw.Result) -> Iterator[mlw.View]:
        shown = ("converged", "epochs", "loss" if self.regresses else "errors")
        yield mlw.Facts({name: result[name] for name in shown})
        yield drawing.weight_table(mlw.model_of(result, PerceptronModel), self.rows.schema)

    def explanation(self, result: mlw.Result) -> Iterator[mlw.View]:
        if "steps" in result and len(result["steps"]):
            yield mlw.Listing(result["steps"], "Each update, and the weights after it", rows=40)

    def figures(self, result: mlw.Result) -> Iterator[mlw.Figure]:
        loss = "mean squared error" if self.chosen_rule == "delta" else "share of rows wrong"
        yield from drawing.curve(result["history"], "Loss", loss, "loss")
        yield drawing.diagram(mlw.model_of(result, PerceptronModel), self.rows.schema)
