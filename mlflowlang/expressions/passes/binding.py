"""Settles the names in a term, once a block has said which of them it supplies."""

import dataclasses
import math
from collections.abc import Callable, Collection, Mapping

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions.terms import (
    Call,
    Constant,
    Global,
    Invalid,
    Local,
    Quote,
    Term,
    scoped,
)
from mlflowlang.expressions.values import Value

CONSTANTS = {"pi": math.pi}
_USES = {"function": ("a function", "(...)"), "import": ("an imported file", ".name")}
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
                return _misused(term) if term.binding.keyword in _USES else term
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
        if isinstance(term, Call):
            # Its body was bound where it was defined.
            args = *[bind(arg, inner) for arg in term.args[:-1]], term.args[-1]
        else:
            args = tuple([bind(a, inner.union(term.binds(n))) for n, a in enumerate(term.args)])
        return term if args == term.args else dataclasses.replace(term, args=args)

    return bind(term, frozenset())


def names_in(term: Term) -> frozenset[str]:
    """Those that are written in it, in the formulas that it gives to blocks too."""
    named = [(p.name, inner) for p, inner in scoped(term) if isinstance(p, Local | Global)]
    return frozenset(name for name, inner in named if name not in inner)


def _misused(term: Global) -> Term:
    kind, use = _USES[term.binding.keyword]
    problem = Problem(f"`{term.name}` is {kind}", f"write `{term.name}{use}`", span=term.span)
    return Invalid(term.span, problem=problem)
