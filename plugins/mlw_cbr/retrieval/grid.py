"""An index that lets exact retrieval skip most of a large case base.

Some attributes are cut into bins, and cases are listed by the cell of bins that they fall in.
A search visits the most promising bins first, and leaves a branch as soon as the most that its
cases could score is under the k-th best so far.
"""

import math
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_cbr.retrieval.scan import (
    LOOKED_UP,
    SAME_CODE,
    codes_of,
    falloff_score,
    is_better,
    numbers_of,
    replace_worst,
    scores_of,
)

_MOST_CELLS = 1 << 16
_CASES_IN_A_CELL = 4
_MOST_BINS = 128
_MOST_CATEGORIES = 4096
"""Past this, finding the best score of each bin would cost more than it saves."""
_SAMPLE = 4096
_PATIENCE = 24
"""A search that has met more than one case in so many leaves the query to a plain scan."""
_ROUNDING = 1e-9
_BLOCK = 2048


class Grid:
    def __init__(self, attributes: Array, columns: list[Array]) -> None:
        count = len(columns[0])
        bins = _shared_out(attributes, min(_MOST_CELLS, count // _CASES_IN_A_CELL))
        self._axes = np.array(list(bins), np.int64)
        self._bins = np.array(list(bins.values()), np.int64)
        self._edges = np.full((len(bins), _MOST_BINS + 1), np.inf)
        self._edges[:, 0] = -np.inf
        for edges, (a, size) in zip(self._edges, bins.items(), strict=True):
            sample = np.sort(columns[a][:: 1 + count // _SAMPLE])
            if len(sample := sample[np.isfinite(sample)]):
                edges[1:size] = sample[np.arange(1, size) * len(sample) // size]
        self._starts = np.zeros(math.prod(bins.values()) + 2, np.int32)
        self._members, cells = np.empty(count, np.int32), np.zeros(count, np.int32)
        _find_cells(attributes, self._axes, self._bins, self._edges, cells)
        _list_members(cells, self._starts, self._members)

    def search(
        self, attributes: Array, asked: Array, barred: Array, best: Array, cases: Array
    ) -> Array:
        """Fill the heaps as `scan` does. Returns the queries that it could not narrow down."""
        floors, is_left = best[:, 0].copy(), np.ones(len(asked), bool)
        if len(self._axes):
            patience = len(self._members) // _PATIENCE
            layout = self._axes, self._bins, self._edges, self._starts, self._members, patience
            _search_each(attributes, asked, barred, best, cases, layout, is_left)
        left = np.flatnonzero(is_left)
        # Whatever was found of their k best bounds the scan from below.
        best[left] = np.maximum(floors[left], np.nextafter(best[left, 0], 0))[:, None]
        cases[left] = -1
        return left


def _shared_out(attributes: Array, cells: int) -> dict[int, int]:
    """The bins of each attribute that gets any, those that tell most first."""
    is_coded = attributes["kind"] >= SAME_CODE
    # A filter can add nothing to a total, and rules out more than any measure.
    worth = np.where(attributes["most"] > 0, attributes["weight"], np.inf)
    worth = np.where(is_coded, worth, worth / 3)
    worth[is_coded & ((attributes["width"] > _MOST_CATEGORIES) | (attributes["width"] < 2))] = 0
    bins: dict[int, int] = {}
    while cells >= 2 and worth.max() > 0:
        a = int(worth.argmax())
        factor = min(int(attributes["width"][a]), cells, _MOST_BINS) if is_coded[a] else 2
        bins[a] = bins.get(a, 1) * factor
        cells //= factor
        worth[a] = 0 if is_coded[a] or bins[a] == _MOST_BINS else worth[a] / 2
    return bins


@mlw.kernel
def _find_cells(attributes: Array, axes: Array, bins: Array, edges: Array, cells: Array) -> None:
    """A code's bin is its remainder. A missing value scores 0, so it may lie in any: the first."""
    for start in range(0, len(cells), _BLOCK):
        block = cells[start : start + _BLOCK]
        for axis in range(len(axes)):
            attribute, size = attributes[axes[axis]], bins[axis]
            for case in range(len(block)):
                block[case] *= size
            if attribute.kind < SAME_CODE:
                values = numbers_of(attribute, start, len(block))
                for edge in edges[axis, 1:size]:
                    for case in range(len(block)):
                        block[case] += values[case] >= edge
                continue
            codes = codes_of(attribute, start, len(block))
            if size == attribute.width:
                for case in range(len(block)):
                    block[case] += max(codes[case], 0)
            else:
                for case in range(len(block)):
                    block[case] += max(codes[case], 0) % size


@mlw.kernel
def _list_members(cells: Array, starts: Array, members: Array) -> None:
    """A counting sort: cell `c` gets `members[starts[c] : starts[c + 1]]`."""
    for cell in cells:
        starts[cell + 2] += 1
    for cell in range(2, len(starts)):
        starts[cell] += starts[cell - 1]
    for case in range(len(cells)):
        members[starts[cells[case] + 1]] = case
        starts[cells[case] + 1] += 1


@mlw.kernel
def _score(attribute: Any, asked: float, held: float) -> float:
    """The weighted score of a case's number or code."""
    if attribute.kind == SAME_CODE:
        score = 1.0 if held == asked else 0.0
    elif attribute.kind == LOOKED_UP:
        score = scores_of(attribute, asked)[int(held)] if held >= 0 else 0.0
    else:
        score = falloff_score(attribute.kind, attribute.below, attribute.above, asked, held)
    return attribute.weight * score  # type: ignore[no-any-return]


@mlw.kernel
def _rank_bins(attribute: Any, asked: float, edges: Array, losses: Array, order: Array) -> None:
    """The least that each bin's cases fall short of the attribute's most, smallest first."""
    for own in range(len(order)):
        if math.isnan(asked):
            top = attribute.most
        elif attribute.kind < SAME_CODE:
            top = _score(attribute, asked, min(max(asked, edges[own]), edges[own + 1]))
        else:
            top = -math.inf
            for code in range(own, attribute.width, len(order)):
                top = max(top, _score(attribute, asked, float(code)))
        place, loss = own, attribute.most - top
        while place and loss < losses[place - 1]:
            losses[place], order[place] = losses[place - 1], order[place - 1]
            place -= 1
        losses[place], order[place] = loss, own


@mlw.kernel
def _total(attributes: Array, asked: Array, case: int, known: Array, slack: float) -> float:
    """The case's total; 0 once it has lost more than `slack` beyond the `known` losses."""
    total = 0.0
    for a in range(len(attributes)):
        attribute = attributes[a]
        if not math.isnan(asked[a]):
            if attribute.kind < SAME_CODE:
                held = numbers_of(attribute, case, 1)[0]
            else:
                held = float(codes_of(attribute, case, 1)[0])
            score = _score(attribute, asked[a], held)
            total += score
            slack -= attribute.most - score - known[a]
            if slack < 0:
                return 0.0
    return total


@mlw.kernel
def _search(
    attributes: Array, asked: Array, barred: Array, best: Array, cases: Array, layout: Any
) -> bool:
    """Depth first through the bins, for one query. False if it runs out of patience."""
    axes, bins, edges, starts, members, patience = layout
    losses, order = np.empty((len(axes), _MOST_BINS)), np.empty((len(axes), _MOST_BINS), np.int64)
    for axis in range(len(axes)):
        a = axes[axis]
        _rank_bins(attributes[a], asked[a], edges[axis], losses[axis], order[axis, : bins[axis]])
    # At each depth: the bins tried, the cell so far, and the most that it leaves possible.
    tried, cells = np.zeros(len(axes), np.int64), np.zeros(len(axes), np.int64)
    bounds, known = np.zeros(len(axes)), np.zeros(len(attributes))
    for a in range(len(attributes)):
        bounds[0] += 0.0 if math.isnan(asked[a]) else attributes[a].most * (1 + _ROUNDING)
    depth = 0
    while depth >= 0 and patience > 0:
        turn = tried[depth]
        if turn == bins[depth] or bounds[depth] - losses[depth, turn] < best[0]:
            depth -= 1
            continue
        tried[depth] += 1
        known[axes[depth]] = losses[depth, turn]
        bound = bounds[depth] - losses[depth, turn]
        cell = cells[depth] * bins[depth] + order[depth, turn]
        if depth + 1 < len(axes):
            depth += 1
            tried[depth], cells[depth], bounds[depth] = 0, cell, bound
            continue
        patience -= 1 + starts[cell + 1] - starts[cell]
        for member in range(starts[cell], starts[cell + 1] if patience > 0 else 0):
            case = int(members[member])
            total = _total(attributes, asked, case, known, bound - best[0])
            if is_better(total, case, best[0], cases[0]) and not barred[0] <= case < barred[1]:
                replace_worst(best, cases, total, case)
    return depth < 0


@mlw.kernel
def _search_each(
    attributes: Array,
    asked: Array,
    barred: Array,
    best: Array,
    cases: Array,
    layout: Any,
    is_left: Array,
) -> None:
    failures = 0
    for q in range(len(asked)):
        is_left[q] = not _search(attributes, asked[q], barred[q], best[q], cases[q], layout)
        failures += is_left[q]
        if failures > 4 + q // 2:
            return
