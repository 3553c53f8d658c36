"""Exact top-k retrieval. A block of cases is scored for every query while it is in cache."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array

_BLOCK = 2048


@mlw.kernel
def _add_ramp(totals: Array, values: Array, query: float, weight: float, span: float) -> None:
    slope = weight / span
    for case in range(len(totals)):
        score = weight - abs(values[case] - query) * slope
        totals[case] += score if score > 0 else 0.0


@mlw.kernel
def _add_looked_up(totals: Array, codes: Array, scores: Array) -> None:
    for case in range(len(totals)):
        totals[case] += scores[codes[case]]


@mlw.kernel
def _keep_best(totals: Array, start: int, best: Array, cases: Array) -> None:
    """Insert into a list that is sorted best first; a tie stays behind the earlier case."""
    for case in range(len(totals)):
        place = len(best) - 1
        if totals[case] > best[place]:
            while place and totals[case] > best[place - 1]:
                best[place], cases[place] = best[place - 1], cases[place - 1]
                place -= 1
            best[place], cases[place] = totals[case], start + case


@mlw.kernel
def top_cases(
    numbers: Array,
    spans: Array,
    weights: Array,
    queries: Array,
    codes: Array,
    scores: Array,
    k: int,
) -> tuple[Array, Array]:
    """The k highest weighted totals for each query, and their cases (-1 where too few score).

    `numbers` and `codes` have a row for each attribute; `scores[query]` is looked up by code.
    """
    count = numbers.shape[1]
    best, cases = np.zeros((len(queries), k)), np.full((len(queries), k), -1)
    for start in range(0, count, _BLOCK):
        stop = min(start + _BLOCK, count)
        totals = np.empty(stop - start)
        for query in range(len(queries)):
            totals[:] = 0
            for a in range(len(numbers)):
                _add_ramp(totals, numbers[a, start:stop], queries[query, a], weights[a], spans[a])
            for a in range(len(codes)):
                _add_looked_up(totals, codes[a, start:stop], scores[query])
            _keep_best(totals, start, best[query], cases[query])
    return best, cases
