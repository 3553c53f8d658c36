"""k-means: greedy k-means++ seeding, and Lloyd's steps with Hamerly's bounds."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array

_ANY_ORDER = {"reassoc", "contract", "nsz"}


@mlw.kernel(inline="always", fastmath=_ANY_ORDER)
def _squared(points: Array, row: int, centres: Array, centre: int) -> float:
    total = 0.0
    for column in range(points.shape[1]):
        gap = points[row, column] - centres[centre, column]
        total += gap * gap
    return total


@mlw.kernel(fastmath=_ANY_ORDER)
def try_seeds(points: Array, seeds: Array, nearest: Array, tried: Array) -> None:
    """For each seed: every point's squared distance to a centre, were that seed added."""
    for row in range(len(points)):
        for seed in range(len(seeds)):
            tried[seed, row] = min(nearest[row], _squared(points, row, seeds, seed))


@mlw.kernel(fastmath=_ANY_ORDER)
def assign(points: Array, centres: Array, clusters: Array, squares: Array) -> None:
    """Each point's nearest centre, and its squared distance from it."""
    for row in range(len(points)):
        best, least = 0, np.inf
        for centre in range(len(centres)):
            squared = _squared(points, row, centres, centre)
            if squared < least:
                best, least = centre, squared
        clusters[row], squares[row] = best, least


@mlw.kernel(fastmath=_ANY_ORDER)
def settle(points: Array, centres: Array, iterations: int, tolerance: float) -> int:
    """Move the centres to the means of their points until they stay. Returns the steps taken.

    `upper` bounds a point's distance to its own centre and `lower` that to any other. While
    `upper <= lower` its cluster cannot change, and no distance is computed.
    """
    count, k, width = len(points), len(centres), points.shape[1]
    clusters, upper, lower = np.full(count, k), np.full(count, np.inf), np.zeros(count)
    # Cluster `k` holds the points that have none yet.
    sums, sizes, moves = np.zeros((k + 1, width)), np.zeros(k + 1), np.zeros(k + 1)
    farthest = 0.0
    for step in range(1, iterations + 1):
        for row in range(count):
            own = clusters[row]
            upper[row] += moves[own]
            lower[row] -= farthest
            if upper[row] <= lower[row]:
                continue
            if own < k:
                upper[row] = np.sqrt(_squared(points, row, centres, own))
                if upper[row] <= lower[row]:
                    continue
            best, least, second = 0, np.inf, np.inf
            for centre in range(k):
                squared = _squared(points, row, centres, centre)
                second = min(second, max(least, squared))
                best = centre if squared < least else best
                least = min(least, squared)
            clusters[row], upper[row], lower[row] = best, np.sqrt(least), np.sqrt(second)
            if best != own:
                sizes[own] -= 1
                sizes[best] += 1
                for column in range(width):
                    sums[own, column] -= points[row, column]
                    sums[best, column] += points[row, column]
        moved, farthest, emptied = 0.0, 0.0, False
        for centre in range(k):
            # A centre without points moves to the point that seems farthest from its own.
            stray = _largest(upper) if sizes[centre] == 0 else -1
            emptied |= stray >= 0
            squared = 0.0
            for column in range(width):
                mean = points[stray, column] if stray >= 0 else sums[centre, column] / sizes[centre]
                squared += (mean - centres[centre, column]) ** 2
                centres[centre, column] = mean
            moves[centre] = np.sqrt(squared)
            moved, farthest = moved + squared, max(farthest, moves[centre])
        if moved <= tolerance and not emptied:
            return step
    return iterations


@mlw.kernel
def _largest(values: Array) -> int:
    best = 0
    for at in range(len(values)):
        if values[at] > values[best]:
            best = at
    return best
