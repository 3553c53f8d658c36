"""The `cbr` block."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlw_cbr.measures import Equal, Linear
from mlw_cbr.model import CaseBase


class Retrieve(mlw.Options):
    k: int = Field(5, ge=1, description="How many cases.")


class Reuse(mlw.Options):
    combine: Literal["weighted", "best"] = Field(
        "weighted", description="A similarity-weighted mean or vote, or the best case alone."
    )


class Cbr(mlw.Learner):
    """A case-based reasoner: answers a query from the most similar cases of `data`."""

    model = CaseBase
    several_targets = True

    similarity: dict[mlw.Column, mlw.Measure] | None = Field(
        None, min_length=1, description="What is compared, and how; by default every feature."
    )
    retrieve: Retrieve = Field(default_factory=Retrieve, description="Which cases are used.")
    reuse: Reuse = Field(default_factory=Reuse, description="How their solutions are combined.")

    def listed_features(self) -> Sequence[str] | None:
        return list(self.similarity) if self.similarity else self.features

    def check(self, checker: mlw.Checker) -> None:
        super().check(checker)
        for name, measure in (self.similarity or {}).items():
            if (kind := self.data.kind(name)) not in measure.column_kinds:
                checker.error(
                    f'this measure does not fit the {kind} column "{name}"', at=("similarity", name)
                )

    def fit(self, rows: mlw.Rows, weights: mlw.Array, rng: np.random.Generator) -> CaseBase:
        measures = []
        for feature in rows.schema.features:
            measure = (self.similarity or {}).get(feature.name) or (
                Equal() if feature.categorical else Linear()
            )
            column = rows.column(feature)
            values = (
                np.array(feature.categories, object)
                if feature.categorical
                else column[~np.isnan(column)]
            )
            measures.append(measure.fit(values))
        return CaseBase(
            rows.schema, rows.table, rows.numbers, measures, self.retrieve.k, self.reuse.combine
        )

    def summary(self, result: mlw.Result) -> Iterable[mlw.View]:
        return [mlw.Facts({"compares": ", ".join(f.name for f in self.rows.schema.features)})]
