"""Prepares rows for the growing kernel, and reads its tree back."""

from collections.abc import Collection
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees import growing
from mlw_trees.layout import GAP, GINI, NODE, ROW, SQUARES, SUMS, VARIANCE, Nodes, Settings, Work

_LIGHTEST = 1e-60
_FIRST_TALLY_CELLS = 8_000_000
_MANY_CLASSES, _MOST_TALLY_CELLS = 1_000, 32_000_000
"""Each node tallies every class, so with many classes a tree's size grows as their square."""
_TALLY_COPIES = 2
"""How many copies of its tallies are alive at once, as a tree is pruned and described."""
_MOST_COPIES = 32
_MANY_VALUED = 0.3
_LOWEST = -1e308


class Grown(NamedTuple):
    tree: Nodes
    scores: Array
    """If traced: the gain and the merit of each feature at each node, NaN where none was tried."""


class Training:
    """Weighted rows, in arrays that are indexed by position in the whole table.

    So the table's features are sorted once for all folds, variants and rounds of boosting.
    """

    def __init__(self, rows: mlw.Rows, weights: Array, left_out: Collection[int] = ()) -> None:
        self.rows, self.schema = rows, rows.schema
        self.left_out = {rows.schema.features[position] for position in left_out}
        self.regress = rows.schema.task == "regress"
        self.classes = len(rows.schema.target.categories) or 1
        everyone, numbers = len(rows.whole), rows.numbers
        scaled = np.maximum(weights / weights.max(), _LIGHTEST * (weights > 0))
        self.parts = np.bincount(numbers, scaled > 0, everyone)
        """How many times each row was given, unless it has no weight."""
        self.weights = np.bincount(numbers, scaled, everyone) / np.maximum(self.parts, 1)
        self.weights *= self.parts.sum() / scaled.sum()
        self.used = np.flatnonzero(self.parts)
        self.labels = np.zeros(everyone, np.uint16)
        self.targets = np.zeros(everyone if self.regress else 0)
        (self.targets if self.regress else self.labels)[numbers] = rows.y

    @cached_property
    def levels(self) -> Array:
        features = self.schema.features
        return np.array([max(len(f.categories), f.categorical) for f in features], np.int64)

    @cached_property
    def gaps(self) -> Array:
        """How many of the rows lack each feature."""
        gaps = np.zeros(len(self._lanes))
        for feature, lane in enumerate(self._lanes):
            if lane[-1] >> 32 == GAP:
                gaps[feature] = self.parts[lane[lane.searchsorted(GAP << 32) :] & ROW].sum()
        return gaps

    def shares_gaps(self, settings: Settings) -> Array:
        """For which features. Where it would multiply the table, a gap is a category instead."""
        return np.asarray(
            (self.gaps * self.levels <= _MOST_COPIES * self.parts.sum()) & settings.shares_gaps
        )

    def grow(self, settings: Settings, traced: bool = False, seed: int = 0) -> Grown:
        rows, width = len(self.used), SQUARES + 1 if self.regress else SUMS + self.classes
        lanes = self._lanes
        length = rows * (3 if settings.shares_gaps and self.gaps.any() else 1) + 1
        count = min(4 * rows, 4 ** min(settings.max_depth, 16), _FIRST_TALLY_CELLS // width)
        count += 256 + int(self.levels.max())
        most = _MOST_TALLY_CELLS // self.classes if self.classes > _MANY_CLASSES else 2**62
        count, work = min(count, most), self._work(settings)
        while True:
            each_node = NODE.itemsize + 8 * (width + 6) + 16 * len(lanes) * traced
            mlw.reserve(8 * length * (len(lanes) + 1) + count * each_node, "growing this tree")
            tree = Nodes(np.zeros(count, NODE), np.empty(count, np.int32), np.zeros((count, width)))
            room = self._room(count, traced, seed)
            used = growing.grow(rows, self._sample(settings, length), settings, work, room, tree)
            if used > 0:
                break
            del tree, room
            length *= 4 if used == growing.NEEDS_LANES else 1
            if used == growing.NEEDS_NODES and count == most:
                raise self._too_many_classes(most)
            count = min(4 * count, most) if used == growing.NEEDS_NODES else count
        what = f"a tree of {used:,} nodes" + f" and {self.classes:,} classes" * (not self.regress)
        mlw.reserve(8 * width * (count + _TALLY_COPIES * used), what)
        nodes = tree.nodes[:used]
        self._set_thresholds(nodes, room.places, on_a_value=settings.shares_gaps)
        codes = tree.codes[: nodes["codes_to"].max()]
        return Grown(Nodes(nodes, codes, tree.tallies[:used]), room.scores[:used])

    def _too_many_classes(self, nodes: int) -> mlw.Problem:
        return mlw.Problem(
            f'"{self.schema.target.name}" has {self.classes:,} classes, for which a tree may have '
            f"{nodes:,} nodes, and this one needs more",
            "give `max_depth` or `min_leaf`, merge rare classes, or use `cbr` or `naive_bayes`",
            at="target",
        )

    @cached_property
    def _lanes(self) -> list[Array]:
        whole, features = self.rows.whole, self.schema.features

        def lane_of(feature: mlw.Variable) -> Array:
            if feature in self.left_out:
                return np.arange(len(whole))  # All of one rank, so nothing can split it.
            return whole.remember(("lane", feature), partial(_sorted_lane, feature, whole))

        return mlw.current_context().in_threads(lane_of, features, 200 * len(whole))

    def _sample(self, settings: Settings, length: int) -> growing.Sample:
        lanes, parts = np.empty((len(self._lanes), length), np.int64), np.empty(length)
        rows, is_used = len(self.used), self.parts > 0
        for whole_lane, lane in zip(self._lanes, lanes, strict=True):
            growing.fill_lane(whole_lane, is_used, lane)
        parts[:rows] = self.parts[lanes[0, :rows] & ROW]
        averaged = self.levels < _MANY_VALUED * rows
        averaged |= not (settings.release_8 and averaged.any())
        return growing.Sample(
            lanes,
            parts,
            self.weights,
            self.targets,
            self.levels,
            self.shares_gaps(settings),
            averaged,
        )

    def _work(self, settings: Settings) -> Work:
        rows, groups = len(self.used), int(self.levels.max()) + 1
        width = SUMS + self.classes
        mlw.reserve(8 * groups * width, f"{groups - 1:,} categories by {self.classes:,} classes")
        return Work(
            self.labels,
            np.empty((len(self.labels), 3)),
            *_tables(rows.bit_length(), settings.criterion in (GINI, VARIANCE)),
            counts=np.empty((self.classes, 2), np.uint32),
            costs=np.empty(rows),
            spare=np.empty(rows, np.int64),
            tallies=np.zeros((4, width)),
            groups=np.zeros((groups, width)),
            group_codes=np.empty(groups, np.int64),
            order=np.empty(groups, np.int64),
            chosen=np.zeros(groups, bool),
        )

    def _room(self, nodes: int, traced: bool, seed: int) -> growing.Buffers:
        features, branches = len(self.levels), int(self.levels.max()) + 2
        return growing.Buffers(
            places=np.empty((nodes, 5), np.int64),
            pending=np.empty(nodes, np.int64),
            route=np.empty(len(self.labels), np.int32),
            shares=np.empty(branches),
            cursors=np.empty(branches, np.uint64),
            scores=np.full((nodes if traced else 1, features, 2), np.nan),
            cuts=np.empty((features, 2), np.int64),
            turns=np.arange(features),
            state=np.array([seed], np.uint64),
        )

    def _set_thresholds(self, nodes: Array, places: Array, on_a_value: bool) -> None:
        """Halfway between the two sides or, as in C4.5, the last training value up to there."""
        tests = np.flatnonzero((nodes["branches"] > 0) & (nodes["codes_from"] == nodes["codes_to"]))
        tested = nodes["feature"][tests]
        for position in set(tested.tolist()):
            at, feature = tests[tested == position], self.schema.features[position]
            values = feature.encode(self.rows.whole)
            low, high = values[places[at, growing.BELOW]], values[places[at, growing.ABOVE]]
            with np.errstate(invalid="ignore"):
                wanted = low / 2 + high / 2
                # Rounding must not put a value that is exactly halfway on the far side.
                limit = wanted + 1e-15 * abs(wanted)
            if on_a_value:
                known = np.sort(values[self.used])
                wanted = known[np.searchsorted(known, limit, "right") - 1]
            elif feature.kind == "date":
                wanted = np.floor(wanted)
            else:
                wanted = np.array([float(f"{middle:.12g}") for middle in wanted.tolist()])
            thresholds = np.where((low <= wanted) & (wanted < high), wanted, low)
            thresholds[(thresholds == -np.inf) & (high > _LOWEST)] = _LOWEST
            thresholds[np.isnan(high)] = np.inf
            nodes["threshold"][at] = thresholds


def _sorted_lane(feature: mlw.Variable, table: mlw.Table) -> Array:
    values = feature.encode(table)
    if feature.categorical:
        codes = np.where(values < 0, GAP, values).astype(np.int64)
        return np.sort(codes << 32 | np.arange(len(values)))
    is_gap = np.isnan(values)
    if is_gap.any():
        # NumPy's fast sort is only for arrays without NaN.
        known = np.flatnonzero(~is_gap)
        order = known[np.argsort(values[known])]
    else:
        order = np.argsort(values)
    ordered = values[order]
    ranks = np.cumsum(ordered[1:] != ordered[:-1])
    if len(ordered) and mlw.learning.is_constant(ordered[0], ordered[-1]):
        ranks[:] = 0
    ranks <<= 32
    order[1:] |= ranks
    return np.concatenate([order, GAP << 32 | np.flatnonzero(is_gap)]) if is_gap.any() else order


def _tables(bits: int, squares: bool) -> tuple[Array, Array]:
    return (_small_tables if bits <= 16 else _new_tables)(bits, squares)


def _new_tables(bits: int, squares: bool) -> tuple[Array, Array]:
    counts = np.arange(2.0**bits + 1)
    terms = counts * (counts if squares else np.log2(np.maximum(counts, 1)))
    return np.diff(terms), terms


_small_tables = lru_cache(_new_tables)
