"""Selection, crossover and mutation."""

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga.genes import random_bits


class Tournament(mlw.Selection):
    """Each parent is the best of a few individuals drawn at random."""

    size: int = Field(2, ge=1, le=1000, description="How many compete.")

    def select(self, scores: Array, count: int, rng: np.random.Generator) -> Array:
        entrants = rng.integers(len(scores), size=(count, self.size))
        return np.asarray(entrants[np.arange(count), scores[entrants].argmax(axis=1)])


class Uniform(mlw.Crossover):
    """Each position comes from either parent with equal chance."""

    codings = ("bits", "real")

    def cross(
        self, first: Array, second: Array, gene: mlw.Gene, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        swapped = random_bits(first.shape, rng)
        if first.dtype == bool:
            change = (first ^ second) & swapped
            return first ^ change, second ^ change
        return np.where(swapped, second, first), np.where(swapped, first, second)


class Sbx(mlw.Crossover):
    """Simulated binary crossover: half the positions are exchanged and spread out."""

    codings = ("real",)

    eta: float = Field(15, ge=0, description="The larger, the nearer children are to parents.")

    def cross(
        self, first: Array, second: Array, gene: mlw.Gene, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        sites = np.flatnonzero(random_bits(first.shape, rng))
        draws = rng.random(len(sites))
        spread = np.where(draws <= 0.5, 2 * draws, 0.5 / (1 - draws)) ** (1 / (self.eta + 1))
        one, other = first.flatten(), second.flatten()
        middle, half = (one[sites] + other[sites]) / 2, spread * (one[sites] - other[sites]) / 2
        one[sites], other[sites] = middle - half, middle + half
        low, high = gene.bounds
        return one.reshape(first.shape).clip(low, high), other.reshape(first.shape).clip(low, high)


class _PerPosition(mlw.Mutation):
    rate: float | None = Field(
        None, ge=0, le=1, description="The chance at each position; 1 / length by default."
    )

    def sites(self, genotypes: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Rows and columns, drawn by their count rather than with one number for each position."""
        length = genotypes.shape[1]
        count = rng.binomial(genotypes.size, 1 / length if self.rate is None else self.rate)
        return np.divmod(rng.choice(genotypes.size, count, replace=False, shuffle=False), length)


class Flip(_PerPosition):
    """Inverts bits."""

    codings = ("bits",)

    def mutate(self, genotypes: Array, gene: mlw.Gene, rng: np.random.Generator) -> None:
        genotypes[self.sites(genotypes, rng)] ^= True


class Polynomial(_PerPosition):
    """Moves numbers by a share of their range, most often a small one."""

    codings = ("real",)

    eta: float = Field(20, ge=0, description="The larger, the smaller the moves.")

    def mutate(self, genotypes: Array, gene: mlw.Gene, rng: np.random.Generator) -> None:
        rows, columns = self.sites(genotypes, rng)
        low, high = (bound[columns] for bound in gene.bounds)
        draws = rng.uniform(-1, 1, len(rows))
        moves = np.sign(draws) * (1 - np.abs(draws) ** (1 / (self.eta + 1)))
        genotypes[rows, columns] = (genotypes[rows, columns] + moves * (high - low)).clip(low, high)
