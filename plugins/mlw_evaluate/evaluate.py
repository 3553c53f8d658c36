"""The `evaluate` block."""

from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlw_evaluate import decisions, details, views
from mlw_evaluate.baseline import shortfall
from mlw_evaluate.folded import Folded
from mlw_evaluate.holding_out import Sides, kept_apart
from mlw_evaluate.importance import importance_table, shuffled_losses
from mlw_evaluate.scores import FOR_CLASSES, FOR_NUMBERS, ClassScores, names_for
from mlw_evaluate.trials import Trials, answers, cross_validate


class Evaluate(Folded):
    """Scores a learner on rows that it has not seen: a test table, or each fold in turn.

    Scores are over all held-out rows together. Precision, recall, f1 and auc are about the
    rarer of two classes, or are means over more, unless `positive` names one. A row with no answer
    counts as a miss.
    """

    outputs = {
        **FOR_CLASSES,
        **FOR_NUMBERS,
        "baseline": "The accuracy of always guessing the majority, or the rmse of the mean.",
        "coverage": "The share of held-out rows that got an answer.",
        "confusion": "A matrix of counts, actual by predicted, in the order of `classes`.",
        "classes": "A table of each class's rows, precision, recall and f1.",
        "targets": "With several targets, a table of the scores of each.",
        "folds": "A table of each fold's scores.",
        "predictions": "A table of each held-out row's number, actual value and prediction.",
        **decisions.OUTPUTS,
        "importance": "With `importance`, a table of how far shuffling each `feature` raises the "
        "log loss, the rmse or, without probabilities, the share of misses.",
    }

    learner: mlw.LearnerRef = Field(description="The learner to score.")
    test: mlw.Table | None = Field(None, description="Score on this table instead of on folds.")
    importance: bool = Field(False, description="Add the `importance` table.")

    @cached_property
    def _rows(self) -> mlw.Rows:
        """For a saved model the test rows stand in, to settle the baseline and the rarer class."""
        learner = mlw.learner_of(self.learner)
        if learner.can_learn or self.test is None or not learner.rows.schema.targets:
            return learner.rows
        with mlw.located("test"):
            rows = self._test_rows(self.test)
            is_known = (rows.y != mlw.UNSEEN) | (rows.schema.task == "regress")
            if not is_known.any():
                raise mlw.Problem(f"{self.test.label} has no class that the model knows")
        return rows.take(is_known)

    def check(self, checker: mlw.Checker) -> None:
        rows = self._rows
        if rows.schema.task is None:
            raise mlw.Problem(f"{self.learner.label} has no target to be scored on", at="learner")
        self.positive_class(rows)
        self.reserve(rows, len(rows if self.test is None else self.test))
        if self.importance and (self.leaves_one_row_out or len(rows.schema.targets) > 1):
            message = "`importance` needs one target, and several held-out rows to shuffle"
            checker.error(message, at="importance")
        if self.test is None:
            self.require_rows(self.learner, "learner")
            self.check_folds(rows)
            return
        for option in ("folds", "group_by", "order_by"):
            if option in self.model_fields_set and getattr(self, option) is not None:
                checker.error(f"`{option}` is for cross-validation, so not for `test`", at=option)
        with checker.at("test"):
            self._test_rows(self.test)

    def spreads_work(self) -> bool:
        return self.test is None

    def lacks(self, output: str) -> str | None:
        schema = self._rows.schema
        several = len(schema.targets) > 1
        if output in ("confusion", "classes", "targets") and several != (output == "targets"):
            return f"its learner has {mlw.text.counted(len(schema.targets), 'target')}"
        is_vast = len(schema.target.categories) > mlw.learning.MOST_LISTED_CLASSES
        if output == "confusion" and is_vast:
            return f"it has more than {mlw.learning.MOST_LISTED_CLASSES:,} classes; see `classes`"
        if output == "importance" and not self.importance:
            return "it needs `importance = true`"
        if output in decisions.OUTPUTS and several:
            return f"its learner has {len(schema.targets)} targets"
        is_of_one_class = output in decisions.ABOUT_POSITIVE and schema.task == "classify"
        if is_of_one_class and self.positive_class(self._rows) is None:
            return "it needs `positive`, unless there are two classes"
        like = "accuracy" if output in ("confusion", "classes", *decisions.OUTPUTS) else output
        if like in FOR_CLASSES | FOR_NUMBERS and like not in names_for(schema):
            if like in FOR_CLASSES:
                return "its learner regresses, which gives `rmse`, `mae` and `r2`"
            return 'its learner classifies; give it `task = "regress"` to predict a number'
        return None

    def run(self, context: mlw.Context) -> mlw.Result:
        if self.test is None:
            folds = self.deal(self._rows, context)
            trials, _ = cross_validate(
                self.learner, folds, self.leaves_one_row_out, context, self.importance
            )
        else:
            trials = self._tested(self.test, context)
        positive = self.positive_class(self._rows)
        costs = mlw.learner_of(self.learner).class_costs()
        scores, names = trials.scores(positive, costs), names_for(trials.schema)
        outputs: dict[str, Any] = {n: partial(scores.of, n) for n in [*names, "coverage"]}
        outputs["baseline"] = lambda: trials.baseline().of(names[0])
        outputs["folds"] = partial(details.folds_table, trials, positive, costs)
        outputs["predictions"] = partial(details.predictions_table, trials)
        if len(scores.targets) > 1:
            outputs["targets"] = partial(details.targets_table, trials, scores)
        elif isinstance(only := scores.targets[0], ClassScores):
            if only.classes <= mlw.learning.MOST_LISTED_CLASSES:
                outputs["confusion"] = only.confusion
            outputs["classes"] = partial(details.classes_table, trials, only)
            outputs["roc"] = partial(details.roc_points, trials, only)
            for name, table in decisions.TABLES.items():
                if not self.lacks(name):
                    outputs[name] = partial(table, only)
        if self.importance:
            losses = [t.shuffled_losses for t in trials.trials if t.shuffled_losses is not None]
            sizes = [len(trial.positions) for trial in trials.trials]
            outputs["importance"] = importance_table(trials.schema, losses, sizes)
        is_judged = context.named and not mlw.learner_of(self.learner).aims_elsewhere
        if is_judged and (found := shortfall(scores, trials.baseline(costs))):
            context.warn(f"{self.learner.label} {found[0]}", found[1], at="learner")
        return mlw.Result(outputs)

    def _test_rows(self, test: mlw.Table) -> mlw.Rows:
        rows = mlw.learner_of(self.learner).labelled_rows_of(test).labelled()
        if not len(rows):
            raise mlw.Problem(f"{test.label} has no row with a target to be scored on")
        for target in rows.schema.targets:
            if np.isinf(rows.column(target)).any():
                raise mlw.Problem(f'the target "{target.name}" has an infinite value')
        return rows

    def _tested(self, test: mlw.Table, context: mlw.Context) -> Trials:
        learner, labelled, trials = mlw.learner_of(self.learner), self._test_rows(test), []
        sides = (
            kept_apart(learner.rows, labelled) if learner.can_learn else Sides(self._rows, labelled)
        )
        training, held, remark, is_training_table = sides
        for repeat in range(self.repeats):
            # The block's own result may hold more than its rows gave, such as a case store.
            is_own = repeat == 0 and learner.is_repeatable() and training is learner.rows
            fitted = self.learner.result().fitted if is_own else None
            seed = [self.learner.seed, repeat] if repeat else self.learner.seed
            with self.learner.blamed(), context.quietly():
                fitted = fitted or learner.train(training, np.random.default_rng(seed))
                trial = answers(fitted, training, held, lazy=self.repeats == 1)
                if self.importance:
                    rng = np.random.default_rng([context.seed, repeat])
                    trial = trial._replace(shuffled_losses=shuffled_losses(fitted, held, rng))
            trials.append(trial._replace(repeat=repeat))
            context.progress(repeat + 1, self.repeats, "repeats")
        tested = Trials(held, trials, training)
        own = ", the ones it learned from, which flatters it" * is_training_table
        context.note(f"on {mlw.text.counted(len(held), 'row')} of {test.label}{own}")
        if remark:
            context.note(remark)
        if unlabelled := len(test) - len(labelled):
            context.note(f"left out {mlw.text.counted(unlabelled, 'row')} without a target")
        for doubt in fitted.doubts(held, test) if fitted and not context.inner else ():
            context.warn(doubt, at="test")
        if new := tested.classes()[len(held.schema.target.categories) :]:
            named = ", ".join(f'"{mlw.text.class_name(value)}"' for value in new[:5])
            context.warn(
                f"training never saw these classes, so they are missed: {named}", at="test"
            )
        return tested

    def summary(self, result: mlw.Result) -> Iterable[mlw.View]:
        schema, code = self._rows.schema, self.positive_class(self._rows)
        positive = None if code is None else mlw.text.class_name(schema.target.categories[code])
        return views.summary(result, schema, positive)

    def explanation(self, result: mlw.Result) -> Iterable[mlw.View]:
        return [mlw.Listing(result["folds"], "Each fold", 30)] if len(result["folds"]) > 1 else []

    def figures(self, result: mlw.Result) -> Iterable[mlw.Figure]:
        return views.figures(result, self._rows.schema)
