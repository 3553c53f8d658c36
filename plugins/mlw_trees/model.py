"""A tree as a model: with its rules and its exports."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlw_trees import drawing, to_python, to_sql
from mlw_trees.ensemble.structure import Trees
from mlw_trees.layout import WEIGHT
from mlw_trees.rules import Wording
from mlw_trees.structure import TreeStructure


class TreeModel(TreeStructure):
    formats = ("rules", "python", "sql", "dot")

    def details(self, rows: mlw.Rows) -> dict[str, Any]:
        reached, width = self.reached(rows).astype(np.int64), self.tallies.shape[1]
        answers = 0 if self.regress else self.predict(rows)
        cases, case_of = np.unique(reached * width + answers, return_inverse=True)
        texts = Wording(self, rows.schema).deciding([divmod(c, width) for c in cases.tolist()])
        return {"rule": pl.Series(texts, dtype=pl.String).gather(case_of)}

    def effects(self, rows: mlw.Rows, classes: mlw.Array) -> mlw.Effects:
        values = self.answers[:, None] if self.regress else self.chances
        spans = np.array([0, len(self.nodes)]), np.zeros(1, np.int64)
        numbers = (
            np.ascontiguousarray(values),
            self.tallies[:, WEIGHT].copy(),
            np.zeros(values.shape[1]),
        )
        trees = Trees(self.nodes, self.codes, *spans, *numbers, [], [])
        return mlw.Effects.by_score(
            partial(trees.shapley, shares_gaps=self.shares_gaps), rows, classes
        )

    def export(self, format: str, schema: mlw.Schema, table: str) -> str:
        return self.export_with_costs(format, schema, table, None)

    def export_with_costs(
        self, format: str, schema: mlw.Schema, table: str, costs: mlw.Costs | None
    ) -> str:
        match format:
            case "python":
                return to_python.module(self, schema, costs)
            case "sql":
                return to_sql.query(self, schema, table, costs)
            case "dot":
                return drawing.dot(self, schema)
        return "".join(f"{rule}\n" for rule in Wording(self, schema).rules())
