"""Grows one tree, always splitting the leaf that gains most."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.boosting import histogram
from mlw_trees.boosting.layout import Sample, Settings, Work
from mlw_trees.boosting.splitter import find_split, step_of
from mlw_trees.layout import INLINE, INNER


@mlw.kernel(**INNER)
def _partition(rows: Array, bins: Array, node: Array, spare: Array) -> int:
    """In place and with no jump to mispredict. Returns how many rows go left."""
    # Subtracting 1 from a byte moves the bin of gaps from the bottom to the top.
    shift = np.uint8(node["gaps"])
    top, left, right = np.uint8(node["cut"] - shift), np.uint64(0), np.uint64(0)
    for position in range(len(rows)):
        row = rows[position]
        side = np.uint64(np.uint8(bins[row] - shift) > top)
        rows[left] = spare[right] = row
        left += np.uint64(1) - side
        right += side
    moved = rows[left:]
    for position in range(len(moved)):
        moved[position] = spare[position]
    return np.int64(left)  # type: ignore[return-value]


@mlw.kernel(**INLINE)
def _bud(node: Array, start: int, end: int, rest_start: int, rest_end: int, total: int) -> None:
    node["start"], node["end"], node["total"] = start, end, total
    node["rest_start"], node["rest_end"] = rest_start, rest_end
    node["first"], node["gain"] = 0, 0.0


@mlw.kernel(**INNER)
def grow(
    tree: Array, count: int, total: int, l2: float, limit: float, sample: Sample,
    settings: Settings, work: Work,
) -> int:  # fmt: skip
    """Learn from the first `count` of `work.sampled`. Returns how many nodes the tree has."""
    root, used = tree[0], 1
    _bud(root, 0, count, 0, len(sample.y) - count, total)
    root["depth"], root["slot"], root["fewest"] = 0, 0, settings.min_leaf
    root["low"], root["high"] = -limit, limit
    histogram.fill(work.histograms[0], sample, work.sampled[:count], work.pairs)
    find_split(root, sample, settings, l2, work)
    while used < len(tree):
        chosen, gain = -1, 0.0
        for at in range(used):
            if not tree[at]["first"] and tree[at]["gain"] > gain:
                chosen, gain = at, tree[at]["gain"]
        if chosen < 0:
            break
        node, left, right = tree[chosen], tree[used], tree[used + 1]
        bins, start, end = sample.by_line[node["line"]], node["start"], node["end"]
        middle = start + _partition(work.sampled[start:end], bins, node, work.spare)
        if min(middle - start, end - middle) < settings.min_leaf:
            node["fewest"] *= 2
            find_split(node, sample, settings, l2, work)
            continue
        rest_start, rest_end = node["rest_start"], node["rest_end"]
        rest = rest_start + _partition(work.rest[rest_start:rest_end], bins, node, work.spare)
        _bud(left, start, middle, rest_start, rest, node["left"])
        _bud(right, middle, end, rest, rest_end, node["total"] - node["left"])
        node["first"], used = used, used + 2
        between = (step_of(left["total"], l2, node) + step_of(right["total"], l2, node)) / 2
        for branch in range(2):
            child, side = tree[used - 2 + branch], sample.signs[node["line"]] * (2 * branch - 1)
            child["depth"], child["fewest"] = node["depth"] + 1, settings.min_leaf
            child["low"] = between if side > 0 else node["low"]
            child["high"] = between if side < 0 else node["high"]
        if used == len(tree) or left["depth"] >= settings.max_depth:
            continue
        is_right_less = end - middle < middle - start
        less, more = tree[used - 2 + is_right_less], tree[used - 1 - is_right_less]
        less["slot"], more["slot"] = used >> 1, node["slot"]
        own = work.histograms[less["slot"]]
        histogram.fill(own, sample, work.sampled[less["start"] : less["end"]], work.pairs)
        histogram.subtract(work.histograms[more["slot"]], own, sample.sizes)
        find_split(left, sample, settings, l2, work)
        find_split(right, sample, settings, l2, work)
    return used
