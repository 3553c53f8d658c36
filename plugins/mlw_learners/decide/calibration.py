"""Platt scaling for any number of classes: a factor for the log probabilities, and a bias each."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array

_LEAST_CHANCE = 1e-6
_STIFFNESS = 1.0
"""Pulls towards changing nothing, as hard as about one row, so few rows cannot give certainty."""


def unchanged(classes: int) -> Array:
    return np.append(1.0, np.zeros(classes))


def calibrated(chances: Array, calibration: Array) -> Array:
    return mlw.learning.linked(_logs(chances) * calibration[0] + calibration[1:], "softmax")


def best_calibration(chances: Array, y: Array, weights: Array) -> Array:
    from scipy.optimize import minimize

    logs, start, rows = _logs(chances), unchanged(chances.shape[1]), np.arange(len(y))
    weights = weights / weights.mean()

    def loss_and_slopes(calibration: Array) -> tuple[float, Array]:
        errors, moved = calibrated(chances, calibration), calibration - start
        loss = -(weights * np.log(np.maximum(errors[rows, y], 1e-300))).sum()
        errors[rows, y] -= 1
        errors *= weights[:, None]
        slopes = np.append((errors * logs).sum(), errors.sum(axis=0))
        return loss + _STIFFNESS * (moved**2).sum() / 2, slopes + _STIFFNESS * moved

    bounds = [(1e-3, None), *[(None, None)] * chances.shape[1]]
    return np.asarray(
        minimize(loss_and_slopes, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    )


def _logs(chances: Array) -> Array:
    return np.asarray(np.log(np.nan_to_num(chances) + _LEAST_CHANCE))
