"""Naive Bayes on one column at a time."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array

_FARTHEST = 1e200
WEIGHT, ORIGIN, SUM, SQUARES = range(4)
"""What `add_moments` gathers for each class."""


@mlw.kernel
def add_moments(values: Array, y: Array, weights: Array, moments: Array) -> int:
    """The sums are of `x - origin`, where the origin is the class's first value.

    That keeps the digits of large values close together. Returns how many rows repeat the value
    that their class had last.
    """
    last, repeats = np.full(len(moments), np.nan), 0
    for row in range(len(values)):
        value, weight, label = values[row], weights[row], np.uint32(y[row])
        if not np.isnan(value):
            if moments[label, WEIGHT] == 0:
                moments[label, ORIGIN] = value
            offset = value - moments[label, ORIGIN]
            moments[label, WEIGHT] += weight
            moments[label, SUM] += weight * offset
            moments[label, SQUARES] += weight * offset * offset
            repeats += value == last[label]
            last[label] = value
    return repeats


@mlw.kernel
def commonest(values: Array, y: Array, classes: int) -> tuple[Array, Array, Array]:
    """For each class: its majority value, how many rows have that, and how many have any.

    This is Boyer and Moore's vote. If no value has a majority, the first result means nothing.
    """
    leaders, counts = np.zeros(classes), np.zeros((3, classes), np.int64)
    leads, agreeing, known = counts[0], counts[1], counts[2]
    for row in range(len(values)):
        value, label = values[row], np.uint32(y[row])
        if not np.isnan(value):
            leaders[label] = leaders[label] if leads[label] else value
            leads[label] += 2 * (value == leaders[label]) - 1
            known[label] += 1
    for row in range(len(values)):
        label = np.uint32(y[row])
        agreeing[label] += values[row] == leaders[label]
    return leaders, agreeing, known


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
