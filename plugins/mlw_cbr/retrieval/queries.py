"""A batch of queries."""

from collections.abc import Sequence

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_cbr.columns import Attribute, given, raw


class Queries:
    """Some rows of a table that has every compared column."""

    def __init__(self, table: mlw.Table, positions: Array | None = None) -> None:
        self.table = table
        self.positions = np.arange(len(table)) if positions is None else positions

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, chosen: Array | slice) -> "Queries":
        return Queries(self.table, self.positions[chosen])

    def values(self, name: str) -> Array:
        return np.asarray(raw(self.table, name)[self.positions])

    def weights(self, attributes: Sequence[Attribute]) -> Array:
        """For each query, the sum of the weights of the attributes that it gives."""
        total = np.zeros(len(self))
        for name, _, measure in attributes:
            total += measure.weight * given(self.table, name)[self.positions]
        return total

    def each(self) -> mlw.EachRow:
        return mlw.EachRow(self.table, self.positions)
