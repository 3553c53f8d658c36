"""The `predict` block."""

from collections.abc import Iterable

from pydantic import Field

import mlflowlang as mlw
from mlw_evaluate.reasons import reason_columns


class Predict(mlw.Block):
    """Applies a learner to a table.

    It is a table: the input columns and `prediction`, with `confidence` and
    `probability_<class>` where they have a meaning.
    """

    is_table = True

    learner: mlw.LearnerRef = Field(description="It is trained on all of its rows.")
    data: mlw.Table = Field(description="The rows to predict for.")
    reasons: int = Field(
        0,
        ge=0,
        description="Add so many of the features that moved each answer most, as `reason_1` and "
        "`effect_1` onwards, with `base_value` and `raw_score`.",
    )

    def check(self, checker: mlw.Checker) -> None:
        with checker.at("data"):
            mlw.learner_of(self.learner).require_features(self.data)
        if self.reasons and len(mlw.learner_of(self.learner).rows.schema.targets) != 1:
            checker.error("`reasons` need a learner with one target", at="reasons")

    def run(self, context: mlw.Context) -> mlw.Result:
        fitted = self.learner.result().fitted
        assert fitted is not None
        with mlw.located("data"):
            rows = fitted.rows_of(self.data)
        training, why = mlw.learner_of(self.learner).rows, {}
        if self.reasons:
            why = reason_columns(fitted, rows, training, self.reasons, context.rng)
        with mlw.located("data"):
            table = fitted.predicted_table(self.data, rows, why)
        for doubt in [*fitted.doubts(rows, self.data), *fitted.drift(rows)]:
            context.warn(doubt, at="data")
        return mlw.Result(table=table.labelled(context.label))

    def summary(self, result: mlw.Result) -> Iterable[mlw.View]:
        assert result.table is not None
        names = result.table.columns
        added = [
            name for name in names[len(self.data.columns) :] if not name.startswith("probability_")
        ]
        shown = [*added, *names[: len(self.data.columns)]]
        return [mlw.Listing(mlw.Table({name: result.table.series(name) for name in shown}), rows=5)]
