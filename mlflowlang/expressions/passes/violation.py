"""Rewrites a condition as how far it is from holding, so that a search can tell a near miss."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from mlflowlang.expressions import operators, values
from mlflowlang.expressions.functions import OPERATORS, Function
from mlflowlang.expressions.functions.definition import flatten
from mlflowlang.expressions.terms import Apply, Constant, If, Let, Local, Term, operator_of
from mlflowlang.tables.columns import Array

ROUNDING = 1e-9
"""Two numbers count as equal if they differ by no more than this part of the larger."""
_SMALLEST_MISS = 1e-9
_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def violation(condition: Term) -> Term:
    """One number: 0 where the condition holds, and more the further off it is."""
    return _apply(_total, condition, _amounts(condition, negated=False))


def inlined(condition: Term, definitions: Mapping[str, Term]) -> Term:
    """With each named condition written out, since true or false would not say how far off."""
    if isinstance(condition, Local) and condition.name in definitions:
        return inlined(definitions[condition.name], definitions)
    if isinstance(condition, If):
        test = condition.args[0]
        return condition.map(lambda arg: arg if arg is test else inlined(arg, definitions))
    is_logic = operator_of(condition) in ("and", "or", "not", "all", "any", "[]")
    return condition.map(partial(inlined, definitions=definitions)) if is_logic else condition


def _amounts(term: Term, negated: bool) -> Term:
    """Lists are kept element by element, for the caller to add up."""
    inner, args, symbol = partial(_amounts, negated=negated), term.args, operator_of(term)
    if symbol == "not":
        return _amounts(args[0], not negated)
    if symbol in ("and", "or") and (symbol == "and") != negated:
        return Apply(term.span, tuple(map(inner, args)), function=OPERATORS["+"])
    if symbol in ("and", "or"):
        return _apply(lambda a, b: np.minimum(*values.align(a, b)), term, *map(inner, args))
    if symbol in _OPPOSITES:
        return _apply(partial(_distance, _OPPOSITES[symbol] if negated else symbol), term, *args)
    if symbol in ("all", "any") and len(args) == 1:
        return _apply(_total if (symbol == "all") != negated else _nearest, term, inner(args[0]))
    if symbol == "near" and isinstance(term, Apply):
        given = dict(zip(term.names, args, strict=True))
        tolerance = given.get("tolerance", Constant(term.span, value=1e-9))
        near = partial(_near, ">" if negated else "<=")
        return _apply(near, term, given["a"], given["b"], tolerance)
    if symbol == "[]" and args:
        return term.map(inner)
    if isinstance(term, If | Let):
        kept = 1 if isinstance(term, If) else len(args) - 1
        return dataclasses.replace(term, args=(*args[:kept], *map(inner, args[kept:])))
    return _apply(lambda t: _unless_true(operators.invert(t) if negated else t), term, term)


def _apply(function: Callable[..., Array], at: Term, *args: Term) -> Term:
    return Apply(at.span, args, function=Function("", operators.on_values(function), "operands"))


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
        truth == 1, 0.0, np.where(np.isnan(off), np.inf, np.maximum(off, _SMALLEST_MISS))
    )


def _unless_true(truth: Array) -> Array:
    return np.where(values.is_true(truth), 0.0, 1.0)


def _near(symbol: str, a: Array, b: Array, tolerance: Array) -> Array:
    return _distance(symbol, np.abs(operators.subtract(a, b)), tolerance)


def _total(amounts: Array) -> Array:
    return np.asarray(flatten(amounts).sum(axis=1))


def _nearest(amounts: Array) -> Array:
    amounts = flatten(amounts)
    return amounts.min(axis=1) if amounts.shape[1] else np.ones(len(amounts))
