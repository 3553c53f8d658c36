"""Prepares rows for the boosting kernels, and reads their trees back."""

from typing import NamedTuple

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.boosting import binner
from mlw_trees.boosting.layout import BUD, SOFTMAX, Sample, Settings, Work
from mlw_trees.boosting.objective import Objective
from mlw_trees.boosting.rounds import boost
from mlw_trees.ensemble import encoding
from mlw_trees.ensemble.structure import Trees
from mlw_trees.layout import NODE


class Binned(NamedTuple):
    sample: Sample
    edges: Array
    """Of shape (lines, bins)."""
    encodings: list[Array]


class Inputs:
    """The numbers, binned once for all folds, and then the encodings of the categories."""

    def __init__(
        self, rows: mlw.Rows, objective: Objective, signs: dict[str, int], bins: int,
        rng: np.random.Generator,
    ) -> None:  # fmt: skip
        self.rows, self.objective, self.bins = rows, objective, bins
        features = rows.schema.features
        self.numbers = [at for at, feature in enumerate(features) if not feature.categorical]
        categories = [at for at, feature in enumerate(features) if feature.categorical]
        self.aims = encoding.aims_of(rows) if categories else []
        self.sources = [
            (at, aim)
            for at in categories
            for aim in range(len(self.aims) if len(features[at].categories) > 2 else 1)
        ]
        """The feature and the aim of each encoding."""
        thin = [at for at in categories if encoding.is_thin(rows.column(features[at]))]
        self.orders = {at: rng.permutation(len(rows)) for at in thin}
        self.looked_at = binner.looked_at(len(rows), rng)
        lines = len(self.numbers) + len(self.sources)
        mlw.reserve(len(rows) * (2 * lines + 16 * objective.scores + 64), "boosting on these rows")
        self.signs = np.zeros(lines, np.int64)
        self.signs[: len(self.numbers)] = [signs.get(features[at].name, 0) for at in self.numbers]
        self.by_line = np.zeros((lines, len(rows)), np.uint8)
        self.edges = np.full((lines, binner.MOST_BINS + 1), np.inf)

        def fill(line: int) -> None:
            feature = features[self.numbers[line]]
            self._fill(
                rows.column(feature), self.by_line[line], self.edges[line], feature.kind == "date"
            )

        mlw.current_context().in_threads(fill, range(len(self.numbers)), 30 * self.by_line.size)

    def binned(self, weights: Array) -> Binned:
        """The encodings learn nothing from rows without weight."""
        by_line, edges, tables = self.by_line, self.edges, []
        if self.sources:
            by_line, edges = by_line.copy(), edges.copy()
        for line, (at, aim) in enumerate(self.sources, len(self.numbers)):
            feature = self.rows.schema.features[at]
            codes, levels = self.rows.column(feature), len(feature.categories)
            table, values = encoding.encoded(
                codes, levels, self.aims[aim], weights, self.orders.get(at)
            )
            self._fill(values, by_line[line], edges[line])
            tables.append(table)
        by_row, sizes = np.ascontiguousarray(by_line.T), np.isfinite(edges).sum(axis=1) + 2
        is_plain = bool((weights == 1).all())
        sample = Sample(by_row, by_line, sizes, self.signs, self.objective.y, weights, is_plain)
        return Binned(sample, edges, tables)

    def _fill(self, values: Array, bins: Array, edges: Array, whole: bool = False) -> None:
        found = binner.edges_of(values[self.looked_at], self.bins, whole)
        edges[: len(found)] = found
        binner.fill_bins(values, found, bins)


class Booster:
    """One sequence of trees, and the scores that it gives the rows so far."""

    def __init__(
        self, sample: Sample, objective: Objective, settings: Settings, seed: int, keeps: bool
    ) -> None:
        rows, lines = sample.by_row.shape
        leaves = min(settings.leaves, 2 ** min(settings.max_depth, 30), rows // settings.min_leaf)
        self.sample, self.settings = sample, settings._replace(leaves=max(leaves, 1))
        self.keeps, self.start = keeps, objective.start(sample.weights)
        self.rounds = 0
        self.grown: list[tuple[Array, Array]] = []
        """For each call of `advance`, the nodes of its trees and how many each has."""
        # The odd width keeps the same bin of different lines in different sets of the cache.
        shape = self.settings.leaves, lines, int(sample.sizes.max()) + 8 | 8
        mlw.reserve(8 * int(np.prod(shape)), "the histograms of so many leaves", at="leaves")
        merits, scores = (
            np.zeros(binner.MOST_BINS + 1, np.float32),
            np.repeat(self.start[:, None], rows, 1),
        )
        self.work = Work(
            scores,
            chances=np.empty(scores.shape if settings.loss == SOFTMAX else (0, 0)),
            gradients=np.empty(rows),
            hessians=np.empty(rows),
            pairs=np.empty(rows, np.int64),
            sampled=np.empty(rows + 1, np.uint32),
            rest=np.empty(rows + 1, np.uint32),
            spare=np.empty(rows + 1, np.uint32),
            histograms=np.empty(shape, np.int64),
            sums=np.zeros(len(merits), np.int64),
            merits=merits,
            merit_bits=merits.view(np.int32),
            turns=np.arange(lines),
            state=np.array([seed], np.uint64),
        )

    def advance(self, rounds: int) -> None:
        shape = rounds * len(self.start), 2 * self.settings.leaves - 1
        mlw.reserve(2 * shape[0] * shape[1] * BUD.itemsize, f"{shape[0]:,} trees")
        trees, sizes = np.zeros(shape, BUD), np.empty(shape[0], np.int64)
        boost(trees, sizes, self.sample, self.settings, self.work)
        self.rounds += rounds
        if self.keeps:
            self.grown.append((trees[np.arange(shape[1]) < sizes[:, None]], sizes))


def finished(
    boosters: list[Booster], shares: list[float], inputs: Inputs, binned: Binned
) -> tuple[Trees, Array]:
    """The weighted mean of the boosters, and the gain of each feature."""
    objective, features = inputs.objective, len(inputs.rows.schema.features)
    parts = [(*part, share) for b, share in zip(boosters, shares, strict=True) for part in b.grown]
    parts = parts or [(np.zeros(0, BUD), np.zeros(0, np.int64), 1.0)]
    buds, sizes = (np.concatenate([part[n] for part in parts]) for n in (0, 1))
    share = np.repeat([part[2] for part in parts], [len(part[0]) for part in parts])
    lines = np.array([*inputs.numbers, *range(features, features + len(inputs.sources))])
    nodes, is_test = np.zeros(len(buds), NODE), buds["first"] > 0
    nodes["first"], nodes["branches"], nodes["gaps"] = buds["first"], 2 * is_test, buds["gaps"]
    nodes["feature"] = lines[buds["line"]]
    nodes["threshold"] = binned.edges[buds["line"], buds["cut"] - 1]
    trees = Trees(
        nodes,
        codes=np.zeros(0, np.int32),
        starts=np.append(0, np.cumsum(sizes)),
        slots=np.arange(len(sizes)) % objective.scores,
        values=(buds["value"] * share * objective.scale).reshape(-1, 1),
        covers=buds["cover"].copy(),
        base=objective.shift + objective.scale * boosters[0].start,
        encoded=[at for at, _ in inputs.sources],
        encodings=binned.encodings,
    )
    owners = trees.owners(inputs.rows.schema)[nodes["feature"]]
    return trees, np.bincount(owners, buds["gain"] * share, features).astype(float)
