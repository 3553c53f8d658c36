"""The `predict` block."""

from collections.abc import Iterable

from pydantic import Field

import mlflowlang as mlw


class Predict(mlw.Block):
    """Applies a learner to a table.

    It is a table: the input columns and `prediction`, with `confidence` and
    `probability_<class>` where they have a meaning.
    """

    is_table = True

    learner: mlw.LearnerRef = Field(description="It is trained on all of its rows.")
    data: mlw.Table = Field(description="The rows to predict for.")

    def check(self, checker: mlw.Checker) -> None:
        with checker.at("data"):
            mlw.learner_of(self.learner).require_features(self.data)

    def run(self, context: mlw.Context) -> mlw.Result:
        fitted = self.learner.result().fitted
        assert fitted is not None
        with mlw.located("data"):
            rows = fitted.rows_of(self.data)
            table = fitted.predicted_table(self.data, rows)
        for doubt in fitted.doubts(rows, self.data):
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
