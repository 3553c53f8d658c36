"""A weighted sum of the columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array

_PYTHON = """

def _scores(row):
    scores = list(INTERCEPTS)
    for column, centre, fill, slopes in NUMBERS:
        value = _number(row, column)
        value = fill if value is None else value
        scores = [score + slope * (value - centre) for score, slope in zip(scores, slopes)]
    for column, terms in CATEGORIES.items():
        if row[column] in terms:
            scores = [score + term for score, term in zip(scores, terms[row[column]])]
    return scores
"""
_DAYS = "(EXTRACT(EPOCH FROM CAST({} AS TIMESTAMP)) / 86400e0)"


@dataclass
class LinearModel(mlw.ScoredModel):
    scaler: mlw.Scaler
    slopes: Array
    """Of shape (the scaler's columns, scores)."""
    intercepts: Array
    means: Array
    """Of the scaler's columns, in training."""
    link: mlw.Link
    l2: float

    def scores(self, rows: mlw.Rows) -> Array:
        return np.asarray(design_of(self.scaler, rows) @ self.slopes + self.intercepts)

    def score_effects(self, rows: mlw.Rows, score: int) -> tuple[float, Array]:
        (columns, values), slopes = self.scaler.sparse(rows), self.slopes[:, score]
        usual = np.bincount(self.scaler.feature, slopes * self.means, len(rows.schema.features))
        effects = values * np.append(slopes, 0)[columns] - usual
        return float(self.intercepts[score] + usual.sum()), effects

    def coefficients(self, schema: mlw.Schema) -> mlw.Table:
        """In the columns' own units."""
        slopes = self.slopes / self.scaler.spread[:, None]
        numbers = np.vstack([self.intercepts - self.scaler.centre @ slopes, slopes])
        names, classes = ["(intercept)", *self.scaler.names], schema.target.categories
        columns: dict[str, Any] = {"feature": names * numbers.shape[1]}
        if classes:
            about = classes[-numbers.shape[1] :]
            columns["class"] = [value for value in about for _ in names]
        return mlw.Table(columns | {"coefficient": numbers.T.ravel()})

    def python_scores(self, schema: mlw.Schema) -> str:
        numbers, categories = self._terms(schema)
        literal = mlw.exporting.python_literal
        listed = "".join(f"    {literal([f.name, *rest])},\n" for f, *rest in numbers)
        return (
            f"INTERCEPTS = {self.intercepts.tolist()}\n"
            f"# Each is a column, its centre, the value for a gap, and its slope in each score.\n"
            f"NUMBERS = [\n{listed}]\n"
            f"CATEGORIES = {literal({f.name: terms for f, terms in categories.items()})}\n{_PYTHON}"
        )

    def sql_scores(self, schema: mlw.Schema) -> list[str]:
        (numbers, categories), sql, scores = self._terms(schema), mlw.exporting, []
        for score, intercept in enumerate(self.intercepts.tolist()):
            terms = [sql.sql_real(intercept)]
            for feature, centre, fill, slopes in numbers:
                value = f"COALESCE({_sql_number(feature)}, {sql.sql_real(fill)})"
                terms.append(
                    f"{sql.sql_real(slopes[score])} * ({value} - ({sql.sql_real(centre)}))"
                )
            for feature, known in categories.items():
                whens = (
                    f"WHEN {sql.sql_literal(c)} THEN {sql.sql_real(t[score])}"
                    for c, t in known.items()
                )
                terms.append(f"CASE {sql.sql_column(feature)} {' '.join(whens)} ELSE 0 END")
            scores.append(sql.sql_chain(terms, "\n    + "))
        return scores

    def fits(self, schema: mlw.Schema) -> bool:
        width, scores = len(self.scaler.names), len(self.intercepts)
        return (
            (self.scaler.fits(schema) or not width)
            and self.link_fits(schema, scores)
            and mlw.is_floats(self.slopes, width, scores)
            and mlw.is_floats(self.intercepts, scores)
            and mlw.is_floats(self.means, width)
        )

    def _terms(self, schema: mlw.Schema) -> tuple[list[Any], dict[mlw.Variable, dict[Any, Any]]]:
        scaler, numbers = self.scaler, []
        categories: dict[mlw.Variable, dict[Any, Any]] = {}
        for at, slopes in enumerate((self.slopes / scaler.spread[:, None]).tolist()):
            feature = schema.features[scaler.feature[at]]
            if feature.kind == "text":
                categories.setdefault(feature, {})[feature.categories[scaler.category[at]]] = slopes
            else:
                numbers.append((feature, float(scaler.centre[at]), float(scaler.fill[at]), slopes))
        return numbers, categories


def design_of(scaler: mlw.Scaler, rows: mlw.Rows) -> Any:
    """The scaler's matrix, kept sparse so that many categories cost nothing."""
    from scipy.sparse import csr_array

    if not scaler.names:
        return csr_array((len(rows), 0))
    columns, values = scaler.sparse(rows)
    starts = np.arange(len(rows) + 1) * columns.shape[1]
    return csr_array((values.ravel(), columns.ravel(), starts), (len(rows), len(scaler.names)))


def _sql_number(feature: mlw.Variable) -> str:
    column = mlw.exporting.sql_column(feature)
    if feature.kind == "boolean":
        return f"CASE WHEN {column} THEN 1e0 WHEN NOT {column} THEN 0e0 END"
    return _DAYS.format(column) if feature.kind == "date" else column
