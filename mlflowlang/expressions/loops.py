"""Runs a loop for a whole batch: one Python step for each of its steps, shared by every item."""

from collections.abc import Callable, Mapping

import numpy as np

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions import values
from mlflowlang.expressions.items import Items, counted_steps, first_item, items_of, narrowed
from mlflowlang.expressions.masking import Tables, cut
from mlflowlang.expressions.scope import Compiled, Scope, gather
from mlflowlang.expressions.terms import Loop, Term
from mlflowlang.expressions.values import UNKNOWN, Batch, Value
from mlflowlang.tables.columns import GAPPED_TRUTH, Array
from mlflowlang.tables.table import Table

_LABEL = "the loop's table"


class LoopRunner:
    def __init__(self, term: Loop, compile: Callable[[Term], Compiled]) -> None:
        self.term = term
        self.variable = term.names[0]
        self.over, *parts = map(compile, term.args)
        entries = list(zip(term.names[1:], parts, term.args[1:], strict=True))
        self.starts, self.body = entries[: term.carried], entries[term.carried :]

    def __call__(self, outer: Scope) -> Value:
        outer = narrowed(self.term, outer)
        try:
            items = items_of(self.over(outer))
        except Problem as problem:
            raise problem.located(self.term.args[0].span) from problem.__cause__
        names = dict(outer.names)
        for name, start, _ in self.starts:
            names[name] = start(outer._replace(names=names))
        kinds = {name: _kind(names[name]) for name, _, _ in self.starts}
        if items is None or any(value is UNKNOWN for value in names.values()):
            self._step(outer._replace(names={**names, self.variable: UNKNOWN}), kinds)
            return UNKNOWN
        size = 1 if outer.size is None else outer.size
        lengths = np.broadcast_to(items.lengths, size)
        longest = int(np.max(items.lengths, initial=0))
        scope = outer._replace(names=names, repeats=counted_steps(outer, longest, is_loop=True))
        values.allot((size, longest, len(self.term.names)))
        is_list = {name for name in kinds if not _is_single(names[name])}
        columns = self._run(scope, items, lengths, longest, kinds)
        if columns is None:
            return UNKNOWN
        rows = int(lengths.sum())
        whole = {n: _column(parts, rows) for n, parts in columns.items() if n not in is_list}
        for name, column in whole.items():
            if (
                column.dtype == object
                and len({type(c) is str for c in column if c is not None}) > 1
            ):
                raise Problem(f"`{name}` is text in some steps and not in others")
        table = Table(whole, _LABEL)
        if outer.size is None:
            return table
        return Tables(
            table, cut(np.arange(rows), lengths) if size else Batch(np.empty((0, longest), int))
        )

    def _run(
        self, scope: Scope, items: Items, lengths: Array, longest: int, kinds: dict[str, str | None]
    ) -> dict[str, list[tuple[Array, Value]]] | None:
        """For each column, the rows that each step fills and their values. None if unknown."""
        set_names = [self.variable, *[name for name, _, _ in self.body]]
        columns: dict[str, list[tuple[Array, Value]]] = {name: [] for name in set_names}
        firsts, ends = lengths.cumsum() - lengths, set(lengths.tolist())
        for step in range(longest):
            if step in ends:
                going = np.flatnonzero(lengths > step)
                scope, firsts, lengths = scope.subset(going), firsts[going], lengths[going]
            rows = firsts + step
            item = (
                values.item_of(items.flat, step)
                if items.is_shared
                else values.subset(items.flat, rows)
            )
            scope = scope._replace(names={**scope.names, self.variable: item})
            try:
                scope = self._step(scope, kinds)
            except Problem as problem:
                is_one = items.is_shared or scope.size == 1
                where = f", where {first_item([self.variable], scope)}" if is_one else ""
                raise problem.within(f"in step {step + 1:,}{where}") from problem.__cause__
            for name in set_names:
                if (value := scope.names[name]) is UNKNOWN:
                    return None
                if name in columns and _is_single(value):
                    columns[name].append((rows, value))
                else:
                    columns.pop(name, None)
        return columns

    def _step(self, scope: Scope, kinds: dict[str, str | None]) -> Scope:
        names = dict(scope.names)
        scope = scope._replace(names=names)
        for name, entry, term in self.body:
            names[name] = entry(scope)
            if name in kinds and (kind := _kind(names[name])) != kinds[name] and kind:
                if kinds[name]:
                    message = f"`{name}` is carried as {kinds[name]}, but becomes {kind}"
                    hint = "a carried value keeps its type and shape"
                    raise Problem(message, hint, span=term.span)
                kinds[name] = kind
        return scope


def _is_single(value: Value) -> bool:
    return values.is_single(value) or (type(value) is Batch and value.array.ndim == 1)


def _kind(value: Value) -> str | None:
    """Its type and shape in words. None if it is unknown or missing, and so could be anything."""
    if type(value) in (int, float, bool):
        return "a number"
    if value is None or value is UNKNOWN:
        return None
    if isinstance(value, Mapping):
        return f"a record of {', '.join(sorted(value))}"
    if isinstance(value, Table | values.BlockValue | Tables):
        return "a table or a block"
    if isinstance(value, values.Ragged):
        return "a list of changing length"
    array = values.lift(value)
    shape = values.describe_shape(array.shape[1:])
    if array.dtype in (object, GAPPED_TRUTH) and values.missing(array).all():
        return None
    is_text = array.dtype == object and any(isinstance(item, str) for item in array.flat)
    element = "text" if is_text else "a date" if array.dtype.kind == "M" else "a number"
    return element if array.ndim == 1 else f"{shape}, each {element}"


def _column(parts: list[tuple[Array, Value]], rows: int) -> Array:
    if len(parts) == rows and not any(isinstance(value, Batch) for _, value in parts):
        return values.tighten(values.list_of([value for _, value in parts]))
    column: Array = gather(rows, parts).array if parts else np.empty(0)
    return column
