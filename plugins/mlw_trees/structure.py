"""A finished tree, and how it answers."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.layout import MEAN, NODE, SIZE, SQUARES, SUMS, WEIGHT, aligned

_CELLS_AT_ONCE = 65_536


@dataclass
class TreeStructure(mlw.Model):
    """The arrays are as `layout` describes them, with the nodes numbered level by level."""

    nodes: Array
    codes: Array
    tallies: Array
    regress: bool
    shares_gaps: Array
    """For which features a row without a value takes every branch, in part."""
    class_weights: Array
    """The mean weight of each class's rows, by which a tally is turned back into rows."""
    had_gaps: Array
    """Which features had missing values in training, and so have rules that mention them."""
    window: Array | None = None
    """The positions of the rows that it was grown on, if not all."""
    left_out: list[int] = field(default_factory=list)
    """The features that cross-validation found it better without."""

    def __post_init__(self) -> None:
        self.nodes = aligned(self.nodes)

    @cached_property
    def parents(self) -> Array:
        return np.append(-1, np.repeat(np.arange(len(self.nodes)), self.nodes["branches"]))

    @cached_property
    def depth(self) -> int:
        depth, at = 0, len(self.nodes) - 1
        while at:
            depth, at = depth + 1, self.parents[at]
        return depth

    @cached_property
    def is_empty(self) -> Array:
        return np.asarray(self.tallies[:, WEIGHT] <= 0)

    @cached_property
    def sources(self) -> Array:
        """The node that answers for each: itself or, if no training row came there, its parent."""
        return np.where(self.is_empty, self.parents, np.arange(len(self.nodes)))

    @cached_property
    def chances(self) -> Array:
        chances = self.tallies[self.sources, SUMS:]
        chances /= self.tallies[self.sources, WEIGHT, None]
        return np.asarray(chances)

    @cached_property
    def answers(self) -> Array:
        return (
            self.tallies[self.sources, MEAN]
            if self.regress
            else mlw.learning.likeliest(self.chances)
        )

    @cached_property
    def shares(self) -> Array:
        """How much of its parent's weight each node has."""
        weights = self.tallies[:, WEIGHT]
        return np.asarray(weights / weights[np.maximum(self.parents, 0)])

    @cached_property
    def votes(self) -> bool:
        """Whether a row can reach several leaves."""
        return bool(self.shares_gaps.any())

    def children(self, at: int) -> range:
        first = int(self.nodes["first"][at])
        return range(first, first + int(self.nodes["branches"][at]))

    def listed(self, at: int) -> list[int]:
        """The codes of the categories that a node's test names."""
        node = self.nodes[at]
        return list(self.codes[node["codes_from"] : node["codes_to"]].tolist())

    def reached(self, rows: mlw.Rows) -> Array:
        """Each row's leaf, or the test at which a missing value sends it down every branch."""
        from mlw_trees.routing import descend

        features, reached = rows.schema.features, np.empty(len(rows), np.uint32)
        columns = [(f, features[f], rows.column(features[f])) for f in self._tested]
        step = max(512, _CELLS_AT_ONCE // len(features))

        def send(starts: range) -> None:
            values, moving = np.empty((len(features), min(step, len(rows)))), np.empty(step, "u4")
            for start in starts:
                part = reached[start : start + step]
                for line, feature, column in columns:
                    _copy(feature, column[start : start + step], values[line, : len(part)])
                descend(values, self.nodes, self.codes, self.shares_gaps, moving, part)

        starts, context = range(0, len(rows), step), mlw.current_context()
        threads = context.threads_for(40 * len(rows))
        context.in_threads(send, [starts[n::threads] for n in range(threads)])
        return reached

    def predict(self, rows: mlw.Rows) -> Array:
        reached = self.reached(rows)
        predicted = self.answers.take(reached)
        if len(split := self._split_rows(reached)):
            predicted[split] = mlw.learning.likeliest(self._blend(rows.take(split), reached[split]))
        return predicted

    def probabilities(self, rows: mlw.Rows) -> Array | None:
        if self.regress:
            return None
        self._reserve_chances(len(rows))
        reached = self.reached(rows)
        chances = self.chances.take(reached, axis=0)
        if len(split := self._split_rows(reached)):
            chances[split] = self._blend(rows.take(split), reached[split])
        return chances

    def fits(self, schema: mlw.Schema) -> bool:
        classes = 0 if self.regress else len(self.class_weights)
        shape = len(schema.features), [len(target.categories) for target in schema.targets]
        return (
            shape == (len(self.had_gaps), [classes])
            and self._has_sound_arrays()
            and self._has_sound_links()
        )

    @cached_property
    def _tested(self) -> list[int]:
        return sorted(set(self.nodes["feature"][self.nodes["branches"] > 0].tolist()))

    def _reserve_chances(self, rows: int) -> None:
        classes = len(self.class_weights)
        mlw.reserve(8 * rows * classes, f"the chances of {classes:,} classes for {rows:,} rows")

    def _split_rows(self, reached: Array) -> Array:
        return np.flatnonzero(self.nodes["branches"][reached] if self.votes else [])

    def _blend(self, rows: mlw.Rows, starts: Array) -> Array:
        from mlw_trees.routing import blend

        self._reserve_chances(len(rows))
        values = value_lines(rows.schema, rows.whole, rows.numbers)
        blended, count = np.zeros((len(rows), self.chances.shape[1])), len(self.nodes) + 1
        room = np.empty(count, np.int64), np.empty(count)
        tree = self.nodes, self.codes, self.shares_gaps, self.shares, self.chances
        blend(values, starts, *tree, *room, blended)
        return blended

    def _has_sound_arrays(self) -> bool:
        arrays = (
            self.nodes,
            self.codes,
            self.tallies,
            self.class_weights,
            self.had_gaps,
            self.shares_gaps,
        )
        forms = [(NODE, 1), (np.int32, 1), (np.float64, 2), (np.float64, 1), *[(np.bool_, 1)] * 2]
        if [(a.dtype, a.ndim) if isinstance(a, np.ndarray) else None for a in arrays] != forms:
            return False
        width = SQUARES + 1 if self.regress else SUMS + max(len(self.class_weights), 1)
        return (
            len(self.shares_gaps) == len(self.had_gaps)
            and not (self.regress and self.votes)
            and len(self.nodes) > 0
            and self.nodes["feature"].max() < len(self.had_gaps)
            and self.tallies.shape == (len(self.nodes), width)
            and bool((self.tallies[:, [SIZE, WEIGHT]] >= 0).all())
            and bool((self.codes >= 0).all())
        )

    def _has_sound_links(self) -> bool:
        at = np.flatnonzero(self.nodes["branches"])
        first, branches, gaps, start, end = (
            self.nodes[name][at].astype(np.int64)
            for name in ("first", "branches", "gaps", "codes_from", "codes_to")
        )
        is_sound = (first == 1 + np.cumsum(branches) - branches) & (first > at) & (gaps < 2)
        is_sound &= (branches == 2) | ((branches > 2) & (branches == end - start + 1))
        is_sound &= (start <= end) & (end <= len(self.codes)) & ~self.is_empty[at]
        return bool(is_sound.all() and 1 + branches.sum() == len(self.nodes) and ~self.is_empty[0])


def value_lines(schema: mlw.Schema, table: mlw.Table, positions: Array) -> Array:
    """A line for each feature: numbers or category codes, with NaN for a missing value."""
    values = np.empty((len(schema.features), len(positions)))
    for line, feature in zip(values, schema.features, strict=True):
        _copy(feature, feature.encode(table)[positions], line)
    return values


def _copy(feature: mlw.Variable, encoded: Array, line: Array) -> None:
    line[:] = encoded
    if feature.categorical:
        line[encoded == mlw.MISSING] = np.nan
