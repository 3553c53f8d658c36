"""An option that its block evaluates later, for many individuals or rows at once."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from mlflowlang.diagnostics import Problem, Unavailable
from mlflowlang.expressions import operators, values
from mlflowlang.expressions.compiler import Compiler, Environment
from mlflowlang.expressions.functions.definition import flatten
from mlflowlang.expressions.scope import Scope, Step, gather
from mlflowlang.expressions.values import UNKNOWN, Batch, BatchTooLarge, Value
from mlflowlang.expressions.violation import TOTAL, compile_violation
from mlflowlang.syntax import nodes
from mlflowlang.tables.columns import Array

Names = Mapping[str, Value]
Failures = dict[int, Problem]
_HOLDS = operators.on_values(lambda truth: np.asarray(flatten(values.is_true(truth)).all(axis=1)))


class Formula:
    """Annotate an option with this type to get its expression unevaluated.

    Each method takes the extra `names` in scope and the `size` of the batch. A name whose value
    differs between items is a `Batch`, a dict of them, or `EachRow(table)`. If `failures` is
    given, an item whose block or Python call fails is noted there and gets a missing value.
    """

    def __init__(self, node: nodes.Expression, environment: Environment, captured: Names) -> None:
        self.node = node
        self.environment = environment
        self.captured = {name: value for name, value in captured.items() if name in node.names}
        """The names of an enclosing formula, as when a GA puts a gene in a variant's formula."""
        self.local_names: set[str] = set()
        """Every extra name that its block has put in scope."""
        self.compiled: dict[tuple[Any, ...], tuple[Step, Compiler]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return (
            Formula,
            (self.node, self.environment, self.captured),
            {"local_names": self.local_names},
        )

    def __str__(self) -> str:
        return self.text

    @property
    def text(self) -> str:
        return self.environment.source[self.node.span]

    @property
    def uses(self) -> frozenset[str]:
        """Every name written in it."""
        return self.node.names

    def fields_of(self, name: str) -> set[str] | None:
        """The fields that it reads from a record such as `row`; None if it may read any."""
        fields, mentions = [], 0
        for node in self.node.walk():
            match node:
                case nodes.Name() if node.name == name:
                    mentions += 1
                case nodes.Field(owner=nodes.Name() as owner) if owner.name == name:
                    fields.append(node.name)
                case nodes.Index(children=(nodes.Name() as owner, nodes.Literal(value=str(key)))):
                    fields += [key] if owner.name == name else []
        return set(fields) if len(fields) == mentions else None

    def named_fields(self, name: str) -> set[str]:
        """The fields that it names of a record, or of some rows of a table, of this name."""
        fields = set()
        for node in self.node.walk():
            match node:
                case (
                    nodes.Field(owner=owner, name=key)
                    | nodes.Index(children=(owner, nodes.Literal(value=str(key))))
                ):
                    while isinstance(owner, nodes.Index):
                        owner = owner.children[0]
                    fields |= (
                        {key} if isinstance(owner, nodes.Name) and owner.name == name else set()
                    )
        return fields

    @cached_property
    def signature(self) -> str:
        """Equal for formulas that compute the same thing in the same way."""
        from mlflowlang.expressions.portable import signature

        return signature(self)

    def conjuncts(self) -> "list[Formula]":
        """The conditions that `and` joins at its top; itself, if there is no `and`."""
        if self.symbol != "and":
            return [self]
        return [part for side in self.operands() for part in side.conjuncts()]

    @property
    def symbol(self) -> str | None:
        """The operator at its top, such as "or", "not" or "<", if there is one."""
        return self.node.symbol if isinstance(self.node, nodes.Operation) else None

    @property
    def bare_name(self) -> str | None:
        """The name, if it is nothing but a name."""
        return self.node.name if isinstance(self.node, nodes.Name) else None

    def operands(self) -> "list[Formula]":
        """What `symbol` applies to."""
        children = self.node.children if self.symbol else ()
        return [Formula(child, self.environment, self.captured) for child in children]

    def text_with(self, texts: Mapping[str, str]) -> str:
        """Its text, with these in place of the names that they are given for."""
        source, (start, end), pieces = self.environment.source.text, self.node.span, []
        for node in self.node.walk():
            if isinstance(node, nodes.Name) and node.name in texts:
                pieces += [source[start : node.span.start], texts[node.name]]
                start = node.span.end
        return "".join([*pieces, source[start:end]])

    def is_costly(self, names: Iterable[str]) -> bool:
        """Whether it calls a block or a Python function on these names."""
        return self.compile(names)[1].costly

    def value(
        self, names: Names, size: int | None = None, failures: Failures | None = None
    ) -> Value:
        """The value as the evaluator holds it, to be put in the scope of another formula."""
        return self._run("value", names, size, failures)

    def evaluate(self, names: Names, size: int, failures: Failures | None = None) -> Array:
        """An array with one entry for each item."""
        return _per_item(self._run("value", names, size, failures), size)

    def numbers(self, names: Names, size: int, failures: Failures | None = None) -> Array:
        """One float for each item, NaN where it is missing."""
        value = self._run("number", names, size, failures)
        if operators.is_floats(value):
            return np.asarray(value.array)
        return _per_item(value, size).astype(float, copy=False)

    def holds(self, names: Names, size: int = 1, failures: Failures | None = None) -> Array:
        """Whether the condition, or every element of it, is true for each item."""
        return _per_item(self._run("holds", names, size, failures), size).astype(bool, copy=False)

    def violation(self, names: Names, size: int, failures: Failures | None = None) -> Array:
        """How far the condition is from holding for each item; 0 where it holds."""
        return _per_item(self._run("violation", names, size, failures), size)

    def trial(self, names: Names, purpose: str) -> Value:
        """Evaluate on batches of no items, which shows every mistake that needs no values."""
        with np.errstate(all="ignore"):
            return self.compile(names, purpose)[0](Scope({**self.captured, **names}, 0))

    def compile(self, names: Iterable[str], purpose: str = "value") -> tuple[Step, Compiler]:
        names = tuple(names)
        key = (purpose, self.environment.checking, *names)
        if key not in self.compiled:
            self.local_names.update(names)
            compiler = Compiler(self.environment, [*self.captured, *names])
            if purpose == "violation":
                step = compile_violation(compiler, self.node)
            else:
                step = compiler.compile(self.node)
            if finish := {"violation": TOTAL, "holds": _HOLDS, "number": _one_number}.get(purpose):
                step = compiler.apply(self.node.span, finish, step)
            self.compiled[key] = step, compiler
        return self.compiled[key]

    def _run(
        self, purpose: str, names: Names, size: int | None, failures: Failures | None
    ) -> Value:
        if size == 0:
            return Batch(np.empty(0))
        step = self.compile(names, purpose)[0]
        scope = Scope({**self.captured, **names} if self.captured else names, size, None, failures)
        value = _in_chunks(step, scope)
        if value is UNKNOWN:
            raise Unavailable
        return value


@np.errstate(all="ignore")
def _in_chunks(step: Step, scope: Scope) -> Value:
    try:
        return step(scope)
    except BatchTooLarge:
        size = scope.size or 0
        halves = np.array_split(np.arange(size), 2)
    return gather(size, [(half, _in_chunks(step, scope.subset(half))) for half in halves])


def _one_number(value: Value) -> Value:
    if operators.is_floats(value) and value.array.ndim == 1:
        return value
    if isinstance(value, values.Ragged):
        return values.each(_one_number, value)
    array = values.lift(value)
    if array.ndim != 1:
        message = f"expected one number, but this is {values.describe(value)}"
        raise Problem(message, "add it up with `sum`, or pick one item")
    return values.lower(values.numbers(array), isinstance(value, Batch))


def _per_item(value: Value, size: int) -> Array:
    if isinstance(value, Mapping):
        return values.list_of([values.item_of(value, position) for position in range(size)])
    array = values.lift(value)
    return array if len(array) == size else np.repeat(array, size, axis=0)
