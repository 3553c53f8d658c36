"""A whole problem, as the back ends for machine code and linear models take it."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions.formula import Formula
from mlflowlang.expressions.passes.violation import violation
from mlflowlang.expressions.terms import Apply, Term
from mlflowlang.tables.columns import Array


class Unsupported(Problem):
    """A back end cannot take this part of a formula. The NumPy evaluator still can."""


def unsupported(term: Term, why: str) -> Unsupported:
    text = " ".join(term.span.text.split())
    return Unsupported(f"`{text if len(text) <= 60 else text[:57] + '...'}` {why}", span=term.span)


def in_order(term: Apply) -> Apply:
    """The same call, with arguments that were given by name in the order of the parameters."""
    parameters = list(term.function.signature.parameters) if term.function.signature else []
    if not term.names or not set(term.names) <= set(parameters):
        return term
    given = sorted(zip(term.names, term.args, strict=True), key=lambda g: parameters.index(g[0]))
    names, args = zip(*given, strict=True)
    return term if names == term.names else dataclasses.replace(term, names=names, args=args)


class Unknown(NamedTuple):
    """What a search may vary."""

    form: str
    """One of "truth", "whole" or "real" for cells; "order", "partition" or "subset" for items."""
    shape: tuple[int, ...]
    """For a partition, the number of its lists; for a subset, its size if that is fixed."""
    low: Array
    high: Array
    pool: Array | None = None
    """The value that each whole number stands for, if it is not the number itself."""


class Formulation(NamedTuple):
    """Make `sign * objective` least, with every constraint holding."""

    unknowns: Mapping[str, Unknown]
    definitions: Mapping[str, Formula]
    objective: Formula
    sign: int
    constraints: Sequence[Formula]
    genes: tuple[str, ...]
    """The names of the unknowns, and of any genes that cannot be described as one."""

    def term(self, formula: Formula) -> Term:
        return formula.bound([*self.genes, *self.definitions])

    def violations(self) -> list[Term]:
        return [violation(self.term(condition)) for condition in self.constraints]

    def require_unknowns(self) -> None:
        for name in self.genes:
            if name not in self.unknowns:
                raise Unsupported(f"the gene `{name}` has a coding of its own")
