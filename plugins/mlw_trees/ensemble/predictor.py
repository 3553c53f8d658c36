"""Adds up the leaves that rows reach."""

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.layout import OUTER
from mlw_trees.routing import descend


@mlw.kernel(**OUTER)
def add_leaves(
    lines: Array, nodes: Array, codes: Array, starts: Array, slots: Array, values: Array,
    shares_gaps: Array, moving: Array, reached: Array, scores: Array,
) -> None:  # fmt: skip
    reached = reached[: len(scores)]
    for tree in range(len(slots)):
        descend(lines, nodes[starts[tree] : starts[tree + 1]], codes, shares_gaps, moving, reached)
        for score in range(values.shape[1]):
            leaves, sums = values[starts[tree] :, score], scores[:, slots[tree] + score]
            for row in range(len(reached)):
                sums[row] += leaves[reached[row]]
