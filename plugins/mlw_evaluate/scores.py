"""Scores of answers against the truth. A row with no answer counts as a miss."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array

FOR_CLASSES = {
    "accuracy": "The share of held-out rows that are classified right.",
    "balanced_accuracy": "The mean recall of the classes.",
    "precision": "Of the rows given a class, the share that have it.",
    "recall": "Of the rows that have a class, the share given it.",
    "f1": "The harmonic mean of precision and recall.",
    "auc": "The area under the ROC curve; missing if the learner gives no probabilities.",
    "kappa": "Cohen's kappa: agreement beyond chance.",
    "cost": "The mean price of a row: its class's `costs` if it is missed, else 0.",
    "log_loss": "The mean of minus the natural logarithm of the actual class's probability.",
    "brier": "The mean squared error of the probabilities: of one of two classes, else of all.",
    "average_precision": "The area under the curve of precision against recall.",
    "answered_accuracy": "The accuracy on the rows that got an answer.",
}
FOR_NUMBERS = {
    "rmse": "The root of the mean squared error.",
    "mae": "The mean absolute error.",
    "r2": "The share of the target's variance that is explained.",
}
LOWER_IS_BETTER = ("cost", "log_loss", "brier", "rmse", "mae")
NEED_PROBABILITIES = ("auc", "log_loss", "brier", "average_precision")
LEAST_CHANCE = float(np.finfo(float).eps)


def names_for(schema: mlw.Schema) -> list[str]:
    """The scores that these targets have, the main one first."""
    kinds = [FOR_CLASSES if target.categorical else FOR_NUMBERS for target in schema.targets]
    return list(dict.fromkeys(name for kind in kinds for name in kind))


@dataclass
class ClassScores:
    truth: Array
    predicted: Array
    classes: int
    chances: Callable[[], Array | None]
    positive: int | None
    costs: Array | None

    def answered(self) -> Array:
        return np.asarray(self.predicted >= 0)

    def right(self) -> Array:
        return np.asarray(self.truth == self.predicted)

    def accuracy(self) -> float:
        return float(np.count_nonzero(self.right()) / len(self.truth))

    def balanced_accuracy(self) -> float:
        hits, actual, _ = self._totals
        return float(np.mean(hits[actual > 0] / actual[actual > 0]))

    def precision(self) -> float:
        return self._average("precision")

    def recall(self) -> float:
        return self._average("recall")

    def f1(self) -> float:
        return self._average("f1")

    def by_class(self) -> dict[str, Array]:
        hits, actual, claimed = self._totals
        return {
            "rows": actual,
            "precision": hits / np.maximum(claimed, 1),
            "recall": hits / np.maximum(actual, 1),
            "f1": 2 * hits / np.maximum(actual + claimed, 1),
        }

    def kappa(self) -> float:
        actual = self._totals[1] / len(self.truth)
        commonest, second = np.argsort(-np.append(actual, 0), kind="stable")[:2]
        worst = np.where(self.truth == commonest, second, commonest)
        chance = np.append(actual, 0)[np.where(self.answered(), self.predicted, worst)].mean()
        return float((self.accuracy() - chance) / (1 - chance)) if chance < 1 else np.nan

    def cost(self) -> float:
        return float(self.losses().mean())

    def losses(self) -> Array:
        prices = np.ones(self.classes)
        if self.costs is not None:
            prices[: len(self.costs)] = self.costs
        return np.asarray(prices[self.truth] * ~self.right())

    def auc(self) -> float:
        areas = [np.trapezoid(found, alarms) for alarms, found in self.curves().values()]
        return float(np.mean(areas)) if areas else np.nan

    def answered_accuracy(self) -> float:
        answered = np.count_nonzero(self.answered())
        return float(np.count_nonzero(self.right()) / answered) if answered else np.nan

    def log_loss(self) -> float:
        if (chances := self.chances()) is None:
            return np.nan
        return float(-np.log(np.clip(self._own(chances), LEAST_CHANCE, 1)).mean())

    def brier(self) -> float:
        if (chances := self.chances()) is None:
            return np.nan
        own = self._own(chances)
        if self.classes == 2:
            return float(np.mean((1 - own) ** 2))
        return float(np.mean(np.nansum(chances**2, axis=1) - 2 * own + 1))

    def average_precision(self) -> float:
        areas, actual = [], self._totals[1]
        for label, (alarms, found) in self.curves().items():
            hits, misses = found[1:] * actual[label], alarms[1:] * (len(self.truth) - actual[label])
            areas.append((np.diff(found) * hits / (hits + misses)).sum())
        return float(np.mean(areas)) if areas else np.nan

    def _own(self, chances: Array) -> Array:
        """The probability of each row's actual class; 0 if it has none, or the class is new."""
        is_known = self.truth < chances.shape[1]
        own = chances[np.arange(len(chances)), self.truth * is_known]
        return np.asarray(np.nan_to_num(own) * is_known)

    def curves(self) -> dict[int, tuple[Array, Array]]:
        """The ROC curve of each class against the rest: false and true positive rates."""
        return self._curves

    @cached_property
    def _curves(self) -> dict[int, tuple[Array, Array]]:
        chances, actual = self.chances(), self._totals[1]
        if chances is None:
            return {}
        curves = {}
        for label in range(self.classes) if self.positive is None else [self.positive]:
            if 0 < actual[label] < len(self.truth):
                has = self.truth == label
                score = chances[:, label] if label < chances.shape[1] else np.zeros(len(has))
                given = self.answered() & ~np.isnan(score)
                curves[label] = _roc(has, np.where(given, score, -np.inf))
        return curves

    def confusion(self) -> Array:
        """Actual classes by predicted ones, and a last column if some rows got no answer."""
        width = self.classes + (not self.answered().all())
        column = np.where(self.answered(), self.predicted, self.classes)
        cells = self.truth.astype(np.int64) * width + column
        return np.bincount(cells, minlength=self.classes * width).reshape(-1, width)

    @cached_property
    def _totals(self) -> tuple[Array, Array, Array]:
        """For each class: the rows rightly given it, those that have it, and those given it."""
        kinds = self.truth[self.right()], self.truth, self.predicted[self.answered()]
        hits, actual, claimed = (np.bincount(codes, minlength=self.classes) for codes in kinds)
        return hits, actual, claimed

    def never_found(self) -> list[int]:
        """The classes that no row is rightly given."""
        return list(np.flatnonzero(self._totals[0] == 0).tolist())

    def _average(self, name: str) -> float:
        _, actual, claimed = self._totals
        each = self.by_class()[name]
        return float(
            np.mean(each[actual + claimed > 0 if self.positive is None else self.positive])
        )


def _roc(has: Array, score: Array) -> tuple[Array, Array]:
    order = np.argsort(-score)
    ranked = score[order]
    ends = np.append(np.flatnonzero(ranked[1:] != ranked[:-1]), len(order) - 1)
    found = np.append(0, np.cumsum(has[order])[ends])
    alarms = np.append(0, ends + 1) - found
    return alarms / alarms[-1], found / found[-1]


@dataclass
class NumberScores:
    truth: Array
    predicted: Array
    learned_from: Callable[[], Array]

    def answered(self) -> Array:
        return np.asarray(~np.isnan(self.predicted))

    def rmse(self) -> float:
        return float(np.sqrt(self.losses().mean()))

    def losses(self) -> Array:
        return self._errors**2

    def mae(self) -> float:
        return float(np.mean(np.abs(self._errors)))

    def r2(self) -> float:
        if self.truth.min() == self.truth.max():
            return np.nan
        return float(1 - np.mean(self._errors**2) / np.var(self.truth))

    @cached_property
    def _errors(self) -> Array:
        errors = self.predicted - self.truth
        if not self.answered().all():
            known = self.learned_from()
            furthest = np.maximum(known.max() - self.truth, self.truth - known.min())
            errors = np.where(self.answered(), errors, furthest)
        return np.asarray(errors)


@dataclass
class Scores:
    """Of all targets: a row is accurate if every class is right, and the rest are means."""

    targets: list[ClassScores | NumberScores]

    def of(self, name: str) -> float:
        if name == "coverage":
            return float(np.logical_and.reduce([t.answered() for t in self.targets]).mean())
        if name == "accuracy" and len(self.targets) > 1:
            right = [t.right() for t in self.targets if isinstance(t, ClassScores)]
            return float(np.logical_and.reduce(right).mean())
        each = [getattr(target, name)() for target in self.targets if hasattr(target, name)]
        return float(sum(each) / len(each))


def spread(scores: Array) -> float:
    """The sample standard deviation over the folds that have a score."""
    known = scores[~np.isnan(scores)]
    return float(known.std(ddof=1)) if len(known) > 1 else np.nan
