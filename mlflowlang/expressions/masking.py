"""What a mask keeps of each item of a batch: lists whose lengths differ."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from mlflowlang.expressions.scope import gather
from mlflowlang.expressions.values import Batch, Ragged, Value
from mlflowlang.tables.columns import Array, objects


class Masked(Ragged):
    """The lists lie end to end in `kept`, and are cut apart only if something needs them so."""

    def __init__(self, kept: Array, lengths: Array) -> None:
        self.kept = kept
        self.lengths = lengths

    @cached_property
    def array(self) -> Array:  # type: ignore[override]
        return objects(np.split(self.kept, self.lengths.cumsum()[:-1]))

    def by_length(self, function: Callable[[Batch], Value]) -> Value:
        """Apply a function to all the lists of each length at once."""
        starts = self.lengths.cumsum() - self.lengths
        order = self.lengths.argsort(kind="stable")
        parts = []
        for items in np.split(order, np.flatnonzero(np.diff(self.lengths[order])) + 1):
            lists = self.kept[starts[items, None] + np.arange(self.lengths[items[0]])]
            parts.append((items, function(Batch(lists))))
        return gather(len(self.lengths), parts)


def masked(lifted: Array, mask: Array) -> Batch:
    """`mask` has a row for each item. `lifted` has too, or one for all."""
    kept, lengths = np.broadcast_to(lifted, mask.shape)[mask], np.count_nonzero(mask, axis=1)
    if (lengths == lengths[0]).all():
        return Batch(kept.reshape(len(mask), lengths[0]))
    return Masked(kept, lengths)
