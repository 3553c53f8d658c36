"""Settles the names in a term, once a block has said which of them it supplies."""

import dataclasses
import math
from collections.abc import Callable, Collection, Mapping

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions.terms import (
    Constant,
    Global,
    Invalid,
    Let,
    Local,
    Quote,
    Term,
    mentions,
)
from mlflowlang.expressions.values import Value

CONSTANTS = {"pi": math.pi}
Hinter = Callable[[Local, Collection[str]], str | None]
"""Gives the hint for an unknown name, where these local names are in scope."""


def bound(
    term: Term, supplied: Collection[str], fixed: Mapping[str, Value], hint: Hinter | None = None
) -> Term:
    """`supplied` names vary and `fixed` ones do not. Both hide the workflow's own."""

    def bind(term: Term, inner: frozenset[str]) -> Term:
        if isinstance(term, Local | Global):
            name, span = term.name, term.span
            if name in inner or name in supplied:
                return term if isinstance(term, Local) else Local(span, name=name)
            if name in fixed:
                return Constant(span, value=fixed[name])
            if isinstance(term, Global):
                return term
            if name in CONSTANTS:
                return Constant(span, value=CONSTANTS[name])
            advice = hint(term, [*supplied, *fixed]) if hint else None
            problem = Problem(f"unknown name `{name}`", advice, span=span, code="unknown-name")
            return Invalid(span, problem=problem)
        if isinstance(term, Quote):
            names = sorted(names_in(term.body))
            taken = [name for name in names if name in inner or name in supplied or name in fixed]
            args = tuple(bind(Local(term.span, name=name), inner) for name in taken)
            return dataclasses.replace(term, args=args, names=tuple(taken))
        inner = inner.union(term.names) if isinstance(term, Let) else inner
        return term.map(lambda arg: bind(arg, inner))

    return bind(term, frozenset())


def names_in(term: Term) -> frozenset[str]:
    """Those that are written in it, in the formulas that it gives to blocks too."""
    return frozenset(part.name for part in mentions(term) if isinstance(part, Local | Global))
