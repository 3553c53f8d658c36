"""A tree of boxes, cut down to those that matter most."""

import heapq
from collections import defaultdict
from typing import Any

import mlflowlang as mlw
from mlw_report.drawing import Drawing, Palette, label, shown_of

_MOST_BOXES = 41
_MOST_BRANCHES = 12
_DEEPEST = 5


def tree(figure: mlw.Diagram) -> Drawing:
    children: dict[int, list[int]] = defaultdict(list)
    for box, parent in enumerate(figure.parents):
        children[parent].append(box)
    below = [0] * len(figure.boxes)
    for box in reversed(range(1, len(below))):
        below[figure.parents[box]] += 1 + below[box]
    sizes: Any = below if figure.sizes is None else figure.sizes
    kept = _most_important(children, sizes)
    groups = [None] * len(below) if figure.groups is None else figure.groups
    palette = Palette(groups)

    def nested(box: int) -> dict[str, Any]:
        hidden = sum(1 + below[child] for child in children[box] if child not in kept)
        lines = figure.boxes[box].split("\n")
        lines = lines if len(lines) <= 8 else [*lines[:5], "…", *lines[-2:]]
        return {
            "edge": label(figure.edges[box], 44),
            "lines": [label(line, 70) for line in lines],
            "colour": None if groups[box] is None else palette[groups[box]],
            "children": [nested(child) for child in children[box] if child in kept],
            "more": hidden and f"+ {hidden:,} more",
        }

    note = shown_of(len(kept), len(below), "nodes, the largest first")
    return Drawing("tree", figure.title, {"root": nested(0)}, note=note, wide=True)


def _most_important(children: dict[int, list[int]], sizes: Any) -> set[int]:
    """Open the largest boxes first, each with its branches, until there is no more room."""
    kept, closed = {0}, [(0.0, 0, 0)]
    while closed:
        _, box, depth = heapq.heappop(closed)
        branches = sorted(children[box], key=lambda child: -sizes[child])[:_MOST_BRANCHES]
        if depth < _DEEPEST and len(kept) + len(branches) <= _MOST_BOXES:
            kept.update(branches)
            for child in branches:
                heapq.heappush(closed, (-float(sizes[child]), child, depth + 1))
    return kept
