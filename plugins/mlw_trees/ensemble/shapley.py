"""Exact Shapley values of trees, in time linear in their nodes.

Let z be the share of training rows, and o the share of this row, that pass a path's tests of one
feature. A leaf gives that feature its value times (o − z) times the integral, from 0 to 1, of the
product of z + (o − z)t over the path's other features. That is a polynomial in t, so a few
Gauss-Legendre points give it exactly. At each point, products go down the tree and sums come up.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.layout import INNER, OUTER
from mlw_trees.routing import branch_of

ROWS_AT_ONCE = 512
_CELLS_AT_ONCE = 65_536
_TINY = 1e-300
_PARENT, _EARLIER, _FEATURE, _DISTINCT = range(4)


class Edges(NamedTuple):
    """Each node stands for the edge that leads to it. Nodes are counted from their root."""

    links: Array
    """Its parent, the last edge above it of the same feature (or the root), that feature, and how
    many different features its path has."""
    shares: Array
    """z, for its feature."""
    points: Array
    """Row n has the n points of a rule, and then their weights."""


def edges_of(nodes: Array, covers: Array, spans: Array, owners: Array) -> Edges:
    links, shares = np.zeros((len(nodes), 4), np.int64), np.ones(len(nodes))
    _link(nodes, covers, spans, owners, links, shares)
    return Edges(links, shares, _rules((int(links[:, _DISTINCT].max(initial=0)) + 1) // 2))


def effects_of(
    lines: Array, nodes: Array, codes: Array, values: Array, spans: Array, shares_gaps: Array,
    edges: Edges, features: int,
) -> Array:  # fmt: skip
    """`spans` has each tree's first node, its end, and the column of `values` to explain."""
    if not lines.shape[1] or not len(spans):
        return np.zeros((1, features))
    largest = int((spans[:, 1] - spans[:, 0]).max())
    step, parts = min(max(16, _CELLS_AT_ONCE // largest), 128), []
    for start in range(0, lines.shape[1], step):
        part = np.ascontiguousarray(lines[:, start : start + step])
        room, effects = np.empty((3, largest, part.shape[1])), np.zeros((features, part.shape[1]))
        _add_effects(part, nodes, codes, values, spans, shares_gaps, edges, room, effects)
        parts.append(effects.T)
    return np.concatenate(parts)


@cache
def _rules(most: int) -> Array:
    rules = np.zeros((most + 1, 2, most + 1))
    for count in range(1, most + 1):
        points, weights = np.polynomial.legendre.leggauss(count)
        rules[count, :, :count] = (points + 1) / 2, weights / 2
    return rules


@mlw.kernel(**OUTER)
def _link(
    nodes: Array, covers: Array, spans: Array, owners: Array, links: Array, shares: Array
) -> None:
    for tree in range(len(spans)):
        root = spans[tree, 0]
        for at in range(spans[tree, 1] - root):
            node, earlier = nodes[root + at], at
            feature = owners[node["feature"]]
            while earlier and links[root + earlier, _FEATURE] != feature:
                earlier = links[root + earlier, _PARENT]
            for branch in range(node["branches"]):
                child = root + node["first"] + branch
                links[child, _PARENT], links[child, _EARLIER] = at, earlier
                links[child, _FEATURE] = feature
                links[child, _DISTINCT] = links[root + at, _DISTINCT] + (earlier == 0)
                shares[child] = shares[root + earlier] * covers[child] / covers[root + at]


@mlw.kernel(**INNER)
def _follow(
    lines: Array, nodes: Array, codes: Array, shares_gaps: Array, links: Array, shares: Array,
    passed: Array,
) -> None:  # fmt: skip
    """Fill in o for each edge and row."""
    for row in range(passed.shape[1]):
        passed[0, row] = 1.0
    for at in range(1, len(nodes)):
        node = nodes[links[at, _PARENT]]
        line, before, own = lines[node["feature"]], passed[links[at, _EARLIER]], passed[at]
        branch, is_shared = at - node["first"], shares_gaps[node["feature"]]
        for row in range(len(own)):
            own[row] = before[row] * (branch_of(line[row], node, codes) == branch)
        for row in range(len(own) if is_shared else 0):
            own[row] = shares[at] if math.isnan(line[row]) else own[row]


@mlw.kernel(**OUTER)
def _add_effects(
    lines: Array, nodes: Array, codes: Array, values: Array, spans: Array, shares_gaps: Array,
    edges: Edges, room: Array, effects: Array,
) -> None:  # fmt: skip
    passed, sums, slopes, rows = room[0], room[1], room[2], lines.shape[1]
    for tree in range(len(spans)):
        root, end = spans[tree, 0], spans[tree, 1]
        own, links, shares = nodes[root:end], edges.links[root:end], edges.shares[root:end]
        _follow(lines, own, codes, shares_gaps, links, shares, passed)
        count = 0
        for at in range(len(own)):
            count = max(count, (links[at, _DISTINCT] + 1) // 2)
        for point in range(count):
            t, weight = edges.points[count, 0, point], edges.points[count, 1, point]
            for row in range(rows):
                sums[0, row] = weight
            for at in range(1, len(own)):
                earlier = links[at, _EARLIER]
                z, z_before, o, o_before = shares[at], shares[earlier], passed[at], passed[earlier]
                above, product, slope = sums[links[at, _PARENT]], sums[at], slopes[at]
                for row in range(rows):
                    now = z + (o[row] - z) * t + _TINY
                    undone = 1.0 / (z_before + (o_before[row] - z_before) * t + _TINY)
                    product[row] = above[row] * now * undone
                    slope[row] = (o[row] - z) / now - (o_before[row] - z_before) * undone
            for at in range(len(own) - 1, 0, -1):
                total, slope, effect = sums[at], slopes[at], effects[links[at, _FEATURE]]
                kept = 0.0 if own[at]["branches"] else values[root + at, spans[tree, 2]]
                for row in range(rows):
                    total[row] *= kept
                for branch in range(own[at]["branches"]):
                    below = sums[own[at]["first"] + branch]
                    for row in range(rows):
                        total[row] += below[row]
                for row in range(rows):
                    effect[row] += total[row] * slope[row]
