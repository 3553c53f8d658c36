"""The `compare` block."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlw_evaluate.baseline import shortfall
from mlw_evaluate.folded import Folded
from mlw_evaluate.folds import Fold
from mlw_evaluate.scores import LOWER_IS_BETTER, NEED_PROBABILITIES, ClassScores, names_for, spread
from mlw_evaluate.trials import cross_validate

Metric = Literal[
    "accuracy", "balanced_accuracy", "precision", "recall", "f1", "auc", "kappa", "cost",
    "log_loss", "brier", "average_precision", "answered_accuracy", "rmse", "mae", "r2",
]  # fmt: skip
_RARE = 0.5
"""A rare class has less than this part of an equal share of the rows."""
_FEWEST_TO_BE_FOUND = 5


class _Measured(NamedTuple):
    score: float = np.nan
    std: float = np.nan
    seconds: float = np.nan
    missed: Sequence[int] = ()
    """The rare classes that it never finds."""
    shortfall: tuple[str, str] | None = None
    auc: float = np.nan


class Compare(Folded):
    """Cross-validates several learners on the same folds, and ranks them.

    They must have the same rows and target. One that fails is ranked last, with no score, and
    the run ends as failed.
    """

    outputs = {
        "scores": "A table, best first: `learner`, `score`, `std` between folds, and `seconds`.",
        "best": "The name of the best learner; the first listed, if they tie.",
        "winner": "That learner as a block, to use as `learner = contest.winner`.",
    }

    learners: list[mlw.LearnerRef] = Field(min_length=1, description="The learners to rank.")
    metric: Metric | None = Field(
        None, description="By default accuracy; balanced_accuracy if a class is rare; or rmse."
    )

    @property
    def _rows(self) -> mlw.Rows:
        return mlw.learner_of(self.learners[0]).rows

    @property
    def _metric(self) -> str:
        usual = "balanced_accuracy" if self._rare_classes else names_for(self._rows.schema)[0]
        return self.metric or usual

    @property
    def _rare_classes(self) -> set[int]:
        """Those so rare that accuracy would hardly notice a model that never finds them."""
        rows = self._rows
        if len(rows.schema.targets) > 1 or rows.schema.task != "classify":
            return set()
        sizes = np.bincount(rows.y)
        is_rare = sizes < _RARE * len(rows) / np.count_nonzero(sizes)
        return set(np.flatnonzero(is_rare & (sizes >= _FEWEST_TO_BE_FOUND)).tolist())

    def check(self, checker: mlw.Checker) -> None:
        for position, reference in enumerate(self.learners):
            rows, at = mlw.learner_of(reference).rows, ("learners", position)
            self.require_rows(reference, at)
            if rows.schema.task is None:
                raise mlw.Problem(f"{reference.label} has no target to be scored on", at=at)
            if not _same_problem(rows, self._rows):
                message = f"{reference.label} has other rows or targets than the first learner"
                raise mlw.Problem(message, "give all the same `data`, `target` and `task`", at=at)
        if self._metric not in (names := names_for(self._rows.schema)):
            hint = f"choose from {', '.join(names)}"
            checker.error(f'this target has no "{self._metric}"', hint, at="metric")
        self.positive_class(self._rows)
        self.check_folds(self._rows)
        self.reserve(self._rows, len(self._rows))
        self._costs()

    def _costs(self) -> mlw.Array | None:
        """One price list for all, or their costs could not be compared."""
        lists = [mlw.learner_of(reference).class_costs() for reference in self.learners]
        given = [costs for costs in lists if costs is not None]
        if self.metric == "cost" and any((costs != given[0]).any() for costs in given):
            raise mlw.Problem("the learners have different `costs` to be scored by", at="metric")
        return given[0] if given else None

    def run(self, context: mlw.Context) -> mlw.Result:
        folds, names = self.deal(self._rows, context), self._names()
        measured, failures = [_Measured()] * len(names), []
        for position, reference in enumerate(self.learners):
            try:
                measured[position] = self._measure(reference, folds, context)
            except mlw.Problem as problem:
                problem.message = f"`{names[position]}` failed: {problem.message}"
                failures.append(problem.message)
                context.fail(problem)
            if context.step(position + 1, len(names), "learners") and position + 1 < len(names):
                # A score on some of the folds cannot be ranked with those on all of them.
                measured[position] = _Measured() if position else measured[0]
                context.warn("stopped early, so some learners have no score")
                break
        score, std, seconds = np.array([each[:3] for each in measured]).T
        # Unless the user chose the metric, never finding a rare class is worse than any score.
        blind = [len(each.missed) * (self.metric is None) for each in measured]
        sign = 1 if self._metric in LOWER_IS_BETTER else -1
        # Of two that never find it, the one whose probabilities single it out is more use.
        auc = [-each.auc if each.missed else 0 for each in measured]
        order = np.lexsort((auc, sign * score, blind, np.isnan(score)))
        self._warn_about(names[order[0]], measured[order[0]], context)
        table = mlw.Table({"learner": names, "score": score, "std": std, "seconds": seconds})
        best = None if np.isnan(score[order[0]]) else names[order[0]]
        ranking = {"scores": table.take(order), "best": best, "winner": best}
        return mlw.Result(ranking | {"failures": failures})

    def output(self, name: str, result: mlw.Result) -> Any:
        if name != "winner":
            return result[name]
        if result[name] is None:
            raise mlw.Problem("no learner has a score, so there is no winner")
        return self.learners[self._names().index(result[name])]

    def _warn_about(self, name: str, best: _Measured, context: mlw.Context) -> None:
        classes = self._rows.schema.target.categories
        if missed := ", ".join(
            f'"{mlw.text.class_name(classes[code])}"' for code in best.missed[:5]
        ):
            hint = "give the learners `costs` for what they miss"
            context.warn(f"`{name}` ranks first, but never finds {missed}", hint, at="learners")
        elif best.shortfall:
            message, hint = best.shortfall
            context.warn(f"`{name}` ranks first, but {message}", hint, at="learners")

    def _measure(
        self, reference: mlw.BlockRef, folds: list[Fold], context: mlw.Context
    ) -> _Measured:
        trials, seconds = cross_validate(reference, folds, self.leaves_one_row_out, context)
        terms = self.positive_class(self._rows), self._costs()
        each = [trials.scores(*terms, part).of(self._metric) for part in trials.folds()]
        scores = trials.scores(*terms)
        if np.isnan(score := scores.of(self._metric)):
            hint = (
                "it needs probabilities, and two classes"
                if self._metric in NEED_PROBABILITIES
                else None
            )
            message = f"{reference.label} has no {self._metric} on these rows"
            context.warn(message, hint, at="metric")
        first = scores.targets[0]
        unfound = first.never_found() if isinstance(first, ClassScores) else []
        missed = sorted(self._rare_classes.intersection(unfound))
        # A model that finds a rare class may well lose to the majority on accuracy.
        is_plain = context.named and not self._rare_classes
        lack = shortfall(scores, trials.baseline(terms[1])) if is_plain else None
        auc = scores.of("auc") if missed else np.nan
        return _Measured(score, spread(np.array(each)), seconds, missed, lack, auc)

    def _names(self) -> list[str]:
        seen: Counter[str] = Counter()
        names = []
        for title in (reference.title for reference in self.learners):
            seen[title] += 1
            names.append(title if seen[title] == 1 else f"{title} ({seen[title]})")
        return names

    def summary(self, result: mlw.Result) -> Iterator[mlw.View]:
        table = result["scores"]
        yield mlw.Listing(mlw.Table(table.frame.rename({"score": self._metric})), rows=30)
        score, std = table.values("score"), table.values("std")
        if len(table) > 1 and abs(score[0] - score[1]) < std[0]:
            yield mlw.Lines(["The first two differ by less than the spread between folds."])
        if result["failures"]:
            yield mlw.Lines(result["failures"])

    def figures(self, result: mlw.Result) -> Iterable[mlw.Figure]:
        table = result["scores"].take(~np.isnan(result["scores"].values("score")))
        names, scores = table.series("learner").to_list(), {self._metric: table.values("score")}
        spreads = np.nan_to_num(table.values("std"))
        return [mlw.Bars("Learners compared", self._metric, names, scores, spreads)] * bool(names)


def _same_problem(rows: mlw.Rows, other: mlw.Rows) -> bool:
    """Tables may differ, as when one has derived features, if their targets agree row by row."""
    return len(rows.schema.targets) == len(other.schema.targets) and all(
        mine.categories == theirs.categories
        and np.array_equal(rows.column(mine), other.column(theirs))
        for mine, theirs in zip(rows.schema.targets, other.schema.targets, strict=True)
    )
