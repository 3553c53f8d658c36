"""The contract of a similarity measure."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from mlflowlang.sdk.options import Operator
from mlflowlang.tables.columns import Array


class Falloff(NamedTuple):
    """A score of `x = abs(query - value) / width`: `max(0, 1 - x)`, `exp(-x²/2)` or `x <= 1`."""

    shape: Literal["linear", "gaussian", "threshold"]
    below: float
    """The width for values under the query's. If it is infinite, they all score 1."""
    above: float


class Measure(Operator):
    """How alike two values of one column are. Weights and missing values are handled for it.

    Only `score` is required. It is called once for each different query value, on the column's
    distinct values. Text and booleans arrive as objects, numbers as floats, and dates as days.
    """

    kind = "measure"
    column_kinds: ClassVar[tuple[str, ...]] = ("number", "text", "boolean", "date")

    weight: float = Field(1.0, ge=0, description="How much this attribute counts.")

    def fit(self, values: Array) -> Self:
        """A copy with whatever depends on the column settled. A saved model fits it again."""
        return self

    @abstractmethod
    def score(self, query: Any, values: Array) -> Array:
        """From 0 to 1 for each of the values, and 1 for one equal to the query."""

    def scorer(self, values: Array) -> Callable[[Array], Array]:
        """A function from some queries to a row of scores for each. Override it to index values."""
        return lambda queries: np.array([self.score(query, values) for query in queries.tolist()])

    def falloff(self) -> Falloff | None:
        """The shape of the score on numbers, once settled. It is then computed without `score`."""
        return None

    def unknown(self, values: Array) -> list[Any]:
        """Those of the values that it has no place for. The user is warned of them."""
        return []
