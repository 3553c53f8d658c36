"""A case base with its fitted measures: retrieval and reuse."""

from dataclasses import dataclass

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array


@dataclass
class CaseBase(mlw.Model):
    needs_every_feature = False

    schema: mlw.Schema
    cases: mlw.Table
    numbers: Array
    """Each case's row number in the data."""
    measures: list[mlw.Measure]
    k: int
    combine: str

    def retrieve(self, queries: mlw.Rows) -> tuple[Array, Array]:
        """For each query the k best similarities, and their cases (-1 past the last)."""
        from mlw_cbr.scan import top_cases

        ramps, codes = [], []
        lookups: list[Array] = []
        given = np.zeros(len(queries))
        for feature, measure in zip(self.schema.features, self.measures, strict=True):
            asked = _raw(queries, feature)
            known = np.array([value is not None and value == value for value in asked], bool)
            given += measure.weight * known
            if span := measure.ramp():
                ramps.append((feature.encode(self.cases), span, measure.weight, asked))
                continue
            values = _raw(mlw.Rows(self.schema, self.cases.take(self._examples(feature))), feature)
            # The first place of each attribute's scores is for cases that lack a value.
            scores = np.zeros((len(queries), len(values) + 1))
            for query in np.flatnonzero(known):
                scores[query, 1:] = measure.weight * measure.score(asked[query], values)
            codes.append(self.cases.codes(feature.name)[0] + 1 + sum(s.shape[1] for s in lookups))
            lookups.append(scores)
        numbers, spans, weights, asked_numbers = (
            np.array([r[i] for r in ramps], float) for i in range(4)
        )
        totals, cases = top_cases(
            numbers.reshape(len(ramps), len(self.cases)),
            spans,
            weights,
            asked_numbers.reshape(len(ramps), len(queries)).T.copy(),
            np.array(codes, np.uint32).reshape(len(codes), len(self.cases)),
            np.hstack([*lookups, np.zeros((len(queries), 1))]),
            min(self.k, len(self.cases)),
        )
        return totals / np.where(given > 0, given, 1)[:, None], cases

    def _examples(self, feature: mlw.Variable) -> Array:
        """One case for each of the column's distinct values."""
        codes, distinct = self.cases.codes(feature.name)
        examples = np.empty(len(distinct) + 1, np.int64)
        examples[codes] = np.arange(len(codes))
        return examples[:-1]

    def reuse(self, similarities: Array, cases: Array, target: mlw.Variable) -> Array:
        """The similarity-weighted vote or mean of the retrieved solutions."""
        used = slice(1 if self.combine == "best" else None)
        solutions, weights = target.encode(self.cases)[cases[:, used]], similarities[:, used]
        if not target.categorical:
            total = weights.sum(axis=1)
            return np.asarray(
                (solutions * weights).sum(axis=1) / np.where(total > 0, total, np.nan)
            )
        support = ((solutions[:, :, None] == solutions[:, None]) * weights[:, None]).sum(axis=2)
        return np.where(
            cases[:, 0] < 0, -1, solutions[np.arange(len(cases)), support.argmax(axis=1)]
        )

    def predict(self, rows: mlw.Rows) -> Array | list[Array]:
        retrieved = self.retrieve(rows)
        solutions = [self.reuse(*retrieved, target) for target in self.schema.targets]
        return solutions if len(solutions) > 1 else solutions[0]


def _raw(rows: mlw.Rows, feature: mlw.Variable) -> Array:
    """Values as measures see them. Text is not encoded, since a query's may be in no case."""
    if feature.categorical:
        return np.array(rows.table.series(feature.name).to_list(), object)
    return rows.column(feature)
