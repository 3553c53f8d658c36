"""The cases of `data`, with what was learned, corrected and forgotten on top.

A library never changes: applying changes gives another that shares its segments. The cases of
`data` stay in the first segment with their index. New ones form small segments, which merge as
they grow, so a case is copied only a logarithmic number of times.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlflowlang import Array
from mlw_cbr.columns import Attribute, Cells, stacked, table_of
from mlw_cbr.queries import Queries
from mlw_cbr.segment import Segment

ROUNDING = 1e-12
"""How far under an inclusive limit a similarity may be, as floats do not hold 0.3 exactly."""
_SMALL_SEGMENT = 256
_SPARE_CASES = 16


class Change(NamedTuple):
    """The new state of one case."""

    place: int | None
    """Its place among the learned cases; None for a case of `data`."""
    id: Any
    cells: Cells | None
    """None if it is forgotten."""


class Found(NamedTuple):
    """For each query, its best cases in order. An empty place has position -1 and similarity 0."""

    positions: Array
    similarities: Array

    def at_least(self, similarity: float) -> "Found":
        kept = self.similarities >= similarity - ROUNDING
        return Found(np.where(kept, self.positions, -1), self.similarities * kept)


class Layer(NamedTuple):
    segment: Segment
    gone: Array | None = None
    """1 for each case that has since been corrected or forgotten."""

    def living(self) -> Array:
        return np.arange(len(self.segment)) if self.gone is None else np.flatnonzero(self.gone == 0)


@dataclass(frozen=True, eq=False)
class Library:
    """A *position* counts through the layers in turn. A case's *number* stays with it, and breaks
    ties: its row in `data`, or for a learned case its place after the last row."""

    layers: tuple[Layer, ...]
    id: str | None
    places: int = 0
    """How many cases have been learned, including those since forgotten."""

    @property
    def data(self) -> mlw.Table:
        return self.layers[0].segment.table

    @property
    def attributes(self) -> Sequence[Attribute]:
        return self.layers[0].segment.attributes

    @cached_property
    def starts(self) -> list[int]:
        """The first position of each layer, and the end of the last."""
        return np.cumsum([0, *[len(layer.segment) for layer in self.layers]]).tolist()  # type: ignore[no-any-return]

    def __len__(self) -> int:
        return self.starts[-1] - sum(int(gone.sum()) for _, gone in self.layers if gone is not None)

    def search(
        self,
        queries: Queries,
        k: int,
        filters: Sequence[mlw.Formula] = (),
        above: float = 0.0,
        barred: Array | None = None,
    ) -> Found:
        """The k most similar cases that pass the filters, but for a range that each may bar."""
        k = max(1, min(k, self.starts[-1]))
        costly = [test for test in filters if self.layers[0].segment.is_costly(test)]
        if not costly:
            return self._best(queries, k, filters, above, barred)
        # Most queries find enough among their nearest, and then need test no others.
        cheap = [test for test in filters if test not in costly]
        near = self._best(queries, _SPARE_CASES + 4 * k, cheap, above, barred)
        passes = near.positions >= 0
        table, rows = self.locate(near.positions)
        for test in costly:
            pairs = np.nonzero(passes)
            records = {"case": mlw.EachRow(table, rows[pairs]), "query": queries[pairs[0]].each()}
            passes[pairs] = test.holds(records, len(pairs[0]))
        first = np.arange(len(queries))[:, None], np.argsort(~passes, kind="stable")[:, :k]
        found = Found(
            np.where(passes, near.positions, -1)[first], (near.similarities * passes)[first]
        )
        short = np.flatnonzero((found.positions[:, -1] < 0) & (near.positions[:, -1] >= 0))
        rest = self._best(
            queries[short], k, filters, above, None if barred is None else barred[short]
        )
        found.positions[short], found.similarities[short] = rest
        return found

    def _best(
        self,
        queries: Queries,
        k: int,
        filters: Sequence[mlw.Formula],
        above: float,
        barred: Array | None,
    ) -> Found:
        size = 48.0 * k * len(queries) * len(self.layers)
        mlw.reserve(size, f"{k:,} cases for each of {len(queries):,} queries")
        weights = queries.weights(self.attributes)
        floors = np.where(weights > 0, weights * above, np.inf)
        parts = []
        for (segment, gone), start in zip(self.layers, self.starts, strict=False):
            own = None if barred is None else barred - start
            best, cases = segment.search(queries, k, floors, filters, gone, own)
            parts.append((np.where(cases < 0, 0, best), np.where(cases < 0, -1, cases + start)))
        totals, positions = (np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
        ties = positions if len(parts) == 1 else self.numbers(positions)
        order = np.arange(len(queries))[:, None], np.lexsort((ties, -totals))[:, :k]
        return Found(positions[order], totals[order] / np.where(weights > 0, weights, 1)[:, None])

    def numbers(self, positions: Array) -> Array:
        numbers = np.full(positions.shape, -1)
        for (segment, _), start in zip(self.layers, self.starts, strict=False):
            own = (positions >= start) & (positions < start + len(segment))
            numbers[own] = segment.numbers_at(positions[own] - start)
        return numbers

    def locate(self, positions: Array) -> tuple[mlw.Table, Array]:
        """A table that has these cases, and the row of each in it (-1 stays -1)."""
        if positions.max(initial=-1) < self.starts[1]:
            return self.data, np.where(positions < 0, -1, self.layers[0].segment.rows_at(positions))
        wanted = np.unique(positions[positions >= 0])
        groups = np.split(wanted, np.searchsorted(wanted, self.starts[1:-1]))
        tables = [
            segment.table.take(segment.rows_at(group - start))
            for (segment, _), start, group in zip(self.layers, self.starts, groups, strict=False)
            if len(group)
        ]
        return stacked(tables), np.where(positions < 0, -1, np.searchsorted(wanted, positions))

    def table(self, positions: Array) -> mlw.Table:
        table, rows = self.locate(positions)
        return table.take(rows)

    def ids(self, positions: Array) -> pl.Series:
        """What users call these cases."""
        if self.id is None:
            return pl.Series("case", self.numbers(positions))
        table, rows = self.locate(positions)
        return table.series(self.id).gather(rows).alias("case")

    def living(self, changed_only: bool = False) -> Array:
        """The positions of the cases, in the order of their numbers."""
        layers = list(zip(self.layers, self.starts, strict=False))[changed_only:]
        each = [layer.living() + start for layer, start in layers]
        positions = np.concatenate([np.empty(0, np.int64), *each])
        return np.asarray(positions[np.argsort(self.numbers(positions), kind="stable")])

    def find(self, ids: Sequence[Any]) -> dict[Any, int]:
        """The position of each of these cases that there is."""
        found = {}
        for (segment, gone), start in zip(self.layers, self.starts, strict=False):
            if self.id is None:
                names, rows = list(ids), np.array(ids, np.int64)
                places = segment.numbered(rows)
            else:
                names, rows = _rows_with(segment.table, self.id, ids)
                places = segment.positions_of(rows)
            for name, place in zip(names, places.tolist(), strict=True):
                if place >= 0 and (gone is None or not gone[place]):
                    found[name] = start + place
        return found

    def applied(self, changes: Sequence[Change]) -> "Library":
        """A change to a case that `data` no longer has does nothing."""
        if not changes:
            return self
        data_rows = {}
        if self.id:
            names, rows = _rows_with(self.data, self.id, [change.id for change in changes])
            data_rows = dict(zip(names, rows.tolist(), strict=True))
        states: dict[int, Cells | None] = {}
        for place, name, cells in changes:
            # A learned case stands in for one of its id that `data` has gained since.
            if name in data_rows:
                states[data_rows[name]] = cells if place is None else None
            if place is not None:
                states[len(self.data) + place] = cells
        changed = np.array(sorted(states), np.int64)
        layers = [_without(layer, changed) for layer in self.layers]
        if added := {number: cells for number in changed.tolist() if (cells := states[number])}:
            table = table_of(list(added.values()), self.data)
            layers.append(Layer(Segment(self.attributes, table, None, np.array(list(added)))))
        while len(layers) > 2 and len(layers[-2][0]) <= max(_SMALL_SEGMENT, 2 * len(layers[-1][0])):
            layers[-2:] = [merged(layers[-2:])]
        places = max([self.places, *[c.place + 1 for c in changes if c.place is not None]])
        return dataclasses.replace(self, layers=tuple(layers), places=places)


def merged(layers: Sequence[Layer]) -> Layer:
    """One layer of the cases that are not gone."""
    parts = [(layer.segment, layer.living()) for layer in layers]
    table = stacked([segment.table.take(segment.rows[kept]) for segment, kept in parts])
    numbers = np.concatenate([segment.numbers[kept] for segment, kept in parts])
    order = np.argsort(numbers, kind="stable")
    return Layer(Segment(parts[0][0].attributes, table.take(order), None, numbers[order]))


def _rows_with(table: mlw.Table, key: str, ids: Sequence[Any]) -> tuple[list[Any], Array]:
    column = table.series(key)
    rows = column.is_in(pl.Series(ids, dtype=column.dtype, strict=False).implode()).arg_true()
    return column.gather(rows).to_list(), rows.to_numpy().astype(np.int64)


def _without(layer: Layer, numbers: Array) -> Layer:
    places = layer.segment.numbered(numbers)
    if (places < 0).all():
        return layer
    gone = np.zeros(len(layer.segment), np.int32) if layer.gone is None else layer.gone.copy()
    gone[places[places >= 0]] = 1
    return Layer(layer.segment, gone)
