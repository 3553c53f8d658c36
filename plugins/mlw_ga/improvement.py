"""Local search on children."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field, model_validator

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga import kernels
from mlw_ga.arrangements import Arrangement
from mlw_ga.mutation import SiteMutation, default_mutation

Offer = Callable[[Array], Array]


class TwoOpt(mlw.Improvement):
    """Reverses parts of a closed tour for as long as that shortens it."""

    codings = ("permutation",)

    matrix: np.ndarray = Field(description="The distance between each two stops, either way.")
    neighbours: int = Field(8, ge=1, description="How many of each stop's nearest are tried.")

    @model_validator(mode="after")
    def _distances(self) -> Self:
        matrix = self.matrix
        if matrix.ndim != 2 or len(matrix) != len(matrix.T) or matrix.dtype.kind not in "iuf":
            hint = "make one with distances(x, y) or matrix(table)"
            raise mlw.Problem("`two_opt` needs a square matrix of numbers", hint, at="matrix")
        if not np.isfinite(matrix).all():
            raise mlw.Problem("some of these distances are missing or infinite", at="matrix")
        if not np.allclose(matrix, matrix.T, atol=0):
            message = "`two_opt` reverses parts of a tour, so its matrix must be symmetric"
            raise mlw.Problem(message, "use hill_climb() for one-way distances", at="matrix")
        return self

    def misfit(self, gene: mlw.Gene) -> str | None:
        if isinstance(gene, Arrangement) and not gene.is_plain_order:
            return "it is for one tour of all the stops, as in permutation(n)"
        if gene.coding == "permutation" and gene.length != len(self.matrix):
            return f"the matrix has {len(self.matrix):,} stops, and the gene {gene.length:,}"
        return super().misfit(gene)

    @cached_property
    def _map(self) -> tuple[Array, Array]:
        """Exactly symmetric distances, and each stop's neighbours, the nearest first."""
        distances = np.maximum(self.matrix, self.matrix.T, dtype=float, order="C")
        np.fill_diagonal(distances, np.inf)
        count = min(self.neighbours, len(distances) - 1)
        return distances, np.array([row.argsort(kind="stable")[:count].copy() for row in distances])

    def improve(
        self, genotypes: Array, gene: mlw.Gene, offer: Offer, rng: np.random.Generator
    ) -> None:
        if gene.length > 3:
            kernels.tours.two_opt(genotypes, *self._map)


class HillClimb(mlw.Improvement):
    """Tries small changes to each child, one at a time, and keeps those that are no worse."""

    codings = ("bits", "integer", "real", "choice", "permutation")

    steps: int = Field(
        10, ge=1, le=10**6, description="How many changes are tried; each is an evaluation."
    )

    def improve(
        self, genotypes: Array, gene: mlw.Gene, offer: Offer, rng: np.random.Generator
    ) -> None:
        mutation, rows = default_mutation(gene), np.arange(len(genotypes))
        for _ in range(self.steps):
            candidates = genotypes.copy()
            if isinstance(mutation, SiteMutation):
                columns = rng.integers(gene.length, size=len(rows))
                mutation.change(candidates, rows * gene.length + columns, gene, rng)
            else:
                mutation.mutate(candidates, gene, rng)
            offer(candidates)


class Anneal(HillClimb):
    """Anneals each child on the compiled formulas, and keeps the result if it is no worse.

    With several objectives, or formulas that cannot be compiled, it is `hill_climb()`.
    """

    steps: int = Field(
        10_000, ge=1, le=10**9, description="The moves for each child. They are not evaluations."
    )

    def improve(
        self, genotypes: Array, gene: mlw.Gene, offer: Offer, rng: np.random.Generator
    ) -> None:
        HillClimb().improve(genotypes, gene, offer, rng)
