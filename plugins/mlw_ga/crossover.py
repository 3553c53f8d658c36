"""How two parents make two children."""

import math
from functools import cached_property

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga import kernels
from mlw_ga.draws import distinct_points, kernel_seed, random_bits
from mlw_ga.genes import has_few_values, within_bounds

_POSITIONAL: tuple[mlw.Coding, ...] = ("bits", "integer", "real", "choice")
_QUANTILES = 1024


def _mixed(first: Array, second: Array, from_second: Array) -> Array:
    if first.dtype == bool:  # Many times quicker than `where`.
        return np.asarray(first ^ ((first ^ second) & from_second))
    return np.where(from_second, second, first)


class _Points(mlw.CutCrossover):
    codings = _POSITIONAL

    @property
    def points(self) -> int:
        return 1

    def cuts(self, pairs: int, length: int, rng: np.random.Generator) -> Array:
        return 1 + distinct_points(pairs, self.points, length - 1, rng)

    def child(self, first: Array, second: Array, cuts: Array, gene: mlw.Gene) -> Array:
        return _mixed(first, second, kernels.variation.odd_segments(cuts, gene.length))

    def disruption(self, fixed: Array, length: int) -> float:
        inside = int(np.ptp(fixed)) if len(fixed) else 0
        points = min(self.points, length - 1)
        return 1 - math.comb(length - 1 - inside, points) / math.comb(length - 1, points)


class OnePoint(_Points):
    """The parents exchange their tails after one cut.

    On a permutation, a child keeps one parent's head and takes the rest in the other's order.
    """

    codings = (*_POSITIONAL, "permutation")

    def child(self, first: Array, second: Array, cuts: Array, gene: mlw.Gene) -> Array:
        if gene.coding != "permutation" or not cuts.size:
            return super().child(first, second, cuts, gene)
        return kernels.orders.keep_and_fill(first, second, np.hstack([0 * cuts, cuts]), False)


class TwoPoint(_Points):
    """The parents exchange what lies between two cuts."""

    @property
    def points(self) -> int:
        return 2


class KPoint(_Points):
    """The parents exchange every other segment between k cuts."""

    k: int = Field(3, ge=1, description="How many cuts; a short gene is cut at every position.")

    @property
    def points(self) -> int:
        return self.k


class Uniform(mlw.Crossover):
    """Each position comes from either parent with equal chance."""

    codings = _POSITIONAL

    def cross(
        self, first: Array, second: Array, gene: mlw.Gene, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        exchanged = random_bits(first.shape, rng)
        return _mixed(first, second, exchanged), _mixed(second, first, exchanged)

    def disruption(self, fixed: Array, length: int) -> float:
        return 1 - 0.5 ** max(0, len(fixed) - 1)


class Blend(mlw.Crossover):
    """BLX-α: each number is drawn evenly from the parents' interval, widened on both sides."""

    codings = ("integer", "real")

    alpha: float = Field(0.5, ge=0, le=10, description="The widening, as a share of the interval.")

    def cross(
        self, first: Array, second: Array, gene: mlw.Gene, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        weights = rng.uniform(-self.alpha, 1 + self.alpha, (2, *first.shape))
        one, other = within_bounds(first + weights * (second - first), gene)
        return one, other


class Sbx(mlw.Crossover):
    """Simulated binary crossover: half the positions are exchanged, and spread out or drawn in."""

    codings = ("integer", "real")

    eta: float = Field(15, ge=0, description="The larger, the nearer children are to parents.")

    @cached_property
    def _weights(self) -> Array:
        """Equally likely shares of the way to the other parent: a table saves a power for each."""
        chances = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        spread = np.where(chances <= 0.5, 2 * chances, 0.5 / (1 - chances)) ** (1 / (self.eta + 1))
        return np.concatenate([(1 + spread) / 2, np.zeros(_QUANTILES)])

    def cross(
        self, first: Array, second: Array, gene: mlw.Gene, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        low, high = gene.bounds
        one, other = kernels.variation.approach(
            first, second, self._weights, low, high, kernel_seed(rng)
        )
        if gene.coding == "real":
            return one, other
        return within_bounds(one, gene), within_bounds(other, gene)


class _Segment(mlw.CutCrossover):
    codings = ("permutation",)

    def cuts(self, pairs: int, length: int, rng: np.random.Generator) -> Array:
        return distinct_points(pairs, 2, length + 1, rng)


class Order(_Segment):
    """OX: a child keeps a segment of one parent, and the other's order from the second cut on."""

    def child(self, first: Array, second: Array, cuts: Array, gene: mlw.Gene) -> Array:
        return kernels.orders.keep_and_fill(first, second, cuts, True)


class Pmx(_Segment):
    """Partially mapped: a child takes the other parent's segment, making room by exchanges."""

    def child(self, first: Array, second: Array, cuts: Array, gene: mlw.Gene) -> Array:
        return kernels.orders.partially_mapped(first, second, cuts)


def default_crossover(gene: mlw.Gene) -> mlw.Crossover:
    if gene.coding == "permutation":
        return Order()
    return Uniform(rate=1) if gene.coding == "bits" or has_few_values(gene) else Sbx()
