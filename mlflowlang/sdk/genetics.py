"""The contracts of genetic operators. Each works on a whole population at once."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from pydantic import Field

from mlflowlang.sdk.options import Operator
from mlflowlang.tables.columns import Array


class Gene(Operator):
    """A kind of gene. Its genotypes are the rows of a (population, length) array."""

    kind = "gene"

    @property
    @abstractmethod
    def coding(self) -> str:
        """What a genotype holds, which decides the operators that fit: "bits" or "real"."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The shape of its value in a formula."""

    @property
    @abstractmethod
    def length(self) -> int: ...

    @property
    @abstractmethod
    def bounds(self) -> tuple[Array, Array]:
        """The least and the greatest value at each position of a genotype."""

    @abstractmethod
    def sample(self, count: int, rng: np.random.Generator) -> Array: ...

    def decode(self, genotypes: Array) -> Array:
        """The values that formulas see, of shape (population, *shape)."""
        return genotypes.reshape(len(genotypes), *self.shape)


class Selection(Operator):
    kind = "selection"

    @abstractmethod
    def select(self, scores: Array, count: int, rng: np.random.Generator) -> Array:
        """`count` positions in `scores`. Higher is better, with constraints already folded in."""


class Crossover(Operator):
    kind = "crossover"
    codings: ClassVar[tuple[str, ...]]
    """The codings of the genes that it fits."""

    rate: float = Field(0.9, ge=0, le=1, description="The chance that a pair is crossed.")

    @abstractmethod
    def cross(
        self, first: Array, second: Array, gene: Gene, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Two children for each pair of rows. `rate` has already been applied."""


class Mutation(Operator):
    kind = "mutation"
    codings: ClassVar[tuple[str, ...]]

    @abstractmethod
    def mutate(self, genotypes: Array, gene: Gene, rng: np.random.Generator) -> None:
        """Change the children in place."""
