"""The table: a polars frame, with its columns converted for NumPy once and remembered."""

import threading
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from mlflowlang.diagnostics import Problem, suggest
from mlflowlang.tables.coding import factorise
from mlflowlang.tables.columns import Array, Kind, kind_of, match_name, to_array, to_series
from mlflowlang.tables.lineage import Recipe

T = TypeVar("T")


class SourceRows(NamedTuple):
    """Which rows of a source a table holds, so that a test row is known in a training table."""

    source: str
    positions: Array | None = None
    """None for all of them, in order."""


def frame_of(columns: Sequence[pl.Series], rows: int) -> pl.DataFrame:
    """A frame has its rows even if it has no columns."""
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=rows)


class Table:
    """Immutable rows with named, typed columns. Names match in any letter case."""

    def __init__(
        self,
        columns: pl.DataFrame | Mapping[str, Any],
        label: str = "the table",
        recipe: Recipe | None = None,
        source_rows: SourceRows | None = None,
    ) -> None:
        if not isinstance(columns, pl.DataFrame):
            columns = pl.DataFrame([to_series(name, cells) for name, cells in columns.items()])
        self.frame = columns
        self.label = label
        """What messages call it, such as "dataset `cars`"."""
        self.recipe = recipe or Recipe()
        self.source_rows = source_rows
        self._names = dict.fromkeys(columns.columns)
        self._remembered: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def __len__(self) -> int:
        return self.frame.height

    def __contains__(self, name: str) -> bool:
        return match_name(name, self._names) is not None

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.frame, self.label, self.recipe, self.source_rows)

    @property
    def columns(self) -> list[str]:
        return list(self._names)

    def resolve(self, name: str) -> str:
        """The column's name as this table spells it."""
        found = match_name(name, self._names)
        if found is None:
            raise Problem(f'{self.label} has no column "{name}"', suggest(name, self._names, '"'))
        return found

    def series(self, name: str) -> pl.Series:
        column = self.frame.get_column(self.resolve(name))
        # Most methods of a polars series fail if its name looks like a pattern.
        return column.alias("") if column.name[:1] + column.name[-1:] == "^$" else column

    def kind(self, name: str) -> Kind:
        return kind_of(self.series(name).dtype)

    def values(self, name: str) -> Array:
        """The column as formulas see it. Do not write to it."""
        return self.remember(("values", name), lambda: to_array(self.series(name)))

    def codes(self, name: str) -> tuple[Array, pl.Series]:
        """Each row's position among the column's sorted distinct values, and those values."""
        return self.remember(("codes", name), lambda: factorise(self.series(name)))

    def know_codes(self, name: str, coded: tuple[Array, pl.Series]) -> None:
        """Keep what `codes` would give, where reading has found it already."""
        self._remembered["codes", name] = coded

    def take(self, rows: Array | Sequence[int]) -> "Table":
        """The rows at the given positions, or where a boolean mask is true."""
        positions = np.asarray(rows)
        positions = np.flatnonzero(positions) if positions.dtype == bool else positions
        positions = positions.astype(np.int64, copy=False)
        taken = self.replaced(self.frame[positions])
        if rows_here := self.source_rows:
            earlier = rows_here.positions
            own = positions % max(len(self), 1) if earlier is None else earlier[positions]
            taken.source_rows = SourceRows(rows_here.source, own)
        return taken

    def with_columns(self, columns: Mapping[str, Any]) -> "Table":
        """Add columns, or replace those of the same name."""
        added = [to_series(match_name(n, self._names) or n, c) for n, c in columns.items()]
        return self._sharing(self.replaced(self.frame.with_columns(added)), added)

    def without(self, names: Sequence[str]) -> "Table":
        """The other columns."""
        dropped = set(map(self.resolve, names))
        kept = [column for column in self.frame.get_columns() if column.name not in dropped]
        return self._sharing(self.replaced(frame_of(kept, len(self))))

    def labelled(self, label: str, recipe: Recipe | None = None) -> "Table":
        """The same rows under another label, and perhaps another recipe."""
        return self._sharing(Table(self.frame, label, recipe or self.recipe))

    def _sharing(self, other: "Table", changed: Sequence[pl.Series] = ()) -> "Table":
        """Hand the codes of unchanged columns to a table of the same rows."""
        other.source_rows = self.source_rows
        other.share_codes(self, other._names.keys() - {column.name for column in changed})
        return other

    def share_codes(self, earlier: "Table", names: Iterable[str]) -> None:
        """Take over the codes of these columns, which are the same in an earlier table."""
        for name in names:
            if coded := earlier._remembered.get(("codes", name)):
                self.know_codes(name, coded)

    def replaced(self, frame: pl.DataFrame) -> "Table":
        """Other rows or columns under the same label and recipe."""
        return Table(frame, self.label, self.recipe)

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something about this table once, for every fold and variant that uses it."""
        if key not in self._remembered:
            with self._locks.setdefault(key, threading.Lock()):
                if key not in self._remembered:
                    self._remembered[key] = compute()
        remembered: T = self._remembered[key]
        return remembered
