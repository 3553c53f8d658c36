"""The `solve` block."""

from collections.abc import Iterable

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlw_cbr.cbr import Cbr
from mlw_cbr.model import CaseBase


class Solve(mlw.Block):
    """Answers each query with a `cbr` block.

    It is a table: the query's columns, the solution, `similarity`, `cases`, `similarities` and
    `status`.
    """

    is_table = True

    reasoner: mlw.BlockRef = Field(description="A `cbr` block.")
    queries: mlw.Table = Field(description="One problem in each row; it may omit attributes.")

    def check(self, checker: mlw.Checker) -> None:
        if not isinstance(self.reasoner.block, Cbr):
            checker.error(
                f"expected a `cbr` block, but this is {self.reasoner.label}", at="reasoner"
            )

    def run(self, context: mlw.Context) -> mlw.Result:
        fitted = self.reasoner.result().fitted
        assert fitted
        base = fitted.model
        assert isinstance(base, CaseBase)
        with mlw.located("queries"):
            similarities, cases = base.retrieve(fitted.rows_of(self.queries))
        found = cases >= 0
        columns = {
            t.name: t.decode(base.reuse(similarities, cases, t)) for t in base.schema.targets
        }
        added = {
            "similarity": similarities[:, 0],
            "cases": [base.numbers[row[kept]] for row, kept in zip(cases, found, strict=True)],
            "similarities": [row[kept] for row, kept in zip(similarities, found, strict=True)],
            "status": np.where(found[:, 0], "proposed", "no_match").astype(object),
        }
        table = mlw.Table(self.queries.with_columns(columns | added).frame, context.label)
        nearest = base.cases.take(cases[:1][found[:1]])
        return mlw.Result({"nearest": nearest, "scores": similarities[:1][found[:1]]}, table=table)

    def summary(self, result: mlw.Result) -> Iterable[mlw.View]:
        assert result.table is not None
        schema = mlw.learner_of(self.reasoner).rows.schema
        targets, features = ([v.name for v in part] for part in (schema.targets, schema.features))
        answers = result.table.frame.select(
            *targets, "status", *[f for f in features if f in result.table.columns]
        )
        nearest = {name: result["nearest"].series(name) for name in targets + features}
        cases = mlw.Table({"similarity": result["scores"], **nearest})
        return [
            mlw.Listing(mlw.Table(answers)),
            mlw.Listing(cases, "Nearest cases to the first query"),
        ]
