"""Naive Bayes on one column at a time."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array

_FARTHEST = 1e200


@mlw.kernel
def add_moments(values: Array, y: Array, weights: Array, moments: Array) -> None:
    """Each class's weight, origin, and sums of `x - origin` and its square.

    The origin is the class's first value, which keeps the digits of large values close together.
    """
    for row in range(len(values)):
        value, weight, label = values[row], weights[row], np.uint32(y[row])
        if not np.isnan(value):
            if moments[label, 0] == 0:
                moments[label, 1] = value
            offset = value - moments[label, 1]
            moments[label, 0] += weight
            moments[label, 2] += weight * offset
            moments[label, 3] += weight * offset * offset


@mlw.kernel
def add_counts(codes: Array, y: Array, weights: Array, counts: Array) -> None:
    for row in range(len(codes)):
        if codes[row] >= 0:
            counts[np.uint32(y[row]), np.uint32(codes[row])] += weights[row]


@mlw.kernel
def add_log_densities(values: Array, bells: Array, scores: Array) -> None:
    """Adds `-((x - mean) / std)² / 2 - log(std)` to each class's line of scores."""
    for label in range(len(scores)):
        mean, sharpness, line = bells[label, 0], 1 / bells[label, 1], scores[label]
        height = np.log(sharpness)
        for row in range(len(values)):
            z = (values[row] - mean) * sharpness
            line[row] += height - min(0.5 * z * z, _FARTHEST) if abs(z) < np.inf else 0.0


@mlw.kernel
def add_log_chances(codes: Array, log_chances: Array, scores: Array) -> None:
    for label in range(len(scores)):
        table, line = log_chances[label], scores[label]
        for row in range(len(codes)):
            if codes[row] >= 0:
                line[row] += table[np.uint32(codes[row])]
