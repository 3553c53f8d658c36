"""The `self_training` block."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array
from mlw_learners.common import require_classes


@dataclass(frozen=True)
class RowsLabelled(mlw.Event):
    name = "self_training.round"
    round: int
    added: int
    left: int


@dataclass
class SelfTrainedModel(mlw.Model):
    """The last model that was fitted, and what became of each row without a target."""

    last: mlw.Model
    labels: Array
    rounds: Array
    """The round in which each was labelled; 0 if it never was."""
    confidences: Array

    @property
    def needs_every_feature(self) -> bool:  # type: ignore[override]
        return self.last.needs_every_feature

    def predict(self, rows: mlw.Rows) -> Array:
        return self.last.bind(rows.schema, rows.whole.recipe).predict_encoded(rows)[0]

    def probabilities(self, rows: mlw.Rows) -> Array | None:
        return self.last.bind(rows.schema, rows.whole.recipe).probabilities_for(rows)

    def details(self, rows: mlw.Rows) -> Mapping[str, Any]:
        return self.last.details(rows)

    def fits(self, schema: mlw.Schema) -> bool:
        return self.last.fits(schema)

    def export(self, format: str, schema: mlw.Schema, table: str) -> str | None:
        is_refused = self.last.formats and format not in self.last.formats
        return None if is_refused else self.last.export(format, schema, table)


class SelfTraining(mlw.Wrapper):
    """Learns from rows without a target too, by trusting its own surest answers.

    Each round labels the rows for which the model reaches `confidence`, and fits it again. The
    learner must give probabilities.
    """

    model = SelfTrainedModel
    outputs = {
        "labelled": "How many rows it labelled.",
        "labels": "A table of those: `row`, `label`, `confidence` and `round`.",
        "history": "A table of each `round`, the rows it `added`, and those `left`.",
    }

    confidence: float = Field(
        0.9, ge=0, le=1, description="The probability at which an answer becomes a label."
    )
    rounds: int = Field(10, ge=1, description="The most times that rows are labelled.")

    def check(self, checker: mlw.Checker) -> None:
        require_classes(self.rows, "self_training", "learner")
        if not len(self.rows.unlabelled()):
            message = f'every row has a "{self.rows.schema.target.name}", so none can be labelled'
            checker.warn(message, "leave the target empty where it is not known", at="learner")

    def remarks(self) -> list[str]:
        return [remark for remark in super().remarks() if not remark.endswith("without a target")]

    def fit(self, rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> SelfTrainedModel:
        context, pool = mlw.current_context(), rows.unlabelled()
        labels, rounds = np.full(len(pool), -1, np.int32), np.zeros(len(pool), np.int64)
        confidences, costs = np.zeros(len(pool)), self.class_costs()
        fitted = self.fit_wrapped(rows, weights, rng)
        for number in range(1, self.rounds + 1):
            waiting = np.flatnonzero(rounds == 0)
            if not len(waiting):
                break
            labels[waiting], confidences[waiting] = self._guesses(fitted, pool.take(waiting))
            sure = waiting[(labels[waiting] >= 0) & (confidences[waiting] >= self.confidence)]
            if not len(sure):
                break
            rounds[sure] = number
            added = labels[rounds > 0]
            more = np.ones(len(added)) if costs is None else costs[added]
            grown = rows.joined(pool.take(rounds > 0), added)
            fitted = self.fit_wrapped(grown, np.concatenate([weights, more]), rng)
            context.emit(RowsLabelled(number, len(sure), len(pool) - len(added)))
            if context.step(len(added), len(pool), "rows labelled"):
                break
        return SelfTrainedModel(fitted.model, labels, rounds, confidences)

    def _guesses(self, fitted: mlw.Fitted, rows: mlw.Rows) -> tuple[Array, Array]:
        with self.learner.blamed():
            (answers,), chances = fitted.predict_encoded(rows), fitted.probabilities_for(rows)
        if chances is None:
            message = f"{self.learner.label} gives no probabilities to compare with `confidence`"
            raise mlw.Problem(message, "wrap one that does, such as `naive_bayes`", at="learner")
        return answers, chances[np.arange(len(rows)), answers]

    def outputs_of(self, model: SelfTrainedModel, rows: mlw.Rows) -> dict[str, Any]:
        taken, added = model.rounds > 0, np.bincount(model.rounds, minlength=1)[1:]
        labels = {
            "row": rows.unlabelled().numbers[taken],
            "label": rows.schema.target.decode(model.labels[taken]),
            "confidence": model.confidences[taken],
            "round": model.rounds[taken],
        }
        left = len(taken) - np.cumsum(added)
        history = {"round": np.arange(1, len(added) + 1), "added": added, "left": left}
        return {
            "labelled": int(taken.sum()),
            "labels": mlw.Table(labels),
            "history": mlw.Table(history),
        }

    def summary(self, result: mlw.Result) -> Iterator[mlw.View]:
        pool = mlw.text.counted(len(self.rows.unlabelled()), "row")
        labelled = f"{result['labelled']:,} of the {pool} without a target"
        yield mlw.Facts({"labelled": labelled, "rounds": len(result["history"])})

    def explanation(self, result: mlw.Result) -> Iterator[mlw.View]:
        if result["labelled"]:
            yield mlw.Listing(result["history"], "Each round", 50)

    def figures(self, result: mlw.Result) -> Iterator[mlw.Figure]:
        target, history = self.rows.schema.target, result["history"]
        classes = [mlw.text.class_name(value) for value in target.categories]
        added = target.encode(mlw.Table({target.name: result["labels"].series("label")}))
        counts = {
            "given": np.bincount(self.rows.y, minlength=len(classes)),
            "labelled here": np.bincount(added, minlength=len(classes)),
        }
        yield mlw.Bars("Rows of each class", "rows", classes, counts)
        if len(history) > 1:
            rounds = [f"round {number}" for number in history.values("round")]
            yield mlw.Bars("Rows labelled", "rows", rounds, {"added": history.values("added")})
