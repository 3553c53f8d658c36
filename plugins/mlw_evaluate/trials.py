"""Trains a learner without some rows, and records its answers for them."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_evaluate.folds import Fold
from mlw_evaluate.importance import shuffled_losses
from mlw_evaluate.scores import ClassScores, NumberScores, Scores

_MOST_ROWS_IN_KEPT_MODELS = 1_000_000


@dataclass(frozen=True)
class FoldFinished(mlw.Event):
    name = "evaluate.fold"
    learner: str
    repeat: int
    fold: int
    rows: int


class Trial(NamedTuple):
    """The answers for some held-out rows. Lists have an item for each target."""

    repeat: int
    fold: int | Array
    positions: Array
    predicted: list[Array]
    guesses: list[Array]
    """The majority or the mean of the training rows."""
    chances: Array | Callable[[], Array | None] | None
    shuffled_losses: Array | None = None


class Trials:
    """Every trial of one learner, end to end."""

    def __init__(self, rows: mlw.Rows, trials: list[Trial], learned_from: mlw.Rows) -> None:
        self.schema = rows.schema
        self.trials = trials
        self.learned_from = learned_from
        self.held = rows.take(np.concatenate([trial.positions for trial in trials]))
        self.predicted = _joined([trial.predicted for trial in trials])
        self._truths = [_truth(self.held, target) for target in self.schema.targets]
        self.truth = [truth for truth, _ in self._truths]

    def classes(self, target: int = 0) -> list[object]:
        """Those of the training table, then any that only the held-out rows have."""
        return self._truths[target][1]

    @cached_property
    def chances(self) -> Array | None:
        parts = [t.chances() if callable(t.chances) else t.chances for t in self.trials]
        given = [part for part in parts if part is not None]
        return np.concatenate(given) if len(given) == len(parts) else None

    def each_row(self, field: str) -> Array:
        """The "repeat" or the "fold" of each answer."""
        parts = [np.broadcast_to(getattr(t, field), len(t.positions)) for t in self.trials]
        return np.concatenate(parts)

    def folds(self) -> list[slice]:
        changes = (np.diff(self.each_row("fold")) != 0) | (np.diff(self.each_row("repeat")) != 0)
        edges = [0, *(np.flatnonzero(changes) + 1).tolist(), len(self.held)]
        return list(map(slice, edges, edges[1:]))

    def scores(
        self, positive: int | None, costs: Array | None, part: slice = slice(None)
    ) -> Scores:
        return self._scores(self.predicted, positive, costs, part)

    def baseline(self, costs: Array | None = None) -> Scores:
        return self._scores(_joined([t.guesses for t in self.trials]), None, costs, slice(None))

    def _scores(
        self, answers: list[Array], positive: int | None, costs: Array | None, part: slice
    ) -> Scores:
        def chances() -> Array | None:
            return None if self.chances is None else self.chances[part]

        targets: list[ClassScores | NumberScores] = []
        for n, target in enumerate(self.schema.targets):
            pair = self.truth[n][part], answers[n][part]
            if target.categorical:
                count, prices = len(self.classes(n)), None if n else costs
                targets.append(ClassScores(*pair, count, chances, positive, prices))
            else:
                targets.append(NumberScores(*pair, partial(self.learned_from.column, target)))
        return Scores(targets)


def cross_validate(
    reference: mlw.BlockRef,
    folds: list[Fold],
    one_out: bool,
    context: mlw.Context,
    shuffles: bool = False,
) -> tuple[Trials, float]:
    """The trials, and the seconds that they took."""
    rows, started = mlw.learner_of(reference).rows, time.perf_counter()
    trials = _in_one_pass(reference, folds[0].assigned) if one_out else []
    if trials:
        # One pass would let a row see its copies, so those folds are trained in the usual way.
        folds = [folds[at] for at in np.flatnonzero(np.bincount(folds[0].assigned) > 1)]
    for done, trial in enumerate(_each_fold(reference, folds, shuffles, context), 1):
        trials.append(trial)
        if context.listening:
            place = trial.repeat + 1, int(trial.fold) + 1
            context.emit(FoldFinished(reference.title, *place, len(trial.positions)))
        if context.step(done, len(folds), "folds", reference.title) and done < len(folds):
            context.warn(f"stopped early, so scored on {done} of {len(folds)} folds")
            break
    return Trials(rows, trials, rows), time.perf_counter() - started


def answers(fitted: mlw.Fitted, training: mlw.Rows, held: mlw.Rows, lazy: bool) -> Trial:
    """If `lazy`, the model is kept so that probabilities cost nothing unless they are read."""
    chances = partial(fitted.probabilities_for, held) if _keeps_chances(held) else lambda: None
    guesses = [np.full(len(held), _guess(training, target)) for target in held.schema.targets]
    predicted = fitted.predict_encoded(held)
    return Trial(0, 0, np.arange(len(held)), predicted, guesses, chances if lazy else chances())


def _each_fold(
    reference: mlw.BlockRef, folds: list[Fold], shuffles: bool, context: mlw.Context
) -> Iterator[Trial]:
    learner = mlw.learner_of(reference)
    rows, here = learner.rows, context.workers == 1
    lazy = here and not context.named and len(rows) * len(folds) <= _MOST_ROWS_IN_KEPT_MODELS
    work = partial(_hold_out, reference, reference.seed, lazy, shuffles)
    threads = context.threads_for(mlw.learning.fitting_operations(rows))
    if here and learner.releases_gil and threads > 1:
        step = 3 * threads
        for start in range(0, len(folds), step):
            yield from context.in_threads(work, folds[start : start + step])
    else:
        yield from context.map(work, folds)


def _hold_out(reference: mlw.BlockRef, seed: int, lazy: bool, shuffles: bool, fold: Fold) -> Trial:
    learner, positions = mlw.learner_of(reference), fold.held()
    training = learner.rows.take(fold.training())
    with reference.blamed():
        rng, held = (
            np.random.default_rng([seed, fold.repeat, fold.number]),
            learner.rows.take(positions),
        )
        fitted = learner.train(training, rng)
        trial = answers(fitted, training, held, lazy)
        if shuffles:
            trial = trial._replace(shuffled_losses=shuffled_losses(fitted, held, rng))
    return trial._replace(repeat=fold.repeat, fold=fold.number, positions=positions)


def _in_one_pass(reference: mlw.BlockRef, assigned: Array) -> list[Trial]:
    """The answers for the rows that have a fold to themselves, if the learner can give them."""
    learner = mlw.learner_of(reference)
    if learner.class_costs() is not None and not learner.weighs_by_costs:
        return []
    with reference.blamed():
        given = learner.leave_one_out()
    if given is None:
        return []
    predicted, chances = given if isinstance(given, tuple) else (given, None)
    rows, alone = learner.rows, np.flatnonzero(np.bincount(assigned)[assigned] == 1)
    guesses = [_guesses_without_each(rows, target)[alone] for target in rows.schema.targets]
    each = [part[alone] for part in (predicted if isinstance(predicted, list) else [predicted])]
    chances = chances if _keeps_chances(rows) else None
    trial = Trial(
        0, assigned[alone], alone, each, guesses, None if chances is None else chances[alone]
    )
    return [trial] if len(alone) else []


def _keeps_chances(rows: mlw.Rows) -> bool:
    """With very many classes, the probabilities would take far more memory than all else."""
    return len(rows.schema.target.categories) <= mlw.learning.MOST_LISTED_CLASSES


def _guess(rows: mlw.Rows, target: mlw.Variable) -> np.number:
    known = rows.column(target)
    guess: np.number = np.bincount(known).argmax() if target.categorical else known.mean()
    return guess


def _guesses_without_each(rows: mlw.Rows, target: mlw.Variable) -> Array:
    known = rows.column(target)
    if not target.categorical:
        return np.asarray((known.sum() - known) / (len(known) - 1))
    sizes = np.bincount(known)
    majority = sizes.argmax()
    sizes[majority] -= 1
    return np.where(known == majority, sizes.argmax(), majority)


def _truth(rows: mlw.Rows, target: mlw.Variable) -> tuple[Array, list[object]]:
    truth = rows.column(target)
    if not target.categorical or not (new := truth == mlw.UNSEEN).any():
        return truth, target.categories
    codes, values = rows.take(new).table.codes(target.name)
    truth = truth.copy()
    truth[new] = len(target.categories) + codes
    return truth, [*target.categories, *values]


def _joined(parts: list[list[Array]]) -> list[Array]:
    return [np.concatenate(column) for column in zip(*parts, strict=True)]
