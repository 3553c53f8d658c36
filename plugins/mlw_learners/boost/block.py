"""The `boost` block."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array
from mlw_learners.boost.calibration import best_calibration, calibrated
from mlw_learners.common import require_classes, softmax

_LIGHTEST = 1e-100
_CHANCE_TOLERANCE = 1e-9
_FOLDS, _ENOUGH_HELD_OUT, _FEWEST_ROWS_TO_HOLD_OUT = 4, 500, 20


@dataclass(frozen=True)
class RoundFinished(mlw.Event):
    name = "boost.round"
    round: int
    error: float
    weight: float
    training_error: float


@dataclass
class BoostModel(mlw.Model):
    models: list[mlw.Model]
    history: list[list[float]]
    """For each model: its weighted error, the weight of its vote, and the error of the vote."""
    calibration: Array | Callable[[], Array] | None = None
    """Without one, probabilities are the softmax of the votes. Finding it costs more than the fit,
    so it waits until probabilities are asked for or the model is saved."""

    @property
    def needs_every_feature(self) -> bool:  # type: ignore[override]
        return self.models[0].needs_every_feature

    def predict(self, rows: mlw.Rows) -> Array:
        return _winners(self._votes(rows))

    def probabilities(self, rows: mlw.Rows) -> Array:
        if (calibration := self._settled_calibration()) is None:
            return softmax(self._votes(rows))
        return calibrated(self.vote_shares(rows), calibration)

    def vote_shares(self, rows: mlw.Rows) -> Array:
        """Of shape (classes, rows)."""
        return self._votes(rows) / sum(weight for _, weight, _ in self.history)

    def state(self) -> dict[str, Any]:
        return super().state() | {"calibration": self._settled_calibration()}

    def __getstate__(self) -> dict[str, Any]:
        return self.state()

    def _settled_calibration(self) -> Array | None:
        if callable(self.calibration):
            self.calibration = self.calibration()
        return self.calibration

    def fits(self, schema: mlw.Schema) -> bool:
        classes = len(schema.target.categories) if schema.targets else 0
        return (
            schema.task == "classify"
            and mlw.is_floats(np.array(self.history, float), len(self.models), 3)
            and (self.calibration is None or mlw.is_floats(self.calibration, classes, 2))
            and all(model.fits(schema) for model in self.models)
        )

    def _votes(self, rows: mlw.Rows) -> Array:
        votes = _no_votes(rows)
        for model, (_, weight, _) in zip(self.models, self.history, strict=True):
            (answers,) = model.bind(rows.schema, rows.whole.recipe).predict_encoded(rows)
            _add_votes(votes, answers, weight)
        return votes


class Boost(mlw.Wrapper):
    """AdaBoost (SAMME): a weighted vote of many models of one learner.

    Each round gives more weight to the rows that the last model got wrong. It works best on a
    learner that is too simple by itself, such as a shallow tree.
    """

    model = BoostModel
    outputs = {
        "rounds": "How many models vote; fewer than asked if one was perfect or no help.",
        "history": "A table of each `round`: its weighted `error`, the `weight` of its vote, and "
        "the `training_error` of all the votes so far.",
    }

    rounds: int = Field(50, ge=1, le=100_000, description="The most models to fit.")
    rate: float = Field(1, gt=0, le=2, description="Scales each vote; smaller learns more gently.")
    resample: bool = Field(
        False,
        description="Draw rows by their weights instead of passing the weights. This also starts "
        "by itself when passing them gives a model no better than chance.",
    )

    def check(self, checker: mlw.Checker) -> None:
        require_classes(self.rows, "boost", "learner")

    def fit(self, rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> BoostModel:
        context = mlw.current_context()
        state = self._first_state(rows, weights, rng)
        if saved := context.resumed():
            state = _State(**saved)
        while not state.finished:
            if self._round(rows, state):
                context.emit(RoundFinished(len(state.models), *state.history[-1]))
            note, keep = (
                f"error {state.history[-1][2]:.4f}",
                state.__dict__.copy if self.can_be_saved else None,
            )
            if context.step(
                len(state.models), self.rounds, "rounds", note, state=keep, last=state.finished
            ):
                break
        plain = BoostModel(state.models, state.history)
        later = partial(self._calibration, plain, rows, weights, copy.deepcopy(state.rng))
        return BoostModel(state.models, state.history, later)

    def _first_state(self, rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> "_State":
        return _State([], [], weights / weights.mean(), _no_votes(rows), rng, self.resample)

    def _calibration(
        self, model: BoostModel, rows: mlw.Rows, weights: Array, rng: np.random.Generator
    ) -> Array:
        """Boosting drives the margins of its own rows up, so it is repeated with rows held out."""
        rows, weights, rng = rows.take(weights > 0), weights[weights > 0], copy.deepcopy(rng)
        if len(rows) < _FEWEST_ROWS_TO_HOLD_OUT:
            return best_calibration(model.vote_shares(rows), rows.y, weights)
        folds, shares = mlw.learning.held_out_folds(rows.y, _FOLDS, _ENOUGH_HELD_OUT, rng), []
        for is_held in folds:
            kept = rows.take(~is_held)
            state = self._first_state(kept, weights[~is_held], rng)
            while not state.finished and len(state.models) < len(model.models):
                self._round(kept, state)
            shares.append(BoostModel(state.models, state.history).vote_shares(rows.take(is_held)))
        held = np.concatenate([np.flatnonzero(is_held) for is_held in folds])
        return best_calibration(np.hstack(shares), rows.y[held], weights[held])

    def _round(self, rows: mlw.Rows, state: "_State") -> bool:
        """Fit one model, and say whether it joined the vote."""
        weights, count = state.weights, len(rows)
        if state.resamples:
            drawn = np.repeat(
                np.arange(count), state.rng.multinomial(count, weights / weights.sum())
            )
            fitted = self.fit_wrapped(rows.take(drawn), np.ones(count), state.rng)
        else:
            fitted = self.fit_wrapped(rows, weights, state.rng)
        with self.learner.blamed():
            (answers,) = fitted.predict_encoded(rows)
        wrong = answers != rows.y
        error = float((weights * wrong).sum() / weights.sum())
        rivals = max(1, int(np.count_nonzero(np.bincount(rows.y))) - 1)
        helps = error < rivals / (rivals + 1) - _CHANCE_TOLERANCE
        if not helps and state.models:
            # A learner that ignores weights repeats its last model, which is now exactly at chance.
            state.finished, state.resamples = state.resamples, True
            return False
        # A perfect model counts as half a row wrong, so that it does not silence the others.
        counted = error or 0.5 / (count + 1)
        vote = self.rate * math.log(rivals * (1 - counted) / counted) if helps else 1.0
        _add_votes(state.votes, answers, vote)
        state.models.append(fitted.model)
        state.history.append([error, vote, float(np.mean(_winners(state.votes) != rows.y))])
        state.finished = not (helps and error) or len(state.models) == self.rounds
        weights = weights * np.array([math.exp(-vote), 1.0]).take(wrong.view(np.uint8))
        state.weights = np.maximum(weights / weights.mean(), _LIGHTEST * (state.weights > 0))
        return True

    def outputs_of(self, model: BoostModel, rows: mlw.Rows) -> dict[str, Any]:
        error, weight, training_error = np.array(model.history).T.copy()
        history = {
            "round": np.arange(1, len(error) + 1),
            "error": error,
            "weight": weight,
            "training_error": training_error,
        }
        return {"rounds": len(error), "history": mlw.Table(history)}

    def summary(self, result: mlw.Result) -> Iterator[mlw.View]:
        history = result["history"]
        first, last = history.values("training_error")[[0, -1]]
        facts = {
            "training error": f"{last:.1%}, from {first:.1%} for the first model alone",
            "rounds": f"{result['rounds']:,} of {self.learner.label}",
        }
        if not history.values("error")[-1]:
            facts["ended"] = "a model got every row right; a weaker learner has more to gain"
        elif result["rounds"] < self.rounds:
            facts["ended"] = f"before round {self.rounds:,}"
        yield mlw.Facts(facts)

    def explanation(self, result: mlw.Result) -> Iterator[mlw.View]:
        yield mlw.Listing(result["history"], "Each round", 50)

    def figures(self, result: mlw.Result) -> Iterator[mlw.Figure]:
        history = result["history"]
        if len(history) > 1:
            errors = {
                "the vote so far": history.values("training_error"),
                "each model, weighted": history.values("error"),
            }
            rounds = history.values("round")
            yield mlw.Curves("Training error", "round", "share of rows wrong", rounds, errors)
            weights = {"weight": history.values("weight")}
            yield mlw.Curves("The weight of each vote", "round", "weight", rounds, weights)


@dataclass
class _State:
    models: list[mlw.Model]
    history: list[list[float]]
    weights: Array
    votes: Array
    rng: np.random.Generator
    resamples: bool
    finished: bool = False


def _no_votes(rows: mlw.Rows) -> Array:
    classes = len(rows.schema.target.categories)
    mlw.reserve(16 * classes * len(rows), f"votes on {len(rows):,} rows for {classes:,} classes")
    return np.zeros((classes, len(rows)))


def _add_votes(votes: Array, answers: Array, weight: float) -> None:
    answered = np.flatnonzero(answers >= 0)
    votes.reshape(-1)[answers[answered].astype(np.intp) * len(answers) + answered] += weight


def _winners(votes: Array) -> Array:
    """The first class with most votes; -1 where no model answered."""
    winners, most = np.full(votes.shape[1], -1), np.zeros(votes.shape[1])
    for label, line in enumerate(votes):
        winners += (line > most) * (label - winners)
        np.maximum(most, line, out=most)
    return winners
