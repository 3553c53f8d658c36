"""The contracts of genetic operators. Each works on a whole population at once."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from mlflowlang.diagnostics import Problem
from mlflowlang.sdk.options import Operator
from mlflowlang.tables.columns import Array

Coding = Literal["bits", "integer", "real", "choice", "permutation"]
"""How a gene is held, which decides the operators that suit it."""
_DRAWS_PER_SHARE = 1000
_DTYPES = {"bits": np.bool_, "real": np.float64}


class Gene(Operator):
    """A kind of gene. Its genotypes are the rows of a (population, length) array.

    That array holds booleans for the coding "bits", float64 for "real", and otherwise int64.
    """

    kind = "gene"

    @property
    @abstractmethod
    def coding(self) -> Coding:
        """What a genotype holds, which decides the operators that fit."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The shape of its value in a formula."""

    @property
    def length(self) -> int:
        """The number of positions in a genotype."""
        return math.prod(self.shape)

    @property
    @abstractmethod
    def bounds(self) -> tuple[Array, Array]:
        """The least and the greatest value at each position of a genotype, as floats."""

    @abstractmethod
    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Genotypes drawn at random."""

    def decode(self, genotypes: Array) -> Array:
        """The values that formulas see, of shape (population, *shape)."""
        return genotypes.reshape(len(genotypes), *self.shape)

    def fault_in(self, genotypes: Any, count: int) -> str | None:
        """Why this is not `count` of its genotypes, if it is not."""
        shape, dtype = (count, self.length), np.dtype(_DTYPES.get(self.coding, np.int64))
        if not isinstance(genotypes, np.ndarray):
            return f"it gave a {type(genotypes).__name__}, not an array"
        if genotypes.shape != shape:
            return f"it gave shape {genotypes.shape}, not {shape}"
        if not np.can_cast(genotypes.dtype, dtype):
            return f"it gave {genotypes.dtype}, not {dtype}"
        low, high = self.bounds
        if not ((genotypes >= low) & (genotypes <= high)).all():
            return "a value is outside `gene.bounds`"
        if self.coding == "permutation" and (np.sort(genotypes) != np.arange(self.length)).any():
            return "a permutation is broken"
        return None

    def encode(self, value: Any) -> Array:
        """The genotype of a value in `initial`. Raises a `Problem` if it has none."""
        raise Problem("this kind of gene takes no initial values")


class Selection(Operator):
    """Chooses parents."""

    kind = "selection"
    shuffles: ClassVar[bool] = False
    """Whether its choices already come in random order, so that they can be paired as they are."""

    @abstractmethod
    def select(self, scores: Array, count: int, rng: np.random.Generator) -> Array:
        """`count` positions in `scores`, in any order.

        Scores are finite and higher is better, with constraints already folded in.
        """

    def shares(self, scores: Array) -> Array:
        """Each individual's chance of being a given parent. Unless overridden, an estimate."""
        size, rng = len(scores), np.random.default_rng(0)
        rounds = max(1, min(_DRAWS_PER_SHARE, _DRAWS_PER_SHARE**2 // size))
        chosen = np.concatenate([self.select(scores, size, rng) for _ in range(rounds)])
        return np.bincount(chosen, minlength=size) / len(chosen)


class GeneOperator(Operator):
    """What crossovers, mutations and local searches have in common: they work on one gene."""

    codings: ClassVar[tuple[Coding, ...]]
    """The codings of the genes that it fits."""

    def misfit(self, gene: Gene) -> str | None:
        """Why it cannot work on this gene, if it cannot."""
        if gene.coding in self.codings:
            return None
        return f"it is for {' or '.join(self.codings)} genes"


class Crossover(GeneOperator):
    """Makes children from pairs of parents."""

    kind = "crossover"

    rate: float = Field(0.9, ge=0, le=1, description="The chance that a pair is crossed.")

    @abstractmethod
    def cross(
        self, first: Array, second: Array, gene: Gene, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Two children for each pair of rows, in new arrays. `rate` has already been applied."""

    def disruption(self, fixed: Array, length: int) -> float:
        """At most, the chance that a crossing breaks a schema with these fixed positions."""
        return 1.0 if len(fixed) else 0.0


class CutCrossover(Crossover):
    """A crossover at cut points, which the trace shows. Cut `c` lies before position `c`."""

    @abstractmethod
    def cuts(self, pairs: int, length: int, rng: np.random.Generator) -> Array:
        """A row of rising cut points for each pair."""

    @abstractmethod
    def child(self, first: Array, second: Array, cuts: Array, gene: Gene) -> Array:
        """The first child of each pair. The second is that of the parents exchanged."""

    def cross_at(self, first: Array, second: Array, cuts: Array, gene: Gene) -> tuple[Array, Array]:
        return self.child(first, second, cuts, gene), self.child(second, first, cuts, gene)

    def cross(
        self, first: Array, second: Array, gene: Gene, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        return self.cross_at(first, second, self.cuts(len(first), gene.length, rng), gene)


class Mutation(GeneOperator):
    """Changes children at random."""

    kind = "mutation"

    @abstractmethod
    def mutate(self, genotypes: Array, gene: Gene, rng: np.random.Generator) -> None:
        """Change the children in place."""

    def among(self, genes: int, gene: Gene) -> Self:
        """The operator to use where `gene` is one of so many, which share a default rate."""
        return self


class Improvement(GeneOperator):
    """A local search on children, after mutation."""

    kind = "improvement"

    @abstractmethod
    def improve(
        self,
        genotypes: Array,
        gene: Gene,
        offer: Callable[[Array], Array],
        rng: np.random.Generator,
    ) -> None:
        """Change the children in place, either directly or through `offer`.

        `offer` takes a candidate for each child, scores them, puts those that are no worse into
        `genotypes`, and returns a mask of these.
        """


class Migration(Operator):
    """Sends copies of each island's best to another island, in place of its worst."""

    kind = "migration"

    every: int = Field(20, ge=1, description="The generations between migrations.")
    count: int = Field(2, ge=0, description="How many individuals each island takes in.")

    @abstractmethod
    def sources(self, islands: int, rng: np.random.Generator) -> Array:
        """For each island, the one that it takes from."""
