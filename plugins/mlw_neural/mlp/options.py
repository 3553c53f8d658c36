"""The options of `mlp`, and what follows from them."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural.exports import ExportableNetwork
from mlw_neural.learning import MOST_STEPS, EpochLearner
from mlw_neural.network import described_inputs, given_array, units_for
from mlw_neural.transfers import Relu

_BYTES_PER_PARAMETER = 40
_BYTES_PER_UNIT = 2048
_TRAINING = (
    "optimizer", "rate", "momentum", "l2", "batch", "shuffle", "epochs", "until", "validation",
    "weights", "biases",
)  # fmt: skip


@dataclass(kw_only=True)
class MlpModel(ExportableNetwork):
    pass


class MlpOptions(EpochLearner):
    model = MlpModel
    outputs = {
        "epochs": "How many epochs it trained for.",
        "loss": "The mean cross-entropy on the training rows, or their mean squared error.",
        "stopped_by": '"epochs", "until", "validation", or "request" for Ctrl-C or a subscriber.',
        "weights": "For each layer, a matrix of its inputs by its units.",
        "biases": "For each layer, the bias of each unit.",
        "history": "A table: `epoch`, `loss` and, if rows are held out, `validation_loss`.",
    }

    hidden: list[Annotated[int, Field(ge=1)]] = Field(
        [16], description="The units in each hidden layer; with `weights`, read from their shapes."
    )
    transfer: mlw.Transfer = Field(
        default_factory=Relu, description='Of the hidden units, by name; by default "relu".'
    )
    optimizer: Literal["adam", "sgd"] = Field(
        "adam", description='"sgd" is the textbook\'s gradient descent, with momentum.'
    )
    rate: float | None = Field(
        None,
        gt=0,
        description="The learning rate. By default it starts at 0.01 or so, to suit the "
        "optimizer, batch and layers, and falls to 0 over the epochs.",
    )
    momentum: float = Field(
        0.9, ge=0, lt=1, description="How much of the last change, or mean gradient, is kept."
    )
    l2: float | None = Field(
        None,
        ge=0,
        le=1e6,
        description='Adds `l2` × weight to each gradient. By default 0 for "sgd", and for "adam" '
        "it is chosen on held-out rows; or is slight, if other options say how to train.",
    )
    batch: Annotated[int, Field(ge=1)] | Literal["all"] | None = Field(
        None,
        description='Rows for each update: 1 is incremental, and "all" is batch training. '
        "By default 32, or up to 256 on large tables.",
    )
    epochs: int | None = Field(
        None,
        ge=0,
        le=MOST_STEPS,
        description="The most passes over the rows. By default enough for some thousand updates.",
    )
    validation: float | None = Field(
        None, gt=0, lt=1, description="The share of rows held out, to stop when their loss rises."
    )
    patience: int = Field(
        20, ge=1, description="With `validation`, the epochs to wait for a new lowest loss."
    )
    weights: list[Any] | None = Field(
        None, min_length=1, description="To start from: for each layer, inputs by units."
    )
    biases: list[Any] | None = Field(
        None, description="To start from: for each layer, one for each unit; by default 0."
    )

    @property
    def tunes_itself(self) -> bool:
        """Whether no option says how to train, so that trials choose the start and the decay."""
        fields = MlpOptions.model_fields
        return all(getattr(self, name) == fields[name].default for name in _TRAINING)

    def sizes(self, inputs: int) -> list[int]:
        """The number of inputs, and of units in each layer."""
        hidden = self.hidden
        if self.weights and "hidden" not in self.model_fields_set:
            hidden = [len(w) if isinstance(w, list) and w else 1 for w in self.weights[1:]]
        return [inputs, *hidden, units_for(self.rows.schema.target)]

    def given(self, names: list[str]) -> tuple[list[Array], list[Array]]:
        """The `weights` and `biases` that were written, each list empty if they were not."""
        sizes, weights, biases = self.sizes(len(names)), [], []
        for option, layers in (("weights", self.weights), ("biases", self.biases)):
            if layers is not None and len(layers) != len(sizes) - 1:
                raise mlw.Problem(
                    f"the wrong shape: `{option}` has {mlw.text.counted(len(layers), 'layer')}, "
                    f"but the network has {len(sizes) - 1}",
                    "give one for each hidden layer, and one for the output layer",
                    at=option,
                )
        for at, (inputs, units) in enumerate(pairwise(sizes)):
            fed = mlw.text.counted(inputs, "input") if at else described_inputs(names)
            if self.weights:
                what = f"{inputs} × {units} weights, for {fed} by {mlw.text.counted(units, 'unit')}"
                weights.append(
                    given_array(self.weights[at], [(inputs, units)], what, "weights", at)
                )
            if self.biases:
                what = f"a list of {mlw.text.counted(units, 'bias', 'biases')}"
                biases.append(given_array(self.biases[at], [(units,)], what, "biases", at))
        return weights, biases

    def reserve(self, inputs: int) -> None:
        sizes = self.sizes(inputs)
        count = sum((fed + 1) * units for fed, units in pairwise(sizes))
        size = _BYTES_PER_PARAMETER * count + _BYTES_PER_UNIT * sum(sizes)
        mlw.reserve(size, f"a network of {count:,} weights", at="hidden")

    def check(self, checker: mlw.Checker) -> None:
        super().check(checker)
        if not self.transfer.has_slope and self.epochs != 0 and len(self.sizes(1)) > 2:
            checker.error(
                "backpropagation cannot pass through a step function, whose slope is 0",
                'use "sigmoid" or "tanh"; or give `weights` with `epochs = 0`; '
                "or let `neuroevolution` find a network of step units",
                at="transfer",
            )
        if self.validation and len(self.rows) < 2:
            checker.error("one row is too few to hold any out", at="validation")
        self.reserve(len(self.rows.schema.features))
        if self.weights or self.biases is not None:
            self.given(mlw.Scaler.fit(self.rows, self.scale).names)
