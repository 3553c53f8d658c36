"""The two methods of `neuroevolution`: how each founds a population, ranks it and breeds it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural.neuroevolution import kernels as evolving
from mlw_neural.neuroevolution.options import NeuroevolutionOptions
from mlw_neural.neuroevolution.population import LOSS, WRONG, Evaluator, Population

_FIRST_SAY = 0.1
"""What a new step neuron's outgoing weights are scaled by. A smooth one's start at 0."""
_WEIGHT_PRICE = 0.3
"""The cost of a squared weight on measured data, in units of one row's squared error."""


@dataclass
class Brood:
    """A population with its marks and costs. A lower cost is better."""

    population: Population
    marks: Array
    costs: Array

    @property
    def leader(self) -> int:
        """The best network. One that is always right beats any that is not."""
        is_right = self.marks[:, WRONG] == 0
        costs = np.where(is_right, self.costs, np.inf) if is_right.any() else self.costs
        return int(costs.argmin())

    def take(self, chosen: Array | list[int]) -> "Brood":
        return Brood(
            self.population.take(chosen), self.marks.take(chosen, 0), self.costs.take(chosen)
        )

    def put(self, places: Array | int, other: "Brood", chosen: Array | int) -> None:
        self.population.put(places, other.population, chosen)
        self.marks[places], self.costs[places] = other.marks[chosen], other.costs[chosen]

    def state(self) -> list[Array]:
        return [*self.population, self.marks, self.costs]

    @staticmethod
    def restored(state: list[Any]) -> "Brood":
        return Brood(Population(*state[:2]), *state[2:])


class Method(ABC):
    def __init__(
        self,
        block: NeuroevolutionOptions,
        evaluator: Evaluator,
        inputs: Array,
        transfer: mlw.Transfer,
    ) -> None:
        self.evaluator, self.size, self.rate = evaluator, block.population, block.rate
        self.layers, self.width = block.max_layers, block.max_neurons
        self.inputs, self.span = inputs.shape[1], np.array(block.span)
        self.is_smooth = transfer.has_slope
        self.is_logic, self.selection = block.is_logic, block.selection()
        usual_hidden = np.full(self.layers * self.width, sum(transfer.levels) / 2)
        self.centres = np.concatenate([[0], inputs.mean(axis=0), usual_hidden])

    def empty(self) -> Population:
        return Population.empty(
            self.size, self.inputs, self.layers * self.width, len(self.evaluator.is_number)
        )

    def scored(self, population: Population) -> Brood:
        marks = self.evaluator.marks(population)
        return Brood(population, marks, self.costs(population, marks))

    def parents(self, scores: Array, rng: np.random.Generator) -> Array:
        chosen = np.asarray(self.selection.select(scores, len(scores), rng))
        is_sound = chosen.shape == scores.shape and chosen.dtype.kind in "iu"
        if not (is_sound and 0 <= chosen.min() <= chosen.max() < len(scores)):
            name = type(self.selection).__name__
            raise mlw.Problem(
                f"{name} must give {len(scores)} positions in its scores", at="select"
            )
        return chosen

    def fresh_outputs(self, population: Population, rng: np.random.Generator) -> None:
        links = population.weights[:, self.layers * self.width :, 1 : 1 + self.inputs]
        links[:] = rng.uniform(self.span[0], self.span[1], links.shape)

    @abstractmethod
    def found(self, rng: np.random.Generator) -> Brood: ...

    @abstractmethod
    def costs(self, population: Population, marks: Array) -> Array: ...

    @abstractmethod
    def breed(self, brood: Brood, rng: np.random.Generator) -> Brood: ...


class Classic(Method):
    """The evolution program of Likothanassis et al. (1997)."""

    def found(self, rng: np.random.Generator) -> Brood:
        population = self.empty()
        self.fresh_outputs(population, rng)
        layers = rng.integers(1, self.layers + 1, (self.size, 1))
        neurons = rng.integers(1, self.width + 1, (self.size, self.layers))
        neurons *= np.arange(self.layers) < layers
        added = (np.arange(self.width) < neurons[:, :, None]).reshape(self.size, -1)
        evolving.add_each(*population, added, self.width, self.span, rng)
        return self.scored(population)

    def costs(self, population: Population, marks: Array) -> Array:
        """The wrong bits. Size adds less than any one row counts, so it only breaks ties."""
        least = self.evaluator.weights[self.evaluator.weights > 0].min()
        return np.asarray(marks[:, WRONG] + 0.1 * least * population.alive.mean(axis=1))

    def breed(self, brood: Brood, rng: np.random.Generator) -> Brood:
        right = np.maximum(self.evaluator.size - brood.costs, 0)
        children = brood.population.take(self.parents(right, rng))
        evolving.restructure(*children, self.width, self.span, self.rate, rng)
        children.put(int(rng.integers(self.size)), brood.population, brood.leader)
        return self.scored(children)


class Adaptive(Method):
    """Weights and biases climb by small steps. `Evolution` decides when to grow and prune."""

    def found(self, rng: np.random.Generator) -> Brood:
        population = self.empty()
        if not self.is_smooth:
            self.fresh_outputs(population, rng)
        return self.grown(population, rng)

    def grown(self, population: Population, rng: np.random.Generator) -> Brood:
        """Each network with one more neuron, if it has room. That has little say at first."""
        weights, alive = population
        slots = np.where(alive, -1, rng.random(alive.shape)).argmax(axis=1)
        added = (np.arange(alive.shape[1]) == slots[:, None]) & ~alive
        evolving.add_each(weights, alive, added, self.width, self.span, rng)
        networks, slots = np.nonzero(added)
        weights[networks, :, 1 + self.inputs + slots] *= 0 if self.is_smooth else _FIRST_SAY
        links = weights[networks, slots] * (min(1, 3 / self.inputs**0.5) if self.is_smooth else 1)
        links[:, 0] = rng.uniform(self.span[0], self.span[1], len(links)) / 2 - (
            links * self.centres
        ).sum(axis=1)
        weights[networks, slots] = links
        return self.scored(population)

    def costs(self, population: Population, marks: Array) -> Array:
        if not self.is_smooth:
            return np.asarray(marks[:, LOSS] + marks[:, WRONG])
        links = population.weights[:, :, 1:]
        price = 0 if self.is_logic else _WEIGHT_PRICE * min(1, len(self.evaluator.weights) / 200)
        return np.asarray(marks[:, LOSS] + price * np.square(links).sum(axis=(1, 2)))

    def breed(self, brood: Brood, rng: np.random.Generator) -> Brood:
        """Each parent has a child, which takes its place unless it is worse."""
        leader = brood.leader
        chosen = self.parents(1 / (1 + brood.costs), rng)
        if leader not in chosen:
            chosen[brood.costs[chosen].argmax()] = leader
        parents, mutants = brood.take(chosen), brood.population.take(chosen)
        reach = (self.span[1] - self.span[0]) * (0.4 if self.is_smooth else 1)
        evolving.perturb(*mutants, self.width, self.centres, reach, self.rate, rng)
        children = self.scored(mutants)
        is_right = children.marks[:, WRONG] == 0
        kept = np.flatnonzero((children.costs <= parents.costs) | is_right)
        parents.put(kept, children, kept)
        return parents
