"""The `blend` block."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array

_FOLDS, _ENOUGH_HELD_OUT = 5, 20_000
_LEAST_SHARE, _LEAST_CHANCE = 1e-3, 1e-9


@dataclass
class Blended(mlw.Model):
    members: list[mlw.Fitted]
    """Those whose share is above 0."""
    shares: Array
    """Of every learner that was offered."""

    def predict(self, rows: mlw.Rows) -> Array:
        mean = self._mean(rows)
        if rows.schema.task == "regress":
            return mean[:, 0]
        return np.where(np.isnan(mean[:, 0]), -1, mlw.learning.likeliest(mean))

    def probabilities(self, rows: mlw.Rows) -> Array | None:
        return self._mean(rows) if rows.schema.task == "classify" else None

    def fits(self, schema: mlw.Schema) -> bool:
        names = {feature.name for feature in schema.features}
        return (
            mlw.is_floats(self.shares, len(self.shares))
            and 0 < int((self.shares > 0).sum()) == len(self.members)
            and all(
                member.schema.target.categories == schema.target.categories
                and names.issuperset(feature.name for feature in member.schema.features)
                for member in self.members
            )
        )

    def _mean(self, rows: mlw.Rows) -> Array:
        """Over the members that answer for each row."""
        answers = np.array([_answers_of(member, rows) for member in self.members])
        shares = self.shares[self.shares > 0, None, None] * ~np.isnan(answers)
        with np.errstate(invalid="ignore"):
            return np.asarray((np.nan_to_num(answers) * shares).sum(axis=0) / shares.sum(axis=0))


class Blend(mlw.Trainable):
    """The weighted mean of several learners' numbers or probabilities.

    The weights are those that do best on held-out rows. The learners must have the same data and
    target, and may have different features.
    """

    model = Blended
    input_option = "learners"
    outputs = {"weights": "A table of each `learner` and its `weight`."}

    learners: list[mlw.LearnerRef] = Field(min_length=1, description="The learners to blend.")

    @property
    def _members(self) -> list[mlw.Trainable]:
        return [mlw.learner_of(reference) for reference in self.learners]

    @property
    def releases_gil(self) -> bool:  # type: ignore[override]
        return all(member.releases_gil for member in self._members)

    @cached_property
    def rows(self) -> mlw.Rows:
        first = self._members[0].rows
        features = {f.name: f for member in self._members for f in member.rows.schema.features}
        schema = mlw.Schema(tuple(features.values()), first.schema.targets)
        return mlw.Rows(schema, first.whole, first.positions)

    def weights_for(self, rows: mlw.Rows) -> Array:
        return self._members[0].weights_for(rows)

    def class_costs(self) -> Array | None:
        return self._members[0].class_costs()

    def check(self, checker: mlw.Checker) -> None:
        first = self._members[0]
        for position, (reference, member) in enumerate(
            zip(self.learners, self._members, strict=True)
        ):
            rows, at = member.rows, ("learners", position)
            if not member.can_learn:
                raise mlw.Problem(
                    f"{reference.label} is saved, so no rows can be held out of it", at=at
                )
            if len(rows.schema.targets) != 1:
                raise mlw.Problem(f"{reference.label} must have one target to be blended", at=at)
            aims = [(r.schema.target.name, r.schema.task) for r in (rows, first.rows)]
            if aims[0] != aims[1] or not rows.whole.frame.equals(first.rows.whole.frame):
                message = f"{reference.label} has other rows or targets than the first learner"
                raise mlw.Problem(message, "give all the same `data`, `target` and `task`", at=at)
            if not np.array_equal(member.weights_for(rows), first.weights_for(first.rows)):
                message = f"{reference.label} weighs the rows otherwise than the first learner"
                raise mlw.Problem(message, "give all the same `weight` and `costs`", at=at)

    def fit(self, rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> Blended:
        rows, weights = rows.take(weights > 0), weights[weights > 0]
        held, answers = mlw.learning.held_out_answers(
            self._answers, rows, weights, _FOLDS, _ENOUGH_HELD_OUT, rng, self.releases_gil
        )
        shares = np.full(len(self.learners), 1 / len(self.learners))
        if len(held):
            shares = _best_shares(answers, rows.take(held), weights[held])
        kept = [reference for reference, share in zip(self.learners, shares, strict=True) if share]
        return Blended(list(map(partial(_fitted, rows, weights, rng), kept)), shares)

    def _answers(
        self, rows: mlw.Rows, weights: Array, held: mlw.Rows, rng: np.random.Generator
    ) -> Array:
        """Of shape (rows, learners, classes or 1)."""
        members = map(partial(_fitted, rows, weights, rng), self.learners)
        return np.stack([_answers_of(member, held) for member in members], axis=1)

    def outputs_of(self, model: Blended, rows: mlw.Rows) -> dict[str, Any]:
        names = [reference.title for reference in self.learners]
        return {"weights": mlw.Table({"learner": names, "weight": model.shares})}

    def summary(self, result: mlw.Result) -> Iterable[mlw.View]:
        return [mlw.Listing(result["weights"], rows=30)]


def _fitted(
    rows: mlw.Rows, weights: Array, rng: np.random.Generator, reference: mlw.BlockRef
) -> mlw.Fitted:
    learner = mlw.learner_of(reference)
    with reference.blamed(), mlw.current_context().quietly():
        return learner.fitted_on(
            mlw.Rows(learner.rows.schema, rows.whole, rows.positions), weights, rng
        )


def _answers_of(member: mlw.Fitted, rows: mlw.Rows) -> Array:
    """Probabilities, a vote for one class, or a column of numbers; NaN where it has no answer."""
    rows = mlw.Rows(member.schema, rows.whole, rows.positions)
    if member.schema.task == "regress":
        return member.predict_encoded(rows)[0][:, None]
    chances = member.probabilities_for(rows)
    if chances is None:
        chances = member.predict_encoded(rows)[0][:, None] == np.arange(len(member.classes))
    return np.where(chances.sum(axis=1, keepdims=True) > 0, chances, np.nan)


def _best_shares(answers: Array, rows: mlw.Rows, weights: Array) -> Array:
    """Those with the least log loss or squared error. No answer counts as the worst one."""
    from scipy.optimize import minimize

    count, weights, regress = (
        answers.shape[1],
        weights / weights.sum(),
        rows.schema.task == "regress",
    )
    if regress:
        terms = answers[:, :, 0] - rows.y[:, None]
        terms = np.where(np.isnan(terms), np.ptp(rows.y), terms)
        terms /= np.sqrt((weights @ terms**2).min()) or 1.0
    else:
        terms = np.nan_to_num(answers[np.arange(len(rows)), :, rows.y]) + _LEAST_CHANCE

    def loss_and_slopes(parts: Array) -> tuple[float, Array]:
        shares = parts / parts.sum()
        mixed = terms @ shares
        losses, slopes = (mixed**2, 2 * mixed) if regress else (-np.log(mixed), -1 / mixed)
        slopes = (weights * slopes) @ terms
        return weights @ losses, (slopes - slopes @ shares) / parts.sum()

    with mlw.learning.one_blas_thread():
        parts = minimize(
            loss_and_slopes,
            np.ones(count),
            jac=True,
            method="L-BFGS-B",
            bounds=[(1e-12, None)] * count,
        ).x
    parts[parts < _LEAST_SHARE * parts.max()] = 0
    return np.asarray(parts / parts.sum())
