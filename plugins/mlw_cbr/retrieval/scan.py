"""Exact top-k retrieval in float64. A block of cases is scored for every query while in cache.

Kernels see an attribute as an `ATTRIBUTE` record. It holds addresses, so that columns are read
where they lie, and one compiled kernel serves any number and mix of them. The caller keeps the
arrays alive. `asked[query, attribute]` is a number, a code or a row of the look-up table, and NaN
where the query gives nothing.
"""

import math
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

import mlflowlang as mlw
from mlflowlang import Array

LINEAR, GAUSSIAN, THRESHOLD, SAME_CODE, LOOKED_UP = range(5)
SHAPES = {"linear": LINEAR, "gaussian": GAUSSIAN, "threshold": THRESHOLD}
ATTRIBUTE = np.dtype(
    [
        ("kind", np.int64),
        ("column", np.int64),  # The address of float64 numbers, or of int32 codes (-1: missing).
        ("weight", np.float64),
        ("most", np.float64),  # The most that it can add to a total.
        ("below", np.float64),
        ("above", np.float64),
        ("table", np.int64),  # The address of float64 scores, in rows of `width`.
        ("width", np.int64),
    ]
)
_BLOCK = 1024


@intrinsic  # type: ignore[untyped-decorator]
def _pointer(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(numba.types.voidptr))

    return numba.types.voidptr(address), generate


@mlw.kernel
def numbers_of(attribute: Any, start: int, count: int) -> Any:
    return numba.carray(_pointer(attribute.column + 8 * start), count, np.float64)


@mlw.kernel
def codes_of(attribute: Any, start: int, count: int) -> Any:
    return numba.carray(_pointer(attribute.column + 4 * start), count, np.int32)


@mlw.kernel
def scores_of(attribute: Any, row: float) -> Any:
    address = attribute.table + 8 * attribute.width * int(row)
    return numba.carray(_pointer(address), attribute.width, np.float64)


@mlw.kernel
def falloff_score(shape: int, below: float, above: float, query: float, value: float) -> float:
    """As `mlw.Falloff` describes it; 0 for a missing value."""
    distance, width = abs(query - value), below if value < query else above
    if shape == THRESHOLD:
        return 1.0 if distance <= width else 0.0
    steps = distance / width
    score = 1 - steps if shape == LINEAR else math.exp(-(steps * steps) / 2)
    return score if score > 0 else 0.0


@mlw.kernel
def add_scores(totals: Array, attribute: Any, asked: float, start: int) -> None:
    """Add one attribute's weighted scores for the cases from `start` on."""
    count, weight = len(totals), attribute.weight
    if attribute.kind == SAME_CODE:
        codes, wanted = codes_of(attribute, start, count), np.int32(asked)
        for case in range(count):
            totals[case] += weight if codes[case] == wanted else 0.0
    elif attribute.kind == LOOKED_UP:
        codes, scores = codes_of(attribute, start, count), scores_of(attribute, asked)
        for case in range(count):
            totals[case] += weight * scores[codes[case]] if codes[case] >= 0 else 0.0
    else:
        values, below, above = numbers_of(attribute, start, count), attribute.below, attribute.above
        # With the shape a constant, the loop is vectorised.
        if attribute.kind == LINEAR:
            for case in range(count):
                totals[case] += weight * falloff_score(LINEAR, below, above, asked, values[case])
        elif attribute.kind == THRESHOLD:
            for case in range(count):
                totals[case] += weight * falloff_score(THRESHOLD, below, above, asked, values[case])
        else:
            for case in range(count):
                totals[case] += weight * falloff_score(GAUSSIAN, below, above, asked, values[case])


@mlw.kernel
def is_better(total: float, case: int, other_total: float, other_case: int) -> bool:
    return total > other_total or (total == other_total and case < other_case)


@mlw.kernel
def replace_worst(best: Array, cases: Array, total: float, case: int) -> None:
    """`best` and `cases` are a heap with the worst at its root."""
    place, child = 0, 1
    while child < len(best):
        other = child + 1
        if other < len(best) and is_better(best[child], cases[child], best[other], cases[other]):
            child = other
        if not is_better(total, case, best[child], cases[child]):
            break
        best[place], cases[place] = best[child], cases[child]
        place, child = child, 2 * child + 1
    best[place], cases[place] = total, case


@mlw.kernel
def scan(
    attributes: Array,
    asked: Array,
    barred: Array,
    best: Array,
    cases: Array,
    count: int,
    queries: Array,
) -> None:
    """Fill these queries' heaps from `count` cases, but for the range that each has `barred`."""
    buffer = np.empty(_BLOCK)
    for start in range(0, count, _BLOCK):
        totals = buffer[: min(_BLOCK, count - start)]
        for query in queries:
            for case in range(len(totals)):
                totals[case] = 0.0
            for a in range(len(attributes)):
                if not math.isnan(asked[query, a]):
                    add_scores(totals, attributes[a], asked[query, a], start)
            worst, contenders = best[query, 0], 0
            for case in range(len(totals)):
                contenders += totals[case] > worst
            for case in range(len(totals) if contenders else 0):
                if totals[case] > worst and not barred[query, 0] <= start + case < barred[query, 1]:
                    replace_worst(best[query], cases[query], totals[case], start + case)
                    worst = best[query, 0]


def falloff_scores(falloff: mlw.Falloff, query: float, values: Array) -> Array:
    values, scores = np.ascontiguousarray(values, float), np.zeros(len(values))
    record = (SHAPES[falloff.shape], values.ctypes.data, 1, 1, falloff.below, falloff.above, 0, 0)
    add_scores(scores, np.array([record], ATTRIBUTE)[0], float(query), 0)
    return scores
