"""The tables behind an evaluation."""

from typing import Any

import numpy as np

import mlflowlang as mlw
from mlw_evaluate.scores import ClassScores, Scores, names_for
from mlw_evaluate.trials import Trials

_MOST_FOLDS_SCORED_IN_FULL = 300
_ROC_POINTS = 201
_MOST_CURVES = 8


def folds_table(trials: Trials, positive: int | None, costs: mlw.Array | None) -> mlw.Table:
    parts, names = trials.folds(), names_for(trials.schema)
    firsts = [part.start for part in parts]
    if len(parts) > _MOST_FOLDS_SCORED_IN_FULL or len(parts) == len(trials.held):
        names = names[:1]
    scores = [trials.scores(positive, costs, part) for part in parts]
    places = {field: trials.each_row(field)[firsts] + 1 for field in ("repeat", "fold")}
    sizes = {"rows": np.diff([*firsts, len(trials.held)])}
    return mlw.Table(places | sizes | {n: np.array([s.of(n) for s in scores]) for n in names})


def predictions_table(trials: Trials) -> mlw.Table:
    targets = trials.schema.targets
    columns: dict[str, Any] = {"row": trials.held.numbers}
    columns |= {field: trials.each_row(field) + 1 for field in ("repeat", "fold")}
    for target, predicted in zip(targets, trials.predicted, strict=True):
        suffix = f"_{target.name}" * (len(targets) > 1)
        columns[f"actual{suffix}"] = trials.held.whole.series(target.name).gather(columns["row"])
        columns[f"prediction{suffix}"] = target.decode(predicted)
    if trials.chances is not None:
        columns |= trials.schema.target.chance_columns(trials.predicted[0], trials.chances)
    return mlw.Table(columns).take(np.lexsort((columns["row"], columns["repeat"])))


def classes_table(trials: Trials, scores: ClassScores) -> mlw.Table:
    return mlw.Table({"class": trials.classes(), **scores.by_class()})


def targets_table(trials: Trials, scores: Scores) -> mlw.Table:
    columns: dict[str, Any] = {"target": [target.name for target in trials.schema.targets]}
    for name in names_for(trials.schema):
        columns[name] = np.array([getattr(t, name, lambda: np.nan)() for t in scores.targets])
    return mlw.Table(columns)


def roc_points(trials: Trials, scores: ClassScores) -> dict[str, mlw.Array]:
    """True positive rates at even steps of the false positive rate, for the largest classes."""
    curves, steps = scores.curves(), np.linspace(0, 1, _ROC_POINTS)
    sizes = scores.by_class()["rows"]
    shown = sorted(curves, key=lambda label: -sizes[label])
    shown = shown[-1:] if len(sizes) == 2 else shown[:_MOST_CURVES]
    return {mlw.text.class_name(trials.classes()[c]): np.interp(steps, *curves[c]) for c in shown}
