"""Runs a comprehension for a whole batch, with no Python step for an item or an element.

Where the body works element by element, its names stand for whole lists. Otherwise the steps of
all the items become one larger batch, and the results are cut apart again.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from itertools import repeat
from typing import NamedTuple

import numpy as np

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions import values
from mlflowlang.expressions.functions.definition import flatten
from mlflowlang.expressions.items import (
    Repeated,
    counted_steps,
    first_item,
    items_of,
    narrowed,
    repeated,
)
from mlflowlang.expressions.masking import Tables, cut, masked
from mlflowlang.expressions.passes.vectorising import Axis, NotElementwise, vectorised
from mlflowlang.expressions.scope import Compiled, Scope, in_chunks
from mlflowlang.expressions.terms import Binder, If, Term, operator_of
from mlflowlang.expressions.values import UNKNOWN, Batch, EachRow, Value
from mlflowlang.limits import COMPREHENSION_ELEMENTS
from mlflowlang.tables.columns import Array
from mlflowlang.tables.table import Table

_ARRAYS_FOR_EACH_STEP = 4


class _Steps(NamedTuple):
    scope: Scope
    """It has an item for each step."""
    owners: Array
    """The item of the outer batch that each step belongs to."""
    each: int | None
    """How many steps each of those has, if they all have as many."""


class ComprehensionRunner:
    def __init__(self, term: Binder, compile: Callable[[Term], Compiled]) -> None:
        self.term = term
        self.parts = list(map(compile, term.args))
        self.variables = [name for name in term.names if name]
        self.generators = max(n for n, name in enumerate(term.names) if name) + 1
        """The number of clauses up to the last generator."""
        generators = list(enumerate(term.args[: self.generators]))
        self.needs = {name for n, arg in generators for name in arg.free.difference(term.binds(n))}
        """The outer names on which the generators depend."""
        self.is_grid = len(set(self.variables)) == self.generators and all(
            arg.free.isdisjoint(term.binds(n)) for n, arg in generators
        )
        """Whether no generator depends on another, so that each can have an axis of its own."""
        ranks = range(self.generators, 0, -1) if self.is_grid else repeat(1)
        axes = dict(zip(self.variables, map(Axis, ranks), strict=False))
        self.on_lists: list[Compiled] = []
        """The later filters and the body, vectorised; empty if they cannot be."""
        with suppress(NotElementwise):
            self.on_lists = [compile(vectorised(a, axes)) for a in term.args[self.generators :]]
        self._lists: dict[str, Value] | None = None

    def __call__(self, scope: Scope) -> Value:
        scope = narrowed(self.term, scope)
        if self.on_lists and self.term.is_pure:
            try:
                return self._by_lists(scope)
            except NotElementwise:
                pass
            except Problem:
                # Step by step shows which one fails, and skips those that a condition rules out.
                may_skip = any(isinstance(t, If) or operator_of(t) == ":" for t in self.term.walk())
                if scope.size == 0 and len(self.on_lists) == 1 and not may_skip:
                    raise
        return self._by_steps(scope)

    def _by_lists(self, scope: Scope) -> Value:
        lists = self._lists or self._whole_lists(scope)
        self._lists = None if self.needs else lists
        sizes = [v.array.shape[1] if isinstance(v, Batch) else len(v) for v in lists.values()]
        shape = 1 if scope.size is None else scope.size, *(sizes if self.is_grid else sizes[:1])
        counted_steps(scope, math.prod(shape[1:]), is_loop=False)
        inner = scope._replace(names={**scope.names, **lists})
        *tests, body = found = [part(inner) for part in self.on_lists]
        if 0 in sizes or any(value is UNKNOWN for value in found) or (tests and scope.size == 0):
            raise NotElementwise
        results = _spread(values.lift(body), shape)
        if not tests:
            return values.lower(results, scope.size is not None)
        kept = [_spread(values.is_true(values.lift(test)), shape) for test in tests]
        chosen = masked(results, np.logical_and.reduce(kept))
        return chosen if scope.size else chosen.array[0]

    def _whole_lists(self, scope: Scope) -> dict[str, Value]:
        """For each variable, all the values that it takes."""
        if self.is_grid:
            return {name: _list(self.parts[n](scope)) for n, name in enumerate(self.variables)}
        names = {name: scope.names[name] for name in self.needs}
        if values.batch_size(names) is not None:
            raise NotElementwise
        steps = self._steps(Scope(names, repeats=scope.repeats), self.generators)
        if steps is None or not len(steps.owners):
            raise NotElementwise
        return {name: _whole(steps.scope.names[name]) for name in self.variables}

    def _by_steps(self, scope: Scope) -> Value:
        steps = self._steps(scope, len(self.parts) - 1)
        if steps is None:
            unknown = dict.fromkeys(self.variables, UNKNOWN)
            self.parts[-1](scope._replace(names={**scope.names, **unknown}))
            return UNKNOWN
        count = len(steps.owners)
        flat = (
            self._evaluate(-1, steps.scope, scope)
            if count or scope.size == 0
            else Batch(steps.owners)
        )
        if flat is UNKNOWN:
            return UNKNOWN
        if scope.size is None:
            return _as_list(flat, count)
        if scope.size == 0:
            if steps.each is None or type(flat) is not Batch:
                return UNKNOWN
            return Batch(flat.array.reshape(0, steps.each, *flat.array.shape[1:]))
        lengths = np.bincount(steps.owners, minlength=scope.size)
        if isinstance(flat, EachRow) and flat.positions is not None:
            return Tables(flat.table, cut(flat.positions, lengths))
        return cut(_as_list(flat, count), lengths)

    def _steps(self, outer: Scope, clauses: int) -> _Steps | None:
        """What is left after so many clauses. None while that is unknown."""
        size = 1 if outer.size is None else outer.size
        scope, owners = outer, np.arange(size)
        each: int | None = 1
        for number, name in enumerate(self.term.names[:clauses]):
            if size and not len(owners):
                break
            value = self._evaluate(number, scope, outer) if number else self.parts[0](scope)
            if not name:
                if value is UNKNOWN:
                    return None
                kept = np.flatnonzero(np.broadcast_to(self._truth(number, value), len(owners)))
                scope, owners, each = scope.subset(kept), owners[kept], None
                continue
            try:
                items = items_of(value)
            except Problem as problem:
                raise problem.located(self.term.args[number].span) from None
            if items is None:
                return None
            lengths = items.lengths
            each = each * lengths if each is not None and isinstance(lengths, int) else None
            total = len(owners) * lengths if isinstance(lengths, int) else int(lengths.sum())
            share = math.ceil(total / size) if size else each or 0
            repeats = counted_steps(outer, share, is_loop=False)
            values.allot((size, share, _ARRAYS_FOR_EACH_STEP + len(scope.names)))
            rows = np.repeat(np.arange(len(owners)), lengths)
            flat = items.flat
            if items.is_shared:
                flat = values.subset(flat, np.tile(np.arange(int(lengths)), len(owners)))
            scope, owners = repeated(scope, rows), owners[rows]
            scope = scope._replace(names={**scope.names, name: flat}, repeats=repeats)
        return _Steps(scope, owners, each)

    def _truth(self, number: int, value: Value) -> Array:
        span = self.term.args[number].span
        try:
            if isinstance(value, values.Ragged) or values.lift(value).ndim > 1:
                raise Problem("a filter is one true or false, not a list", "use `all` or `any`")
            return values.is_true(values.lift(value))
        except Problem as problem:
            raise problem.located(span) from None

    def _limit(self, number: int, elements: float, outer: Scope) -> None:
        """Chunks would fit in memory, so this is what refuses work that has no end in sight."""
        if number >= 0 and self.term.names[number]:
            counted_steps(outer, elements, is_loop=False)
            values.allot((outer.size or 1, math.ceil(elements)))
        elif (total := elements * outer.repeats[1]) > COMPREHENSION_ELEMENTS:
            message = f"this would work on about {total:,.0f} numbers"
            raise Problem(f"{message}; the limit is {COMPREHENSION_ELEMENTS:,}", code="limit")

    def _evaluate(self, number: int, scope: Scope, outer: Scope) -> Value:
        part = self.parts[number]
        try:
            try:
                return part(scope)
            except values.BatchTooLarge as large:
                self._limit(number, large.args[0] / (outer.size or 1), outer)
            return in_chunks(part, scope)
        except Problem as problem:
            # A call that has failed knows its item, and would be too costly to repeat.
            if not scope.size or problem.code == "limit" or problem.item is not None:
                raise
            failure = problem
        # Halving finds the first step that fails, for as much work again.
        while scope.size and scope.size > 1:
            first, second = map(scope.subset, np.array_split(np.arange(scope.size), 2))
            try:
                in_chunks(part, first)
                scope = second
            except Problem:
                scope = first
        try:
            part(scope)
        except Problem as problem:
            failure = problem.within(f"where {first_item(self.variables, scope)}")
        raise failure


def _spread(array: Array, shape: tuple[int, ...]) -> Array:
    """A row for each item, with an element for each step."""
    if array.shape != shape:
        values.allot(shape)
        padding = (1,) * (len(shape) - array.ndim)
        array = np.broadcast_to(array.reshape(len(array), *padding, *array.shape[1:]), shape).copy()
    return flatten(array)


def _list(over: Value) -> Value:
    over = over.as_table() if isinstance(over, values.BlockValue) else over
    if isinstance(over, np.ndarray | Table) or (type(over) is Batch and over.array.ndim > 1):
        return over
    raise NotElementwise


def _whole(flat: Value) -> Value:
    if isinstance(flat, EachRow) and flat.positions is not None:
        return flat.table.take(flat.positions)
    if type(flat) is not Batch and not isinstance(flat, Repeated):
        raise NotElementwise
    return flat.array


def _as_list(flat: Value, count: int) -> Array:
    if type(flat) is Batch:
        return values.tighten(flat.array)
    if values.batch_size(flat) is None:
        values.allot((1, count, *values.lift(flat).shape[1:]))
        return np.repeat(values.lift(flat), count, axis=0)
    return values.list_of([values.item_of(flat, step) for step in range(count)])
