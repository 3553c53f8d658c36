"""Similarity measures."""

from typing import Any, Self

import numpy as np
from pydantic import Field, field_validator

import mlflowlang as mlw


class Equal(mlw.Measure):
    """1 for the same value, else 0."""

    def score(self, query: Any, values: mlw.Array) -> mlw.Array:
        return np.asarray(values == query, float)


class Linear(mlw.Measure):
    """Falls evenly from 1 to 0 as the difference grows to `range`."""

    column_kinds = ("number", "date")

    range: float | None = Field(None, gt=0, description="By default the column's, less outliers.")

    def fit(self, values: mlw.Array) -> Self:
        if self.range is not None:
            return self
        low, high = np.percentile(values, [1, 99]) if len(values) else (0, 0)
        return self.model_copy(update={"range": float(high - low) or 1.0})

    def score(self, query: Any, values: mlw.Array) -> mlw.Array:
        return np.asarray(np.maximum(0, 1 - np.abs(query - values) / self.range))

    def ramp(self) -> float | None:
        return self.range


class PairTable(Equal):
    """Similarities listed pair by pair. Other pairs are 1 if equal, else 0."""

    pairs: list[list[Any]] = Field(description="Each is [query value, case value, similarity].")
    symmetric: bool = Field(True, description="Whether each pair also holds the other way round.")

    @field_validator("pairs")
    @classmethod
    def _well_formed(cls, pairs: list[list[Any]]) -> list[list[Any]]:
        for number, pair in enumerate(pairs):
            if len(pair) != 3 or not isinstance(pair[2], int | float) or not 0 <= pair[2] <= 1:
                raise mlw.Problem("a pair is [a, b, similarity from 0 to 1]", at=(number,))
        return pairs

    def score(self, query: Any, values: mlw.Array) -> mlw.Array:
        scores = super().score(query, values)
        mirrored = [[b, a, similarity] for a, b, similarity in self.pairs] if self.symmetric else []
        for asked, held, similarity in mirrored + self.pairs:
            if asked == query != held:
                scores[values == held] = similarity
        return scores
