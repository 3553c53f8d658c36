"""Rewrites a condition as how far it is from holding, so that a search can tell a near miss."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeGuard

import numpy as np

from mlflowlang.expressions import operators, values
from mlflowlang.expressions.functions import OPERATORS, Function
from mlflowlang.expressions.functions.definition import flatten
from mlflowlang.expressions.passes.binding import names_in
from mlflowlang.expressions.terms import (
    Apply,
    Call,
    Comprehension,
    Constant,
    Global,
    If,
    Local,
    Term,
    operator_of,
)
from mlflowlang.tables.columns import Array

ROUNDING = 1e-9
"""Two numbers count as equal if they differ by no more than this part of the larger."""
SMALLEST_MISS = 1e-9
_BOTH = dataclasses.replace(OPERATORS["+"], name="both")
_LOGIC = ("and", "or", "not", "all", "any")
_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def violation(condition: Term) -> Term:
    """One number: 0 where the condition holds, and more the further off it is."""
    return _apply("total", _total, condition, amounts(condition))


def amounts(condition: Term) -> Term:
    """The same for each element. Other back ends know its functions by their names."""
    return _amounts(condition, negated=False)


def inlined(condition: Term, definitions: Mapping[str, Term]) -> Term:
    """With each named condition written out, since true or false would not say how far off."""
    if isinstance(condition, Local) and condition.name in definitions:
        others = {name: term for name, term in definitions.items() if name != condition.name}
        return inlined(definitions[condition.name], others)
    if isinstance(condition, If):
        test = condition.args[0]
        return condition.map(lambda arg: arg if arg is test else inlined(arg, definitions))
    is_logic = operator_of(condition) in (*_LOGIC, "[]")
    return (
        _inside(condition, definitions, inlined)
        if is_logic
        else inlined_in_calls(condition, definitions)
    )


def inlined_in_calls(term: Term, definitions: Mapping[str, Term]) -> Term:
    """The same for each `violation(...)` in a term that is no condition itself."""
    if operator_of(term) == "violation":
        return term.map(partial(inlined, definitions=definitions))
    return _inside(term, definitions, inlined_in_calls)


def _inside(
    term: Term, definitions: Mapping[str, Term], change: Callable[[Term, Mapping[str, Term]], Term]
) -> Term:
    """Changes each argument. A definition is left out where a binder hides one of its names."""
    args = []
    for position, arg in enumerate(term.args):
        if hidden := set(term.binds(position)):
            kept = {n: d for n, d in definitions.items() if not hidden & {n, *names_in(d)}}
        args.append(change(arg, kept if hidden else definitions))
    return term if tuple(args) == term.args else dataclasses.replace(term, args=tuple(args))


def _is_condition(term: Term | None) -> TypeGuard[Term]:
    return term is not None and operator_of(term) in (*_LOGIC, *_OPPOSITES, "near")


def _amounts(term: Term, negated: bool) -> Term:
    """Lists are kept element by element, for the caller to add up."""
    inner, args, symbol = partial(_amounts, negated=negated), term.args, operator_of(term)
    if symbol == "not":
        return _amounts(args[0], not negated)
    if symbol in ("and", "or") and (symbol == "and") != negated:
        return Apply(term.span, tuple(map(inner, args)), function=_BOTH)
    if symbol in ("and", "or"):
        return _apply("either", _either, term, *map(inner, args))
    if symbol in _OPPOSITES:
        wanted = _OPPOSITES[symbol] if negated else symbol
        return _apply(f"distance {wanted}", partial(_distance, wanted), term, *args)
    if symbol in ("all", "any") and len(args) == 1:
        if (symbol == "all") != negated:
            return _apply("total", _total, term, inner(args[0]))
        return _apply("nearest", _nearest, term, inner(args[0]))
    if symbol == "near" and isinstance(term, Apply):
        given = dict(zip(term.names, args, strict=True))
        tolerance = given.get("tolerance", Constant(term.span, value=1e-9))
        wanted = ">" if negated else "<="
        return _apply(
            f"near {wanted}", partial(_near, wanted), term, given["a"], given["b"], tolerance
        )
    if symbol == "[]" and args:
        return term.map(inner)
    if isinstance(term, Global) and _is_condition(term.binding.definition):
        return inner(term.binding.definition)
    if isinstance(term, If | Call | Comprehension):
        kept = 1 if isinstance(term, If) else len(args) - 1
        return dataclasses.replace(term, args=(*args[:kept], *map(inner, args[kept:])))
    truth = Apply(term.span, (term,), function=OPERATORS["not"]) if negated else term
    return _apply("unless true", _unless_true, term, truth)


def _apply(name: str, function: Callable[..., Array], at: Term, *args: Term) -> Term:
    call, is_total = operators.on_values(function), function in (_total, _nearest)
    return Apply(at.span, args, function=Function(name, call, "operands", elementwise=not is_total))


def _distance(symbol: str, a: Array, b: Array) -> Array:
    truth = operators.compare(symbol, a, b)
    if object in (a.dtype, b.dtype):
        return _unless_true(truth)
    off = np.abs(operators.subtract(a, b))
    if "f" in a.dtype.kind + b.dtype.kind:
        is_level = off <= ROUNDING * np.minimum(*values.align(np.abs(a + 0.0), np.abs(b + 0.0)))
        truth = np.where(is_level & (off < np.inf), symbol in ("==", "<=", ">="), truth)
    if symbol == "!=":
        return np.where(truth == 1, 0.0, 1.0)
    # A gap is as far off as can be: it must never look like a near miss.
    return np.where(
        truth == 1, 0.0, np.where(np.isnan(off), np.inf, np.maximum(off, SMALLEST_MISS))
    )


def _either(a: Array, b: Array) -> Array:
    return np.asarray(np.minimum(*values.align(a, b)))


def _unless_true(truth: Array) -> Array:
    return np.where(values.is_true(truth), 0.0, 1.0)


def _near(symbol: str, a: Array, b: Array, tolerance: Array) -> Array:
    return _distance(symbol, np.abs(operators.subtract(a, b)), tolerance)


def _total(amounts: Array) -> Array:
    return np.asarray(flatten(amounts).sum(axis=1))


def _nearest(amounts: Array) -> Array:
    amounts = flatten(amounts)
    return amounts.min(axis=1) if amounts.shape[1] else np.ones(len(amounts))
