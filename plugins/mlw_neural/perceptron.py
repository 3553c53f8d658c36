"""The `perceptron` block."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural import drawing
from mlw_neural.learning import MOST_STEPS, EpochLearner
from mlw_neural.network import FeedForward, described_inputs, given_array, units_for
from mlw_neural.transfers import Linear, Step

Rule = Literal["perceptron", "delta", "hebb"]


@dataclass(kw_only=True)
class PerceptronModel(FeedForward):
    pass


class Perceptron(EpochLearner):
    """One layer of units, which draws straight boundaries between classes.

    Two classes have one unit, with targets -1 and 1 in sorted order; more have one unit each.
    It keeps the best weights seen at the end of an epoch.
    """

    model = PerceptronModel
    outputs = {
        "converged": "Whether every row is classified rightly; for numbers, if the loss settled.",
        "epochs": "How many epochs it trained for.",
        "errors": "How many training rows it misclassifies.",
        "loss": "The share of rows that are wrong; for the delta rule, the mean squared error.",
        "weights": "One for each input; with several units, a matrix of inputs by units.",
        "bias": "The unit's bias, or a list of those of several.",
        "history": "A table: `epoch`, `loss`, `errors` and `updates`.",
        "steps": "With `trace`, a table of every update and the weights after it.",
    }

    rule: Rule | None = Field(
        None,
        description='"perceptron" learns from mistakes, "delta" follows the squared error, and '
        '"hebb" adds up every row. By default "perceptron", or "delta" for numbers.',
    )
    rate: float | None = Field(
        None, gt=0, description="The learning rate: 1, or for the delta rule one that is stable."
    )
    epochs: int | None = Field(
        None,
        ge=0,
        le=MOST_STEPS,
        description='The most passes over the rows: 1 for "hebb", else 1,000, or fewer on large '
        "tables.",
    )
    batch: Annotated[int, Field(ge=1)] | Literal["all"] = Field(
        1, description="How many rows have their changes added up before the weights move."
    )
    transfer: mlw.Transfer | None = Field(
        None, description='By name: "step", or "linear" for numbers.'
    )
    weights: list[Any] | None = Field(
        None, description="To start from, instead of 0: one for each input, or inputs by units."
    )
    bias: float | list[float] | None = Field(None, description="To start from, instead of 0.")
    trace: bool = Field(False, description="Add the `steps` table.")

    @property
    def regresses(self) -> bool:
        return self.rows.schema.task == "regress"

    @property
    def chosen_rule(self) -> Rule:
        return self.rule or ("delta" if self.regresses else "perceptron")

    @property
    def chosen_transfer(self) -> mlw.Transfer:
        return self.transfer or (Linear() if self.regresses else Step())

    def first_weights(self, names: list[str]) -> Array:
        """A row for each unit, with its bias last."""
        inputs, units = len(names), units_for(self.rows.schema.target)
        mlw.reserve(32 * (inputs + 1) * units, f"{units:,} units of {inputs:,} inputs", at="target")
        start = np.zeros((units, inputs + 1))
        if self.weights is not None:
            shapes: list[tuple[int, ...]] = [(inputs, units), *[(inputs,)] * (units == 1)]
            what = f"weights for {described_inputs(names)} by {mlw.counted(units, 'unit')}"
            start[:, :-1] = given_array(self.weights, shapes, what, "weights").T
        if self.bias is not None:
            biases = [self.bias] * units if isinstance(self.bias, float) else self.bias
            what = mlw.counted(units, "bias", "biases")
            start[:, -1] = given_array(biases, [(units,)], what, "bias")
        return start

    def check(self, checker: mlw.Checker) -> None:
        super().check(checker)
        transfer, aim = self.chosen_transfer, f'"{self.rows.schema.target.name}" is regressed'
        if self.regresses and self.chosen_rule != "delta":
            checker.error(f'"{self.rule}" is for classes, but {aim}', 'use "delta"', at="rule")
        elif self.regresses and not transfer.has_slope:
            checker.error(f"a step unit gives classes, but {aim}", 'use "linear"', at="transfer")
        if self.weights is not None or self.bias is not None:
            self.first_weights(mlw.Scaler.fit(self.rows, self.scale).names)
        elif self.chosen_rule == "delta" and transfer.has_slope and not _slope_at_zero(transfer):
            message = "this function is flat at 0, so the delta rule cannot move weights of 0"
            checker.error(message, "give `weights` to start from", at="transfer")

    def lacks(self, output: str) -> str | None:
        if output == "errors" and self.regresses:
            return "it regresses, and errors are counted for classes"
        return "it needs `trace = true`" if output == "steps" and not self.trace else None

    def fit(self, rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> PerceptronModel:
        from mlw_neural.corrections import Corrections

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


def _slope_at_zero(transfer: mlw.Transfer) -> float:
    return transfer.slope(0.0, transfer.value(0.0))
