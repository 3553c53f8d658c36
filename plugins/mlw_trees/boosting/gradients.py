"""The slope and the curvature of each loss."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.boosting.layout import (
    LOGISTIC,
    PAIR_TOTAL,
    POISSON,
    QUANTILE,
    SQUARED,
    Sample,
    Settings,
    Work,
)
from mlw_trees.layout import INLINE, INNER


@mlw.kernel(**INLINE)
def _exp(x: float) -> float:
    """To six digits from -40 to 40, in a form that vectorises as `math.exp` does not."""
    x = min(max(x, -40.0), 40.0) * (1 / 256)
    x = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    for _ in range(8):
        x *= x
    return x


@mlw.kernel(**INNER)
def fill_chances(work: Work) -> None:
    """The softmax of the scores."""
    tops, totals = work.gradients, work.hessians
    for row in range(len(tops)):
        tops[row], totals[row] = -np.inf, 0.0
    for label in range(len(work.scores)):
        scores = work.scores[label]
        for row in range(len(tops)):
            tops[row] = max(tops[row], scores[row])
    for label in range(len(work.scores)):
        scores, chances = work.scores[label], work.chances[label]
        for row in range(len(tops)):
            chances[row] = _exp(scores[row] - tops[row])
            totals[row] += chances[row]
    for label in range(len(work.scores)):
        chances = work.chances[label]
        for row in range(len(tops)):
            chances[row] /= totals[row]


@mlw.kernel(**INNER)
def _fill_slopes(score: int, sample: Sample, settings: Settings, work: Work) -> None:
    y, scores, gradients, hessians = sample.y, work.scores[score], work.gradients, work.hessians
    if settings.loss == SQUARED:
        for row in range(len(y)):
            gradients[row], hessians[row] = scores[row] - y[row], 1.0
    elif settings.loss == QUANTILE:
        # The typical error gives the steps, and so the bounds of `monotone`, the target's units.
        error, weight = 0.0, 0.0
        for row in range(len(y)):
            error += abs(scores[row] - y[row]) * sample.weights[row]
            weight += sample.weights[row]
        for row in range(len(y)):
            side = 0.0 if scores[row] == y[row] else (scores[row] > y[row]) - settings.quantile
            gradients[row], hessians[row] = 4 * side * error / weight, 1.0
    elif settings.loss == POISSON:
        for row in range(len(y)):
            mean = _exp(scores[row])
            gradients[row], hessians[row] = mean - y[row], mean
    elif settings.loss == LOGISTIC:
        for row in range(len(y)):
            chance = 1 / (1 + _exp(-scores[row]))
            gradients[row], hessians[row] = chance - y[row], chance * (1 - chance)
    else:
        chances = work.chances[score]
        for row in range(len(y)):
            chance = chances[row]
            gradients[row], hessians[row] = chance - (y[row] == score), chance * (1 - chance)


@mlw.kernel(**INNER, fastmath={"reassoc"})
def _totals(gradients: Array, hessians: Array, weights: Array) -> tuple[float, float]:
    sizes = curvature = 0.0
    for row in range(len(weights)):
        sizes += abs(gradients[row]) * weights[row]
        curvature += hessians[row] * weights[row]
    return sizes, curvature


@mlw.kernel(**INNER)
def fill_pairs(score: int, sample: Sample, settings: Settings, work: Work) -> tuple[float, float]:
    """Returns how many whole units make a gradient of 1, and a hessian of 1."""
    _fill_slopes(score, sample, settings, work)
    gradients, hessians, weights, pairs = work.gradients, work.hessians, sample.weights, work.pairs
    sizes, curvature = _totals(gradients, hessians, weights)
    per_gradient, per_hessian = PAIR_TOTAL / max(sizes, 1e-100), PAIR_TOTAL / max(curvature, 1e-6)
    for row in range(len(pairs)):
        gradient = np.int32(np.rint(gradients[row] * weights[row] * per_gradient))
        hessian = np.int32(np.rint(hessians[row] * weights[row] * per_hessian))
        pairs[row] = (np.int64(gradient) << 32) + hessian
    return per_gradient, per_hessian


@mlw.kernel(**INNER)
def quantile_of_errors(rows: Array, scores: Array, sample: Sample, quantile: float) -> float:
    """The weighted quantile of what the scores lack, by halving a range between two of them."""
    low, high, weight = np.inf, -np.inf, 0.0
    for position in range(len(rows)):
        row = rows[position]
        error = sample.y[row] - scores[row]
        low, high, weight = min(low, error), max(high, error), weight + sample.weights[row]
    while low < high:
        middle = (low + high) / 2
        middle, below, above, reached = middle if middle < high else low, low, high, 0.0
        for position in range(len(rows)):
            row = rows[position]
            error = sample.y[row] - scores[row]
            if error <= middle:
                below, reached = max(below, error), reached + sample.weights[row]
            else:
                above = min(above, error)
        low, high = (low, below) if reached >= quantile * weight else (above, high)
    return low
