"""The options of `neuroevolution`, and what follows from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pydantic import Field

import mlflowlang as mlw
from mlw_neural.exports import ExportableNetwork
from mlw_neural.learning import MOST_STEPS, NetworkLearner
from mlw_neural.network import units_for

_COPIES = 4
"""How many populations are in memory during a generation."""
_MOST_LOGIC_ROWS = 1024


@dataclass(frozen=True)
class Generation(mlw.Event):
    name = "net.generation"
    generation: int
    best: float
    mean: float
    loss: float
    hidden: int


@dataclass(kw_only=True)
class EvolvedModel(ExportableNetwork):
    pass


class NeuroevolutionOptions(NetworkLearner):
    model = EvolvedModel
    several_targets = True
    outputs = {
        "solved": "Whether every output is right for every row.",
        "generations": "How many were bred until it was first solved, or else in all.",
        "evaluations": "How many networks were scored in those, the first population included.",
        "hidden": "The hidden neurons of the final network.",
        "connections": "Its links, not counting biases.",
        "right": "The share of its outputs that are right, over all rows.",
        "loss": "Its mean squared error: for numbers in standard deviations, and for classes how "
        "far sums fall short of -1 or 1.",
        "history": "A table: `generation`, the share of outputs right for the `best` network "
        "and the `mean` one, and the best one's `loss` and `hidden` neurons.",
    }

    method: Literal["adaptive", "classic"] = Field(
        "adaptive",
        description='"classic" only adds and removes threshold neurons with random weights. '
        '"adaptive" also tunes weights and biases, grows when stalled and prunes once solved.',
    )
    population: int = Field(20, ge=2, description="How many networks live at once.")
    generations: int = Field(2000, ge=0, le=MOST_STEPS, description="The most to breed.")
    weight_range: float | list[float] = Field(
        [-1.0, 1.0], description="New weights are drawn from [low, high]; one number w is [-w, w]."
    )
    max_layers: int = Field(2, ge=1, le=100, description="The most hidden layers.")
    max_neurons: int = Field(4, ge=1, le=10_000, description="The most neurons in a hidden layer.")
    mutation_rate: float | None = Field(
        None, ge=0, le=1, description='The chance that a child mutates: 0.8 for "classic", else 1.'
    )
    select: mlw.Selection | None = Field(
        None, description='By default roulette() for "classic", else tournament(size = 6).'
    )
    sample: int = Field(
        2048,
        ge=1,
        description='On a larger table, "adaptive" scores networks on so many rows, drawn anew '
        "every few generations.",
    )
    transfer: mlw.Transfer | None = Field(
        None,
        description='For "adaptive", that of the hidden neurons, by name: "step" for a truth '
        'table, else "softsign".',
    )

    @property
    def is_classic(self) -> bool:
        return self.method == "classic"

    @property
    def only_classes(self) -> bool:
        return all(target.categorical for target in self.rows.schema.targets)

    @cached_property
    def is_logic(self) -> bool:
        """Whether the table is small, and each of its columns has two values at most."""
        schema = self.rows.schema
        names = [variable.name for variable in (*schema.features, *schema.targets)]
        is_small = len(self.rows) <= _MOST_LOGIC_ROWS
        return (
            is_small
            and self.only_classes
            and all(self.data.series(name).n_unique() <= 2 for name in names)
        )

    def selection(self) -> mlw.Selection:
        if self.select:
            return self.select
        name, options = ("roulette", {}) if self.is_classic else ("tournament", {"size": 6})
        found: mlw.Selection = mlw.current_context().registry.require(mlw.Selection.kind, name)(
            **options
        )
        return found

    @property
    def rate(self) -> float:
        usual = 0.8 if self.is_classic else 1.0
        return usual if self.mutation_rate is None else self.mutation_rate

    @property
    def span(self) -> list[float]:
        given = self.weight_range
        return given if isinstance(given, list) else [-given, given]

    def reserve(self, inputs: int) -> None:
        slots = self.max_layers * self.max_neurons
        cells = (slots + sum(map(units_for, self.rows.schema.targets))) * (1 + inputs + slots)
        mlw.reserve(8 * _COPIES * self.population * cells, "this population", at="population")

    def check(self, checker: mlw.Checker) -> None:
        super().check(checker)
        if len(self.span) != 2 or not -1e9 <= self.span[0] < self.span[1] <= 1e9:
            message = "expected a number above 0, or [low, high] with low below high, within 1e9"
            checker.error(message, at="weight_range")
        numbers = [target.name for target in self.rows.schema.targets if not target.categorical]
        if self.is_classic and numbers:
            message = f'"classic" networks output bits, but "{numbers[0]}" is regressed'
            checker.error(message, 'use "adaptive"', at="method")
        if self.is_classic and self.transfer:
            checker.error('"classic" has only step neurons', 'use "adaptive"', at="transfer")
        self.reserve(len(self.rows.schema.features))
