"""Platt scaling that keeps the winner: from shares of a vote to probabilities.

A calibration has a row for each class, which applies where that class wins: a factor for all the
shares, and a bonus for the winner's. A narrow win for a common class is often surer than a wide
one for a rare class.
"""

import numpy as np

from mlflowlang import Array
from mlw_learners.common import softmax

_FEWEST_WINS = 20
_BOUNDS = (1e-3, 1e4), (0, 30)


def calibrated(shares: Array, calibration: Array) -> Array:
    """Probabilities of shape (rows, classes), from shares of shape (classes, rows)."""
    winners = shares.argmax(axis=0)
    factors, bonuses = calibration[winners].T
    scores = shares * factors
    scores[winners, np.arange(len(winners))] += bonuses * shares.any(axis=0)
    return softmax(scores)


def best_calibration(shares: Array, y: Array, weights: Array) -> Array:
    """A class that seldom wins takes what is best for all rows."""
    calibration = np.tile(_fitted(shares, y, weights), (len(shares), 1))
    winners = shares.argmax(axis=0)
    for label in np.flatnonzero(np.bincount(winners) >= _FEWEST_WINS):
        won = winners == label
        calibration[label] = _fitted(shares[:, won], y[won], weights[won])
    return calibration


def _fitted(shares: Array, y: Array, weights: Array) -> Array:
    """The factor and the bonus with the least log loss.

    Each label is doubted by a row's worth, so that rows which are all right do not give certainty.
    """
    from scipy.optimize import minimize

    rows, doubt, weights = np.arange(len(y)), 2 / (len(y) + 2), weights / weights.sum()
    terms = np.stack([shares, np.arange(len(shares))[:, None] == shares.argmax(axis=0)])
    wanted = ((1 - doubt) * terms[:, y, rows] + doubt * terms.mean(axis=1)) @ weights

    def loss_and_slopes(parameters: Array) -> tuple[float, Array]:
        scores = np.einsum("t,tcr->cr", parameters, terms)
        loss = weights @ np.logaddexp.reduce(scores) - parameters @ wanted
        return loss, np.einsum("tcr,rc->tr", terms, softmax(scores)) @ weights - wanted

    found = minimize(
        loss_and_slopes, [1, 0], method="L-BFGS-B", jac=True, bounds=_BOUNDS, tol=1e-10
    )
    return np.asarray(found.x)
