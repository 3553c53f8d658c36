"""From rows to a finished tree: growing, pruning and windowing."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.layout import Nodes, Plan
from mlw_trees.model import TreeModel
from mlw_trees.pruning import best_price, collapsed, compacted, pruned_at
from mlw_trees.training import Training

if TYPE_CHECKING:
    from mlw_trees.tree import Tree


def learn(options: "Tree", rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> TreeModel:
    if options.window is None or options.window >= len(rows):
        return _pruned(options, rows, weights, rng)
    inside, context = np.zeros(len(rows), bool), mlw.current_context()
    candidates = np.flatnonzero(weights > 0)
    inside[rng.permutation(candidates)[: options.window]] = True
    while True:
        model = _pruned(options, rows.take(inside), weights[inside], rng)
        missed = ~inside & (model.predict(rows) != rows.y) & (weights > 0)
        context.progress(int(inside.sum()), None, "rows in the window")
        if not missed.any() or context.stopping:
            model.window = np.flatnonzero(inside)
            return model
        inside |= missed


def model_of(tree: Nodes, training: Training, plan: Plan) -> TreeModel:
    labels, parts, classes = training.labels, training.parts, training.classes
    sizes = np.bincount(labels, parts, classes)
    class_weights = np.bincount(labels, parts * training.weights, classes) / np.maximum(sizes, 1)
    return TreeModel(
        **compacted(tree)._asdict(),
        regress=training.regress,
        shares_gaps=training.shares_gaps(plan),
        class_weights=class_weights,
        had_gaps=training.gaps > 0,
    )


def _unpruned(plan: Plan, rows: mlw.Rows, weights: Array) -> TreeModel:
    training = Training(rows, weights)
    return model_of(training.grow(plan).tree, training, plan)


def _pruned(options: "Tree", rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> TreeModel:
    plan, training = options.plan, Training(rows, weights)
    tree = training.grow(plan).tree
    if options.algorithm == "c45":
        tree = collapsed(tree)
    if options.prunes and tree.nodes["branches"][0]:
        if options.algorithm == "cart":
            price = options.complexity
            if price is None:
                price = best_price(rows, weights, rng, partial(_unpruned, plan))
            tree = pruned_at(tree, training.regress, price)
        else:
            from mlw_trees.raising import prune_pessimistically

            shares_gaps = training.shares_gaps(plan)
            tree = prune_pessimistically(tree, training, shares_gaps, options.confidence)
    return model_of(tree, training, plan)
