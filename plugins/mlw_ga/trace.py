"""The steps of each generation, as a textbook sets them out."""

from typing import Any

import numpy as np

from mlflowlang import Array
from mlw_ga import formatting
from mlw_ga.breeding import Notes
from mlw_ga.options import GaOptions
from mlw_ga.population import Island, Population
from mlw_ga.views import BREEDING_STEPS, SELECTION_STEPS

_MOST_ROWS = 10_000
_MOST_POSITIONS = 1_000_000


class Trace:
    """One row for each place in the population: who held it, and the child bred for it."""

    def __init__(self, ga: GaOptions) -> None:
        self.ga = ga
        self.selection = ga.selection
        positions = sum(gene.length for gene in ga.genes.values())
        self.limit = min(_MOST_ROWS, _MOST_POSITIONS // positions) // ga.population
        """How many generations are traced."""
        self.generation = 0
        names = ["generation", *["island"] * (ga.islands > 1), *SELECTION_STEPS]
        self.columns: dict[str, list[Any]] = {name: [] for name in [*names, *BREEDING_STEPS]}

    def begin_generation(self) -> bool:
        """Whether there is room for it."""
        self.generation += 1
        return self.generation <= self.limit

    def add(
        self, number: int, island: Island, parents: Array, notes: Notes, children: Population
    ) -> None:
        genes, size = self.ga.genes, island.population.size
        shares = self.selection.shares(island.merits)
        half, brood = len(parents) // 2, range(children.size)
        cells: dict[str, Any] = {
            "generation": [self.generation] * size,
            "island": [number] * size,
            "individual": range(size),
            "genotype": formatting.genotypes(genes, island.population.genomes),
            "fitness": self._fitness(island.population),
            "share": shares.tolist(),
            "expected": (shares * len(parents)).tolist(),
            "copies": np.bincount(parents, minlength=size).tolist(),
            "parent": parents[: children.size].tolist(),
            "mate": np.roll(parents, half)[: children.size].tolist(),
            "cuts": [_cuts(notes, child % half) for child in brood],
            "crossed": formatting.genotypes(genes, notes.crossed),
            "mutations": [_mutations(notes, child) for child in brood],
            "child": formatting.genotypes(genes, children.genomes),
            "child_fitness": self._fitness(children),
        }
        for name, column in self.columns.items():
            column += [*cells[name], *[None] * (size - len(cells[name]))]

    def _fitness(self, population: Population) -> list[float]:
        return list(next(iter(formatting.objectives(self.ga, population.scores).values())).tolist())


def _cuts(notes: Notes, pair: int) -> str | None:
    """The cut points; "mixed" for a crossover that has none, and None for an uncrossed pair."""
    parts = dict.fromkeys(notes.pairs, "")
    for name in parts:
        if pair < notes.pairs[name]:
            parts[name] = _listed(notes.cuts[name][pair]) if name in notes.cuts else "mixed"
    return formatting.labelled(parts) or None


def _mutations(notes: Notes, child: int) -> str | None:
    parts = {name: _listed(np.flatnonzero(mask[child])) for name, mask in notes.mutated.items()}
    return formatting.labelled(parts) or None


def _listed(positions: Array) -> str:
    return " ".join(map(str, positions.tolist()))
