"""Rounds of boosting: sample the rows, grow a tree for each score, and add its leaves."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.boosting import gradients
from mlw_trees.boosting.grower import grow
from mlw_trees.boosting.layout import POISSON, QUANTILE, SOFTMAX, Sample, Settings, Work
from mlw_trees.boosting.splitter import step_of
from mlw_trees.layout import INNER, OUTER
from mlw_trees.randomness import uniform

_LONGEST_STEP = 4.0
"""On the scale of logarithms, where Newton's step has no bound of its own."""


@mlw.kernel(**INNER)
def _draw_rows(sample: Sample, share: float, work: Work) -> tuple[int, int]:
    """Returns how many rows are sampled, and the sum of their pairs."""
    sampled, rest, pairs, total = work.sampled, work.rest, work.pairs, 0
    if sample.is_plain and share == 1:
        for row in range(len(pairs)):
            sampled[row] = row
            total += pairs[row]
        return len(pairs), total
    count = others = np.uint64(0)
    for row in range(len(pairs)):
        is_in = (uniform(work.state) < share) & (sample.weights[row] > 0)
        sampled[count] = rest[others] = row
        count, others = count + np.uint64(is_in), others + np.uint64(not is_in)
        total += pairs[row] * is_in
    return np.int64(count), total  # type: ignore[return-value]


@mlw.kernel(**INNER)
def _add(value: float, rows: Array, scores: Array) -> None:
    for position in range(len(rows)):
        scores[rows[position]] += value


@mlw.kernel(**OUTER)
def boost(trees: Array, sizes: Array, sample: Sample, settings: Settings, work: Work) -> None:
    """Fill `trees`, which take turns at the scores, and the number of nodes in each."""
    for number in range(len(trees)):
        tree, score = trees[number], number % len(work.scores)
        scores = work.scores[score]
        if settings.loss == SOFTMAX and not score:
            gradients.fill_chances(work)
        per_gradient, per_hessian = gradients.fill_pairs(score, sample, settings, work)
        count, total = _draw_rows(sample, settings.sample_rows, work)
        unit, l2 = per_hessian / per_gradient, settings.l2 * per_hessian + 1e-3
        limit = _LONGEST_STEP / unit if settings.loss >= POISSON else np.inf
        sizes[number] = grow(tree, count, total, l2, limit, sample, settings, work)
        for at in range(sizes[number] - 1, -1, -1):
            node = tree[at]
            if node["first"]:
                node["cover"] = tree[node["first"]]["cover"] + tree[node["first"] + 1]["cover"]
                node["value"], node["gain"] = 0.0, node["gain"] * unit / per_gradient
                continue
            rows, step = work.sampled[node["start"] : node["end"]], step_of(node["total"], l2, node)
            if settings.loss == QUANTILE and count:
                step = gradients.quantile_of_errors(rows, scores, sample, settings.quantile) / unit
                step = min(max(step, node["low"]), node["high"])
            node["value"], node["gain"] = step * unit * settings.rate, 0.0
            node["cover"] = len(rows) if sample.is_plain and count else 1e-100
            for position in range(0 if sample.is_plain else len(rows)):
                node["cover"] += sample.weights[rows[position]]
            _add(node["value"], rows, scores)
            _add(node["value"], work.rest[node["rest_start"] : node["rest_end"]], scores)
