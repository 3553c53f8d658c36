"""What a row must be like to reach a node, with one merged condition for each feature."""

import datetime
import math
from collections.abc import Iterator
from typing import NamedTuple

from mlw_trees.layout import GAP
from mlw_trees.structure import TreeStructure


class Interval(NamedTuple):
    """Numbers above `low` and up to `high`; None is no bound."""

    low: float | None
    high: float | None
    takes_gaps: bool

    @property
    def takes_values(self) -> bool:
        return self.low != math.inf

    def merged(self, later: "Interval") -> "Interval":
        lows = [bound for bound in (self.low, later.low) if bound is not None]
        highs = [bound for bound in (self.high, later.high) if bound is not None]
        gaps = self.takes_gaps and later.takes_gaps
        return Interval(max(lows, default=None), min(highs, default=None), gaps)


class Among(NamedTuple):
    """The categories of these codes or, if `negated`, every other value."""

    codes: frozenset[int]
    negated: bool
    takes_gaps: bool

    @property
    def takes_values(self) -> bool:
        return self.negated or bool(self.codes)

    def merged(self, later: "Among") -> "Among":
        gaps = self.takes_gaps and later.takes_gaps
        if self.negated and later.negated:
            return Among(self.codes | later.codes, True, gaps)
        if self.negated or later.negated:
            kept, dropped = (later, self) if self.negated else (self, later)
            return Among(kept.codes - dropped.codes, False, gaps)
        return Among(self.codes & later.codes, False, gaps)


Condition = Interval | Among
Path = dict[int, Condition]
"""By feature, in the order that they are first tested."""


def branches(model: TreeStructure, at: int) -> Iterator[tuple[int, Condition]]:
    """Each child of a node with its condition. The last stands for those without rows too."""
    threshold, feature, first, count, side, start, end = model.nodes[at].item()
    routes_gaps = not model.shares_gaps[feature]
    if start == end:
        high = None if threshold == math.inf else threshold
        yield first, Interval(None, high, routes_gaps and side == 0)
        yield first + 1, Interval(threshold, None, routes_gaps and side == 1)
        return
    codes, last = model.listed(at), first + count - 1
    named: set[int] = set()
    for child, own in enumerate([codes] if count == 2 else [[code] for code in codes], first):
        if not (model.is_empty[child] and model.is_empty[last]):
            named.update(own)
            yield child, Among(frozenset(own) - {GAP}, False, GAP in own)
    yield last, Among(frozenset(named - {GAP}), True, routes_gaps and GAP not in named)


def paths(model: TreeStructure, only: set[int] | None = None) -> Iterator[tuple[int, Path]]:
    """Every node with its path, depth first; `only` limits the nodes that are entered."""
    features, counts = model.nodes["feature"].tolist(), model.nodes["branches"].tolist()
    pending: list[tuple[int, Path]] = [(0, {})]
    while pending:
        at, path = pending.pop()
        yield at, path
        if counts[at]:
            earlier = path.get(features[at])
            for child, condition in reversed(list(branches(model, at))):
                if only is None or child in only:
                    merged = earlier.merged(condition) if earlier else condition  # type: ignore[arg-type]
                    pending.append((child, {**path, features[at]: merged}))


def moment(days: float) -> datetime.datetime:
    """The threshold of a date, which is in days since 1970."""
    return datetime.datetime(1970, 1, 1) + datetime.timedelta(days)
