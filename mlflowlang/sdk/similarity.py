"""The contract of a similarity measure."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

from pydantic import Field

from mlflowlang.sdk.options import Operator
from mlflowlang.tables.columns import Array


class Measure(Operator):
    """How alike two values of one column are. Weights and missing values are handled for it."""

    kind = "measure"
    column_kinds: ClassVar[tuple[str, ...]] = ("number", "text", "boolean", "date")

    weight: float = Field(1, ge=0, description="How much this attribute counts.")

    def fit(self, values: Array) -> Self:
        """A copy with whatever depends on the column settled. Dates arrive as days."""
        return self

    @abstractmethod
    def score(self, query: Any, values: Array) -> Array:
        """From 0 to 1 for each of the values, and 1 for one equal to the query."""

    def ramp(self) -> float | None:
        """If the score is `max(0, 1 - abs(query - value) / r)`, that r: it is scanned faster."""
        return None
