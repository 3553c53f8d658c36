"""From rows to boosted trees: how many of each size, and then the trees themselves."""

import itertools
import math

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.boosting import defaults
from mlw_trees.boosting.booster import Booster, Inputs, finished
from mlw_trees.boosting.layout import Settings
from mlw_trees.boosting.objective import Objective
from mlw_trees.boosting.options import BoostedModel, BoostingOptions

_FOLDS, _ENOUGH_HELD_OUT = 5, 2_000
_FEWEST_TO_VALIDATE, _ROUNDS_UNVALIDATED = 20, 100
_LONGEST_PATH = 100
"""The most rounds, times the rate."""
_LEAST_PROGRESS = 1e-3
_CELLS_AT_ONCE = 20_000_000


class _Search:
    """One candidate on every fold, with the held-out scores of its best round so far."""

    def __init__(
        self, boosters: list[Booster], held: list[Array], objective: Objective, weights: Array
    ) -> None:
        self.boosters, self.held, self.objective = boosters, held, objective
        self.rows = np.concatenate(held)
        self.weights = weights[self.rows] / weights[self.rows].sum()
        self.settings = boosters[0].settings
        self.least, self.rounds = math.inf, 0
        self.review()

    def loss_of(self, scores: Array) -> float:
        return float((self.objective.losses(scores, self.rows) * self.weights).sum())

    def review(self) -> None:
        pairs = zip(self.boosters, self.held, strict=True)
        scores = np.hstack([booster.work.scores[:, held] for booster, held in pairs])
        if (loss := self.loss_of(scores)) < self.least * (1 - _LEAST_PROGRESS):
            self.least, self.rounds, self.scores = loss, self.boosters[0].rounds, scores

    def next_rounds(self) -> int:
        """0 once it has gone well past its best round."""
        done, rate = self.boosters[0].rounds, max(self.settings.rate, 0.005)
        if done >= min(1.25 * self.rounds + 2 / rate, _LONGEST_PATH / rate):
            return 0
        return math.ceil(max(0.5 / rate, done / 8))


def learn(
    options: BoostingOptions, rows: mlw.Rows, weights: Array, rng: np.random.Generator
) -> BoostedModel:
    objective = Objective.of(rows, options.loss or "squared", options.quantile or 0.5)
    inputs = Inputs(rows, objective, options.signs, defaults.bins_for(options, len(rows)), rng)
    candidates = defaults.candidates(options, objective, len(rows))
    plan = [(candidates[-1], options.trees or _ROUNDS_UNVALIDATED, 1.0)]
    if not options.trees and (folds := _folds(options, rows, rng)):
        plan = _planned(inputs, candidates, folds, weights, rng)
    binned, context = inputs.binned(weights), mlw.current_context()
    seeds, wanted = rng.integers(2**63, size=len(plan)).tolist(), [each[1] for each in plan]
    boosters = [
        Booster(binned.sample, objective, settings, seed, keeps=True)
        for (settings, _, _), seed in zip(plan, seeds, strict=True)
    ]
    step = min(max(_CELLS_AT_ONCE // (inputs.by_line.size * objective.scores), 1), 500)
    while True:
        _advance([(b, min(step, n - b.rounds)) for b, n in zip(boosters, wanted, strict=True)])
        if context.step(sum(booster.rounds for booster in boosters), sum(wanted), "trees"):
            break
    trees, gains = finished(boosters, [each[2] for each in plan], inputs, binned)
    return BoostedModel(trees, objective.link, gains)


def _folds(options: BoostingOptions, rows: mlw.Rows, rng: np.random.Generator) -> list[Array]:
    if len(rows) < _FEWEST_TO_VALIDATE:
        return []
    if options.validation is None:
        return mlw.learning.inner_folds(rows, _FOLDS, _ENOUGH_HELD_OUT, rng)
    groups = mlw.learning.originals(rows)
    count = int(groups.max()) + 1
    return [(rng.permutation(count) < options.validation * count)[groups]] * (count > 1)


def _advance(jobs: list[tuple[Booster, int]]) -> None:
    jobs = [job for job in jobs if job[1]]
    operations = sum(5 * booster.sample.by_row.size * rounds for booster, rounds in jobs)
    mlw.current_context().in_threads(lambda job: job[0].advance(job[1]), jobs, operations)


def _planned(
    inputs: Inputs, candidates: list[Settings], folds: list[Array], weights: Array,
    rng: np.random.Generator,
) -> list[tuple[Settings, int, float]]:  # fmt: skip
    """The candidates that are worth keeping, each with its rounds and its share of the answer."""
    objective, context = inputs.objective, mlw.current_context()
    samples = [inputs.binned(weights * ~held).sample for held in folds]
    held, searches = [np.flatnonzero(mask) for mask in folds], []
    for settings in candidates:
        boosters = [
            Booster(s, objective, settings, int(rng.integers(2**63)), False) for s in samples
        ]
        searches.append(_Search(boosters, held, objective, weights))
    for turn in itertools.count(1):
        going = [search for search in reversed(searches) if search.next_rounds()]
        _advance([(booster, s.next_rounds()) for s in going for booster in s.boosters])
        for search in going:
            search.review()
        if context.step(turn, None, "checks on held-out rows", last=not going):
            break
    shares = [1.0]
    if len(searches) == 2:
        first, second = searches
        tried = [0.5, 0.25, 0.75, 0.0, 1.0]
        share = min(tried, key=lambda s: first.loss_of(s * first.scores + (1 - s) * second.scores))
        shares = [share, 1 - share]
    # More rows bear more trees.
    growth = 1 / (1 - folds[0].mean())
    pairs = zip(candidates, searches, shares, strict=True)
    return [(settings, round(s.rounds * growth), share) for settings, s, share in pairs if share]
