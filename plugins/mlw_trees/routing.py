"""Sends rows down a tree."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array


@mlw.kernel
def branch_of(value: float, threshold: float) -> int:
    return int(value) if np.isnan(threshold) else int(value > threshold)


@mlw.kernel
def class_shares(
    columns: Array,
    feature: Array,
    threshold: Array,
    first_child: Array,
    branches: Array,
    counts: Array,
) -> Array:
    """A row with no value for a test takes every branch, in the shares that training rows did."""
    totals = counts.sum(axis=1)
    shares = np.zeros((columns.shape[1], counts.shape[1]))
    for row in range(columns.shape[1]):
        pending = [(0, 1.0)]
        while pending:
            node, weight = pending.pop()
            if branches[node]:
                value, first = columns[feature[node], row], first_child[node]
                if np.isnan(value):
                    for child in range(first, first + branches[node]):
                        if totals[child] > 0:
                            pending.append((child, weight * totals[child] / totals[node]))
                    continue
                child = first + branch_of(value, threshold[node])
                if totals[child] > 0:
                    pending.append((child, weight))
                    continue
            for label in range(counts.shape[1]):
                shares[row, label] += weight * counts[node, label] / totals[node]
    return shares
