"""A scored population: one array for each gene, and one of scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mlflowlang import Array

Genomes = dict[str, Array]

FINGERPRINT = 0
"""The column of scores with a hash of the genome, by which repeats are found."""
VIOLATION = 1
"""0 if feasible, and infinite if the fitness could not be had."""
COST = 2
"""Lower is better: the objective, negated if it is maximised, or the standing in NSGA-II."""
OBJECTIVES = 3
"""Where several objectives start, each as a cost."""


class Population(NamedTuple):
    genomes: Genomes
    scores: Array

    @property
    def size(self) -> int:
        return len(self.scores)

    def take(self, rows: Array) -> "Population":
        return Population(take(self.genomes, rows), self.scores.take(rows, 0))

    def part(self, start: int, end: int) -> "Population":
        return Population(part(self.genomes, start, end), self.scores[start:end])


def size_of(genomes: Genomes) -> int:
    return len(next(iter(genomes.values())))


def take(genomes: Genomes, rows: Array) -> Genomes:
    return {name: genotypes.take(rows, 0) for name, genotypes in genomes.items()}


def part(genomes: Genomes, start: int, end: int) -> Genomes:
    return {name: genotypes[start:end] for name, genotypes in genomes.items()}


def pooled(groups: Sequence[Genomes]) -> Genomes:
    return {name: np.concatenate([group[name] for group in groups]) for name in groups[0]}


def joined(*groups: Population) -> Population:
    scores = np.concatenate([group.scores for group in groups])
    return Population(pooled([group.genomes for group in groups]), scores)


@dataclass
class Island:
    rng: np.random.Generator
    population: Population
    merits: Array
    """What selection sees."""
    champion: tuple[Population, int]
    """The best individual that it has had, as a row of the population of that time."""
    record: tuple[float, float] = (math.inf, math.inf)
    """The champion's violation and cost."""

    def state(self) -> dict[str, Any]:
        population, row = self.champion
        groups = {"population": self.population, "champion": population.part(row, row + 1)}
        return {**vars(self), **{key: list(group) for key, group in groups.items()}}

    @staticmethod
    def restored(state: dict[str, Any]) -> "Island":
        population, champion = Population(*state["population"]), Population(*state["champion"])
        return Island(state["rng"], population, state["merits"], (champion, 0), state["record"])
