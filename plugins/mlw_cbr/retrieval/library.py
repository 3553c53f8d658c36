"""The cases of `data`, with what was learned, corrected and forgotten on top.

A library never changes: applying changes gives another that shares its segments. The cases of
`data` stay in the first segment with their index. New ones form small segments, which merge as
they grow, so a case is copied only a logarithmic number of times.
"""

import dataclasses
import itertools
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlflowlang import Array
from mlw_cbr.columns import Attribute, Cells, cells_of, stacked, table_of
from mlw_cbr.retrieval.fingerprints import Fingerprint, fingerprint, is_same_row
from mlw_cbr.retrieval.queries import Queries
from mlw_cbr.retrieval.segment import Segment

ROUNDING = 1e-12
"""How far under an inclusive limit a similarity may be, as floats do not hold 0.3 exactly."""
TIE = 1e-9
"""Similarities and votes that differ by less than this part of themselves are equal."""
_SMALL_SEGMENT = 256
_SPARE_CASES = 16


class Change(NamedTuple):
    """The new state of one case."""

    place: int | None
    """Its place among the learned cases; None for a case of `data`."""
    id: Any
    cells: Cells | None
    """None if it is forgotten. A correction keeps the row's own value in a column that it lacks."""
    told: bool = False
    """Whether a person gave it, rather than the reasoner itself."""
    then: Fingerprint | None = None
    """Of the row of `data` when it was changed, or of the learned case."""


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
    stamps: Array | None = None
    """For a changed case: 0 if the reasoner learned it, else higher the later a person gave it."""

    def living(self) -> Array:
        return np.arange(len(self.segment)) if self.gone is None else np.flatnonzero(self.gone == 0)


@dataclass(frozen=True, eq=False)
class Library:
    """A *position* counts through the layers in turn. A case's *number* orders equally similar
    cases: its row in `data`, or for a learned case its place after the last row."""

    layers: tuple[Layer, ...]
    id: str | None
    places: int = 0
    """How many cases have been learned, including those since forgotten."""
    clock: int = 0
    """The latest stamp."""
    strays: Mapping[Any, Change] = dataclasses.field(default_factory=dict)
    """By id, the changes that were made to another row than the one that now has that id."""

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

    @property
    def _placed(self) -> list[tuple[Layer, int]]:
        return list(zip(self.layers, self.starts, strict=False))

    def __len__(self) -> int:
        return self.starts[-1] - sum(
            int(gone.sum()) for _, gone, _ in self.layers if gone is not None
        )

    def search(
        self,
        queries: Queries,
        k: int,
        filters: Sequence[mlw.Formula] = (),
        above: float | Array = 0.0,
        barred: Array | None = None,
        changed_only: bool = False,
    ) -> Found:
        """The k most similar cases that pass the filters, but for a range that each may bar."""
        k = max(1, min(k, self.starts[-1]))
        costly = [test for test in filters if self.layers[0].segment.is_costly(test)]
        if changed_only or not costly:
            return self._best(queries, k, filters, above, barred, changed_only)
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
        floors = np.broadcast_to(above, len(queries))[short]
        rest = self._best(
            queries[short], k, filters, floors, None if barred is None else barred[short]
        )
        found.positions[short], found.similarities[short] = rest
        return found

    def _best(
        self,
        queries: Queries,
        k: int,
        filters: Sequence[mlw.Formula],
        above: float | Array,
        barred: Array | None,
        changed_only: bool = False,
    ) -> Found:
        size = 48.0 * k * len(queries) * len(self.layers)
        mlw.reserve(size, f"{k:,} cases for each of {len(queries):,} queries")
        weights = queries.weights(self.attributes)
        floors = np.where(weights > 0, weights * above, np.inf)
        parts = []
        for (segment, gone, _), start in self._placed[changed_only:]:
            own = None if barred is None else barred - start
            best, cases = segment.search(queries, k, floors, filters, gone, own)
            parts.append((np.where(cases < 0, 0, best), np.where(cases < 0, -1, cases + start)))
        totals, positions = (np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
        ties = positions if len(parts) == 1 else self.numbers(positions)
        order = np.arange(len(queries))[:, None], np.lexsort((ties, -totals))[:, :k]
        return Found(positions[order], totals[order] / np.where(weights > 0, weights, 1)[:, None])

    def numbers(self, positions: Array) -> Array:
        numbers = np.full(positions.shape, -1)
        for (segment, *_), start in self._placed:
            own = (positions >= start) & (positions < start + len(segment))
            numbers[own] = segment.numbers_at(positions[own] - start)
        return numbers

    def stamps(self, positions: Array) -> Array:
        stamps = np.zeros(positions.shape, np.int64)
        for layer, start in self._placed[1:]:
            own = (positions >= start) & (positions < start + len(layer.segment))
            stamps[own] = 0 if layer.stamps is None else layer.stamps[positions[own] - start]
        return stamps

    def locate(self, positions: Array) -> tuple[mlw.Table, Array]:
        """A table that has these cases, and the row of each in it (-1 stays -1)."""
        if positions.max(initial=-1) < self.starts[1]:
            return self.data, np.where(positions < 0, -1, self.layers[0].segment.rows_at(positions))
        wanted = np.unique(positions[positions >= 0])
        groups = np.split(wanted, np.searchsorted(wanted, self.starts[1:-1]))
        tables = [
            segment.table.take(segment.rows_at(group - start))
            for (segment, *_), start, group in zip(self.layers, self.starts, groups, strict=False)
            if len(group)
        ]
        return stacked(tables), np.where(positions < 0, -1, np.searchsorted(wanted, positions))

    def table(self, positions: Array) -> mlw.Table:
        table, rows = self.locate(positions)
        return table.take(rows)

    def ids(self, positions: Array) -> pl.Series:
        """What users call these cases."""
        if self.id is None:
            numbers, rows = self.numbers(positions), len(self.data)
            return pl.Series("case", np.where(numbers < rows, numbers, rows - 1 - numbers))
        table, places = self.locate(positions)
        return table.series(self.id).gather(places).alias("case")

    def living(self, changed_only: bool = False) -> Array:
        """The positions of the cases, in the order of their numbers."""
        each = [layer.living() + start for layer, start in self._placed[changed_only:]]
        positions = np.concatenate([np.empty(0, np.int64), *each])
        return np.asarray(positions[np.argsort(self.numbers(positions), kind="stable")])

    def find(self, ids: Sequence[Any]) -> dict[Any, int]:
        """The position of each of these cases that there is."""
        found = {}
        for (segment, gone, _), start in self._placed:
            if self.id is None:
                names = [name for name in ids if name < len(self.data)]
                rows = np.array(names, np.int64)
                places = segment.numbered(np.where(rows < 0, len(self.data) - 1 - rows, rows))
            else:
                names, rows = _rows_with(segment.table, self.id, ids)
                places = segment.positions_of(rows)
            for name, place in zip(names, places.tolist(), strict=True):
                if place >= 0 and (gone is None or not gone[place]):
                    found[name] = start + place
        return found

    def rows_with(self, ids: Sequence[Any]) -> dict[Any, tuple[int, Cells]]:
        """The number and cells of each row of `data` that has one of these ids."""
        names, rows = _rows_with(self.data, self.id, ids) if self.id else ([], np.empty(0, int))
        cells = cells_of(self.data.take(rows), self.data) if names else []
        return dict(zip(names, zip(rows.tolist(), cells, strict=True), strict=True))

    def fingerprints(self, ids: Sequence[Any]) -> dict[Any, Fingerprint]:
        rows = self.rows_with(ids).items()
        return {name: fingerprint(cells, self.data.columns) for name, (_, cells) in rows}

    def new_id(self, place: int, in_use: Container[Any] = ()) -> Any:
        """One that `data` is unlikely ever to use: "learned-1", or -1."""
        is_text = self.id is not None and self.data.kind(self.id) == "text"
        names = (f"learned-{n}" if is_text else -n for n in itertools.count(place + 1))
        return next(n for n in names if n not in in_use and not (self.id and self.find([n])))

    def applied(self, changes: Sequence[Change]) -> "Library":
        """A change to a case that `data` no longer has does nothing."""
        if not changes:
            return self
        rows, strays = self.rows_with([change.id for change in changes]), dict(self.strays)
        states: dict[int, tuple[Cells | None, int]] = {}
        for stamp, change in enumerate(changes, self.clock + 1):
            place, name, cells, told, then = change
            number, row = rows.get(name, (None, {}))
            is_its_row = then is None or is_same_row(row, then, cells, self._identifying)
            if place is None:
                strays.pop(name, None)
            if number is not None and is_its_row:
                # A learned case stands in for the same case, if `data` has gained it since.
                corrected = cells and row | cells if place is None else None
                states[number] = corrected, stamp * told
            elif number is not None and place is None:
                strays[name] = change
            elif place is not None and cells and self.id and self._is_taken(name, rows, states):
                strays[name], cells = change, cells | {self.id: self.new_id(place)}
            if place is not None:
                states[len(self.data) + place] = cells, stamp * told
        changed = np.array(sorted(states), np.int64)
        layers = [_without(layer, changed) for layer in self.layers]
        if added := [number for number in changed.tolist() if states[number][0]]:
            table = table_of([states[number][0] or {} for number in added], self.data)
            stamps = np.array([states[number][1] for number in added])
            layers.append(
                Layer(Segment(self.attributes, table, None, np.array(added)), None, stamps)
            )
        while len(layers) > 2 and len(layers[-2][0]) <= max(_SMALL_SEGMENT, 2 * len(layers[-1][0])):
            layers[-2:] = [merged(layers[-2:])]
        places = max([self.places, *[c.place + 1 for c in changes if c.place is not None]])
        return Library(tuple(layers), self.id, places, self.clock + len(changes), strays)

    def _is_taken(
        self, name: Any, rows: Mapping[Any, tuple[int, Cells]], states: Mapping[int, Any]
    ) -> bool:
        """Whether a row of `data` that is not forgotten has this id."""
        if name not in rows:
            return False
        number = np.array([rows[name][0]])
        if (state := states.get(rows[name][0])) is not None:
            return state[0] is not None
        places = [(gone, segment.numbered(number)[0]) for segment, gone, _ in self.layers]
        return any(at >= 0 and (gone is None or not gone[at]) for gone, at in places)

    @cached_property
    def _identifying(self) -> list[str]:
        """The columns by which a row is known again. A derived one may change with a param."""
        derived = {name for name, _ in self.data.recipe.derive}
        compared = [attribute.name for attribute in self.attributes]
        own = [name for name in self.data.columns if name not in derived and name != self.id]
        return own if derived.intersection(compared) else compared


def merged(layers: Sequence[Layer]) -> Layer:
    """One layer of the cases that are not gone."""
    parts = [(layer.segment, layer.living(), layer.stamps) for layer in layers]
    table = stacked([segment.table.take(segment.rows[kept]) for segment, kept, _ in parts])
    numbers = np.concatenate([segment.numbers[kept] for segment, kept, _ in parts])
    stamps = np.concatenate([kept * 0 if own is None else own[kept] for _, kept, own in parts])
    order = np.argsort(numbers, kind="stable")
    segment = Segment(parts[0][0].attributes, table.take(order), None, numbers[order])
    return Layer(segment, None, stamps[order])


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
    return layer._replace(gone=gone)
