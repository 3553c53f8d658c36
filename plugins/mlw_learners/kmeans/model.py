"""The centres of k-means: how they are found, and how they answer."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array

_TOLERANCE = 1e-4
"""Centres have settled when their squared moves add up to this share of a column's variance."""


@dataclass(frozen=True)
class RestartFinished(mlw.Event):
    name = "kmeans.restart"
    restart: int
    inertia: float
    iterations: int


@dataclass
class KMeansModel(mlw.Model):
    scaler: mlw.Scaler
    centres: Array
    """In the scaler's units, the largest cluster first."""
    inertias: list[float]
    """Of each restart."""

    def nearest(self, rows: mlw.Rows) -> tuple[Array, Array]:
        """Each row's cluster, and its distance from that centre."""
        clusters, squares = _assigned(self.scaler.transform(rows), self.centres)
        return clusters, np.sqrt(squares)

    def predict(self, rows: mlw.Rows) -> Array:
        return self.nearest(rows)[0]

    def details(self, rows: mlw.Rows) -> dict[str, Any]:
        return {"distance": self.nearest(rows)[1]}

    def fits(self, schema: mlw.Schema) -> bool:
        k, width = len(self.centres), len(self.scaler.names)
        return k > 0 and mlw.is_floats(self.centres, k, width) and self.scaler.fits(schema)


class _Restart(NamedTuple):
    inertia: float
    iterations: int
    centres: Array


def find_centres(
    points: Array, k: int, restarts: int, iterations: int, rng: np.random.Generator
) -> tuple[Array, list[float]]:
    """The centres of the best restart, and the inertia of each."""
    context = mlw.current_context()
    threads = context.threads_for(10 * points.size * k)
    mlw.reserve(threads * 8 * len(points) * (6 + _tries(k)), f"clustering {len(points):,} rows")
    variance = np.einsum("ij,ij->", points, points) / points.size - np.mean(points.mean(0) ** 2)
    if not math.isfinite(variance):
        raise mlw.Problem("these values are too large to square", "leave `scale` on", at="data")
    work = partial(_restart, points, k, iterations, _TOLERANCE * max(0.0, variance))
    seeds, inertias, best = rng.integers(2**63, size=restarts).tolist(), [], None
    for start in range(0, restarts, threads):
        for found in context.in_threads(work, seeds[start : start + threads]):
            best = found if best is None or found.inertia < best.inertia else best
            inertias.append(found.inertia)
            context.emit(RestartFinished(len(inertias), found.inertia, found.iterations))
            if context.step(len(inertias), restarts, "restarts", f"inertia {best.inertia:.6g}"):
                return best.centres, inertias
    raise AssertionError("there is at least one restart")


def _restart(points: Array, k: int, iterations: int, tolerance: float, seed: int) -> _Restart:
    from mlw_learners.kmeans.kernels import settle

    centres = _seeded(points, k, np.random.default_rng(seed))
    steps = settle(points, centres, iterations, tolerance)
    clusters, squares = _assigned(points, centres)
    order = np.argsort(-np.bincount(clusters, minlength=k), kind="stable")
    return _Restart(float(squares.sum()), steps, centres[order])


def _tries(k: int) -> int:
    return 2 + int(math.log(k))


def _seeded(points: Array, k: int, rng: np.random.Generator) -> Array:
    """Each centre is the best of a few points, drawn by their squared distance from the others."""
    from mlw_learners.kmeans.kernels import try_seeds

    chosen = [int(rng.integers(len(points)))]
    nearest, tried = _assigned(points, points[chosen])[1], np.empty((_tries(k), len(points)))
    while len(chosen) < k:
        totals = nearest.cumsum()
        if totals[-1] == 0:
            different = mlw.text.counted(len(chosen), "different row")
            raise mlw.Problem(f"{k:,} clusters cannot be made from {different}", at="k")
        drawn = totals.searchsorted((1 - rng.random(len(tried))) * totals[-1])
        try_seeds(points, points[drawn], nearest, tried)
        best = tried.sum(axis=1).argmin()
        chosen.append(drawn[best])
        nearest[:] = tried[best]
    return points[chosen]


def _assigned(points: Array, centres: Array) -> tuple[Array, Array]:
    from mlw_learners.kmeans.kernels import assign

    clusters, squares = np.empty(len(points), np.int64), np.empty(len(points))
    assign(points, centres, clusters, squares)
    return clusters, squares
