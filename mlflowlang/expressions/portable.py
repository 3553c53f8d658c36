"""Formulas that live on without their workflow, inside a saved model."""

from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from mlflowlang.diagnostics import Problem, Source, Span
from mlflowlang.expressions.compiler import Compiler, Environment
from mlflowlang.expressions.conversion import to_python
from mlflowlang.expressions.formula import Formula
from mlflowlang.expressions.functions import BUILT_IN, Function
from mlflowlang.expressions.scope import TOP, Step
from mlflowlang.expressions.values import Value
from mlflowlang.syntax import nodes
from mlflowlang.syntax.parser import parse_expression

State = Mapping[str, Any]


def detach(formula: Formula) -> State:
    """Its text, and the value of each constant part by its place in that text.

    A part that depends on a param is kept as text, so that the param can still be set.
    """
    if isinstance(formula.environment, _Detached) and formula.environment.is_whole(formula):
        return {**formula.environment.state, "set": formula.environment.params}
    _, compiler = formula.compile(sorted(formula.local_names) or ["_"])
    parts = {node.span: node for node in reversed(list(formula.node.walk()))}
    saver, start = _Saver(formula.environment), formula.node.span.start
    with np.errstate(all="ignore"):
        constants = [
            [part.start - start, part.end - start, value]
            for span, step in compiler.constants.items()
            for part, value in saver.constants(parts[span], step)
        ]
    return {
        "text": formula.text,
        "names": sorted(formula.local_names),
        "constants": constants,
        "captured": formula.captured,
        "params": saver.params,
        "definitions": saver.definitions,
        "frozen": saver.frozen,
        "set": {},
    }


class _Saver:
    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.params: dict[str, Value] = {}
        self.definitions: dict[str, State] = {}
        """The `let`s and defaults that depend on a param."""
        self.frozen: dict[str, str] = {}
        """Params that went into a figure of the training data, with that figure's text."""
        self._params_of: dict[str, set[str]] = {}

    def constants(self, node: nodes.Expression, step: Step | None = None) -> list[Any]:
        """The span and value of each largest part that no param changes."""
        if isinstance(node, nodes.Literal):
            return []
        params = self._params_in(node)
        if isinstance(node, nodes.Slice) or (params and not self._needs_data(node)):
            if isinstance(node, nodes.Name):
                self._define(node.name)
            return [found for child in node.children for found in self.constants(child)]
        self.frozen |= dict.fromkeys(params, self.environment.source[node.span])
        return [(node.span, (step or Compiler(self.environment).compile(node))(TOP))]

    def _define(self, name: str) -> None:
        environment, statement = self.environment, self.environment.statements[name]
        if statement.keyword == "param":
            self.params[name] = environment.value(name)
        follows = name not in environment.params and self._params_in(statement.value)
        if follows and name not in self.definitions:
            start = statement.value.span.start
            found = self.constants(statement.value)
            constants = [[span.start - start, span.end - start, value] for span, value in found]
            text = environment.source[statement.value.span]
            self.definitions[name] = {"text": text, "constants": constants}

    def _params_in(self, node: nodes.Expression) -> set[str]:
        statements = self.environment.statements
        for name in node.names & statements.keys() - self._params_of.keys():
            keyword, self._params_of[name] = statements[name].keyword, set()
            if keyword != "block" and name not in self.environment.params:
                self._params_of[name] = self._params_in(statements[name].value)
            self._params_of[name] |= {name} if keyword == "param" else set()
        return {param for name in node.names for param in self._params_of.get(name, ())}

    def _needs_data(self, node: nodes.Expression) -> bool:
        """Whether computing it again would take a block, or a whole column of one."""
        if isinstance(node, nodes.Call) and node.callee.name not in BUILT_IN:
            return True
        return any(map(self._is_data, node.children))

    def _is_data(self, node: nodes.Expression) -> bool:
        statements = self.environment.statements
        blocks = [n for n in node.names if n in statements and statements[n].keyword == "block"]
        if not blocks or isinstance(node, nodes.Slice):
            return False
        value = Compiler(self.environment).compile(node)(TOP)
        return isinstance(value, np.ndarray) or hasattr(value, "label")


def attach(
    state: State, functions: Mapping[str, Function], params: Mapping[str, Value] | None = None
) -> Formula:
    """The inverse of `detach`. `params` replace the values that were saved."""
    environment = _Detached(state, state, functions, {**state.get("set", {}), **(params or {})})
    formula = Formula(parse_expression(state["text"]), environment, state["captured"])
    formula.local_names.update(state["names"])
    return formula


def standalone(text: str, functions: Mapping[str, Function]) -> Formula:
    """A formula that belongs to no workflow."""
    return attach({"text": text, "names": [], "constants": [], "captured": {}}, functions)


def signature(formula: Formula) -> str:
    """What it computes, apart from its spacing. Params count by name."""
    state = detach(formula)
    constants = {(start, end): value for start, end, value in state["constants"]}
    start, pending, parts = formula.node.span.start, [formula.node], []
    while pending:
        node = pending.pop()
        place = node.span.start - start, node.span.end - start
        if place in constants or isinstance(node, nodes.Literal):
            value = to_python(constants.get(place, getattr(node, "value", None)))
            is_whole = isinstance(value, float) and value.is_integer()
            parts.append(repr(getattr(value, "label", int(value) if is_whole else value)))
            continue
        callee = node.callee.name if isinstance(node, nodes.Call) else ""
        word = getattr(node, "symbol", getattr(node, "name", callee))
        keys = [entry.key for entry in getattr(node, "entries", [])]
        parts.append(repr((type(node).__name__, word.casefold(), keys, len(node.children))))
        pending += node.children
    return repr((parts, to_python(formula.captured)))


def is_changed(formula: Formula) -> bool:
    """Whether a param that it uses has been set to another value than it was saved with."""
    return isinstance(formula.environment, _Detached) and bool(formula.environment.params)


class _Detached:
    checking = False
    statements: Mapping[str, nodes.Statement] = {}

    def __init__(
        self,
        part: State,
        state: State,
        functions: Mapping[str, Function],
        params: Mapping[str, Value],
    ) -> None:
        self.source = Source(part["text"])
        self.constants = {Span(start, end): value for start, end, value in part["constants"]}
        self.state = state
        self.functions = functions
        saved = state.get("params", {})
        self.params: Mapping[str, Value] = {
            name: value
            for name, value in params.items()
            if name in saved and to_python(value) != to_python(saved[name])
        }
        self.impure: Set[str] = {name for name, found in functions.items() if not found.pure}

    def is_whole(self, formula: Formula) -> bool:
        return formula.text == self.source.text

    def report(self, problem: Problem) -> None:
        raise problem

    def value(self, name: str) -> Value:
        if name in self.params:
            return self.params[name]
        if part := self.state.get("definitions", {}).get(name):
            inner = _Detached(part, self.state, self.functions, self.params)
            return Compiler(inner).compile(parse_expression(part["text"]))(TOP)
        if name not in self.state.get("params", {}):
            text = self.source.text
            raise Problem(f"the saved formula `{text}` needs `{name}` from its workflow")
        return self.state["params"][name]

    def reference(self, name: nodes.Name, local_names: Set[str], kind: str | None) -> Step:
        value = self.value(name.name)
        return lambda scope: value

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
