"""The `decide` block."""

from dataclasses import replace

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array
from mlw_learners.common import require_classes
from mlw_learners.decide.calibration import best_calibration, calibrated, unchanged
from mlw_learners.decide.model import Decision

_FOLDS, _ENOUGH_HELD_OUT = 5, 50_000
_RULES = ("threshold", "maximize", "min_confidence")
_COUNTS = ("tp", "fp", "tn", "fn")
_NEVER = 1.0 + 1e-9


class Decide(mlw.Wrapper):
    """Turns a learner's probabilities into decisions, after calibrating them on inner folds.

    Give one of `threshold`, `maximize` and `min_confidence`.
    """

    model = Decision
    aims_elsewhere = True
    formula_names = _COUNTS
    outputs = {"threshold": "The least probability of `positive`, or the least confidence."}

    threshold: float | None = Field(
        None, ge=0, le=1, description="Answer `positive` from this probability up."
    )
    maximize: mlw.Formula | None = Field(
        None,
        description="What the threshold should make greatest: a formula on `tp`, `fp`, `tn` and "
        "`fn`, which count the training rows as they were held out.",
    )
    min_confidence: float | None = Field(
        None, ge=0, le=1, description="Give no answer where the likeliest class is less likely."
    )
    positive: str | bool | int | float | None = Field(
        None, description="The class that `threshold` and `maximize` are about."
    )

    @property
    def can_learn(self) -> bool:  # type: ignore[override]
        return self.wrapped.can_learn

    @property
    def rows(self) -> mlw.Rows:
        return self.wrapped.rows

    def check(self, checker: mlw.Checker) -> None:
        require_classes(self.rows, "decide", "learner")
        if sum(getattr(self, rule) is not None for rule in _RULES) != 1:
            raise mlw.Problem("give exactly one of `threshold`, `maximize` and `min_confidence`")
        if self.wrapped.model.probabilities is mlw.Model.probabilities:
            raise self._no_probabilities()
        if self.wrapped.class_costs() is not None:
            message = (
                f"the `costs` of {self.learner.label} and `decide` would both choose the answer"
            )
            checker.error(
                message, "leave out `costs`, and put the prices in `maximize`", at="learner"
            )
        if self.min_confidence is not None and self.positive is not None:
            checker.error("`positive` is for `threshold` and `maximize`", at="positive")
        self._positive_class()
        if self.maximize is not None:
            checker.formula(self.maximize, dict.fromkeys(_COUNTS, mlw.Batch(np.zeros(0))), "number")
            if not self.can_learn:
                message = "a saved model has no rows to pick a threshold on"
                checker.error(message, "give `threshold`", at="maximize")

    def train(self, rows: mlw.Rows, rng: np.random.Generator) -> mlw.Fitted:
        if self.can_learn:
            return super().train(rows, rng)
        saved = self.wrapped.train(rows, rng)
        if saved.probabilities_for(rows) is None or saved.costs:
            raise mlw.Problem(
                "the saved model must give probabilities, and have no `costs`", at="learner"
            )
        decided = self._plain(saved.model).bind(saved.schema, saved.recipe)
        decided.profile = saved.profile
        return decided

    def fit(self, rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> Decision:
        rows, weights = rows.take(weights > 0), weights[weights > 0]
        held, chances = mlw.learning.held_out_answers(
            self._answers, rows, weights, _FOLDS, _ENOUGH_HELD_OUT, rng, self.releases_gil
        )
        if not len(held):
            raise mlw.Problem("one row is too few to calibrate on", at="learner")
        decision = self._plain(self.fit_wrapped(rows, weights, rng).model)
        decision.calibration = best_calibration(chances, rows.y[held], weights[held])
        if self.maximize is None:
            return decision
        own = calibrated(chances, decision.calibration)[:, decision.positive]
        counts = weights[held] * (len(rows) / weights[held].sum())
        threshold = _best_threshold(self.maximize, own, rows.y[held] == decision.positive, counts)
        return replace(decision, threshold=threshold)

    def _answers(
        self, rows: mlw.Rows, weights: Array, held: mlw.Rows, rng: np.random.Generator
    ) -> Array:
        chances = self.fit_wrapped(rows, weights, rng).probabilities_for(held)
        if chances is None:
            raise self._no_probabilities()
        return chances

    def _plain(self, inner: mlw.Model) -> Decision:
        calibration = unchanged(len(self.rows.schema.target.categories))
        threshold = float(self.threshold or self.min_confidence or 0)
        return Decision(inner, calibration, threshold, self._positive_class())

    def _positive_class(self) -> int | None:
        if self.min_confidence is not None:
            return None
        target = self.rows.schema.target
        if self.positive is None:
            names = ", ".join(f'"{mlw.text.class_name(value)}"' for value in target.categories[:5])
            raise mlw.Problem("say which class is `positive`", f"the classes include {names}")
        if len(target.categories) < 2:
            raise mlw.Problem(
                f'"{target.name}" has one class, so there is nothing to decide', at="learner"
            )
        return mlw.learning.class_code(target, self.positive, "positive")

    def _no_probabilities(self) -> mlw.Problem:
        return mlw.Problem(
            f"{self.learner.label} gives no probabilities to decide by", at="learner"
        )


def _best_threshold(worth: mlw.Formula, chances: Array, has: Array, counts: Array) -> float:
    """Halfway between two held-out probabilities; of those that tie, the middle one."""
    order = np.argsort(-chances, kind="stable")
    ranked = chances[order]
    ends = np.append(np.flatnonzero(ranked[1:] != ranked[:-1]), len(ranked) - 1)
    tp, fp = (np.append(0, np.cumsum((counts * side)[order])[ends]) for side in (has, ~has))
    names = dict(zip(_COUNTS, map(mlw.Batch, (tp, fp, fp[-1] - fp, tp[-1] - tp)), strict=True))
    # A formula such as the precision divides by 0 where no row is positive.
    values = worth.numbers(names, len(tp), {})
    if np.isnan(values).all():
        worth.numbers(names, len(tp))
        raise mlw.Problem("this is missing at every threshold", at="maximize")
    thresholds = np.concatenate([[_NEVER], (ranked[ends[:-1]] + ranked[ends[1:]]) / 2, [0]])
    best = np.flatnonzero(values == np.nanmax(values))
    return float(thresholds[best[len(best) // 2]])
