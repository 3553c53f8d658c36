"""The `neuroevolution` block."""

from collections.abc import Iterator

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural import drawing
from mlw_neural.neuroevolution.options import (
    EvolvedModel,
    NeuroevolutionOptions,
)


class Neuroevolution(NeuroevolutionOptions):
    """Evolves the structure and the weights of a network together.

    Every neuron feeds all later layers, and the inputs feed the outputs too. `target` may be a
    list of columns, such as the output bits of a circuit.
    """

    def fit(self, rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> EvolvedModel:
        from mlw_neural.neuroevolution.evolution import Evolution

        return Evolution(self, rows, weights).run(rng)

    def summary(self, result: mlw.Result) -> Iterator[mlw.View]:
        facts = {"solved": result["solved"]}
        if not self.only_classes:
            facts = {"loss": result["loss"]}
        elif not result["solved"]:
            facts = {"outputs right": result["right"], **facts}
        counts = ("hidden", "connections", "generations", "evaluations")
        yield mlw.Facts(facts | {name: result[name] for name in counts})
        yield drawing.weight_table(mlw.model_of(result, EvolvedModel), self.rows.schema)

    def explanation(self, result: mlw.Result) -> Iterator[mlw.View]:
        history = result["history"]
        changes = np.diff(history.values("best"), prepend=-1) != 0
        changes |= np.diff(history.values("hidden"), prepend=-1) != 0
        yield mlw.Listing(history.take(changes), "Generations in which the best changed", rows=30)

    def figures(self, result: mlw.Result) -> Iterator[mlw.Figure]:
        history = result["history"]
        yield drawing.diagram(mlw.model_of(result, EvolvedModel), self.rows.schema)
        if self.only_classes:
            yield from drawing.curve(history, "Fitness", "share of outputs right", "best", "mean")
        if not self.is_classic:
            yield from drawing.curve(history, "Loss", "loss", "loss")
        if np.ptp(history.values("hidden")):
            yield from drawing.curve(history, "Size before pruning", "hidden neurons", "hidden")
