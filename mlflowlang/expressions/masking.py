"""Batches of lists, or of tables, whose lengths differ: what a mask keeps of each item."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from mlflowlang.expressions import values
from mlflowlang.expressions.scope import gather
from mlflowlang.expressions.values import Batch, Ragged, Value
from mlflowlang.tables.columns import Array, objects
from mlflowlang.tables.table import Table


class Masked(Ragged):
    """The lists lie end to end in `kept`, and are cut apart only if something needs them so."""

    def __init__(self, kept: Array, lengths: Array) -> None:
        self.kept = kept
        self.lengths = lengths

    @cached_property
    def array(self) -> Array:  # type: ignore[override]
        return objects(np.split(self.kept, self._starts[1:]))

    @cached_property
    def _starts(self) -> Array:
        return np.asarray(self.lengths.cumsum() - self.lengths)

    def count(self) -> int:
        return len(self.lengths)

    def subset(self, positions: Array) -> Batch:
        lengths = self.lengths[positions]
        if not len(lengths):
            return Ragged(objects([]))
        starts = self._starts[positions]
        if (lengths == lengths[0]).all():
            return Batch(self.kept[starts[:, None] + np.arange(lengths[0])])
        shifts = np.repeat(starts - lengths.cumsum() + lengths, lengths)
        return Masked(self.kept[shifts + np.arange(len(shifts))], lengths)


class Tables(Ragged):
    """For each item, some `rows` of one table. They are taken only if something needs tables."""

    def __init__(self, table: Table, rows: Batch) -> None:
        self.table = table
        self.rows = rows
        self._columns: dict[str, Value] = {}

    @cached_property
    def array(self) -> Array:  # type: ignore[override]
        return objects([self.table.take(rows) for rows in self.rows.array])

    def count(self) -> int:
        return self.rows.count()

    def subset(self, positions: Array) -> Batch:
        return Tables(self.table, self.rows.subset(positions))

    def column(self, name: str) -> Value:
        if name not in self._columns:
            self._columns[name] = self._column(name)
        return self._columns[name]

    def _column(self, name: str) -> Value:
        if self.table.kind(name) == "list" or type(self.rows) is Ragged:
            return values.each(lambda part: values.list_of(list(part.values(name))), self)
        cells, rows = self.table.values(name), self.rows
        if isinstance(rows, Masked):
            return Masked(cells[rows.kept], rows.lengths)
        return Batch(cells[rows.array])


def masked(lifted: Array, mask: Array) -> Batch:
    """`mask` has a row for each item. `lifted` has too, or one for all."""
    kept, lengths = np.broadcast_to(lifted, mask.shape)[mask], np.count_nonzero(mask, axis=1)
    if (lengths == lengths[0]).all():
        return Batch(kept.reshape(len(mask), lengths[0]))
    return Masked(kept, lengths)


def cut(flat: Array, lengths: Array) -> Batch:
    """The lists of these lengths that lie end to end in `flat`."""
    if len(lengths) and (lengths == lengths[0]).all():
        return Batch(flat.reshape(len(lengths), lengths[0], *flat.shape[1:]))
    if flat.ndim == 1 and len(lengths):
        return Masked(flat, lengths)
    return Ragged(objects(np.split(flat, lengths.cumsum())[:-1]))


def runs(starts: Array, lengths: Array, step: int = 1) -> Array:
    """For each start, so many numbers counted from it, all end to end."""
    total = float(lengths.sum(dtype=float))
    values.allot((len(lengths), math.ceil(total / max(1, len(lengths)))))
    shifts = np.repeat(starts - step * (lengths.cumsum() - lengths), lengths)
    return np.asarray(shifts + step * np.arange(len(shifts)))


def unevenly(function: Callable[..., Value], *operands: Value) -> Value:
    """`values.each`, but all at once for the items whose masked lists have one length."""
    uneven = [
        operand for operand in operands if isinstance(operand, Ragged | dict | values.EachRow)
    ]
    lengths = [operand.lengths for operand in uneven if isinstance(operand, Masked)]
    if len(lengths) < len(uneven) or not lengths or (lengths[0] != lengths).any():
        return values.each(function, *operands)
    order = lengths[0].argsort(kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(lengths[0][order])) + 1)
    results = [function(*[values.subset(each, items) for each in operands]) for items in groups]
    if all(type(result) is Batch and result.array.ndim == 2 for result in results):
        return _end_to_end([result.array for result in results]).subset(order.argsort())
    return gather(len(order), list(zip(groups, results, strict=True)))


def _end_to_end(matrices: Sequence[Array]) -> Masked:
    counts, widths = np.transpose([matrix.shape for matrix in matrices])
    filled = [matrix.ravel() for matrix in matrices if matrix.size] or [matrices[0].ravel()]
    return Masked(np.concatenate(values.same_type(filled)), np.repeat(widths, counts))
