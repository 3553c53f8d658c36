"""From rows to a finished tree: growing, pruning and windowing."""

from dataclasses import replace
from functools import partial

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.layout import Nodes, Settings
from mlw_trees.model import TreeModel
from mlw_trees.options import TreeOptions
from mlw_trees.pruning import best_price, collapsed, compacted, pruned_at
from mlw_trees.training import Training

_MANY_CATEGORIES, _FEW_ROWS_EACH = 20, 50
_MOST_SUSPECTS = 4
_CLEARLY_LESS = 0.85
"""A smaller gain is often the luck of the folds, and no reason to lose a feature."""


def learn(
    options: TreeOptions, rows: mlw.Rows, weights: Array, rng: np.random.Generator
) -> TreeModel:
    if options.window is None or options.window >= len(rows):
        return _pruned(options, rows, weights, rng)
    inside, context = np.zeros(len(rows), bool), mlw.current_context()
    candidates = np.flatnonzero(weights > 0)
    inside[rng.permutation(candidates)[: options.window]] = True
    while True:
        model = _pruned(options, rows.take(inside), weights[inside], rng)
        missed = ~inside & (model.predict(rows) != rows.y) & (weights > 0)
        if context.step(int(inside.sum()), None, "rows in the window", last=not missed.any()):
            model.window = np.flatnonzero(inside)
            return model
        inside |= missed


def finished_model(tree: Nodes, training: Training, settings: Settings) -> TreeModel:
    labels, parts, classes = training.labels, training.parts, training.classes
    sizes = np.bincount(labels, parts, classes)
    class_weights = np.bincount(labels, parts * training.weights, classes) / np.maximum(sizes, 1)
    return TreeModel(
        **compacted(tree)._asdict(),
        regress=training.regress,
        shares_gaps=training.shares_gaps(settings),
        class_weights=class_weights,
        had_gaps=training.gaps > 0,
    )


def _pruned(
    options: TreeOptions, rows: mlw.Rows, weights: Array, rng: np.random.Generator
) -> TreeModel:
    settings, price = options.settings, options.complexity
    left_out: list[int] = []
    if options.algorithm == "cart" and options.prunes and price is None:
        price, left_out = _cross_validated(
            settings, rows.take(weights > 0), weights[weights > 0], rng
        )
    training = Training(rows, weights, left_out)
    tree = training.grow(settings).tree
    if options.algorithm == "c45":
        tree = collapsed(tree)
    if options.prunes and tree.nodes["branches"][0]:
        if price is not None:
            tree = pruned_at(tree, training.regress, price)
        else:
            from mlw_trees.c45_pruning import prune_pessimistically

            shares_gaps = training.shares_gaps(settings)
            tree = prune_pessimistically(tree, training, shares_gaps, options.confidence)
    return replace(finished_model(tree, training, settings), left_out=left_out)


def _cross_validated(
    settings: Settings, rows: mlw.Rows, weights: Array, rng: np.random.Generator
) -> tuple[float, list[int]]:
    """CART's price for a leaf, and the features that it does better without.

    Some subset of many small categories fits any target, so such a feature wins the first splits
    and pruning cannot bring the better ones back. The thinnest are dropped if that helps.
    """
    order = rng.permutation(len(rows))

    def tried(left_out: list[int]) -> tuple[float, float]:
        return best_price(rows, weights, order, partial(_unpruned, settings, left_out))

    left_out: list[int] = []
    least, price = tried(left_out)
    suspects = _thinly_spread(rows)[:_MOST_SUSPECTS]
    for count in range(1, len(suspects) + 1):
        error, its_price = tried(suspects[:count])
        if error < least * (1 if left_out else _CLEARLY_LESS):
            least, price, left_out = error, its_price, suspects[:count]
    return price, left_out


def _thinly_spread(rows: mlw.Rows) -> list[int]:
    """The features with many categories of few rows, those with most categories first."""
    counts = {
        position: int(np.count_nonzero(np.bincount(np.maximum(rows.column(feature), 0))))
        for position, feature in enumerate(rows.schema.features)
        if len(feature.categories) > _MANY_CATEGORIES
    }
    least = max(_MANY_CATEGORIES, len(rows) / _FEW_ROWS_EACH)
    return sorted((at for at in counts if counts[at] > least), key=lambda at: -counts[at])


def _unpruned(settings: Settings, left_out: list[int], rows: mlw.Rows, weights: Array) -> TreeModel:
    training = Training(rows, weights, left_out)
    return finished_model(training.grow(settings).tree, training, settings)
