"""Grows a tree. Features are sorted once, and each split partitions the orders stably."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.routing import branch_of

_TOLERANCE = 1e-9


@mlw.kernel
def _n_log_n(n: float, table: Array) -> float:
    whole = int(n)
    if whole == n and 0 <= whole < len(table):
        return float(table[whole])
    return float(n * np.log2(n)) if n > _TOLERANCE else 0.0


@mlw.kernel
def _bits(counts: Array, table: Array) -> float:
    """n × entropy = n log n − Σ c log c."""
    total = bits = 0.0
    for count in counts:
        total += count
        bits -= _n_log_n(count, table)
    return bits + _n_log_n(total, table)


@mlw.kernel
def _numeric_split(
    values: Array, order: Array, labels: Array, weight: Array, known: Array,
    least: float, table: Array, sizes: Array,
) -> tuple[float, float, int]:  # fmt: skip
    """The fewest bits left by any threshold, that threshold, and how many were tried."""
    below, above = np.zeros(len(known)), known.copy()
    size, total = 0.0, known.sum()
    best, threshold, tried = np.inf, np.nan, 0
    for position in range(len(order) - 1):
        row = order[position]
        below[labels[row]] += weight[row]
        above[labels[row]] -= weight[row]
        size += weight[row]
        is_boundary = values[row] < values[order[position + 1]]
        if is_boundary and min(size, total - size) >= least - _TOLERANCE:
            tried += 1
            bits = _bits(below, table) + _bits(above, table)
            if bits < best - _TOLERANCE:
                best, threshold = bits, values[row]
                sizes[0], sizes[1] = size, total - size
    return best, threshold, tried


@mlw.kernel
def _score_feature(
    values: Array, order: Array, levels: int, labels: Array, weight: Array, counts: Array,
    min_leaf: int, by_ratio: bool, table: Array,
) -> tuple[float, float, float]:  # fmt: skip
    """Gain and split information, both times the node's weight, and the threshold."""
    known, end = counts.copy(), len(order)
    while end and np.isnan(values[order[end - 1]]):
        end -= 1
        known[labels[order[end]]] -= weight[order[end]]
    sizes = np.zeros(max(levels, 2) + 1)
    sizes[-1] = counts.sum() - known.sum()
    if levels:
        by_level = np.zeros((levels, len(counts)))
        for row in order[:end]:
            by_level[int(values[row]), labels[row]] += weight[row]
            sizes[int(values[row])] += weight[row]
        left, threshold, usable = 0.0, np.nan, 0
        for level in range(levels):
            left += _bits(by_level[level], table)
            usable += sizes[level] >= min_leaf - _TOLERANCE
        if usable < 2:
            return -1.0, 0.0, np.nan
    else:
        least = max(min_leaf, min(25.0, 0.1 * known.sum() / len(counts)) * by_ratio)
        left, threshold, tried = _numeric_split(
            values, order[:end], labels, weight, known, least, table, sizes
        )
        # Release 8 charges a threshold for the choice among those tried.
        left += np.log2(tried) if by_ratio and tried else 0.0
    return _bits(known, table) - left, _bits(sizes, table), threshold


@mlw.kernel
def _choose(scores: Array, by_ratio: bool) -> int:
    """The best gain ratio among features of at least average gain, or simply the best gain."""
    total = usable = 0.0
    for gain in scores[:, 0]:
        total, usable = total + max(gain, 0.0), usable + (gain >= 0)
    chosen, best = -1, 0.0
    for feature in range(len(scores)):
        gain, information, _ = scores[feature]
        merit = gain / information if by_ratio else gain
        is_eligible = gain > _TOLERANCE and (not by_ratio or gain >= total / usable - _TOLERANCE)
        if is_eligible and merit > best + _TOLERANCE:
            chosen, best = feature, merit
    return chosen


@mlw.kernel
def _child(
    order: Array, weight: Array, route: Array, branch: int, share: float
) -> tuple[Array, Array]:
    """The branch's rows in every order, and their weights. A row routed to -1 goes in part."""
    size = 0
    for row in order[0]:
        size += route[row] == branch or (route[row] < 0 and share > 0)
    kept, weights = np.empty((len(order), size), np.int32), np.empty(size)
    for feature in range(len(order)):
        filled = 0
        for row in order[feature]:
            if route[row] == branch or (route[row] < 0 and share > 0):
                kept[feature, filled] = row
                filled += 1
    for position in range(size):
        row = kept[0, position]
        weights[position] = weight[row] * (share if route[row] < 0 else 1.0)
    return kept, weights


@mlw.kernel
def _grow(
    columns: Array, everything: Array, levels: Array, labels: Array, weights: Array,
    classes: int, min_leaf: int, max_depth: int, by_ratio: bool, table: Array,
) -> list[tuple[int, int, float, int, int, Array]]:  # fmt: skip
    weight, route = weights.copy(), np.empty(len(labels), np.int32)
    scores = np.empty((len(columns), 3))
    nodes = []
    pending, next_node = [(0, 0, everything, weights[everything[0]])], 1
    while pending:
        node, depth, order, node_weights = pending.pop()
        counts = np.zeros(classes)
        for position, row in enumerate(order[0]):
            weight[row] = node_weights[position]
            counts[labels[row]] += weight[row]
        feature = -1
        if depth < max_depth and counts.max() < counts.sum() - _TOLERANCE:
            for f in range(len(columns)):
                scores[f, 0], scores[f, 1], scores[f, 2] = _score_feature(
                    columns[f],
                    order[f],
                    levels[f],
                    labels,
                    weight,
                    counts,
                    min_leaf,
                    by_ratio,
                    table,
                )
            feature = _choose(scores, by_ratio)
        if feature < 0:
            nodes.append((node, -1, np.nan, 0, 0, counts))
            continue
        threshold, sizes = scores[feature, 2], np.zeros(max(levels[feature], 2))
        for row in order[0]:
            value = columns[feature, row]
            route[row] = -1 if np.isnan(value) else branch_of(value, threshold)
            if route[row] >= 0:
                sizes[route[row]] += weight[row]
        nodes.append((node, feature, threshold, next_node, len(sizes), counts))
        for branch in range(len(sizes)):
            kept, kept_weights = _child(order, weight, route, branch, sizes[branch] / sizes.sum())
            pending.append((next_node + branch, depth + 1, kept, kept_weights))
        next_node += len(sizes)
    return nodes


def grow(
    columns: Array, order: Array, levels: Array, labels: Array, weights: Array,
    classes: int, min_leaf: int, max_depth: int, by_ratio: bool,
) -> list[Array]:  # fmt: skip
    """The arrays of a `TreeModel`. `levels` is each feature's number of categories, or 0."""
    whole = np.arange(len(labels) + 1.0)
    table = whole * np.log2(np.maximum(whole, 1))
    nodes = _grow(
        columns, order, levels, labels, weights, classes, min_leaf, max_depth, by_ratio, table
    )
    return [np.array(field) for field in zip(*sorted(nodes, key=lambda n: n[0]), strict=True)][1:]
