"""What a compiled formula runs against."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions import values
from mlflowlang.expressions.values import Value
from mlflowlang.limits import reserve
from mlflowlang.tables.columns import Array


class Scope(NamedTuple):
    names: Mapping[str, Value]
    size: int | None = None
    """The number of items in the batch; None outside one."""
    positions: Array | None = None
    """Where each item stood in the caller's batch, once that has been split."""
    failures: dict[int, Problem] | None = None
    """If given, an item whose call fails is noted here and gets a missing value."""
    chosen: Array | None = None
    """Under an `if` on a list, the elements for which this branch counts."""
    repeats: tuple[int, int] = (1, 1)
    """How often the loops around it run it, and how often the loops and comprehensions do."""
    is_direct: bool = False
    """Whether a statement asks for the value itself, and no block or batch is doing so."""

    def subset(self, kept: Array) -> "Scope":
        names = {name: values.subset(value, kept) for name, value in self.names.items()}
        positions = kept if self.positions is None else self.positions[kept]
        return Scope(names, len(kept), positions, self.failures, None, self.repeats)

    def item(self, position: int) -> "Scope":
        names = {name: values.item_of(value, position) for name, value in self.names.items()}
        return Scope(names, repeats=self.repeats)

    def map(self, compute: Callable[[int], Value]) -> Value:
        """The batch of what `compute` gives for each position."""
        results = []
        for position in range(self.size or 0):
            try:
                results.append(compute(position))
            except Problem as problem:
                problem.item = position if self.positions is None else int(self.positions[position])
                if self.failures is None:
                    raise
                self.failures.setdefault(problem.item, problem)
                results.append(None)
        return values.stack(results)


Compiled = Callable[[Scope], Value]
"""A term that is ready to run."""
TOP = Scope({}, is_direct=True)


def in_chunks(compiled: Compiled, scope: Scope) -> Value:
    """Evaluates the batch in parts, if it is too large to evaluate at once."""
    try:
        return compiled(scope)
    except values.BatchTooLarge:
        size = scope.size or 0
        halves = np.array_split(np.arange(size), 2)
    parts = []
    for half in halves:
        parts.append((half, value := in_chunks(compiled, scope.subset(half))))
        # The other half is likely to be as large, and both are then copied.
        reserve(4 * _bytes_of(value), "the values of this formula")
    return gather(size, parts)


def _bytes_of(value: Value) -> int:
    if not isinstance(value, values.Batch):
        return 0
    if type(value) is values.Batch:
        return value.array.nbytes
    return sum(getattr(item, "nbytes", 8) for item in value.array)


def gather(size: int, parts: list[tuple[Array, Value]]) -> Value:
    """Put the values computed for disjoint parts of a batch back in its order."""
    if any(value is values.UNKNOWN for _, value in parts):
        return values.UNKNOWN
    if not any(isinstance(value, values.Ragged | Mapping) for _, value in parts):
        arrays = values.same_type([values.lift(value) for _, value in parts])
        if len({array.shape[1:] for array in arrays}) == 1:
            merged = np.empty((size, *arrays[0].shape[1:]), arrays[0].dtype)
            for (positions, _), array in zip(parts, arrays, strict=True):
                merged[positions] = array
            return values.batch_of(merged)
    items: list[Value] = [None] * size
    for positions, value in parts:
        for within, position in enumerate(positions):
            items[position] = values.item_of(value, within)
    return values.stack(items)
