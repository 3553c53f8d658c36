"""For each item of a batch, a stretch of one long list. Stretches may overlap without a copy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mlflowlang.expressions import values as v
from mlflowlang.expressions.functions.reductions import sum_type
from mlflowlang.expressions.indexing import Range
from mlflowlang.tables.columns import GAPPED_TRUTH, Array

_SHORT = 64
"""Up to this mean length, going through each stretch is quicker than sharing work between them."""


class Stretches(NamedTuple):
    start: Array
    stop: Array
    values: Array | None = None
    """The long list. None stands for the rows of a table."""
    kept: Array | None = None
    """Which of the table's rows are in the long list, if not all."""

    @property
    def cells(self) -> Array:
        assert self.values is not None
        return self.values

    def is_like(self, other: "Stretches") -> bool:
        pairs = (self.start, other.start), (self.stop, other.stop), (self.kept, other.kept)
        return all(a is b or np.array_equal(a, b) for a, b in pairs)  # type: ignore[arg-type]

    def is_truth(self) -> bool:
        return self.values is not None and self.values.dtype in (bool, GAPPED_TRUTH)

    def is_rising(self, firsts: Array) -> bool:
        """Whether it rises within the groups that begin at these rows, with any gaps last."""
        falls = np.flatnonzero(~((self.cells[1:] >= self.cells[:-1]) | v.missing(self.cells[1:])))
        firsts = firsts if self.kept is None else np.searchsorted(self.kept, firsts)
        return bool(np.isin(falls + 1, firsts).all())

    def holding(self, column: Array) -> "Stretches":
        return self._replace(values=column if self.kept is None else column[self.kept])

    def sliced(self, bounds: Range) -> "Stretches":
        def place(bound: int | None, default: Array) -> Array:
            if bound is None:
                return default
            moved = (self.stop if bound < 0 else self.start) + max(-(2**40), min(bound, 2**40))
            return np.asarray(np.clip(moved, self.start, self.stop))

        start = place(bounds.start, self.start)
        return self._replace(start=start, stop=np.maximum(start, place(bounds.stop, self.stop)))

    def within(self, other: "Stretches") -> "Stretches":
        start = np.maximum(self.start, other.start)
        stop = np.maximum(start, np.minimum(self.stop, other.stop))
        return self._replace(start=start, stop=stop)

    def only(self, mask: Array) -> "Stretches":
        """Without the elements of the long list for which the mask is false."""
        places = np.concatenate([[0], mask.cumsum()])
        values = None if self.values is None else self.values[mask]
        kept = np.flatnonzero(mask) if self.kept is None else self.kept[mask]
        return Stretches(places[self.start], places[self.stop], values, kept)

    def sorted(self) -> "Stretches":
        """For stretches that are whole groups, one for each element."""
        return self._replace(values=self.cells[np.lexsort((self.cells, self.start))])

    def picked(self, at: Array) -> Array:
        """An element of each, or a gap where it has no such position."""
        places = np.where(at < 0, self.stop, self.start) + at
        gaps = (places < self.start) | (places >= self.stop)
        if not len(self.cells):
            return np.full(len(gaps), np.nan)
        return v.with_gaps(self.cells.take(places, mode="clip"), gaps)

    def passing(self, passes: Callable[[Array, Array], Array], at_end: bool) -> "Stretches":
        """The elements that pass a test, which are the first ones of each stretch or the last.

        `passes` takes an element for each of some stretches, and the positions of those.
        """
        gaps = np.concatenate([[0], v.missing(self.cells).cumsum()])
        stop = self.stop - (gaps[self.stop] - gaps[self.start])
        edge, rows = self.start.copy(), np.flatnonzero(stop > self.start)
        low, high = edge[rows], stop[rows]
        while len(rows):
            middle = (low + high) >> 1
            is_past = passes(self.cells[middle], rows) == at_end
            low, high = np.where(is_past, low, middle + 1), np.where(is_past, middle, high)
            if not (is_open := low < high).all():
                edge[rows] = low
                rows, low, high = rows[is_open], low[is_open], high[is_open]
        return self._replace(start=edge, stop=stop) if at_end else self._replace(stop=edge)

    def summary(self, name: str) -> Array:
        """What the function of this name gives for each stretch."""
        lengths: Array = self.stop - self.start
        if name == "len":
            return lengths
        if name in ("any", "all"):
            truth = v.logic(self.cells)
            decided = self._totals(truth == (name == "any")) > 0
            gaps = ~decided & (self._totals(v.missing(truth)) > 0)
            return v.with_gaps(decided == (name == "any"), gaps)
        if name in ("sum", "mean"):
            totals = self._totals(v.numbers(self.cells))
            with np.errstate(all="ignore"):
                return totals if name == "sum" else np.asarray(totals / lengths)
        cells = self.cells if self.cells.dtype.kind == "M" else v.numbers(self.cells)
        extremes = self._reduced(np.minimum if name == "min" else np.maximum, cells)
        return v.with_gaps(extremes, lengths == 0)

    def _totals(self, numbers: Array) -> Array:
        if sum_type(numbers, len(numbers)) is np.int64:
            running = np.concatenate([[0], numbers.cumsum(dtype=np.int64)])
            return np.asarray(running[self.stop] - running[self.start])
        # Differences of running totals would spread a gap, and lose small values after large.
        totals = self._reduced(np.add, numbers.astype(np.float64, copy=False))
        return np.where(self.stop > self.start, totals, 0.0)

    def _reduced(self, ufunc: np.ufunc, cells: Array) -> Array:
        """An empty stretch gets an arbitrary value."""
        lengths = self.stop - self.start
        level = np.concatenate([cells, np.zeros(1, cells.dtype)])
        if lengths.mean() <= _SHORT:
            edges = np.column_stack([self.start, self.stop]).ravel()
            return np.asarray(ufunc.reduceat(level, edges)[::2])
        # Each stretch is its first element and then runs of 1, 2, 4... elements, as its length has.
        result, at, left, width = level[self.start], self.start + 1, (lengths - 1).clip(0), 1
        while width <= left.max():
            rows = np.flatnonzero(left & width)
            result[rows] = ufunc(result[rows], level[at[rows]])
            at[rows] += width
            level, width = ufunc(level[:-width], level[width:]), 2 * width
        return np.asarray(result)
