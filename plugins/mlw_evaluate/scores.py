"""Scores of predictions against the truth."""

import numpy as np

import mlflowlang as mlw


def class_scores(truth: mlw.Array, predicted: mlw.Array) -> dict[str, float]:
    return {"accuracy": float(np.mean((truth == predicted) & (truth >= 0)))}


def regression_scores(truth: mlw.Array, predicted: mlw.Array) -> dict[str, float]:
    errors = predicted - truth
    return {
        "r2": float(1 - np.mean(errors**2) / np.var(truth)),
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "mae": float(np.mean(np.abs(errors))),
    }
