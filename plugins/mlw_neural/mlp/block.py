"""The `mlp` block."""

from collections.abc import Iterator

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural import drawing
from mlw_neural.mlp.options import (
    MlpModel,
    MlpOptions,
)


class Mlp(MlpOptions):
    """A multilayer perceptron, trained by backpropagation, for classes or numbers.

    Two classes have one logistic output unit, more have a softmax, and a number a linear unit.
    """

    def fit(self, rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> MlpModel:
        from mlw_neural.mlp.training import Descent

        return Descent(self, rows, weights, rng).run()

    def summary(self, result: mlw.Result) -> Iterator[mlw.View]:
        model = mlw.model_of(result, MlpModel)
        sizes = [len(model.scaler.names), *map(len, model.biases)]
        measure = "cross-entropy" if self.rows.schema.task == "classify" else "mean squared error"
        facts = {f"loss ({measure})": result["loss"], "epochs": result["epochs"]}
        if self.until or result["stopped_by"] != "epochs":
            facts["stopped by"] = result["stopped_by"]
        yield mlw.Facts(facts | {"layers": "-".join(map(str, sizes))})

    def explanation(self, result: mlw.Result) -> Iterator[mlw.View]:
        history = result["history"]
        shown = np.unique(np.geomspace(1, len(history), 12).round().astype(int)) - 1
        yield mlw.Listing(history.take(shown), "The loss as it learned", rows=12)
        yield drawing.weight_table(mlw.model_of(result, MlpModel), self.rows.schema)

    def figures(self, result: mlw.Result) -> Iterator[mlw.Figure]:
        yield from drawing.curve(result["history"], "Loss", "loss", "loss", "validation_loss")
        yield drawing.diagram(mlw.model_of(result, MlpModel), self.rows.schema)
