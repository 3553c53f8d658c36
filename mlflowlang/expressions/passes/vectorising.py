"""Rewrites the body of a comprehension to take whole lists in place of single values.

`x[i] * w[i]` means the same with a list of positions for `i`, as a person would write it by hand.
That holds while every other operand is a single value, which the rewritten term tests as it runs.
"""

import dataclasses
from collections.abc import Callable, Set
from functools import partial

import numpy as np

from mlflowlang.expressions import values
from mlflowlang.expressions.functions import Function
from mlflowlang.expressions.terms import Apply, Call, Field, If, Index, Local, Term, operator_of
from mlflowlang.expressions.values import Batch, Value
from mlflowlang.tables.table import Table


class NotElementwise(Exception):
    """The body would mean something else on whole lists."""


def vectorised(term: Term, lists: Set[str]) -> Term:
    """`lists` are the names that will stand for lists, or for tables in place of their rows."""
    inner = partial(vectorised, lists=lists)
    if not term.is_pure:
        raise NotElementwise
    if not term.free & lists:
        return _of_rank(0, term)
    match term:
        case Local():
            return _of_rank(1, term)
        case Field(args=(Local() as owner,)):
            return _of_rank(1, dataclasses.replace(term, args=(_guard(_table, owner),)))
        case Index(args=(owner, *subscripts)) if not owner.free & lists:
            at = [_guard(_positions, inner(subscript)) for subscript in subscripts]
            return _of_rank(1, Index(term.span, (owner, *at)))
        case Call(args=(*given, body)):
            passed = {name for name, a in zip(term.names, given, strict=True) if a.free & lists}
            args = [inner(a) if a.free & lists and not isinstance(a, Local) else a for a in given]
            return dataclasses.replace(term, args=(*args, vectorised(body, passed)))
        case Apply(args=(item, pool)) if operator_of(term) == "in" and not pool.free & lists:
            return dataclasses.replace(term, args=(inner(item), pool))
        case Apply(names=("x", "other")) if operator_of(term) in ("min", "max"):
            return term.map(inner)
        case Apply(function=Function(elementwise=True)) if _has_fixed_settings(term, lists):
            return term.map(inner)
        case If():
            return term.map(inner)
    raise NotElementwise


def _has_fixed_settings(term: Apply, lists: Set[str]) -> bool:
    given = zip(term.names, term.args, strict=False)
    return not any(name in term.function.settings and arg.free & lists for name, arg in given)


def _guard(test: Callable[[Value], bool], term: Term) -> Term:
    def guarded(value: Value) -> Value:
        if not test(value):
            raise NotElementwise
        return value

    return Apply(term.span, (term,), function=Function("", guarded, "operands"))


def _of_rank(rank: int, term: Term) -> Term:
    return _guard(partial(_has_rank, rank), term)


def _has_rank(rank: int, value: Value) -> bool:
    if type(value) not in (Batch, np.ndarray):
        return rank == 0 and values.is_single(value)
    array = values.lift(value)
    is_plain = array.dtype != object or type(values.batch_of(array)) is Batch
    return is_plain and array.ndim == rank + 1


def _table(value: Value) -> bool:
    return isinstance(value, Table)


def _positions(value: Value) -> bool:
    """A list of truth values would be a mask."""
    return values.lift(value).dtype.kind == "i"
