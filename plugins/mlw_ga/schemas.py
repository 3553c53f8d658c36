"""Follows schemata, such as 01***, and gives the schema theorem's bound for each."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga.mutation import Flip, Reset
from mlw_ga.options import GaOptions
from mlw_ga.population import COST, VIOLATION, Population

COUNTS = 4
"""For each schema: its members, the feasible ones, their total cost, and the bound."""


class Watch:
    def __init__(self, ga: GaOptions) -> None:
        self.ga = ga
        self.name = next(iter(ga.genes))
        self.selection = ga.selection
        letters = [np.array(list(schema)) for schema in ga.watch]
        self.fixed = [np.flatnonzero(schema != "*") for schema in letters]
        self.bits = [schema[schema != "*"] == "1" for schema in letters]
        self.survival = [self._survival(fixed) for fixed in self.fixed]

    def _survival(self, fixed: Array) -> float:
        """At least, the chance that a parent's schema comes through crossover and mutation."""
        ga, length = self.ga, self.ga.genes[self.name].length
        crossover, mutation = ga.crossover_of(self.name), ga.mutation_of(self.name)
        if not isinstance(mutation, Flip | Reset) or ga.improve:
            return np.nan
        unmutated = (1 - mutation.chance(length)) ** len(fixed)
        return (1 - crossover.rate * crossover.disruption(fixed, length)) * unmutated

    def count(self, population: Population, merits: Array) -> Array:
        genotypes, scores = population.genomes[self.name], population.scores
        shares = self.selection.shares(merits)
        _, carried, bred = self.ga.places(population.size)
        counts = np.empty((len(self.fixed), COUNTS))
        for row, (fixed, bits) in enumerate(zip(self.fixed, self.bits, strict=True)):
            members = (genotypes[:, fixed] == bits).all(axis=1)
            costs = scores[members & (scores[:, VIOLATION] == 0), COST]
            bound = shares[members].sum() * (carried + bred * self.survival[row])
            counts[row] = members.sum(), len(costs), costs.sum(), bound
        return counts

    def table(self, counts: Array, sign: int) -> mlw.Table:
        members, feasible, costs, bounds = counts.reshape(-1, COUNTS).T
        generations = len(members) // len(self.fixed)
        lengths = [int(np.ptp(fixed)) if len(fixed) else 0 for fixed in self.fixed]
        return mlw.Table(
            {
                "generation": np.repeat(np.arange(generations), len(self.fixed)),
                "schema": self.ga.watch * generations,
                "order": np.tile([len(fixed) for fixed in self.fixed], generations),
                "defining_length": np.tile(lengths, generations),
                "count": members.astype(np.int64),
                "mean": 0.0 - sign * costs / np.where(feasible, feasible, np.nan),
                "expected": bounds.copy(),
            }
        )
