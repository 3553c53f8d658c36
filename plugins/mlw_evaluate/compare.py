"""The `compare` block."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlw_evaluate.folded import Folded
from mlw_evaluate.folds import Fold
from mlw_evaluate.scores import LOWER_IS_BETTER, names_for, spread
from mlw_evaluate.trials import cross_validate

Metric = Literal[
    "accuracy", "balanced_accuracy", "precision", "recall", "f1", "auc", "kappa", "cost",
    "rmse", "mae", "r2",
]  # fmt: skip


class Compare(Folded):
    """Cross-validates several learners on the same folds, and ranks them.

    They must have the same rows and target. One that fails is ranked last, with no score, and
    the run ends as failed.
    """

    outputs = {
        "scores": "A table, best first: `learner`, `score`, `std` between folds, and `seconds`.",
        "best": "The name of the best learner; the first listed, if they tie.",
    }

    learners: list[mlw.LearnerRef] = Field(min_length=1, description="The learners to rank.")
    metric: Metric | None = Field(None, description="By default accuracy, or rmse for numbers.")

    @property
    def _rows(self) -> mlw.Rows:
        return mlw.learner_of(self.learners[0]).rows

    @property
    def _metric(self) -> str:
        return self.metric or names_for(self._rows.schema)[0]

    def check(self, checker: mlw.Checker) -> None:
        for position, reference in enumerate(self.learners):
            rows, at = mlw.learner_of(reference).rows, ("learners", position)
            if rows.schema.task is None:
                raise mlw.Problem(f"{reference.label} has no target to be scored on", at=at)
            if not _same_problem(rows, self._rows):
                message = f"{reference.label} has other rows or targets than the first learner"
                raise mlw.Problem(message, "give all the same `data`, `target` and `task`", at=at)
        if self._metric not in (names := names_for(self._rows.schema)):
            hint = f"choose from {', '.join(names)}"
            checker.error(f'this target has no "{self._metric}"', hint, at="metric")
        self.positive_class(self._rows.schema)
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
        measured, failures = np.full((len(names), 3), np.nan), []
        for position, reference in enumerate(self.learners):
            try:
                measured[position] = self._measure(reference, folds, context)
            except mlw.Problem as problem:
                problem.message = f"`{names[position]}` failed: {problem.message}"
                failures.append(problem.message)
                context.fail(problem)
            if position + 1 < len(names) and context.stopping:
                # A score on some of the folds cannot be ranked with those on all of them.
                measured[position if position else 1 :] = np.nan
                context.warn("stopped early, so some learners have no score")
                break
        score, std, seconds = measured.T
        order = np.argsort(score if self._metric in LOWER_IS_BETTER else -score, kind="stable")
        table = mlw.Table({"learner": names, "score": score, "std": std, "seconds": seconds})
        best = None if np.isnan(score[order[0]]) else names[order[0]]
        return mlw.Result({"scores": table.take(order), "best": best, "failures": failures})

    def _measure(
        self, reference: mlw.BlockRef, folds: list[Fold], context: mlw.Context
    ) -> tuple[float, float, float]:
        trials, seconds = cross_validate(reference, folds, self.leaves_one_row_out, context)
        terms = self.positive_class(trials.schema), self._costs()
        each = [trials.scores(*terms, part).of(self._metric) for part in trials.folds()]
        if np.isnan(score := trials.scores(*terms).of(self._metric)):
            hint = "it needs probabilities, and two classes" if self._metric == "auc" else None
            message = f"{reference.label} has no {self._metric} on these rows"
            context.warn(message, hint, at="metric")
        return score, spread(np.array(each)), seconds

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
