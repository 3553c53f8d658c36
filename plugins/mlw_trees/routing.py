"""Sends rows down a tree. `values` has a line for each feature, with NaN for a missing value."""

import math

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.layout import GAP, INLINE, OUTER


@mlw.kernel(**INLINE)
def branch_of(value: float, node: Array, codes: Array) -> int:
    low, high = np.int64(node["codes_from"]), np.int64(node["codes_to"])
    if low == high:
        return np.int64(node["gaps"] if math.isnan(value) else value > node["threshold"])  # type: ignore[return-value]
    code, first = GAP if math.isnan(value) else value, low
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if codes[middle] <= code else (low, middle)
    last = np.int64(node["branches"]) - 1
    return min(low - first, last - 1) if codes[low] == code else last  # type: ignore[return-value]


@mlw.kernel(**OUTER)
def descend(
    values: Array, nodes: Array, codes: Array, shares_gaps: Array, moving: Array, reached: Array
) -> None:
    """Find each row's leaf, or else the first test that shares it between branches.

    All rows take a step together, so that the processor need not wait for one row's path.
    """
    for row in range(len(reached)):
        moving[row], reached[row] = row, 0
    count = len(reached) if nodes[0]["branches"] else 0
    while count:
        kept = np.uint64(0)
        for position in range(count):
            row = moving[position]
            node = nodes[reached[row]]
            value = values[node["feature"], row]
            if math.isnan(value) and shares_gaps[node["feature"]]:
                continue
            child = np.uint32(node["first"] + branch_of(value, node, codes))
            reached[row], moving[kept] = child, row
            kept += np.uint64(nodes[child]["branches"] > 0)
        count = int(kept)


@mlw.kernel(**OUTER)
def blend(
    values: Array, starts: Array, nodes: Array, codes: Array, shares_gaps: Array, shares: Array,
    chances: Array, pending: Array, parts: Array, blended: Array,
) -> None:  # fmt: skip
    """Add up the `chances` of all leaves that a row reaches, a gap taking each branch's share."""
    for row in range(len(starts)):
        pending[0], parts[0], waiting = starts[row], 1.0, 1
        while waiting:
            waiting -= 1
            at, part = pending[waiting], parts[waiting]
            node = nodes[at]
            if not node["branches"]:
                for label in range(chances.shape[1]):
                    blended[row, label] += part * chances[at, label]
                continue
            value = values[node["feature"], row]
            if math.isnan(value) and shares_gaps[node["feature"]]:
                for child in range(node["first"], node["first"] + node["branches"]):
                    pending[waiting], parts[waiting] = child, part * shares[child]
                    waiting += shares[child] > 0
            else:
                pending[waiting] = node["first"] + branch_of(value, node, codes)
                waiting += 1
