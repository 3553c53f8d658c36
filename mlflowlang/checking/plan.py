"""The plan: a workflow's names, what each refers to, and their values as they become known."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Set
from itertools import chain
from pathlib import Path

import numpy as np

from mlflowlang.checking.calls import resolve_call
from mlflowlang.checking.node import Node, formulas_in
from mlflowlang.checking.shapes import Shape
from mlflowlang.checking.validation import is_known
from mlflowlang.checking.written import TEXT, compile_entries
from mlflowlang.diagnostics import (
    Diagnostic,
    Problem,
    Severity,
    Source,
    Span,
    Unavailable,
    did_you_mean,
    suggest,
    wants_hints,
)
from mlflowlang.expressions.compiler import CONSTANTS, Compiler
from mlflowlang.expressions.functions import Function
from mlflowlang.expressions.scope import TOP, Step
from mlflowlang.expressions.values import UNKNOWN, Value, is_true, lift
from mlflowlang.limits import ERRORS_IN_DETAIL, ERRORS_REPORTED
from mlflowlang.sdk.blocks import Result
from mlflowlang.sdk.registry import BLOCK, FUNCTION, Registry
from mlflowlang.syntax import nodes
from mlflowlang.syntax.nodes import Statement

_OTHER_SPELLINGS = {"True": "true", "False": "false", "None": "none", "null": "none", "NA": "none"}


class Plan:
    """`check` evaluates all that is known beforehand; after it, `value` computes the rest."""

    def __init__(
        self,
        source: Source,
        workflow: nodes.Workflow,
        registry: Registry,
        compute: Callable[[Node], Result],
        *,
        params: Mapping[str, Value],
        seed: int,
        base: Path,
        trace: bool = False,
    ) -> None:
        self.source = source
        self.workflow = workflow
        self.registry = registry
        self.compute = compute
        self.params = params
        self.seed = seed
        self.base = base
        self.trace = trace
        self.checking = True
        self.impure: Set[str] = {
            name
            for name in registry.names(FUNCTION)
            if not registry.claims[FUNCTION, name][0].item.pure
        }
        self.statements: dict[str, Statement] = {}
        self.values: dict[str, Value] = {}
        self.references: dict[str, set[str]] = {}
        """The names that each statement uses, in formulas too."""
        self.provided: dict[str, set[tuple[str, str]]] = {}
        """The functions and block types that each statement calls."""
        self.claimed: dict[Hashable, str | None] = {}
        self.failed: set[str] = set()
        self.causes: list[BaseException] = []
        """The exceptions behind errors, for `--debug`."""
        self._diagnostics: dict[Diagnostic, None] = {}
        self._errors = 0
        self._open: list[str] = []
        for statement in workflow.statements:
            self._declare(statement)

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return sorted(self._diagnostics, key=lambda found: (found.line, found.column))

    @property
    def has_errors(self) -> bool:
        return any(found.severity == "error" for found in self._diagnostics)

    def report(self, problem: Problem, severity: Severity = "error") -> None:
        diagnostic = self.source.diagnose(problem, severity)
        if diagnostic not in self._diagnostics:
            self._diagnostics[diagnostic] = None
            self._errors += severity == "error"
            self.causes += [problem.__cause__] if problem.__cause__ else []

    def adopt(self, diagnostics: Iterable[Diagnostic]) -> None:
        """Take in what a worker's plan has reported."""
        self._diagnostics |= dict.fromkeys(diagnostics)

    def check(self) -> None:
        token = wants_hints.set(lambda: self._errors < ERRORS_IN_DETAIL)
        try:
            self._check()
        finally:
            wants_hints.reset(token)

    def _check(self) -> None:
        declared = {name: None for name, s in self.statements.items() if s.keyword == "param"}
        for name in self.params:
            if name not in declared:
                self.report(
                    Problem(f"this workflow has no param `{name}`", suggest(name, declared))
                )
        with np.errstate(all="ignore"):
            for name in self._likely_order():
                if self._errors >= ERRORS_REPORTED:
                    message = f"the check stopped after {ERRORS_REPORTED:,} errors"
                    self.report(Problem(message, span=self.statements[name].name.span))
                    break
                self.value(name)
            for number, expectation in enumerate(self.workflow.expectations):
                if self._errors < ERRORS_REPORTED:
                    self._check_expectation(f"expect {number}", expectation)
        self.values = {name: value for name, value in self.values.items() if is_known(value)}
        self.checking = False

    def order(self) -> list[str]:
        """The statements, each after those that it uses and otherwise as written."""
        return _dependencies_first(
            {name: self.references.get(name, set()) for name in self.statements}
        )

    def users_of_blocks(self) -> set[str]:
        """The statements that use a block, directly or through other names."""
        found: set[str] = set()
        for name in self.order():
            if any(n in found or self.statements[n].type for n in self.references.get(name, ())):
                found.add(name)
        return found

    def value(self, name: str) -> Value:
        if name in self.failed:
            raise Unavailable
        if name not in self.values:
            self._open.append(name)
            try:
                self.values[name] = self._evaluate(self.statements[name])
            except (Problem, RecursionError) as error:
                too_deep = Problem(f"`{name}` is built from too many layers of other names")
                problem = error if isinstance(error, Problem) else too_deep
                self.report(problem.located(self.statements[name].name.span))
                if not self.checking:
                    self.failed.add(name)
                    raise Unavailable from None
                self.values[name] = UNKNOWN
            finally:
                self._open.pop()
        return self.values[name]

    def forget(self) -> None:
        """Keep only the values that formulas name, since a model may yet evaluate those."""
        written = [v.values if isinstance(v, Node) else v for v in self.values.values()]
        used = {name for found in formulas_in(written, unnamed_blocks=True) for name in found.uses}
        self.values = {name: value for name, value in self.values.items() if name in used}

    def reference(self, name: nodes.Name, local_names: Set[str], kind: str | None) -> Step:
        text = name.name
        if text not in self.statements:
            if text in CONSTANTS:
                return lambda scope: CONSTANTS[text]
            raise Problem(f"unknown name `{text}`", self._name_hint(text, local_names, kind))
        if self.checking:
            if text in self._open:
                cycle = " -> ".join([*self._open[self._open.index(text) :], text])
                hint = _quote_hint(text) if kind == TEXT else None
                raise Problem(f"these names form a cycle: {cycle}", hint)
            self.references.setdefault(self._open[-1], set()).add(text)
            self.value(text)
        return lambda scope: self.value(text)

    def callee(self, call: nodes.Call, compiler: Compiler, kind: str | None) -> Function | Step:
        return resolve_call(self, call, compiler, kind)

    def folded(self, span: Span) -> None:
        return None

    def uses(self, kind: str, name: str) -> None:
        if self.checking:
            self.provided.setdefault(self._open[-1], set()).add((kind, name))

    def _declare(self, statement: Statement) -> None:
        name = statement.name
        folded = self.claimed.setdefault(("name", name.name.casefold()), name.name)
        if folded not in self.statements:
            self.statements[name.name] = statement
            return
        line = self.source.line(self.statements[folded].name.span.start)
        if folded == name.name:
            message = f"`{name.name}` is already defined on line {line}"
        else:
            message = f"`{name.name}` differs only in case from `{folded}` on line {line}"
            self.statements.setdefault(name.name, statement)
        self.report(Problem(message, "rename one of them", span=name.span))

    def _likely_order(self) -> list[str]:
        """Going by the names as written keeps `value` from recursing down long chains."""
        written = {
            name: {used for used in found.value.names if used in self.statements and used != name}
            for name, found in self.statements.items()
        }
        return _dependencies_first(written)

    def _evaluate(self, statement: Statement) -> Value:
        name = statement.name.name
        if statement.type is None:
            default = Compiler(self).compile(statement.value)
            is_set = statement.keyword == "param" and name in self.params
            return self.params[name] if is_set else default(TOP)
        try:
            block_class = self.registry.require(BLOCK, statement.type.name)
        except Problem as problem:
            raise problem.located(statement.type.span) from None
        self.uses(BLOCK, statement.type.name)
        assert isinstance(statement.value, nodes.Record)
        entries = statement.value.entries
        options = compile_entries(Compiler(self), entries, Shape(options=block_class))(TOP)
        if self.trace and "trace" in block_class.model_fields:
            options["trace"] = True
        node = Node(self, statement.type.name, options, [entries], statement.name.span, name, True)
        problems = node.validate()
        for found in problems:
            self.report(found)
        if problems and not self.checking:
            self.failed.add(name)
            raise Unavailable
        if self.checking:
            node.result_if_known()
        return node

    def _check_expectation(self, key: str, expectation: nodes.Expression) -> None:
        self._open.append(key)
        compiler = Compiler(self)
        condition = compiler.compile(expectation)
        compiler.apply(expectation.span, lambda value: is_true(lift(value)), condition)(TOP)
        self._open.pop()

    def _name_hint(self, name: str, local_names: Set[str], kind: str | None) -> str | None:
        if name in _OTHER_SPELLINGS:
            return f"write `{_OTHER_SPELLINGS[name]}`"
        if kind == TEXT:
            return _quote_hint(name)
        if any((other, name) in self.registry.claims for other in (kind or "", FUNCTION)):
            return f"it is used as a call: `{name}(...)`"
        nearest = did_you_mean(name, chain(local_names, self.statements, CONSTANTS))
        records = " or ".join(f"`{r}.{name}`" for r in ("row", "case", "query") if r in local_names)
        return nearest or (f"a column is written {records}" if records else None)


def _quote_hint(name: str) -> str:
    return f'text goes in quotes: "{name}"'


def _dependencies_first(graph: Mapping[str, Set[str]]) -> list[str]:
    """Depth first in the order of `graph`, without recursion. Cycles are ignored."""
    position = {name: number for number, name in enumerate(graph)}
    ordered: dict[str, None] = {}
    seen: set[str] = set()
    pending = [(name, False) for name in reversed(list(graph))]
    while pending:
        name, expanded = pending.pop()
        if expanded:
            ordered[name] = None
        elif name not in seen:
            seen.add(name)
            needs = sorted(graph[name], key=position.__getitem__, reverse=True)
            pending += [(name, True), *[(other, False) for other in needs]]
    return list(ordered)
