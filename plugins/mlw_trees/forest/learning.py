"""Grows a forest with the procedure that grows every tree."""

from functools import partial
from typing import NamedTuple

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.ensemble import encoding
from mlw_trees.ensemble.structure import Trees
from mlw_trees.forest.model import ForestModel
from mlw_trees.layout import MEAN, NODE, SQUARES, SUMS, WEIGHT, Settings
from mlw_trees.routing import descend
from mlw_trees.structure import value_lines
from mlw_trees.training import Training

_BAG = 0.7
"""The share of the rows that a tree gets. None comes twice, which keeps the sweeps quick."""
_TREES_AT_ONCE = 16


class _Inputs(NamedTuple):
    """The rows as the trees see them, with thinly spread categories as numbers."""

    rows: mlw.Rows
    lines: Array
    """The line of the finished trees that each of their features is."""
    encoded: list[int]
    encodings: list[Array]


class _Tree(NamedTuple):
    nodes: Array
    codes: Array
    values: Array
    covers: Array
    gains: Array
    left_out: Array
    answers: Array
    """For the rows that it left out."""


def learn(
    rows: mlw.Rows, weights: Array, settings: Settings, share: float, count: int,
    rng: np.random.Generator,
) -> ForestModel:  # fmt: skip
    context, weights = mlw.current_context(), weights / weights.mean()
    inputs, classes = _inputs(rows, weights, rng), len(rows.schema.target.categories)
    settings = settings._replace(tried=max(1, round(share * len(inputs.lines))))
    values = value_lines(inputs.rows.schema, inputs.rows.whole, inputs.rows.numbers)
    copies = mlw.learning.originals(rows)
    grow = partial(_grown, inputs.rows, values, weights, copies, settings)
    seeds, grown = rng.integers(2**63, size=count).tolist(), list[_Tree]()
    sums, votes = np.zeros((len(rows), classes or 1)), np.zeros(len(rows))
    for start in range(0, count, _TREES_AT_ONCE):
        batch = seeds[start : start + _TREES_AT_ONCE]
        for tree in context.in_threads(
            grow, batch, len(batch) * mlw.learning.fitting_operations(rows)
        ):
            sums[tree.left_out] += tree.answers
            votes[tree.left_out] += 1
            grown.append(tree._replace(left_out=np.empty(0), answers=np.empty(0)))
        each = len(grown[0].nodes) * (NODE.itemsize + 8 + 8 * sums.shape[1])
        mlw.reserve(2 * count * each, f"a forest of {count:,} trees", at="trees")
        if context.step(len(grown), count, "trees"):
            break
    # The classes' shares get the vote of one more tree, so that no probability is 0.
    base = np.bincount(rows.y, weights, classes) / weights.sum() if classes else np.zeros(1)
    trees = _joined(grown, inputs, base, len(grown) + bool(classes))
    owners = trees.owners(rows.schema)[inputs.lines]
    gains = np.bincount(owners, sum(tree.gains for tree in grown), len(rows.schema.features))
    link: mlw.Link = "shares" if classes else "identity"
    return ForestModel(trees, link, gains, _out_of_bag(rows, weights, sums, votes))


def _inputs(rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> _Inputs:
    features, target = rows.schema.features, rows.schema.target
    thin = [
        at for at, f in enumerate(features) if f.categorical and encoding.is_thin(rows.column(f))
    ]
    lines = [at for at in range(len(features)) if at not in thin]
    if not thin:
        return _Inputs(rows, np.array(lines), [], [])
    kept, encoded, encodings = [features[at] for at in lines], list[int](), []
    columns = {v.name: rows.table.series(v.name) for v in (*kept, target)}
    prefix, order = max(columns, key=len), rng.permutation(len(rows))
    for at in thin:
        for aim in encoding.aims_of(rows):
            codes, levels = rows.column(features[at]), len(features[at].categories)
            table, values = encoding.encoded(codes, levels, aim, weights, order)
            lines.append(len(features) + len(encoded))
            kept.append(mlw.Variable(f"{prefix} {len(encoded)}", "number"))
            columns[kept[-1].name] = values  # type: ignore[assignment]
            encoded.append(at)
            encodings.append(table)
    seen = mlw.Rows(mlw.Schema(tuple(kept), (target,)), mlw.Table(columns))
    return _Inputs(seen, np.array(lines), encoded, encodings)


def _grown(
    rows: mlw.Rows, lines: Array, weights: Array, copies: Array, settings: Settings, seed: int
) -> _Tree:
    """Copies of a row are in the bag together, or the score out of it would flatter."""
    groups = int(copies.max()) + 1
    in_bag = (np.random.default_rng(seed).permutation(groups) < _BAG * groups)[copies]
    training = Training(rows.take(in_bag), weights[in_bag])
    nodes, codes, tallies = training.grow(settings, seed=seed).tree
    covers = tallies[:, WEIGHT].copy()
    if training.regress:
        values, impurity = tallies[:, [MEAN]], tallies[:, SQUARES]
    else:
        values = tallies[:, SUMS:] / covers[:, None]
        impurity = covers * (1 - np.einsum("nc,nc->n", values, values))
    at = np.flatnonzero(nodes["branches"])
    first = nodes["first"][at]
    removed = np.maximum(impurity[at] - impurity[first] - impurity[first + 1], 0)
    gains = np.bincount(nodes["feature"][at], removed, len(lines))
    left_out = np.flatnonzero(~in_bag)
    moving, reached = np.empty((2, len(left_out)), np.uint32)
    descend(lines.take(left_out, 1), nodes, codes, np.zeros(len(lines), bool), moving, reached)
    return _Tree(nodes.copy(), codes.copy(), values, covers, gains, left_out, values[reached])


def _joined(grown: list[_Tree], inputs: _Inputs, base: Array, voters: int) -> Trees:
    nodes, codes, values, covers = (np.concatenate([t[n] for t in grown]) for n in range(4))
    sizes = [len(tree.nodes) for tree in grown]
    earlier = np.repeat(np.cumsum([0, *(len(tree.codes) for tree in grown[:-1])]), sizes)
    nodes["codes_from"] += earlier.astype(np.uint32)
    nodes["codes_to"] += earlier.astype(np.uint32)
    nodes["feature"] = inputs.lines[nodes["feature"]]
    starts, slots = np.cumsum([0, *sizes]), np.zeros(len(grown), np.int64)
    values = np.ascontiguousarray(values / voters)
    return Trees(
        nodes, codes, starts, slots, values, covers, base / voters, inputs.encoded, inputs.encodings
    )


def _out_of_bag(rows: mlw.Rows, weights: Array, sums: Array, votes: Array) -> float | None:
    if not (has := votes > 0).any():
        return None
    if rows.schema.task == "classify":
        return float(np.average(sums[has].argmax(axis=1) == rows.y[has], weights=weights[has]))
    errors = sums[has, 0] / votes[has] - rows.y[has]
    return float(np.sqrt(np.average(errors**2, weights=weights[has])))
