"""Options as the user wrote them: compiled to values, with the way back to their source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mlflowlang.checking.shapes import Shape, positional_keys
from mlflowlang.diagnostics import OptionPath, Span
from mlflowlang.expressions.compiler import Compiler
from mlflowlang.expressions.formula import Formula
from mlflowlang.expressions.scope import Step
from mlflowlang.expressions.values import Value, show
from mlflowlang.sdk.options import Options
from mlflowlang.syntax import nodes
from mlflowlang.syntax.nodes import Entry, Expression


@dataclass(frozen=True)
class OperatorCall:
    """An operator as a value. It is validated when it reaches an option, which gives its kind."""

    call: nodes.Call
    arguments: list[Value]
    options: dict[str, Value]

    def __str__(self) -> str:
        named = [f"{key} = {show(value)}" for key, value in self.options.items()]
        return f"{self.call.callee.name}({', '.join([*map(show, self.arguments), *named])})"

    def entries(self, operator: type[Options]) -> list[Entry]:
        keys = positional_keys(operator)
        unnamed = zip(keys, self.call.arguments, strict=False)
        return [*(Entry(key, node.span, node) for key, node in unnamed), *self.call.entries]


def compile_option(compiler: Compiler, node: Expression, shape: Shape) -> Step:
    """Records and lists are kept apart item by item, since some of the items may be formulas."""
    if isinstance(node, nodes.Record) and (shape.options or shape.values or not shape.formula):
        return compile_entries(compiler, node.entries, shape)
    if isinstance(node, nodes.ListOf) and (shape.items or not (shape.formula or shape.array)):
        items = [compile_option(compiler, item, shape.items or Shape()) for item in node.children]
        return lambda scope: [item(scope) for item in items]
    is_none = isinstance(node, nodes.Literal) and node.value is None
    environment = compiler.environment
    if shape.formula and not is_none:
        return lambda scope: Formula(node, environment, scope.names)
    if shape.items and shape.items.formula and not is_none:
        return lambda scope: [Formula(node, environment, scope.names)]
    if isinstance(node, nodes.Name) and shape.text:
        return compiler.compile(node, TEXT)
    return compiler.compile(node, shape.kind)


TEXT = "text"
"""In place of a kind of operator: text is expected, so a stray name probably lacks its quotes."""


def compile_entries(compiler: Compiler, entries: list[Entry], shape: Shape) -> Step:
    steps = {
        entry.key: compile_option(compiler, entry.value, shape.field(entry.key))
        for entry in compiler.unique(entries)
        # The value of an unknown option would only add errors to the one about its name.
        if shape.accepts(entry.key)
    }
    unknown = {entry.key: None for entry in entries if entry.key not in steps}
    return lambda scope: {key: step(scope) for key, step in steps.items()} | unknown


def merged(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A variant's options: records merge key by key."""
    result = dict(base)
    for key, value in overrides.items():
        both_records = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_records else value
    return result


def locate(layers: Sequence[Sequence[Entry]], path: OptionPath, key: bool = False) -> Span | None:
    """The narrowest span on a path through the options. Earlier layers override later ones."""
    best: tuple[int, Span | None] = (0, None)
    for entries in layers:
        depth, span = _descend(nodes.Record(Span(0, 0), list(entries)), path, key)
        if depth > best[0]:
            best = (depth, span)
    return best[1]


def _descend(node: Expression, path: OptionPath, key: bool) -> tuple[int, Span]:
    for depth, part in enumerate(path):
        if isinstance(node, nodes.Record | nodes.Call):
            entry = next(
                (e for e in node.entries if e.key.casefold() == str(part).casefold()), None
            )
            if entry is None:
                return depth, node.span
            if key and depth == len(path) - 1:
                return len(path), entry.key_span
            node = entry.value
        elif isinstance(node, nodes.ListOf) and isinstance(part, int) and part < len(node.children):
            node = node.children[part]
        else:
            return depth, node.span
    return len(path), node.span
