"""Many trees whose leaves add up."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.layout import NODE, aligned

_CELLS_AT_ONCE = 32_768


@dataclass
class Trees:
    """The nodes are as `layout` describes them, and `first` counts from the root of its tree.

    A test reads a line of values. There is a line for each feature, and then for each encoding.
    """

    nodes: Array
    codes: Array
    starts: Array
    """The root of each tree, and then the number of nodes."""
    slots: Array
    """The first score that each tree adds to."""
    values: Array
    """What each leaf adds to the scores from there on."""
    covers: Array
    """The weight of the training rows that reached each node."""
    base: Array
    encoded: list[int]
    """The feature of each encoding."""
    encodings: list[Array]
    """Each has a number for every category, then for an unseen and a missing one."""

    def __post_init__(self) -> None:
        self.nodes = aligned(self.nodes)

    def owners(self, schema: mlw.Schema) -> Array:
        """The feature that each line comes from."""
        return np.array([*range(len(schema.features)), *self.encoded], np.int64)

    def each_tree(self, score: int) -> Iterator[tuple[int, Array]]:
        """The trees that add to a score: the root of each, and what its nodes add."""
        for start, end, slot in zip(self.starts[:-1], self.starts[1:], self.slots, strict=True):
            if 0 <= score - slot < self.values.shape[1]:
                yield int(start), self.values[start:end, score - slot]

    def scores(self, rows: mlw.Rows) -> Array:
        from mlw_trees.ensemble.predictor import add_leaves

        mlw.reserve(24 * len(rows) * len(self.base), f"the scores of {len(rows):,} rows")
        scores, columns = np.tile(self.base, (len(rows), 1)), self._columns(rows)
        lines = len(rows.schema.features) + len(self.encoded)
        step, never = max(512, _CELLS_AT_ONCE // lines), np.zeros(lines, bool)
        trees = self.nodes, self.codes, self.starts, self.slots, self.values

        def send(starts: range) -> None:
            room = np.empty((2, min(step, len(rows))), np.uint32)
            for start in starts:
                values = self._lines(rows.schema, columns, slice(start, start + step))
                add_leaves(values, *trees, never, room[0], room[1], scores[start : start + step])

        starts, context = range(0, len(rows), step), mlw.current_context()
        threads = context.threads_for(20 * len(rows) * len(self.slots))
        context.in_threads(send, [starts[n::threads] for n in range(threads)])
        return scores

    def shapley(
        self, rows: mlw.Rows, score: int, shares_gaps: Array | None = None
    ) -> tuple[float, Array]:
        """A feature that is left out takes every branch, in the shares that training rows did."""
        from mlw_trees.ensemble import shapley

        schema, columns, context = rows.schema, self._columns(rows), mlw.current_context()
        owners, effects = self.owners(schema), np.zeros((len(rows), len(schema.features)))
        shared = np.zeros(len(owners), bool) if shares_gaps is None else shares_gaps
        is_own = (self.slots <= score) & (score < self.slots + self.values.shape[1])
        spans = np.column_stack([self.starts[:-1], self.starts[1:], score - self.slots])[is_own]
        edges = shapley.edges_of(self.nodes, self.covers, spans, owners)
        trees = self.nodes, self.codes, self.values, spans

        def explain(start: int) -> None:
            part = slice(start, start + shapley.ROWS_AT_ONCE)
            values = self._lines(schema, columns, part)
            effects[part] = shapley.effects_of(values, *trees, shared, edges, len(schema.features))

        starts = range(0, len(rows), shapley.ROWS_AT_ONCE)
        context.in_threads(explain, starts, 10 * len(rows) * len(self.nodes))
        base = self.base[score]
        for start, values in self.each_tree(score):
            own = slice(start, start + len(values))
            base += (
                values
                @ (self.covers[own] * (self.nodes["branches"][own] == 0))
                / self.covers[start]
            )
        return float(base), effects

    def is_sound(self, schema: mlw.Schema) -> bool:
        """Whether kernels can follow every index, in trees that were read from a file."""
        return (
            self._has_sound_arrays() and self._has_sound_lines(schema) and self._has_sound_links()
        )

    @cached_property
    def tested(self) -> list[int]:
        """The lines that some test reads."""
        return list(np.unique(self.nodes["feature"][self.nodes["branches"] > 0]).tolist())

    def _columns(self, rows: mlw.Rows) -> dict[int, Array]:
        features, owners = rows.schema.features, self.owners(rows.schema)
        return {line: rows.column(features[owners[line]]) for line in self.tested}

    def _lines(self, schema: mlw.Schema, columns: dict[int, Array], part: slice) -> Array:
        plain, size = len(schema.features), max((len(c[part]) for c in columns.values()), default=0)
        values = np.empty((plain + len(self.encoded), size))
        for line, column in columns.items():
            values[line] = (
                column[part] if line < plain else self.encodings[line - plain][column[part]]
            )
            if line < plain and schema.features[line].categorical:
                values[line, column[part] == mlw.MISSING] = np.nan
        return values

    def _has_sound_arrays(self) -> bool:
        arrays = self.nodes, self.codes, self.starts, self.slots, self.base, self.values
        forms = [(NODE, 1), (np.int32, 1), (np.int64, 1), (np.int64, 1), (float, 1), (float, 2)]
        if [(a.dtype, a.ndim) if isinstance(a, np.ndarray) else None for a in arrays] != forms:
            return False
        count, width = len(self.nodes), self.values.shape[1]
        return bool(
            mlw.is_floats(self.values, count, width)
            and mlw.is_floats(self.covers, count)
            and mlw.is_floats(self.base, len(self.base))
            and (self.covers > 0).all()
            and len(self.starts) == len(self.slots) + 1
            and (self.starts[0], self.starts[-1]) == (0, count)
            and ((self.starts >= 0) & (self.starts <= count)).all()
            and (np.diff(self.starts) > 0).all()
            and ((self.slots >= 0) & (self.slots <= len(self.base) - width)).all()
        )

    def _has_sound_lines(self, schema: mlw.Schema) -> bool:
        features = schema.features
        return (
            len(self.encoded) == len(self.encodings)
            and all(
                0 <= at < len(features)
                and features[at].categorical
                and mlw.is_floats(table, len(features[at].categories) + 2)
                for at, table in zip(self.encoded, self.encodings, strict=True)
            )
            and bool((self.nodes["feature"] < len(features) + len(self.encoded)).all())
        )

    def _has_sound_links(self) -> bool:
        at = np.flatnonzero(self.nodes["branches"])
        tests, tree = self.nodes[at], np.searchsorted(self.starts, at, "right") - 1
        first = self.starts[tree] + tests["first"]
        is_sound = (tests["branches"] == 2) & (tests["gaps"] < 2) & (first > at)
        is_sound &= (first + 1 < self.starts[tree + 1]) & (tests["codes_from"] <= tests["codes_to"])
        is_sound &= tests["codes_to"] <= len(self.codes)
        # Every node is a root or has one parent.
        reached = np.sort(np.concatenate([self.starts[:-1], first, first + 1]))
        return bool(is_sound.all() and np.array_equal(reached, np.arange(len(self.nodes))))
