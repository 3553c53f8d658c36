"""The items that a comprehension or a loop runs over, for a whole batch of lists at once."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions import indexing, values
from mlflowlang.expressions.masking import Masked, Tables
from mlflowlang.expressions.scope import Scope
from mlflowlang.expressions.terms import Term
from mlflowlang.expressions.values import UNKNOWN, Batch, BlockValue, EachRow, Ragged, Value
from mlflowlang.limits import COMPREHENSION_STEPS, LOOP_STEPS
from mlflowlang.tables.columns import Array
from mlflowlang.tables.table import Table


class Items(NamedTuple):
    flat: Value
    """A batch of the items of every list, end to end."""
    lengths: Array | int
    """One number if all the lists have that length."""
    is_shared: bool = False
    """Whether there is one list for the whole batch."""


def items_of(value: Value) -> Items | None:
    """None while it is unknown."""
    value = value.as_table() if isinstance(value, BlockValue) else value
    lists = value.rows if isinstance(value, Tables) else value
    if value is UNKNOWN or (isinstance(lists, Ragged) and not lists.count()):
        return None
    if isinstance(value, Table):
        return Items(EachRow(value), len(value), True)
    if isinstance(value, np.ndarray):
        return Items(_as_batch(value), len(value), True)
    if isinstance(value, Masked):
        return Items(_as_batch(value.kept), value.lengths)
    if isinstance(value, Tables) and (rows := items_of(value.rows)):
        return Items(EachRow(value.table, rows.flat.array), rows.lengths)
    if isinstance(value, Ragged):
        found = [items_of(item) for item in value.array]
        if not all(found):
            return None
        flat = [values.item_of(f, n) for f, count, _ in filter(None, found) for n in range(count)]
        lengths = np.array([each.lengths for each in filter(None, found)])
        return Items(values.stack(flat) if flat else Batch(np.empty(0)), lengths)
    if isinstance(value, Batch) and (array := value.array).ndim > 1:
        size, length, *rest = array.shape
        return Items(_as_batch(array.reshape(size * length, *rest)), length)
    hint = "to count, write `range(n)`" if not isinstance(value, str | Mapping) else None
    raise Problem(f"`for` runs over a list or a table, not {values.describe(value)}", hint)


def _as_batch(array: Array) -> Value:
    has_records = (
        array.dtype == object and array.ndim == 1 and len(array) and type(array[0]) is dict
    )
    return values.stack(list(array)) if has_records else values.batch_of(array)


class Repeated(Batch):
    """Each item's list, once for each of its steps. `x[i]` reads it without making the copies."""

    def __init__(self, lists: Array, rows: Array) -> None:
        self.lists = lists
        self.rows = rows

    @cached_property
    def array(self) -> Array:  # type: ignore[override]
        values.allot((len(self.rows), *self.lists.shape[1:]))
        return np.asarray(self.lists[self.rows])

    def count(self) -> int:
        return len(self.rows)

    def subset(self, positions: Array) -> Batch:
        return Repeated(self.lists, self.rows[positions])

    def index(self, subscripts: Sequence[Value], chosen: Array | None) -> Value:
        has_slices = any(isinstance(s, indexing.Range | indexing.Ranges) for s in subscripts)
        is_plain = _keeps_axes_in_order if has_slices else _is_positions
        if len(subscripts) < self.lists.ndim and all(map(is_plain, subscripts)):
            return indexing.index(self.lists, [Batch(self.rows), *subscripts], chosen)
        return indexing.index(Batch(self.array), subscripts, chosen)


def _is_positions(subscript: Value) -> bool:
    return type(subscript) in (int, Batch, np.ndarray) and values.lift(subscript).dtype.kind == "i"


def _keeps_axes_in_order(subscript: Value) -> bool:
    is_single = type(subscript) is Batch and subscript.array.ndim == 1
    return is_single or isinstance(subscript, int | indexing.Range | indexing.Ranges)


def repeated(scope: Scope, rows: Array) -> Scope:
    """The scope with an item for each of `rows`, among which an item may be many times."""
    names = {
        name: Repeated(value.array, np.arange(value.count()))
        if type(value) is Batch and value.array.ndim > 1
        else value
        for name, value in scope.names.items()
    }
    return scope._replace(names=names).subset(rows)


def narrowed(term: Term, scope: Scope) -> Scope:
    """Only the names that a binder uses. If none of them varies, it is evaluated once."""
    names = {name: scope.names[name] for name in term.free}
    if term.is_pure and values.batch_size(names) is None:
        return Scope(names, repeats=scope.repeats)
    return scope._replace(names=names, chosen=None)


def counted_steps(scope: Scope, steps: float, is_loop: bool) -> tuple[int, int]:
    """The scope's `repeats` inside so many more steps, unless that passes a limit."""
    in_loops, in_all = scope.repeats[0] * (steps if is_loop else 1), scope.repeats[1] * steps
    for count, limit in [(in_loops, LOOP_STEPS), (in_all, COMPREHENSION_STEPS)]:
        if count > limit:
            message = f"this would take about {count:,.0f} steps; the limit is {limit:,}"
            hint = "operators and functions such as `cumsum` work on whole lists at once"
            raise Problem(message, hint, code="limit")
    return max(1, int(in_loops)), max(1, int(in_all))


def first_item(names: Collection[str], scope: Scope) -> str:
    """Words such as "`i` is 3", for a message."""
    found = {name: values.item_of(scope.names[name], 0) for name in names if name in scope.names}
    shown = {name: values.show(value, 4) for name, value in found.items()}
    return " and ".join(
        f"`{n}` is {s if len(s) < 60 else s[:57] + '...'}" for n, s in shown.items()
    )
