"""A finished Kohonen map, and the geometry of its grid."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural.learning import Learned

_SQUARE_NEIGHBOURS = 1.01
"""Squared distances on the grid up to this are between neighbours."""


def cells(grid: list[int]) -> Array:
    """Each unit's position along each axis, as axes by units. The first axis changes fastest."""
    return np.indices(grid[::-1]).reshape(len(grid), -1)[::-1]


def places(grid: list[int], hexagonal: bool) -> Array:
    """Where the units lie, with neighbours 1 apart. Odd rows of hexagons are shifted right."""
    found = cells(grid).astype(np.float32)
    if hexagonal:
        found[0] += found[1] % 2 / 2
        found[1] *= math.sqrt(3) / 2
    return np.ascontiguousarray(found)


@dataclass(kw_only=True)
class MapModel(Learned):
    scaler: mlw.Scaler
    grid: list[int]
    hexagonal: bool
    weights: Array
    """Inputs by units."""
    votes: Array | None = None
    """For each unit, the share of each class among its rows, or their mean target."""

    def nearest(self, inputs: Array) -> tuple[Array, Array]:
        """Each row's two nearest units, and its distance from the first."""
        from mlw_neural.som.kernels import best_two

        winners, distances = np.empty((len(inputs), 2), np.int64), np.empty(len(inputs))
        best_two(np.ascontiguousarray(self.weights, np.float32), inputs, winners, distances)
        return winners, distances

    def predict(self, rows: mlw.Rows) -> Array:
        units = self._placed(rows)[0]
        if self.votes is None:
            return units
        answers = self.votes.argmax(axis=1) if rows.schema.task == "classify" else self.votes[:, 0]
        return np.asarray(answers[units])

    def probabilities(self, rows: mlw.Rows) -> Array | None:
        return None if self.votes is None else self.votes[self._placed(rows)[0]]

    def details(self, rows: mlw.Rows) -> dict[str, Any]:
        return dict(zip(("unit", "distance"), self._placed(rows), strict=True))

    def are_neighbours(self, first: Array, second: Array) -> Array:
        """On a square grid, units that touch at a corner count too."""
        spots = places(self.grid, self.hexagonal)
        gaps = np.square(spots[:, first] - spots[:, second])
        apart = gaps.sum(axis=0) if self.hexagonal else gaps.max(axis=0)
        return np.asarray(apart <= _SQUARE_NEIGHBOURS)

    def u_matrix(self) -> Array:
        """Each unit's mean distance from the units that share a side with it."""
        totals, counts = np.zeros((2, self.weights.shape[1]))
        for first, second in self._sides():
            distances = np.linalg.norm(self.weights[:, first] - self.weights[:, second], axis=0)
            for units in (first, second):
                totals[units] += distances
                counts[units] += 1
        return np.asarray(totals / np.maximum(counts, 1))

    def fits(self, schema: mlw.Schema) -> bool:
        units, answers = math.prod(self.grid), [len(t.categories) or 1 for t in schema.targets]
        return (
            units > 0
            and mlw.is_floats(self.weights, len(self.scaler.names), units)
            and (mlw.is_floats(self.votes, units, *answers) if answers else self.votes is None)
            and self.scaler.fits(schema)
        )

    def _placed(self, rows: mlw.Rows) -> tuple[Array, Array]:
        with np.errstate(over="ignore"):
            winners, distances = self.nearest(self.scaler.transform(rows, np.float32))
        return winners[:, 0], distances

    def _sides(self) -> Iterator[tuple[Array, Array]]:
        """Pairs of units that share a side, one direction at a time."""
        at, spots = cells(self.grid), places(self.grid, self.hexagonal)
        sizes, strides = np.array(self.grid)[:, None], np.cumprod([1, *self.grid[:-1]])
        slants = [np.array([-1, 1]), np.array([1, 1])] if self.hexagonal else []
        for step in itertools.chain(np.eye(len(self.grid), dtype=int), slants):
            moved = at + step[:, None]
            first = np.flatnonzero(((moved >= 0) & (moved < sizes)).all(axis=0))
            second = first + strides @ step
            touch = np.square(spots[:, first] - spots[:, second]).sum(axis=0) <= _SQUARE_NEIGHBOURS
            yield first[touch], second[touch]
