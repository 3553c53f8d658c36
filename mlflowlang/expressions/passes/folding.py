"""Finds the work that need not be done for each item, or not in full."""

import dataclasses
from contextlib import suppress

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions import operators
from mlflowlang.expressions.evaluator import Evaluator
from mlflowlang.expressions.functions import Function, reductions
from mlflowlang.expressions.passes.violation import violation
from mlflowlang.expressions.scope import TOP
from mlflowlang.expressions.terms import (
    Apply,
    Comprehension,
    Constant,
    Construct,
    Folded,
    Global,
    Invalid,
    Loop,
    Parameter,
    Quote,
    Term,
    operator_of,
)
from mlflowlang.expressions.values import BlockValue, Value, is_single, table_of

_SUM_OF_PRODUCTS = Function("sum", operators.on_values(reductions.sum_of_products), "operands")
_LARGEST_INLINED = 1000


def folded(term: Term) -> Term:
    """Marks each largest part that is the same for every item, and fuses `sum(a * b)`."""
    if isinstance(term, Constant | Invalid | Folded):
        return term
    if operator_of(term) == "violation":
        return folded(violation(term.args[0]))
    is_options = isinstance(term, Quote) or (isinstance(term, Construct) and not term.provider)
    if not (term.varies or is_options):
        return Folded(term.span, (folded_inside(term),))
    if operator_of(term) == "sum" and len(term.args) == 1 and operator_of(term.args[0]) == "*":
        term = Apply(term.args[0].span, term.args[0].args, function=_SUM_OF_PRODUCTS)
    return term.map(folded)


def folded_inside(term: Term) -> Term:
    """For a term that is evaluated once: only the steps of its loops have anything to share."""
    if operator_of(term) == "violation":
        return folded_inside(violation(term.args[0]))
    return term.map(folded if isinstance(term, Loop | Comprehension) else folded_inside)


def value_of(term: Term) -> Value:
    """For a term that does not vary."""
    return Evaluator().compile(term)(TOP)


class Closer:
    """Makes terms that need no workflow: all that is constant becomes its value, except params."""

    def __init__(self) -> None:
        self._params: dict[object, frozenset[str]] = {}

    def closed(self, term: Term) -> Term:
        if isinstance(term, Constant | Invalid):
            return term
        if isinstance(term, Folded):
            return self.closed(term.args[0])
        if term.varies and isinstance(term, Construct):
            message = f"the saved formula `{term.span.text}` needs a block of its workflow"
            return Invalid(term.span, problem=Problem(message, span=term.span))
        params = self._params_in(term)
        try:
            if term.varies or operator_of(term) == ":" or (params and not self._needs_data(term)):
                return self._opened(term) if isinstance(term, Global) else term.map(self.closed)
            value = value_of(term)
            with suppress(Problem):
                value = table_of(value)  # A dataset is saved as its rows.
            return Constant(term.span, value=value, params=tuple(sorted(params)))
        except Problem as problem:
            # It may be in a branch that no row takes.
            return Invalid(term.span, problem=problem.located(term.span))

    def _opened(self, term: Global) -> Term:
        binding = term.binding
        inner = self.closed(binding.definition or Constant(term.span, value=binding.value()))
        if inner.size > _LARGEST_INLINED:
            inner = Constant(term.span, value=binding.value(), params=(*self._params_in(term),))
        if binding.is_param:
            return Parameter(term.span, (inner,), name=binding.name)
        return dataclasses.replace(inner, span=term.span)

    def _params_in(self, term: Term) -> frozenset[str]:
        found: set[str] = set()
        for part in term.walk():
            found |= {part.name} if isinstance(part, Parameter) else set()
            if isinstance(part, Global):
                binding = part.binding
                if binding not in self._params:
                    inner = (
                        self._params_in(binding.definition) if binding.definition else frozenset()
                    )
                    self._params[binding] = inner | ({binding.name} if binding.is_param else set())
                found |= self._params[binding]
        return frozenset(found)

    def _needs_data(self, term: Term) -> bool:
        """Whether computing it again would take a block, or a whole column of one."""
        if isinstance(term, Construct):
            return True
        for arg in term.args:
            if arg.varies:
                if any(isinstance(part, Construct) for part in arg.walk()):
                    return True
                continue
            named = [part.binding.value() for part in arg.walk() if isinstance(part, Global)]
            is_of_block = any(isinstance(value, BlockValue) for value in named)
            if is_of_block and operator_of(arg) != ":" and not is_single(value_of(arg)):
                return True
        return False
