"""Cost-complexity pruning: a subtree stays only if it saves more error than its leaves cost."""

from collections.abc import Callable

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.layout import OUTER, SQUARES, SUMS, WEIGHT, Nodes
from mlw_trees.model import TreeModel

_FOLDS = 5
_MOST_CLASSES_FOR_THREADS = 100
"""With more, the tallies are most of the memory, and the limit allows for one tree's only."""
_PRICES = np.append(np.geomspace(1, 1e-6, 61), 0)
"""Those that are tried for a leaf, as shares of the root's error."""
_COLLAPSE_MARGIN = 1e-3
_ROUNDING = 1e-12


def collapsed(tree: Nodes) -> Nodes:
    """Without the splits that do not lower the errors in training, as C4.5 always leaves it."""
    return _cut(tree, _errors(tree.tallies, False), 0.0, _COLLAPSE_MARGIN)


def pruned_at(tree: Nodes, regress: bool, price: float) -> Nodes:
    errors = _errors(tree.tallies, regress)
    return _cut(tree, errors, price * errors[0], _ROUNDING * errors[0])


def best_price(
    rows: mlw.Rows,
    weights: Array,
    order: Array,
    unpruned: Callable[[mlw.Rows, Array], TreeModel],
) -> tuple[float, float]:
    """The least error in cross-validation, and the highest price that gives it.

    Rows are dealt to the folds in the given order.
    """
    regress = rows.schema.task == "regress"
    if len(rows) < 2 * _FOLDS:
        return 0.0, 0.0
    folds = np.empty(len(rows), np.int64)
    folds[order[np.argsort(rows.y[order], kind="stable")]] = np.arange(len(rows)) % _FOLDS

    def errors_on(fold: int) -> Array:
        is_held = folds == fold
        model, held = unpruned(rows.take(~is_held), weights[~is_held]), rows.take(is_held)
        count = len(model.nodes)
        missed, errors = np.zeros(count), _errors(model.tallies, regress)
        _add_misses(
            model.reached(held), held.y.astype(float), weights[is_held], model.parents,
            model.answers.astype(float), regress, missed,
        )  # fmt: skip
        room = np.empty((count, 2)), np.empty(count, bool)
        margin = _ROUNDING * errors[0]
        return np.array(
            [_weigh(model.nodes, errors, missed, p, margin, *room) for p in _PRICES * errors[0]]
        )

    # With many classes, each fold takes so much memory that they go one at a time.
    is_narrow = len(rows.schema.target.categories) <= _MOST_CLASSES_FOR_THREADS
    operations = is_narrow * mlw.learning.fitting_operations(rows)
    totals = np.sum(mlw.current_context().in_threads(errors_on, range(_FOLDS), operations), axis=0)
    return float(totals.min()), float(_PRICES[np.argmax(totals <= totals.min() * (1 + 1e-9))])


def reachable(nodes: Array) -> Array:
    """The nodes that no pruning has cut off, level by level."""
    order = np.zeros(len(nodes), np.int64)
    return order[: _breadth_first(nodes, order)]


def compacted(tree: Nodes) -> Nodes:
    order = reachable(tree.nodes)
    nodes = tree.nodes.take(order)
    nodes[nodes["branches"] == 0] = 0
    branches = nodes["branches"]
    nodes["first"] = (1 + np.cumsum(branches) - branches) * (branches > 0)
    sizes = (nodes["codes_to"] - nodes["codes_from"]).astype(np.int64)
    ends = np.cumsum(sizes)
    codes = tree.codes[np.repeat(nodes["codes_to"] - ends, sizes) + np.arange(ends[-1])]
    nodes["codes_from"], nodes["codes_to"] = ends - sizes, ends
    return Nodes(nodes, codes, tree.tallies[order])


def _errors(tallies: Array, regress: bool) -> Array:
    """Each node's error in training, were it a leaf."""
    if regress:
        return tallies[:, SQUARES].copy()
    return np.asarray(tallies[:, WEIGHT] - tallies[:, SUMS:].max(axis=1))


def _cut(tree: Nodes, errors: Array, price: float, margin: float) -> Nodes:
    stays = np.empty(len(errors), bool)
    _weigh(tree.nodes, errors, errors, price, margin, np.empty((len(errors), 2)), stays)
    tree.nodes["branches"] *= stays
    return tree


@mlw.kernel(**OUTER)
def _weigh(
    nodes: Array, errors: Array, missed: Array, price: float, margin: float, best: Array,
    stays: Array,
) -> float:  # fmt: skip
    """Mark the splits that minimise errors + price × leaves. Returns what those leaves missed."""
    for at in range(len(nodes) - 1, -1, -1):
        node, cost, below = nodes[at], 0.0, 0.0
        for child in range(node["first"], node["first"] + node["branches"]):
            cost, below = cost + best[child, 0], below + best[child, 1]
        stays[at] = node["branches"] > 0 and cost < errors[at] + price - margin
        best[at, 0] = cost if stays[at] else errors[at] + price
        best[at, 1] = below if stays[at] else missed[at]
    return float(best[0, 1])


@mlw.kernel(**OUTER)
def _add_misses(
    leaves: Array, truth: Array, weights: Array, parents: Array, answers: Array, regress: bool,
    missed: Array,
) -> None:  # fmt: skip
    """Charge each row's error to every node on its path, as if that node were the leaf."""
    for row in range(len(leaves)):
        at = np.int64(leaves[row])
        while at >= 0:
            off = answers[at] - truth[row]
            missed[at] += weights[row] * (off * off if regress else off != 0)
            at = parents[at]


@mlw.kernel(**OUTER)
def _breadth_first(nodes: Array, order: Array) -> int:
    done, count = 0, 1
    while done < count:
        node = nodes[order[done]]
        for child in range(node["first"], node["first"] + node["branches"]):
            order[count] = child
            count += 1
        done += 1
    return count
