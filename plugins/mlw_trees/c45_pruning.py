"""C4.5's pessimistic pruning, with subtree raising."""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.growing import END, START, deal, lay_out, share_out
from mlw_trees.layout import INNER, OUTER, SIZE, SUMS, WEIGHT, Nodes
from mlw_trees.routing import branch_of
from mlw_trees.splitting import tally_rows
from mlw_trees.structure import value_lines
from mlw_trees.training import Training

_MARGIN = 0.1
_FREE = 2
"""In a node's place: where the lane is free for its descendants."""


class _Rows(NamedTuple):
    values: Array
    labels: Array
    weights: Array
    shares_gaps: Array
    lane: Array
    parts: Array
    amounts: Array
    route: Array
    places: Array
    shares: Array
    cursors: Array


def prune_pessimistically(
    tree: Nodes, training: Training, shares_gaps: Array, confidence: float
) -> Nodes:
    z, count = NormalDist().inv_cdf(1 - confidence), len(training.used)
    values = value_lines(training.schema, training.rows.whole, training.used)
    nodes, branches = len(tree.nodes), int(tree.nodes["branches"].max())
    length = 16 * count
    while True:
        mlw.reserve(16 * length, "pruning this tree")
        rows = _Rows(
            values,
            training.labels[training.used],
            training.weights[training.used],
            shares_gaps,
            lane=np.empty(length, np.int64),
            parts=np.empty(length),
            amounts=np.empty((count, 3)),
            route=np.empty(count, np.int32),
            places=np.empty((nodes, 3), np.int64),
            shares=np.empty(branches),
            cursors=np.empty(branches, np.uint64),
        )
        rows.lane[:count], rows.parts[:count] = np.arange(count), training.parts[training.used]
        rows.places[0] = 0, count, count
        pruned = Nodes(tree.nodes.copy(), tree.codes, tree.tallies.copy())
        room = np.empty(2 * nodes, np.int64), np.empty(nodes), np.empty(tree.tallies.shape[1])
        if _prune(pruned, rows, confidence, z, *room):
            return pruned
        length *= 4


@mlw.kernel(**INNER)
def _estimate(tally: Array, confidence: float, z: float) -> float:
    """The upper confidence limit of a leaf's errors, as C4.5 approximates it."""
    n, right = float(tally[WEIGHT]), 0.0
    if n <= 0:
        return 0.0
    for at in range(SUMS, len(tally)):
        right = max(right, tally[at])
    errors = max(n - right, 0.0)
    seen = max(errors, 1.0)
    limit = max(n, seen)
    if seen + 0.5 < n:
        rate = (seen + 0.5) / n
        spread = z * math.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
        limit = n * (rate + z * z / (2 * n) + spread) / (1 + z * z / n)
    if errors >= 1:
        return limit
    with_none = n * (1 - math.pow(confidence, 1 / n))
    return with_none + errors * (limit - with_none)


@mlw.kernel(**INNER)
def _visit(at: int, tree: Nodes, rows: _Rows, tally: Array) -> bool:
    """Tally a node's rows and deal them to its children. False if the lane has no room."""
    node, amounts, route, place = tree.nodes[at], rows.amounts, rows.route, rows.places[at]
    entries, parts = rows.lane[place[START] : place[END]], rows.parts[place[START] : place[END]]
    for position in range(len(entries)):
        row = entries[position]
        amounts[row, SIZE] = parts[position]
        amounts[row, WEIGHT] = amounts[row, SUMS] = parts[position] * rows.weights[row]
        if node["branches"]:
            value = rows.values[node["feature"], row]
            is_shared = math.isnan(value) and rows.shares_gaps[node["feature"]]
            route[row] = -1 if is_shared else branch_of(value, node, tree.codes)
    tally_rows(tally, entries, rows.labels, amounts)
    if not node["branches"]:
        return True
    children = rows.places[node["first"] : node["first"] + node["branches"]]
    lay_out(entries, route, amounts, place[_FREE], children, rows.shares)
    free = children[len(children) - 1, END]
    if free > len(rows.lane):
        return False
    deal(entries, route, children, rows.shares, rows.cursors, rows.lane)
    share_out(rows.lane, route, amounts, children, rows.shares, rows.parts)
    for branch in range(len(children)):
        children[branch, _FREE] = free
    return True


@mlw.kernel(**INNER)
def _errors_below(
    top: int, tree: Nodes, rows: _Rows, confidence: float, z: float, pending: Array, tally: Array
) -> float:
    """The estimated errors of a subtree on the rows in its place; -1 if the lane has no room."""
    pending[0], waiting, errors = top, 1, 0.0
    while waiting:
        waiting -= 1
        node = tree.nodes[pending[waiting]]
        if not _visit(pending[waiting], tree, rows, tally):
            return -1.0
        if not node["branches"]:
            errors += _estimate(tally, confidence, z)
        for child in range(node["first"], node["first"] + node["branches"]):
            pending[waiting] = child
            waiting += rows.places[child, START] < rows.places[child, END]
    return errors


@mlw.kernel(**OUTER)
def _prune(
    tree: Nodes, rows: _Rows, confidence: float, z: float, pending: Array, errors: Array,
    tally: Array,
) -> bool:  # fmt: skip
    """From the leaves up, keep the best of each subtree, a leaf, and its largest branch."""
    pending[0], waiting = 0, 1
    while waiting:
        waiting -= 1
        # A node waits a second time, as its complement, until its children are pruned.
        is_new = pending[waiting] >= 0
        at = pending[waiting] if is_new else ~pending[waiting]
        node = tree.nodes[at]
        first: Any = np.int64(node["first"])
        end = first + node["branches"]
        if is_new:
            if not _visit(at, tree, rows, tree.tallies[at]):
                return False
            errors[at] = _estimate(tree.tallies[at], confidence, z)
            pending[waiting] = ~at
            waiting += first < end
            for child in range(first, end):
                pending[waiting] = child
                waiting += 1
            continue
        as_leaf, as_tree, largest = errors[at], 0.0, first
        for child in range(first, end):
            as_tree += errors[child]
            if tree.tallies[child, WEIGHT] >= tree.tallies[largest, WEIGHT] - 1e-6:
                largest = child
        for field in range(3):
            rows.places[largest, field] = rows.places[at, field]
        raised = _errors_below(largest, tree, rows, confidence, z, pending[waiting:], tally)
        if raised < 0:
            return False
        if as_leaf <= min(as_tree, raised) + _MARGIN:
            node["branches"] = 0
        elif raised <= as_tree + _MARGIN:
            tree.nodes[at] = tree.nodes[largest]
            pending[waiting] = at
            waiting += 1
        else:
            errors[at] = as_tree
    return True
