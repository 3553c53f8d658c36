"""Formulas that live on without their workflow, inside a saved model."""

from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from mlflowlang.diagnostics import Problem, Source, Span
from mlflowlang.expressions.compiler import Compiler
from mlflowlang.expressions.formula import Formula
from mlflowlang.expressions.functions import Function
from mlflowlang.expressions.scope import TOP, Step
from mlflowlang.expressions.values import Value
from mlflowlang.syntax import nodes
from mlflowlang.syntax.parser import parse_expression


def detach(formula: Formula) -> dict[str, Any]:
    """Its text, and the value of each constant part by its place in that text."""
    _, compiler = formula.compile(sorted(formula.local_names) or ["_"])
    start = formula.node.span.start
    with np.errstate(all="ignore"):
        constants = [
            [span.start - start, span.end - start, step(TOP)]
            for span, step in compiler.constants.items()
        ]
    names = sorted(formula.local_names)
    return {
        "text": formula.text,
        "names": names,
        "constants": constants,
        "captured": formula.captured,
    }


def attach(state: Mapping[str, Any], functions: Mapping[str, Function]) -> Formula:
    """The inverse of `detach`."""
    constants = {Span(start, end): value for start, end, value in state["constants"]}
    environment = _Detached(Source(state["text"]), constants, functions)
    formula = Formula(parse_expression(state["text"]), environment, state["captured"])
    formula.local_names.update(state["names"])
    return formula


def standalone(text: str, functions: Mapping[str, Function]) -> Formula:
    """A formula that belongs to no workflow."""
    return attach({"text": text, "names": [], "constants": [], "captured": {}}, functions)


class _Detached:
    checking = False

    def __init__(
        self, source: Source, constants: Mapping[Span, Value], functions: Mapping[str, Function]
    ) -> None:
        self.source = source
        self.constants = constants
        self.functions = functions
        self.impure: Set[str] = {name for name, found in functions.items() if not found.pure}

    def report(self, problem: Problem) -> None:
        raise problem

    def reference(self, name: nodes.Name, local_names: Set[str], kind: str | None) -> Step:
        raise Problem(
            f"the saved formula `{self.source.text}` needs `{name.name}` from its workflow"
        )

    def callee(self, call: nodes.Call, compiler: Compiler, kind: str | None) -> Function:
        name = call.callee.name
        if name not in self.functions:
            raise Problem(
                f"the saved formula `{self.source.text}` calls `{name}`, which is not available",
                "give its plugin with --plugin, or the function with `mlw.load(functions=...)`",
            )
        return self.functions[name]

    def folded(self, span: Span) -> Step | None:
        return (lambda scope: self.constants[span]) if span in self.constants else None
