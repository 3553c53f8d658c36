"""The `evaluate` block."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlw_evaluate import scores
from mlw_evaluate.folds import deal


@dataclass(frozen=True)
class FoldFinished(mlw.Event):
    name = "evaluate.fold"
    fold: int
    rows: int


class Evaluate(mlw.Block):
    """Scores a learner on rows that it has not seen: a test table, or each fold in turn."""

    outputs = {
        "accuracy": "The share of held-out rows that are classified right.",
        "r2": "The share of the target's variance that is explained.",
        "rmse": "The root of the mean squared error.",
        "mae": "The mean absolute error.",
        "baseline": "The accuracy or r2 of always guessing the majority or the mean.",
    }

    learner: mlw.LearnerRef = Field(description="The learner to score.")
    test: mlw.Table | None = Field(None, description="Score on this table instead of on folds.")
    folds: int = Field(10, ge=2, description="How many stratified folds.")

    def check(self, checker: mlw.Checker) -> None:
        learner = mlw.learner_of(self.learner)
        if learner.rows.schema.task is None:
            raise mlw.Problem(f"{self.learner.label} has no target to be scored on", at="learner")
        if self.test is not None:
            with checker.at("test"):
                learner.require_features(self.test)
        elif self.folds > len(learner.rows):
            checker.error(f"{self.folds} folds need more than {len(learner.rows)} rows", at="folds")

    def lacks(self, output: str) -> str | None:
        classifies = mlw.learner_of(self.learner).rows.schema.task == "classify"
        if output != "baseline" and classifies != (output == "accuracy"):
            return f"its learner {'classifies' if classifies else 'regresses'}"
        return None

    def run(self, context: mlw.Context) -> mlw.Result:
        rows = mlw.learner_of(self.learner).rows
        if self.test is not None:
            fitted = self.learner.result().fitted
            assert fitted is not None
            with mlw.located("test"):
                held = fitted.rows_of(self.test).labelled()
            truth, predicted = held.y, fitted.predict_encoded(held)[0]
            guesses = np.full(len(held), _guess(rows))
        else:
            truth, (predicted, guesses) = rows.y, self._cross_validate(rows, context)
        score = scores.class_scores if rows.schema.task == "classify" else scores.regression_scores
        baseline = next(iter(score(truth, guesses).values()))
        return mlw.Result({**score(truth, predicted), "baseline": baseline})

    def _cross_validate(self, rows: mlw.Rows, context: mlw.Context) -> tuple[mlw.Array, mlw.Array]:
        assigned = deal(rows, self.folds, context.rng)
        predicted, guesses = np.empty_like(rows.y), np.empty_like(rows.y)
        outcomes = context.map(partial(_hold_out, self.learner, assigned), range(self.folds))
        for fold, outcome in enumerate(outcomes):
            predicted[assigned == fold], guesses[assigned == fold] = outcome
            context.emit(FoldFinished(fold, len(outcome[0])))
            context.progress(fold + 1, self.folds, "folds")
        return predicted, guesses


def _hold_out(reference: mlw.BlockRef, assigned: mlw.Array, fold: int) -> tuple[mlw.Array, float]:
    learner = mlw.learner_of(reference)
    training = learner.rows.take(assigned != fold)
    with reference.blamed():
        fitted = learner.train(training, np.random.default_rng([reference.seed, fold]))
        return fitted.predict_encoded(learner.rows.take(assigned == fold))[0], _guess(training)


def _guess(rows: mlw.Rows) -> float:
    return float(np.bincount(rows.y).argmax() if rows.schema.task == "classify" else rows.y.mean())
