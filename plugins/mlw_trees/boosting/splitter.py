"""The best test of a node, from its histogram. Gradients and hessians are in their whole units."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.boosting.layout import LOW_BITS, Sample, Settings, Work
from mlw_trees.layout import INLINE, INNER
from mlw_trees.randomness import uniform

_ROUNDING = 1e-6
"""A gain below this share of the node's own merit may be float32's doing."""


@mlw.kernel(**INLINE)
def step_of(pair: int, l2: float, node: Array) -> float:
    """Newton's step for some rows, within the bounds of the node."""
    step = -(pair >> 32) / ((pair & LOW_BITS) + l2)
    return min(max(step, float(node["low"])), float(node["high"]))


@mlw.kernel(**INLINE)
def _rate_cuts(
    count: int, extra: int, total: int, least: float, l2: float, sign: int, work: Work
) -> int:
    """Fill in the merit of each of `work.sums`, plus `extra`, as a left side. Returns the best."""
    sums, merits, bits = work.sums, work.merits, work.merit_bits
    fewest, penalty, way, zero = np.float32(least), np.float32(l2), np.float32(sign), np.float32(0)
    for at in range(count):
        left = sums[at] + extra
        right = total - left
        g, h = np.float32(np.int32(left >> 32)), np.float32(np.int32(left))
        other_g, other_h = np.float32(np.int32(right >> 32)), np.float32(np.int32(right))
        is_allowed = (h >= fewest) & (other_h >= fewest)
        h, other_h = h + penalty, other_h + penalty
        is_allowed &= way * (g * other_h - other_g * h) >= zero
        merit = (g * g * other_h + other_g * other_g * h) / (h * other_h)
        merits[at] = merit if is_allowed else zero
    best = np.int32(0)
    for at in range(count):
        best = max(best, bits[at])
    return best  # type: ignore[return-value]


@mlw.kernel(**INNER)
def find_split(node: Array, sample: Sample, settings: Settings, l2: float, work: Work) -> None:
    """Set the node's test and its gain, which is 0 if it has none."""
    node["gain"], rows, total = 0.0, node["end"] - node["start"], int(node["total"])
    if node["depth"] >= settings.max_depth or rows < 2 * node["fewest"]:
        return
    # Histograms do not count rows, so a side's share of the hessian stands for its share of them.
    least = max(1.0, (total & LOW_BITS) * (node["fewest"] - 0.5) / rows)
    lines, turns, sums = len(sample.sizes), work.turns, work.sums
    wanted, best, merit = max(1, int(settings.sample_features * lines + 0.5)), 0, 0.0
    for turn in range(lines):
        if turn >= wanted and best:
            break
        if wanted < lines:
            drawn = turn + int(uniform(work.state) * (lines - turn))
            turns[turn], turns[drawn] = turns[drawn], turns[turn]
        line = turns[turn]
        cells, size = work.histograms[node["slot"], line], sample.sizes[line]
        running, values = 0, cells[1:size]
        for at in range(len(values)):
            running += values[at]
            sums[at] = running
        stride, offset, count = max(1, size // settings.cuts), 0, size - 1
        if stride > 1:
            offset = int(uniform(work.state) * stride)
            count = (size - 2 - offset) // stride + 1
            for at in range(count):
                sums[at] = sums[offset + at * stride]
        for gaps in range(1, -1 if cells[0] else 0, -1):
            extra = 0 if gaps else cells[0]
            found = _rate_cuts(count, extra, total, least, l2, sample.signs[line], work)
            if found > best:
                at = 0
                while work.merit_bits[at] != found:
                    at += 1
                best, merit, left = found, work.merits[at], sums[at] + extra
                node["line"], node["cut"], node["left"] = line, offset + at * stride + 1, left
                # Where no row here has a gap, gaps will go with the heavier side.
                node["gaps"] = gaps if cells[0] else 2 * (left & LOW_BITS) < (total & LOW_BITS)
    before = float(total >> 32) ** 2 / ((total & LOW_BITS) + l2)
    node["gain"] = merit - before if merit > before * (1 + _ROUNDING) else 0.0
