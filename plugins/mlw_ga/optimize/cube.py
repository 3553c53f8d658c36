"""Any genes as a point in the unit cube, for the methods that work on real numbers."""

import numpy as np

from mlflowlang import Array
from mlw_ga.optimize.search import Search
from mlw_ga.population import Genomes


class Cube:
    """Whole numbers get equal shares of an axis, and a permutation is the order of its axes."""

    def __init__(self, search: Search) -> None:
        self.search = search
        self.genes = search.genes
        edges = np.cumsum([0, *(gene.length for gene in self.genes.values())]).tolist()
        self.axes = dict(zip(self.genes, map(slice, edges, edges[1:]), strict=True))
        self.size: int = edges[-1]

    def genomes(self, points: Array) -> Genomes:
        genomes = {}
        for name, gene in self.genes.items():
            shares, (low, high) = points[:, self.axes[name]], gene.bounds
            if gene.coding == "permutation":
                genomes[name] = shares.argsort(axis=1, kind="stable")
            elif gene.coding == "real":
                genomes[name] = (low * (1 - shares) + high * shares).clip(low, high)
            else:
                whole = np.minimum(low + np.floor(shares * (high - low + 1)), high)
                genomes[name] = whole.astype(bool if gene.coding == "bits" else np.int64)
        return genomes

    def points(self, genomes: Genomes) -> Array:
        parts = []
        for name, gene in self.genes.items():
            genotypes, (low, high) = genomes[name], gene.bounds
            if gene.coding == "real":
                parts.append((genotypes - low) / np.where(high > low, high - low, 1))
            else:
                places = genotypes.argsort(axis=1) if gene.coding == "permutation" else genotypes
                parts.append((places - low + 0.5) / (high - low + 1))
        return np.hstack(parts)

    def score(self, points: Array) -> tuple[Array, Array, Array]:
        """The points as they were scored, inside any equalities; their violations; their costs."""
        genomes = self.genomes(points)
        violations, costs = self.search.score(genomes)
        return (
            self.points(genomes) if self.search.scorer.equalities.names else points,
            violations,
            costs,
        )
