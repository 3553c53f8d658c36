"""The tables that say what held-out probabilities are good for. Without any, they have no rows."""

from collections.abc import Iterator

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_evaluate.scores import ClassScores

OUTPUTS = {
    "thresholds": "A table of `tp`, `fp`, `tn`, `fn`, precision, recall and f1 for `positive`, at "
    "each hundredth of probability.",
    "lift": "A table of ten equal groups, the likeliest to be `positive` first, with the `rate` of "
    "it in each, its `lift` over all rows, and the share `captured` so far.",
    "calibration": "A table of the `predicted` probability against the `observed` share, in up to "
    "ten bands: of `positive`, or else of the likeliest class.",
    "abstention": "A table of `coverage` and `accuracy`, if only rows from each `min_confidence` "
    "up were given their likeliest class.",
}
ABOUT_POSITIVE = ("thresholds", "lift")
_GROUPS = 10
_STEPS = np.arange(101) / 100


def thresholds(scores: ClassScores) -> mlw.Table:
    chances, has = _claims(scores, scores.positive)
    steps = _STEPS[: len(_STEPS) * bool(len(has))]
    tp, fp = _from_each(steps, chances[has]), _from_each(steps, chances[~has])
    fn, tn = has.sum() - tp, (~has).sum() - fp
    counts = {"threshold": steps, "tp": tp, "fp": fp, "tn": tn, "fn": fn}
    rates = {"precision": _share(tp, tp + fp), "recall": _share(tp, tp + fn)}
    return mlw.Table(counts | rates | {"f1": _share(2 * tp, 2 * tp + fp + fn)})


def lift(scores: ClassScores) -> mlw.Table:
    """Rows that tie share their positives evenly, so the order of the table has no say."""
    chances, has = _claims(scores, scores.positive)
    _, ties, sizes = np.unique(-chances, return_inverse=True, return_counts=True)
    groups = min(_GROUPS, len(has))
    ends = np.arange(groups + 1) * len(has) // max(groups, 1)
    found = np.interp(
        ends, np.append(0, sizes.cumsum()), np.append(0, np.bincount(ties, has).cumsum())
    )
    rows, positives = np.diff(ends), np.diff(found)
    return mlw.Table(
        {
            "group": np.arange(1, groups + 1),
            "rows": rows,
            "positives": positives,
            "rate": positives / rows,
            "lift": _share(positives * len(has), rows * has.sum()),
            "captured": _share(found[1:], has.sum()),
        }
    )


def calibration(scores: ClassScores) -> mlw.Table:
    chances, has = _claims(scores, scores.positive)
    bands = np.minimum(chances * _GROUPS, _GROUPS - 1).astype(np.int64)
    rows, predicted, observed = (np.bincount(bands, each) for each in (None, chances, has))
    columns = {"predicted": _share(predicted, rows), "observed": _share(observed, rows)}
    return mlw.Table(columns | {"rows": rows}).take(rows > 0)


def abstention(scores: ClassScores) -> mlw.Table:
    confidence, is_right = _claims(scores, None)
    answered, right = _from_each(_STEPS, confidence), _from_each(_STEPS, confidence[is_right])
    shares = {"coverage": _share(answered, len(is_right)), "accuracy": _share(right, answered)}
    return mlw.Table({"min_confidence": _STEPS} | shares).take(answered > 0)


TABLES = {
    "thresholds": thresholds,
    "lift": lift,
    "calibration": calibration,
    "abstention": abstention,
}


def figures(result: mlw.Result) -> Iterator[mlw.Figure]:
    tables = {name: result[name] for name in TABLES if name in result and len(result[name])}
    if "thresholds" in tables:
        column = tables["thresholds"].values
        series = {name: column(name) for name in ("precision", "recall", "f1")}
        yield mlw.Curves("Thresholds", "threshold", "score", column("threshold"), series)
    if "lift" in tables and not np.isnan(lifts := tables["lift"].values("lift")).any():
        yield mlw.Bars(
            "Lift", "lift", [f"group {n + 1}" for n in range(len(lifts))], {"lift": lifts}
        )
    if "calibration" in tables:
        claimed, seen = map(tables["calibration"].values, ("predicted", "observed"))
        series = {"observed": seen, "perfect": claimed}
        yield mlw.Curves(
            "Calibration", "predicted", "observed", claimed, series, dashed=("perfect",)
        )
    if "abstention" in tables:
        coverage, accuracy = (
            tables["abstention"].values(n)[::-1] for n in ("coverage", "accuracy")
        )
        yield mlw.Curves("Abstention", "coverage", "accuracy", coverage, {"accuracy": accuracy})


def _claims(scores: ClassScores, label: int | None) -> tuple[Array, Array]:
    """Each row's probability of a class, or else of its likeliest, and whether it has that."""
    if (chances := scores.chances()) is None:
        return np.zeros(0), np.zeros(0, bool)
    chances = np.nan_to_num(chances)
    if label is None:
        return chances.max(axis=1), (chances.argmax(axis=1) == scores.truth) & chances.any(axis=1)
    return chances[:, label], scores.truth == label


def _from_each(steps: Array, chances: Array) -> Array:
    return np.asarray(len(chances) - np.searchsorted(np.sort(chances), steps))


def _share(part: Array, whole: Array | int) -> Array:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))
