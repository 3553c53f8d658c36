"""The features that moved each answer most, by their Shapley values."""

from typing import Any

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlflowlang import Array

_BACKGROUND_ROWS = 16
_CELLS_AT_ONCE = 2_000_000


def reason_columns(
    fitted: mlw.Fitted, rows: mlw.Rows, training: mlw.Rows, count: int, rng: np.random.Generator
) -> dict[str, Any]:
    """A positive effect raises a number, or speaks for the class that was predicted."""
    features = rows.schema.features
    mlw.reserve(40 * len(rows) * len(features), "the reasons of these rows", at="reasons")
    classes = _classes_explained(fitted, rows)
    found = fitted.model.effects(rows, classes) or _sampled(fitted, rows, classes, training, rng)
    order = np.argsort(-np.abs(found.effects), axis=1, kind="stable")[:, :count]
    names, columns = pl.Series([feature.name for feature in features]), dict[str, Any]()
    for rank, chosen in enumerate(order.T, 1):
        columns[f"reason_{rank}"] = names.gather(chosen)
        columns[f"effect_{rank}"] = found.effects[np.arange(len(rows)), chosen]
    return columns | {"base_value": found.base, "raw_score": found.base + found.effects.sum(axis=1)}


def _classes_explained(fitted: mlw.Fitted, rows: mlw.Rows) -> Array:
    """The answer or, for a row without one, the likeliest class."""
    if fitted.schema.task == "regress":
        return np.zeros(len(rows), np.int64)
    classes = fitted.predict_encoded(rows)[0].astype(np.int64)
    if (unanswered := classes < 0).any():
        chances = fitted.probabilities_for(rows.take(unanswered))
        classes[unanswered] = 0 if chances is None else np.nan_to_num(chances).argmax(axis=1)
    return classes


def _sampled(
    fitted: mlw.Fitted, rows: mlw.Rows, classes: Array, training: mlw.Rows, rng: np.random.Generator
) -> mlw.Effects:
    """Training rows turn into each row a feature at a time, in a random order and its reverse."""
    if not len(training):
        message = "this kind of model needs its training rows for reasons, and a saved one has none"
        raise mlw.Problem(message, "ask for them in the workflow that trains it", at="reasons")
    names = [feature.name for feature in rows.schema.features]
    background = training.take(rng.permutation(len(training))[:_BACKGROUND_ROWS]).table
    ranks = np.array([rng.permutation(len(names)) for _ in range(len(background))])
    ranks = np.concatenate([ranks, len(names) - 1 - ranks])
    walks, steps = len(ranks), len(names) + 1
    found = mlw.Effects(np.empty(len(rows)), np.empty((len(rows), len(names))))
    size, context = max(1, _CELLS_AT_ONCE // (walks * steps * len(names))), mlw.current_context()
    for start in range(0, len(rows), size):
        part = np.arange(start, min(start + size, len(rows)))
        table = rows.take(part).table
        row, walk, step = np.indices((len(part), walks, steps)).reshape(3, -1)
        other, columns = len(part) + walk % len(background), {}
        for at, name in enumerate(names):
            both = [side.series(name).alias(name).to_frame() for side in (table, background)]
            values = pl.concat(both, how="vertical_relaxed")[name]
            columns[name] = values.gather(np.where(ranks[walk, at] < step, row, other))
        mixed = mlw.Rows(rows.schema, table.take(row).with_columns(columns))
        scores = _scores(fitted, mixed, classes[part][row]).reshape(len(part), walks, steps)
        found.base[part] = scores[:, :, 0].mean(axis=1)
        found.effects[part] = np.take_along_axis(np.diff(scores), ranks[None], 2).mean(axis=1)
        context.progress(int(part[-1]) + 1, len(rows), "rows explained")
    return found


def _scores(fitted: mlw.Fitted, rows: mlw.Rows, classes: Array) -> Array:
    """The number, the probability of the class, or else whether it is the answer."""
    if (chances := fitted.probabilities_for(rows)) is not None:
        return np.asarray(np.nan_to_num(chances[np.arange(len(rows)), classes]))
    predicted = fitted.predict_encoded(rows)[0]
    return predicted if fitted.schema.task == "regress" else (predicted == classes).astype(float)
