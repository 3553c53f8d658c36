"""Models that add up a raw score, and turn it into an answer."""

from abc import abstractmethod
from typing import Literal

import numpy as np

from mlflowlang.sdk import exporting
from mlflowlang.sdk.models import Costs, Effects, Model
from mlflowlang.tables.columns import Array
from mlflowlang.tables.rows import Rows
from mlflowlang.tables.schema import Schema

Link = Literal["identity", "exp", "logistic", "softmax", "shares"]
"""How scores become an answer. "logistic" has one score, the log odds of the second class, and
"shares" are probabilities already."""


class ScoredModel(Model):
    """From its raw scores it gets `predict`, `probabilities`, reasons and both exports."""

    formats = ("python", "sql")
    link: Link

    @abstractmethod
    def scores(self, rows: Rows) -> Array:
        """Of shape (rows, scores)."""

    @abstractmethod
    def score_effects(self, rows: Rows, score: int) -> tuple[float, Array]:
        """The base value of one score, and its Shapley values, of shape (rows, features)."""

    @abstractmethod
    def sql_scores(self, schema: Schema) -> list[str]:
        """An expression for each score, which reads features by `exporting.sql_column`."""

    @abstractmethod
    def python_scores(self, schema: Schema) -> str:
        """Code that defines `_scores(row)`. It may call `_number(row, column)`."""

    def predict(self, rows: Rows) -> Array:
        answers = linked(self.scores(rows), self.link)
        return answers[:, 0] if self.link in ("identity", "exp") else exporting.likeliest(answers)

    def probabilities(self, rows: Rows) -> Array | None:
        return None if self.link in ("identity", "exp") else linked(self.scores(rows), self.link)

    def effects(self, rows: Rows, classes: Array) -> Effects:
        signs = np.where((self.link == "logistic") & (classes == 0), -1.0, 1.0)
        scores = classes * (self.link != "logistic")
        found = Effects.by_score(self.score_effects, rows, scores)
        return Effects(found.base * signs, found.effects * signs[:, None])

    def export(self, format: str, schema: Schema, table: str) -> str | None:
        return self.export_with_costs(format, schema, table, None)

    def export_with_costs(
        self, format: str, schema: Schema, table: str, costs: Costs | None
    ) -> str | None:
        if format == "sql":
            return exporting.sql_query(self.sql_scores(schema), self.link, schema, table, costs)
        if format == "python":
            return exporting.python_module(self.python_scores(schema), self.link, schema, costs)
        return None

    def link_fits(self, schema: Schema, scores: int) -> bool:
        """For `fits`: whether so many scores, through its link, give this target."""
        if len(schema.targets) != 1:
            return False
        classes = len(schema.target.categories)
        if not schema.target.categorical:
            return self.link in ("identity", "exp") and scores == 1
        if self.link == "logistic":
            return (classes, scores) == (2, 1)
        return self.link in ("softmax", "shares") and scores == classes


def linked(scores: Array, link: Link) -> Array:
    """Raw scores of shape (rows, scores), as probabilities or as one column of numbers."""
    if link == "logistic":
        odds = np.exp(np.clip(scores, -exporting.LARGEST_POWER, exporting.LARGEST_POWER))
        return np.asarray(np.hstack([np.ones_like(odds), odds]) / (1 + odds))
    if link == "softmax":
        powers = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(powers / powers.sum(axis=1, keepdims=True))
    return np.exp(np.minimum(scores, exporting.LARGEST_POWER)) if link == "exp" else scores
