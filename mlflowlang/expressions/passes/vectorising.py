"""Rewrites the body of a comprehension to take whole lists in place of single values.

`x[i] * m[i, j]` means the same with a column of positions for `i` and a row for `j`, as a person
would write it by hand. That holds while every other operand is a single value, which the rewritten
term tests as it runs.
"""

import dataclasses
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from mlflowlang.expressions import operators, values
from mlflowlang.expressions.functions import Function
from mlflowlang.expressions.terms import (
    Apply,
    Call,
    Comprehension,
    Constant,
    Field,
    If,
    Index,
    Local,
    Term,
    operator_of,
)
from mlflowlang.expressions.values import Batch, Value
from mlflowlang.tables.columns import Array
from mlflowlang.tables.table import Table

_SUMMARIES = ("sum", "mean", "prod", "min", "max", "all", "any")


class NotElementwise(Exception):
    """The body would mean something else on whole lists."""


class Axis(NamedTuple):
    """Where a name's values lie: along the first axis of an array of this rank."""

    rank: int
    is_shaped: bool = False
    """False while they are still a plain list, or a table in place of its rows."""


def vectorised(term: Term, axes: Mapping[str, Axis]) -> Term:
    inner, rank = partial(vectorised, axes=axes), _rank(term, axes)
    if not term.is_pure:
        raise NotElementwise
    if not rank:
        return _apply(partial(_of_rank, 0), term)
    match term:
        case Local(name=name):
            return term if axes[name].is_shaped else _apply(partial(_along, rank), term)
        case Field(args=(Local() as owner,)):
            column = dataclasses.replace(term, args=(_apply(_table, owner),))
            return _apply(partial(_along, rank), column)
        case Index(args=(owner, *subscripts)) if not _rank(owner, axes):
            at = [_apply(_positions, inner(subscript)) for subscript in subscripts]
            return _apply(partial(_of_rank, rank), Index(term.span, (owner, *at)))
        case Call():
            return _apply(partial(_padded, rank), _call(term, axes))
        case Apply(args=(listed,), names=("x",)) if operator_of(term) in _SUMMARIES:
            args = _on_new_axis(listed, axes), Constant(term.span, value=0)
            return dataclasses.replace(term, args=args, names=("x", "axis"))
        case Apply(args=(item, pool)) if operator_of(term) == "in" and not _rank(pool, axes):
            return dataclasses.replace(term, args=(inner(item), pool))
        case Apply(names=("x", "other")) if operator_of(term) in ("min", "max"):
            return term.map(inner)
        case Apply(function=Function(elementwise=True, settings=settings)):
            given = zip(term.names, term.args, strict=False)
            if not any(name in settings and _rank(arg, axes) for name, arg in given):
                return term.map(inner)
        case If(args=(test, *branches)) if not any(map(_makes_list, branches)):
            # With the full rank, the condition chooses between elements and not between items.
            chooses = _apply(partial(_padded, rank), inner(test))
            return If(term.span, (chooses, *map(inner, branches)))
    raise NotElementwise


def _rank(term: Term, axes: Mapping[str, Axis]) -> int:
    return max([axes[name].rank for name in term.free if name in axes], default=0)


def _makes_list(term: Term) -> bool:
    """An `if` excuses bad positions in a branch by their shape, which a new axis would confuse."""
    return any(
        t.free and (isinstance(t, Comprehension) or operator_of(t) == ":") for t in term.walk()
    )


def _call(term: Call, axes: Mapping[str, Axis]) -> Term:
    args, passed = [], {}
    for name, arg in zip(term.names, term.args, strict=False):
        if rank := _rank(arg, axes):
            passed[name] = axes[arg.name] if isinstance(arg, Local) else Axis(rank, True)
        args.append(vectorised(arg, axes) if rank and not isinstance(arg, Local) else arg)
    return dataclasses.replace(term, args=(*args, vectorised(term.args[-1], passed)))


def _on_new_axis(term: Term, axes: Mapping[str, Axis]) -> Term:
    """For a term that gives a list at each step: those lists along a new first axis."""
    rank = _rank(term, axes) + 1
    match term:
        case Comprehension(names=(name, ""), args=(over, body)):
            if name in body.free and not _rank(over, axes):
                names = name, *sorted(body.free - {name})
                others = [Local(term.span, name=other) for other in names[1:]]
                within = {**axes, name: Axis(rank)}
                parts = body, Local(term.span, name=name)
                whole = _apply(_for_each, *[vectorised(part, within) for part in parts])
                return Call(term.span, (over, *others, whole), names=names, callee="")
        case Index(args=(owner, *before, last)) if operator_of(last) == ":":
            if not _rank(owner, axes):
                bounds = [vectorised(bound, axes) for bound in last.args]
                at = [_apply(_positions, vectorised(subscript, axes)) for subscript in before]
                at.append(_apply(partial(_window, rank), *bounds))
                return _apply(partial(_of_rank, rank), Index(term.span, (owner, *at)))
    raise NotElementwise


def _apply(function: Callable[..., Value], *args: Term) -> Term:
    return Apply(args[0].span, args, function=Function("", function, "operands"))


def _require(holds: object) -> None:
    if not holds:
        raise NotElementwise


def _of_rank(rank: int, value: Value) -> Value:
    if rank == 0 and values.is_single(value):
        return value
    _require(type(value) in (Batch, np.ndarray))
    array = values.lift(value)
    _require(array.ndim == rank + 1 and type(values.batch_of(array)) is Batch)
    return value


def _along(rank: int, value: Value) -> Value:
    array = values.lift(_of_rank(1, value))
    return values.lower(array.reshape(array.shape + (1,) * (rank - 1)), type(value) is Batch)


def _padded(rank: int, value: Value) -> Value:
    array = values.lift(value)
    shape = len(array), *(1,) * (rank + 1 - array.ndim), *array.shape[1:]
    return values.lower(array.reshape(shape), type(value) is Batch)


@operators.on_values
def _for_each(body: Array, variable: Array) -> Array:
    """A body may turn out not to depend on its variable, and still counts once for each value."""
    return np.asarray(np.broadcast_arrays(*values.align(body, variable))[0])


def _table(value: Value) -> Value:
    _require(isinstance(value, Table))
    return value


def _positions(value: Value) -> Value:
    """A list of truth values would be a mask."""
    _require(values.lift(value).dtype.kind == "i")
    return value


def _window(rank: int, start: Value, stop: Value, step: Value) -> Array:
    """The positions of slices of one width. One that passes the end fails, and so falls back."""
    _require(step is None and all(type(bound) is np.ndarray for bound in (start, stop)))
    widths = _positions(stop) - _positions(start)
    _require(widths.size and start.min() >= 0 and 0 < widths.min() == widths.max())
    values.allot((1, int(widths.max()), start.size))
    return np.asarray(np.arange(widths.max()).reshape(-1, *(1,) * (rank - 1)) + start)
