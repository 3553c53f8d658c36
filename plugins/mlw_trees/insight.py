"""Figures about a tree and its rows, each computed only when it is asked for."""

from typing import Any

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.conditions import paths
from mlw_trees.layout import (
    CRITERIA,
    GAIN,
    GAIN_RATIO,
    GINI,
    PURE_LEAVES,
    SIZE,
    SQUARES,
    VARIANCE,
    WEIGHT,
    Settings,
)  # fmt: skip
from mlw_trees.model import TreeModel
from mlw_trees.rules import Wording


def leaves(model: TreeModel) -> int:
    """A branch that only waits for unseen categories is not counted."""
    tests = model.nodes[model.nodes["branches"] > 0]
    waiting = model.is_empty[tests["first"] + tests["branches"] - 1]
    return len(model.nodes) - len(tests) - int(waiting.sum())


def entropy(rows: mlw.Rows, weights: Array) -> float:
    return float(_bits(np.bincount(rows.y, weights)[None] / weights.sum())[0])


def root_gains(settings: Settings, rows: mlw.Rows, weights: Array) -> dict[str, float]:
    """Of each feature's best split, with no price on thresholds and no least size."""
    from mlw_trees.training import Training

    regress = settings.criterion == VARIANCE
    plain = Settings(VARIANCE if regress else GAIN, *settings[1:3], False, 1.0, 1, 1e-11)
    tree, scores = Training(rows, weights).grow(plain, traced=True)
    scale = tree.tallies[0, SQUARES] / tree.tallies[0, WEIGHT] if regress else 1
    return _by_feature(rows.schema, np.fmax(scores[0, :, 0], 0) * scale)


def importance(model: TreeModel, schema: mlw.Schema, settings: Settings) -> dict[str, float]:
    costs = _impurities(model, settings.criterion == GINI) * model.tallies[:, WEIGHT]
    removed = costs - np.bincount(model.parents[1:], costs[1:], len(costs))
    removed = np.maximum(removed, 0) * (model.nodes["branches"] > 0)
    totals = np.bincount(model.nodes["feature"], removed, len(schema.features))
    return _by_feature(schema, totals / (totals.sum() or 1))


def inseparable(rows: mlw.Rows) -> int:
    columns = {f"x{n}": rows.column(feature) for n, feature in enumerate(rows.schema.features)}
    frame = pl.DataFrame({**columns, "y": rows.y})
    alike = frame.group_by(list(columns)).agg(pl.len(), mixed=pl.col("y").min() < pl.col("y").max())
    return int(alike.filter("mixed")["len"].sum())


def steps(settings: Settings, rows: mlw.Rows, weights: Array, left_out: list[int]) -> mlw.Table:
    """A row for each feature tried at each node of the unpruned tree, and one for each leaf."""
    from mlw_trees.learning import finished_model
    from mlw_trees.pruning import reachable
    from mlw_trees.training import Training

    training = Training(rows, weights, left_out)
    tree, scores = training.grow(settings, traced=True)
    model, scores = finished_model(tree, training, settings), scores[reachable(tree.nodes)]
    wording, impurities = (
        Wording(model, rows.schema),
        _impurities(model, settings.criterion == GINI),
    )
    visited = [(at, wording.test(path)) for at, path in paths(model) if not model.is_empty[at]]
    order = np.array([at for at, _ in visited])
    is_test = model.nodes["branches"][order] > 0
    tried = np.column_stack([(scores[order, :, 0] >= 0) & is_test[:, None], ~is_test])
    step, feature = np.nonzero(tried)
    at, names = order[step], [*(f.name for f in rows.schema.features), None]
    measured = np.pad(scores, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)[at, feature]
    impurity = CRITERIA[settings.criterion] if settings.criterion in (GINI, VARIANCE) else "entropy"
    columns: dict[str, Any] = {
        "node": step,
        "path": pl.Series([text for _, text in visited]).gather(step),
        "rows": model.tallies[at, SIZE],
        impurity: impurities[at],
        "feature": pl.Series(names, dtype=pl.String).gather(feature),
        "gain": measured[:, 0] * (impurities[at] if model.regress else 1),
    }
    if settings.criterion in (GAIN_RATIO, PURE_LEAVES):
        columns[CRITERIA[settings.criterion]] = measured[:, 1]
    columns["chosen"] = is_test[step] & (feature == model.nodes["feature"][at])
    columns["answer"] = pl.Series([wording.answer(node) for node in order.tolist()]).gather(step)
    return mlw.Table(columns)


def _impurities(model: TreeModel, gini: bool) -> Array:
    if model.regress:
        return np.asarray(model.tallies[:, SQUARES] / model.tallies[model.sources, WEIGHT])
    return np.asarray(1 - (model.chances**2).sum(axis=1)) if gini else _bits(model.chances)


def _bits(shares: Array) -> Array:
    terms = np.log2(shares, out=np.zeros_like(shares), where=shares > 0)
    terms *= shares
    return np.asarray(0.0 - terms.sum(axis=1))


def _by_feature(schema: mlw.Schema, values: Array) -> dict[str, float]:
    return dict(zip((f.name for f in schema.features), values.tolist(), strict=True))
