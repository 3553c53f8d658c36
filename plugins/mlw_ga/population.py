"""A scored population: one array for each gene, and one of marks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlflowlang import Array

Genomes = dict[str, Array]

FINGERPRINT = 0
"""The column of marks with a hash of the genome, by which repeats are found."""
VIOLATION = 1
"""0 if feasible, and infinite if the fitness could not be had."""
COST = 2
"""Lower is better: the objective, negated if it is maximised, or the standing in NSGA-II."""
OBJECTIVES = 3
"""Where several objectives start, each as a cost."""


class Population(NamedTuple):
    genomes: Genomes
    marks: Array

    @property
    def size(self) -> int:
        return len(self.marks)

    def take(self, rows: Array) -> "Population":
        return Population(take(self.genomes, rows), self.marks.take(rows, 0))

    def part(self, start: int, end: int) -> "Population":
        return Population(part(self.genomes, start, end), self.marks[start:end])


def size_of(genomes: Genomes) -> int:
    return len(next(iter(genomes.values())))


def take(genomes: Genomes, rows: Array) -> Genomes:
    return {name: genotypes.take(rows, 0) for name, genotypes in genomes.items()}


def part(genomes: Genomes, start: int, end: int) -> Genomes:
    return {name: genotypes[start:end] for name, genotypes in genomes.items()}


def pooled(groups: Sequence[Genomes]) -> Genomes:
    return {name: np.concatenate([group[name] for group in groups]) for name in groups[0]}


def joined(*groups: Population) -> Population:
    marks = np.concatenate([group.marks for group in groups])
    return Population(pooled([group.genomes for group in groups]), marks)
