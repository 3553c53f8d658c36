"""How parents are chosen."""

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga import kernels
from mlw_ga.draws import kernel_seed


def _standing(scores: Array) -> tuple[Array, Array]:
    """For each individual, the share of all that score less, and that score no more."""
    ordered = np.sort(scores)
    below, up_to = ordered.searchsorted(scores, "left"), ordered.searchsorted(scores, "right")
    return below / len(scores), up_to / len(scores)


def _spin(shares: Array, pointers: Array) -> Array:
    """The slices of a wheel that pointers from 0 to 1 fall in."""
    edges = shares.cumsum()
    return np.asarray((edges[:-1] / edges[-1]).searchsorted(pointers, "right"))


class Roulette(mlw.Selection):
    """Each parent is drawn with a chance in proportion to its fitness.

    When minimising, or if any fitness is negative, the chance is in proportion to the lead over
    the worst individual, plus the best one's lead divided by the size of the population.
    """

    def shares(self, scores: Array) -> Array:
        if scores.min() == scores.max():
            return np.full(len(scores), 1 / len(scores))
        weights = scores / np.abs(scores).max()
        if weights.min() < 0:
            weights = weights - weights.min() + np.ptp(weights) / len(weights)
        return np.asarray(weights / weights.sum())

    def select(self, scores: Array, count: int, rng: np.random.Generator) -> Array:
        return _spin(self.shares(scores), rng.random(count))


class Sus(Roulette):
    """Stochastic universal sampling: one spin of the roulette wheel, with evenly spaced pointers.

    Each individual is chosen as often as expected, rounded up or down.
    """

    def select(self, scores: Array, count: int, rng: np.random.Generator) -> Array:
        return _spin(self.shares(scores), (rng.random() + np.arange(count)) / count)


class Rank(mlw.Selection):
    """The chance of being a parent rises in a straight line from the worst to the best."""

    pressure: float = Field(
        1.8, ge=1, le=2, description="How many times the best is chosen, on average."
    )

    def shares(self, scores: Array) -> Array:
        size = len(scores)
        below, up_to = _standing(scores)
        from_middle = (below + up_to - 1) * size / max(1, size - 1)
        return np.asarray((1 + (self.pressure - 1) * from_middle) / size)

    def select(self, scores: Array, count: int, rng: np.random.Generator) -> Array:
        return _spin(self.shares(scores), rng.random(count))


class Tournament(mlw.Selection):
    """Each parent is the best of a few individuals drawn at random. All compete equally often."""

    shuffles = True

    size: int = Field(2, ge=1, le=1000, description="How many compete.")

    def shares(self, scores: Array) -> Array:
        below, up_to = _standing(scores)
        return np.asarray((up_to**self.size - below**self.size) / ((up_to - below) * len(scores)))

    def select(self, scores: Array, count: int, rng: np.random.Generator) -> Array:
        return kernels.chance.tournaments(scores, count, self.size, kernel_seed(rng))
