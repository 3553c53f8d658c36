"""The options of `som`, and what follows from them."""

import math
from typing import Annotated, Literal

from pydantic import Field

import mlflowlang as mlw
from mlw_neural.learning import MOST_STEPS, EpochLearner
from mlw_neural.som.model import MapModel

_MOST_AXES = 16


class SomOptions(EpochLearner):
    model = MapModel
    outputs = {
        "quantization_error": "The mean distance of a row from its nearest unit, in scaled space.",
        "topographic_error": "The share of rows whose two nearest units are not neighbours.",
        "epochs": "How many epochs it trained for.",
        "units": "A table: `unit`, its place, `rows`, `u_distance` (the mean distance from its "
        "neighbours), `label`, and its weights in the columns' own units.",
        "assignments": "A table: `row`, its `unit`, the unit's place, `distance`, and the columns.",
        "history": "A table: `epoch`, `loss` (mean distance from the winner), `radius`, `rate`.",
    }

    target: mlw.Column | None = Field(None, description="A column to label the units with.")  # type: ignore[assignment]
    grid: list[Annotated[int, Field(ge=1)]] = Field(
        [8, 5], min_length=1, max_length=_MOST_AXES, description="The units along each axis."
    )
    topology: Literal["square", "hex"] = Field("square", description='"hex" needs two axes.')
    neighbourhood: Literal["gaussian", "bubble", "mexican_hat"] = Field(
        "gaussian", description="How a winner's pull falls off over the grid."
    )
    radius: float | None = Field(
        None,
        ge=0,
        le=1e9,
        description="That of the neighbourhood at the start; by default a third of the longest "
        "axis. With 0 only the winner moves, which is plain competitive learning.",
    )
    final_radius: float | None = Field(
        None,
        ge=0,
        le=1e9,
        description="What it shrinks to, by default 0.7 to 1. Less fits the rows more closely, "
        "and keeps less of their order.",
    )
    rate: float = Field(
        0.5, gt=0, le=1, description="The share of the way that a winner moves, at the start."
    )
    epochs: int | None = Field(
        None,
        ge=1,
        le=MOST_STEPS,
        description="Passes over the rows; by default for 10,000 steps, or 100 for each unit.",
    )

    def reserve(self, inputs: int) -> None:
        units = math.prod(self.grid)
        size = units * 32 * (inputs + len(self.grid) + 4)
        mlw.reserve(size, f"a map of {units:,} units", at="grid")

    def check(self, checker: mlw.Checker) -> None:
        super().check(checker)
        if self.topology == "hex" and len(self.grid) != 2:
            checker.error('a "hex" grid has two axes', "write `grid = [8, 5]`, say", at="grid")
        self.reserve(len(self.rows.schema.features))
