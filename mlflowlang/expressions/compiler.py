"""Compiles an expression, once, into closures over NumPy operations.

Checking runs the same closures. There a failing step reports its problem and gives UNKNOWN,
which spreads silently, so that one pass finds every mistake and each only once.
"""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Set
from functools import partial
from typing import Protocol

import numpy as np

from mlflowlang.diagnostics import Problem, Source, Span, counted, suggest
from mlflowlang.expressions import indexing, operators, values
from mlflowlang.expressions.functions import Function, reductions
from mlflowlang.expressions.python_calls import call_python
from mlflowlang.expressions.scope import Scope, Step, gather
from mlflowlang.expressions.values import UNKNOWN, Batch, Value
from mlflowlang.syntax import nodes
from mlflowlang.syntax.nodes import Entry, Expression

CONSTANTS = {"pi": math.pi}
_SUM_OF_PRODUCTS = operators.on_values(reductions.sum_of_products)


class Environment(Protocol):
    """What gives meaning to the names in an expression: a workflow, or a saved model."""

    source: Source
    checking: bool
    impure: Set[str]
    """The names of the functions whose calls are never folded."""

    @property
    def statements(self) -> Mapping[str, nodes.Statement]: ...

    @property
    def params(self) -> Mapping[str, Value]:
        """The params that have been set, in place of their defaults."""

    def value(self, name: str) -> Value: ...

    def report(self, problem: Problem) -> None: ...

    def reference(self, name: nodes.Name, local_names: Set[str], kind: str | None) -> Step: ...

    def callee(self, call: nodes.Call, compiler: "Compiler", kind: str | None) -> Function | Step:
        """The function called, or the compiled call if it is of a block or an operator."""

    def folded(self, span: Span) -> Step | None:
        """A constant part whose value is already known."""


class Compiler:
    def __init__(self, environment: Environment, local_names: Iterable[str] = ()) -> None:
        self.environment = environment
        self.local_names = frozenset(local_names)
        self.constants: dict[Span, Step] = {}
        """The largest parts that use no local name. Each is computed once."""
        self.costly = False
        """Whether some block or Python function has to be called for each item."""
        self._varying = self.local_names | environment.impure
        self._folding = bool(self.local_names)

    def compile(self, node: Expression, kind: str | None = None) -> Step:
        """`kind` is the kind of operator that is expected here, if one is."""
        if isinstance(node, nodes.Literal):
            value = node.value
            return lambda scope: value
        folds = self._folding and not self.varies(node) and not isinstance(node, nodes.Slice)
        self._folding &= not folds
        try:
            step = self.environment.folded(node.span) or self._dispatch(node, kind)
        except Problem as problem:
            self.fail(problem.located(node.span))
            return lambda scope: UNKNOWN
        finally:
            self._folding |= folds
        if folds:
            step = self.constants[node.span] = _once(step)
        return step

    def varies(self, node: Expression) -> bool:
        return not self._varying.isdisjoint(node.names)

    def fail(self, problem: Problem) -> None:
        if not self.environment.checking:
            raise problem
        self.environment.report(problem)

    def unique(self, entries: list[Entry]) -> list[Entry]:
        seen: dict[str, Entry] = {}
        for entry in entries:
            first = seen.setdefault(entry.key, entry)
            if first is not entry:
                line = self.environment.source.line(first.key_span.start)
                hint = f"it is first given on line {line}"
                self.fail(Problem(f"`{entry.key}` is given twice", hint, span=entry.key_span))
        return list(seen.values())

    def apply(self, span: Span, function: Callable[..., Value], *operands: Step) -> Step:
        """The step that calls a function on the values of other steps."""

        def run(scope: Scope) -> Value:
            try:
                if len(operands) == 2:
                    return function(operands[0](scope), operands[1](scope))
                if len(operands) == 1:
                    return function(operands[0](scope))
                return function(*[operand(scope) for operand in operands])
            except Problem as problem:
                raise problem.located(span) from problem.__cause__

        def check(scope: Scope) -> Value:
            arguments = [operand(scope) for operand in operands]
            if any(argument is UNKNOWN for argument in arguments):
                return UNKNOWN
            try:
                return function(*arguments)
            except Problem as problem:
                self.environment.report(problem.located(span))
                return UNKNOWN

        return check if self.environment.checking else run

    def _dispatch(self, node: Expression, kind: str | None) -> Step:
        match node:
            case nodes.Name(name=name) if name in self.local_names:
                return lambda scope: scope.names[name]
            case nodes.Name():
                return self.environment.reference(node, self.local_names, kind)
            case nodes.Operation(symbol=symbol, children=operands):
                function = (operators.UNARY if len(operands) == 1 else operators.BINARY)[symbol]
                return self.apply(node.span, function, *map(self.compile, operands))
            case nodes.Field(name=name):
                owner = self.compile(node.owner)
                return self.apply(node.name_span, partial(_field, name), _the_scope, owner)
            case nodes.Index():
                return self.apply(node.span, _index, _the_scope, *map(self.compile, node.children))
            case nodes.Slice():
                make = partial(values.each, indexing.make_range)
                return self.apply(node.span, make, *map(self.compile, node.children))
            case nodes.Record():
                entries = self.unique(node.entries)
                keys = [entry.key for entry in entries]
                fields = [self.compile(entry.value, kind) for entry in entries]
                return self.apply(node.span, lambda *v: dict(zip(keys, v, strict=True)), *fields)
            case nodes.Conditional():
                return self.conditional(node, partial(self.compile, kind=kind))
            case nodes.Call():
                callee = self.environment.callee(node, self, kind)
                return self._call(node, callee) if isinstance(callee, Function) else callee
        return self.apply(node.span, _make_list, *[self.compile(n, kind) for n in node.children])

    def conditional(
        self, node: nodes.Conditional, compile_branch: Callable[[Expression], Step]
    ) -> Step:
        test, *branches = node.children
        condition = self.apply(test.span, operators.on_values(values.is_true), self.compile(test))
        then, otherwise = map(compile_branch, branches)
        merge = operators.on_values(operators.select)

        def choose(scope: Scope, truth: Value) -> Value:
            if isinstance(truth, bool):
                return then(scope) if truth else otherwise(scope)
            if isinstance(truth, values.Ragged):
                return scope.map(lambda i: choose(scope.item(i), values.item_of(truth, i)))
            mask = values.lift(truth)
            sides = [(then, mask), (otherwise, ~mask)]
            sides = [(step, where) for step, where in sides if where.any() or not mask.size]
            if mask.ndim == 1:
                parts = [(np.flatnonzero(where), step) for step, where in sides]
                return gather(len(mask), [(at, step(scope.subset(at))) for at, step in parts])
            results = [step(scope._replace(chosen=where)) for step, where in sides]
            if any(result is UNKNOWN for result in results):
                return UNKNOWN
            return merge(truth, results[0], results[-1])

        def undecided(scope: Scope) -> Value:
            truth = condition(scope)
            if truth is UNKNOWN:
                then(scope), otherwise(scope)
            return truth

        return self.apply(node.span, choose, _the_scope, undecided)

    def _call(self, node: nodes.Call, function: Function) -> Step:
        entries = self.unique(node.entries)
        keywords = [entry.key for entry in entries]
        given = [*node.arguments, *[entry.value for entry in entries]]
        if function.name == "sum" and len(given) == 1 and function.takes == "arrays":
            product = given[0]
            if (
                isinstance(product, nodes.Operation)
                and product.symbol == "*"
                and keywords in ([], ["x"])
            ):
                return self.apply(
                    product.span, _SUM_OF_PRODUCTS, *map(self.compile, product.children)
                )
        steps = [self.compile(argument) for argument in given]
        names = _bind(function, node, entries)
        if function.takes == "arrays":
            return self.apply(node.span, partial(function.apply, names), *steps)
        if function.takes == "values":
            call = lambda *v: function.call(**dict(zip(names, v, strict=True)))  # noqa: E731
            return self.apply(node.span, call, *steps)
        self.costly |= self.varies(node)
        waits = self.environment.checking and not function.pure

        def run(scope: Scope, *arguments: Value) -> Value:
            return UNKNOWN if waits else call_python(function, keywords, scope, arguments)

        return self.apply(node.span, run, _the_scope, *steps)


def _bind(function: Function, call: nodes.Call, entries: list[Entry]) -> tuple[str, ...]:
    """The parameter that each argument goes to; those of `*rest` are starred."""
    signature = function.signature
    if signature is None:
        return ()
    parameters = signature.parameters
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        for entry in entries:
            if entry.key not in parameters:
                message = f"`{function.name}` has no parameter `{entry.key}`"
                raise Problem(message, suggest(entry.key, parameters), span=entry.key_span)
    try:
        bound = signature.bind(*call.arguments, **{entry.key: None for entry in entries})
    except TypeError:
        count = counted(len(call.arguments) + len(entries), "value")
        raise Problem(
            f"`{function.name}` cannot take {count} like this", f"write {usage(function)}"
        ) from None
    names: list[str] = []
    for name, argument in bound.arguments.items():
        is_rest = parameters[name].kind is inspect.Parameter.VAR_POSITIONAL
        names += [f"*{name}"] * len(argument) if is_rest else [name]
    return (*names[: len(call.arguments)], *[entry.key for entry in entries])


def usage(function: Function) -> str:
    """How a call is written, as in `sum(x, [axis])`."""
    parameters = function.signature.parameters.values() if function.signature else []
    shown = [
        f"{p.name}..."
        if p.kind is p.VAR_POSITIONAL
        else p.name
        if p.default is p.empty
        else f"[{p.name}]"
        for p in parameters
    ]
    return f"{function.name}({', '.join(shown)})"


def _the_scope(scope: Scope) -> Scope:
    return scope


def _once(step: Step) -> Step:
    kept: list[Value] = []

    def constant(scope: Scope) -> Value:
        if not kept:
            kept.append(step(Scope({})))
        return kept[0]

    return constant


def _field(name: str, scope: Scope, owner: Value) -> Value:
    if type(owner) is values.Ragged:
        return scope.map(lambda i: indexing.field(values.item_of(owner, i), name))
    return indexing.field(owner, name)


def _index(scope: Scope, owner: Value, *subscripts: Value) -> Value:
    return indexing.index(owner, subscripts, scope.chosen)


def _make_list(*items: Value) -> Value:
    size = values.batch_size(dict(enumerate(items)))
    if size is None:
        return values.list_of(items)
    if not any(isinstance(item, values.Ragged | dict | values.EachRow) for item in items):
        arrays = values.same_type([values.lift(item) for item in items])
        if len({array.shape[1:] for array in arrays}) == 1:
            values.allot((size, len(arrays), *arrays[0].shape[1:]))
            return Batch(np.stack([np.broadcast_to(a, (size, *a.shape[1:])) for a in arrays], 1))
    return values.each(_make_list, *items)
