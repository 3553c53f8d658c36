"""The options of `perceptron`, and what follows from them."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural.exports import ExportableNetwork
from mlw_neural.learning import MOST_STEPS, EpochLearner
from mlw_neural.network import described_inputs, given_array, units_for
from mlw_neural.transfers import Linear, Step

Rule = Literal["perceptron", "delta", "hebb"]


@dataclass(kw_only=True)
class PerceptronModel(ExportableNetwork):
    pass


class PerceptronOptions(EpochLearner):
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
            what = f"weights for {described_inputs(names)} by {mlw.text.counted(units, 'unit')}"
            start[:, :-1] = given_array(self.weights, shapes, what, "weights").T
        if self.bias is not None:
            biases = [self.bias] * units if isinstance(self.bias, float) else self.bias
            what = mlw.text.counted(units, "bias", "biases")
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


def _slope_at_zero(transfer: mlw.Transfer) -> float:
    return transfer.slope(0.0, transfer.value(0.0))
