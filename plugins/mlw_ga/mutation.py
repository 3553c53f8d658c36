"""How children are changed at random."""

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga import kernels
from mlw_ga.draws import kernel_seed
from mlw_ga.genes import has_few_values, within_bounds
from mlw_ga.moves import INSERT, INVERT, SWAP


class SiteMutation(mlw.Mutation):
    """A mutation that strikes each position independently."""

    rate: float | None = Field(
        None,
        ge=0,
        le=1,
        description="The chance at each position; 1 / length, divided by the number of genes.",
    )

    def among(self, genes: int, gene: mlw.Gene) -> Self:
        return self.model_copy(update={"rate": self.chance(genes * gene.length)})

    def chance(self, length: int) -> float:
        return 1 / length if self.rate is None else self.rate

    def mutate(self, genotypes: Array, gene: mlw.Gene, rng: np.random.Generator) -> None:
        rate = self.chance(genotypes.shape[1])
        sites = kernels.chance.sites(genotypes.size, rate, kernel_seed(rng))
        self.change(genotypes, sites, gene, rng)

    @abstractmethod
    def change(
        self, genotypes: Array, sites: Array, gene: mlw.Gene, rng: np.random.Generator
    ) -> None:
        """Change these cells, which are counted row by row."""


class Flip(SiteMutation):
    """Inverts bits."""

    codings = ("bits",)

    def change(
        self, genotypes: Array, sites: Array, gene: mlw.Gene, rng: np.random.Generator
    ) -> None:
        genotypes.put(sites, ~genotypes.take(sites))


class Gaussian(SiteMutation):
    """Adds normal noise to numbers. A whole number moves by at least 1."""

    codings = ("integer", "real")

    sigma: float | None = Field(
        None, gt=0, description="The standard deviation; by default a tenth of the gene's range."
    )

    def change(
        self, genotypes: Array, sites: Array, gene: mlw.Gene, rng: np.random.Generator
    ) -> None:
        (low, high), columns = gene.bounds, sites % gene.length
        moves = rng.standard_normal(len(columns)) * (self.sigma or (high - low)[columns] / 10)
        if gene.coding == "integer":
            moves = np.copysign(np.maximum(np.abs(moves), 1), moves)
        genotypes.put(sites, within_bounds(genotypes.take(sites) + moves, gene, columns))


class Polynomial(SiteMutation):
    """Moves numbers by a share of their range, mostly small. A whole number moves by at least 1."""

    codings = ("integer", "real")

    eta: float = Field(20, ge=0, description="The larger, the smaller the moves.")

    def change(
        self, genotypes: Array, sites: Array, gene: mlw.Gene, rng: np.random.Generator
    ) -> None:
        (low, high), whole = gene.bounds, gene.coding == "integer"
        kernels.variation.nudge(genotypes, sites, low, high, *self._curve, whole, kernel_seed(rng))

    @cached_property
    def _curve(self) -> tuple[float, Array]:
        power = 1 / (self.eta + 1)
        return power, 1 - (np.arange(514) / 512) ** power


class Reset(SiteMutation):
    """Puts another value in a position, each of the others being as likely."""

    codings = ("bits", "integer", "real", "choice")

    def change(
        self, genotypes: Array, sites: Array, gene: mlw.Gene, rng: np.random.Generator
    ) -> None:
        low, high = (bound[sites % gene.length] for bound in gene.bounds)
        offsets = rng.random(len(low)) * (high - low)
        if gene.coding != "real":
            offsets = (genotypes.take(sites) - low + 1 + np.floor(offsets)) % (high - low + 1)
        genotypes.put(sites, np.minimum(low + offsets, high).astype(genotypes.dtype))


class _Move(mlw.Mutation):
    codings = ("bits", "integer", "real", "choice", "permutation")
    moves: ClassVar[tuple[int, ...]]

    rate: float | None = Field(
        None, ge=0, le=1, description="The chance for each child; 1 divided by the number of genes."
    )

    def misfit(self, gene: mlw.Gene) -> str | None:
        if any(np.ptp(bound) for bound in gene.bounds):
            return "it moves values between positions, and their bounds differ"
        if gene.length == 1 and gene.coding != "permutation":
            return "it moves values between positions, and there is only one"
        return None

    def among(self, genes: int, gene: mlw.Gene) -> Self:
        return self.model_copy(update={"rate": 1 / genes}) if self.rate is None else self

    def mutate(self, genotypes: Array, gene: mlw.Gene, rng: np.random.Generator) -> None:
        if gene.length > 1:
            rate = 1.0 if self.rate is None else self.rate
            kernels.orders.rearrange(genotypes, np.array(self.moves), rate, kernel_seed(rng))


class Swap(_Move):
    """Exchanges the values at two positions."""

    moves = (SWAP,)


class Invert(_Move):
    """Reverses a segment."""

    moves = (INVERT,)


class Insert(_Move):
    """Takes out one value and puts it back elsewhere."""

    moves = (INSERT,)


class Rearrange(_Move):
    """One of `swap`, `invert` and `insert`, chosen at random for each child."""

    moves = (SWAP, INVERT, INSERT)


def default_mutation(gene: mlw.Gene) -> mlw.Mutation:
    if gene.coding == "bits":
        return Flip()
    if gene.coding == "permutation":
        return Rearrange()
    return Reset() if has_few_values(gene) else Polynomial()
