"""How much worse a model does on held-out rows when one feature is shuffled among them."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_evaluate.scores import LEAST_CHANCE

_ENOUGH_ROWS, _MOST_SHUFFLES = 5_000, 10


def shuffled_losses(fitted: mlw.Fitted, held: mlw.Rows, rng: np.random.Generator) -> Array:
    """The mean loss of the rows as they are, and then with each feature shuffled."""
    table, count = held.table, min(_MOST_SHUFFLES, -(-_ENOUGH_ROWS // len(held)))
    repeated = table.take(np.tile(np.arange(len(held)), count))
    losses = [_loss(fitted, held)]
    for feature in held.schema.features:
        order = np.concatenate([rng.permutation(len(held)) for _ in range(count)])
        shuffled = repeated.with_columns({feature.name: table.series(feature.name).gather(order)})
        losses.append(_loss(fitted, mlw.Rows(held.schema, shuffled)))
    return np.array(losses)


def importance_table(schema: mlw.Schema, losses: list[Array], sizes: list[int]) -> mlw.Table:
    """From the losses of each trial, and its number of rows."""
    pooled = np.average(losses, axis=0, weights=sizes)
    pooled = np.sqrt(pooled) if schema.task == "regress" else pooled
    rises, names = pooled[1:] - pooled[0], [feature.name for feature in schema.features]
    return mlw.Table({"feature": names, "importance": rises}).take(
        np.argsort(-rises, kind="stable")
    )


def _loss(fitted: mlw.Fitted, rows: mlw.Rows) -> float:
    """The log loss, or without probabilities the share of misses, or the squared error."""
    if (chances := fitted.probabilities_for(rows)) is not None:
        own = np.nan_to_num(chances[np.arange(len(rows)), np.maximum(rows.y, 0)]) * (rows.y >= 0)
        return float(-np.log(np.maximum(own, LEAST_CHANCE)).mean())
    predicted = fitted.predict_encoded(rows)[0]
    if rows.schema.task == "classify":
        return float(np.mean(predicted != rows.y))
    return float(np.mean(np.where(np.isnan(predicted), np.ptp(rows.y), predicted - rows.y) ** 2))
