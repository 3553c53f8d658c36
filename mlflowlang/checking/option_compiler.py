"""Resolves a workflow's expressions, among them the calls that make blocks and operators."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from mlflowlang.checking.hints import call_hint
from mlflowlang.checking.instance import Environment, Instance
from mlflowlang.checking.option_types import OptionType, option_types, positional_keys
from mlflowlang.checking.validation import OperatorCall
from mlflowlang.diagnostics import (
    Problem,
    Span,
    checking,
    counted,
    did_you_mean,
    suggest,
    wants_hints,
)
from mlflowlang.expressions import values
from mlflowlang.expressions.formula import Formula
from mlflowlang.expressions.passes.binding import CONSTANTS, bound
from mlflowlang.expressions.resolver import Resolver, distinct
from mlflowlang.expressions.terms import (
    Call,
    Constant,
    Construct,
    Global,
    Invalid,
    Local,
    Quote,
    Term,
    mentions,
)
from mlflowlang.expressions.values import UNKNOWN, Value, show
from mlflowlang.sdk.registry import BLOCK, FUNCTION, Registry
from mlflowlang.syntax import nodes
from mlflowlang.syntax.nodes import Entry, Expression

_OTHER_SPELLINGS = {"True": "true", "False": "false", "None": "none", "null": "none", "NA": "none"}


@dataclass(frozen=True)
class UserFunction(values.Pending):
    """What `let f(x) = ...` defines. Each call takes a copy of its body."""

    names: tuple[str, ...]
    body: Term

    def is_ready(self) -> bool:
        return not any(isinstance(t, Constant) and t.value is UNKNOWN for t in mentions(self.body))


class WorkflowResolver(Resolver):
    bindings: Mapping[str, Any]

    def __init__(self, bindings: Mapping[str, Any], environment: Environment) -> None:
        super().__init__(bindings, {})
        self.environment = environment
        self.hint = partial(_name_hint, environment.registry, environment.names)

    def complete(self, term: Term) -> Term:
        """For a term outside any formula, where no block supplies a name."""
        return bound(term, (), {}, self.hint)

    def call(self, node: nodes.Call, expected: str | None) -> Term:
        name, registry = node.callee.name, self.environment.registry
        binding = self.bindings.get(name)
        if node.owner and not (binding := self.member(node.owner, name, node.callee.span)):
            raise Problem("a field cannot be called", f"try `{name}(...)`", span=node.callee.span)
        if binding and binding.keyword == "function":
            return self._inlined(node, binding)
        try:
            if binding and (binding.block_type or node.owner):
                return self._variant(node, binding)
            if expected and (operator := registry.find(expected, name)):
                return self._operator(node, operator)
            function, block_class = registry.find(FUNCTION, name), registry.find(BLOCK, name)
            if not (function or block_class):
                return self._variant(node, binding) if binding else self._other_call(node, expected)
        except Problem as problem:
            raise problem.located(node.callee.span, "unknown-name") from problem.__cause__
        if not function:
            return self._block(node, name, Constant(node.callee.span, value=None))
        try:
            return self.applied(function, node)
        except Problem:
            # A new built-in, such as `rank`, must not take over a call that meant something else.
            if binding and isinstance(binding.statement.value, nodes.Call) and not node.arguments:
                return self._variant(node, binding)
            if _operator_kinds(registry, name):
                return self._other_call(node, expected)
            raise

    def member(self, owner: Expression, name: str, span: Span) -> Any:
        cell = None
        if isinstance(owner, nodes.Name) and owner.name not in self.inner:
            cell = self.bindings.get(owner.name)
        elif isinstance(owner, nodes.Field):
            cell = self.member(owner.owner, owner.name, owner.name_span)
        if cell is None or cell.keyword != "import":
            return None
        if (imported := cell.value()) is UNKNOWN:
            return cell.stand_in()
        if name not in imported.cells:
            message = f"`{owner.span.text}` defines no `{name}`"
            raise Problem(message, suggest(name, imported.cells), span=span, code="unknown-name")
        return imported.cells[name]

    def function(self, node: nodes.Function) -> "UserFunction":
        names = tuple(parameter.name for parameter in node.parameters)
        self.inner = frozenset(names)
        return UserFunction(names, bound(self.resolve(node.body), names, {}, self.hint))

    def _inlined(self, call: nodes.Call, binding: Any) -> Term:
        name, defined = call.callee.name, binding.value()
        if defined is UNKNOWN:
            return Constant(call.span, value=UNKNOWN)
        names, given = defined.names, dict(zip(defined.names, call.arguments, strict=False))
        usage, count = f"write {name}({', '.join(names)})", len(call.arguments) + len(call.entries)
        for key, span, value in call.entries:
            if key not in names:
                raise Problem(f"`{name}` has no parameter `{key}`", suggest(key, names), span=span)
            if given.setdefault(key, value) is not value:
                raise Problem(f"`{key}` is given twice", usage, span=span)
        if count != len(names):
            raise Problem(f"`{name}` takes {counted(len(names), 'value')}, not {count}", usage)
        args = *[self.resolve(given[key]) for key in names], defined.body
        return Call(call.span, args, names=names, callee=name)

    def options(self, span: Span, entries: Sequence[Entry], of: OptionType) -> Term:
        # The value of an unknown option would only add errors to the one about its name.
        args = [
            self._option(value, of.field(key)) if of.accepts(key) else Constant(place, value=None)
            for key, place, value in entries
        ]
        try:
            distinct(list(entries))
        except Problem as problem:
            args.append(Invalid(span, problem=problem))
        return Construct(span, tuple(args), make=partial(_record, [e.key for e in entries]))

    def _option(self, node: Expression, of: OptionType) -> Term:
        """Records and lists are kept apart item by item, since some items may be formulas."""
        if isinstance(node, nodes.Record) and (of.options or of.values or not of.formula):
            return self.options(node.span, node.entries, of)
        if isinstance(node, nodes.ListOf) and (of.items or not (of.formula or of.array)):
            items = tuple([self._option(item, of.items or OptionType()) for item in node.children])
            return Construct(node.span, items, make=_list)
        is_none = isinstance(node, nodes.Literal) and node.value is None
        if not is_none and (of.formula or (of.items and of.items.formula)):
            formula = Quote(
                node.span, body=self.resolve(node), make=partial(Formula, hint=self.hint)
            )
            return formula if of.formula else Construct(node.span, (formula,), make=_list)
        return self.resolve(node, "text" if isinstance(node, nodes.Name) and of.text else of.kind)

    def _variant(self, call: nodes.Call, binding: Any) -> Term:
        base = binding.value()
        if base is UNKNOWN:
            return Constant(call.span, value=UNKNOWN)
        if not isinstance(base, Instance):
            kind = values.describe(base)
            raise Problem(f"`{call.callee.name}` is {kind}, which cannot be called")
        name = f"{call.owner.span.text}.{call.callee.name}" if call.owner else call.callee.name
        return self._block(call, base.type, Global(call.callee.span, name=name, binding=binding))

    def _block(self, call: nodes.Call, type: str, base: Term) -> Term:
        block_class = self.environment.registry.find(BLOCK, type)
        if call.arguments:
            first = next((key for key in option_types(block_class) if key != "seed"), "seed")
            message, hint = (
                "the options of a block are given by name",
                f"write `{call.callee.name}({first} = ...)`",
            )
            raise Problem(message, hint, span=call.arguments[0].span)
        options = self.options(call.span, call.entries, OptionType(options=block_class))
        make = partial(_make_block, self.environment, type, call)
        return Construct(call.span, (base, options), make=make, provider=(BLOCK, type))

    def _operator(self, call: nodes.Call, operator: Any) -> Term:
        of, keys = OptionType(options=operator), positional_keys(operator) if operator else []
        unnamed = [
            self._option(node, of.field(keys[n] if n < len(keys) else ""))
            for n, node in enumerate(call.arguments)
        ]
        args = self.options(call.span, call.entries, of), *unnamed
        make = partial(_make_operator, call)
        return Construct(call.span, args, make=make, provider=("operator", call.callee.name))

    def _other_call(self, call: nodes.Call, expected: str | None) -> Term:
        name, registry = call.callee.name, self.environment.registry
        if kinds := _operator_kinds(registry, name):
            # Its kind is settled by the option that it ends up in.
            return self._operator(call, registry.find(kinds[0], name) if len(kinds) == 1 else None)
        if expected in registry.operator_kinds():
            registry.require(expected, name)
        own = [n for n, word in self.environment.names.items() if word in ("block", "function")]
        known = [*registry.names(FUNCTION), *registry.names(BLOCK)]
        hint = call_hint(name, own, known) if wants_hints.get()() else None
        raise Problem(f"there is no function or block called `{name}`", hint)


def _operator_kinds(registry: Registry, name: str) -> list[str]:
    return [kind for kind in registry.operator_kinds() if (kind, name) in registry.claims]


def _record(keys: Sequence[str], *given: Value) -> dict[str, Value]:
    return dict(zip(keys, given, strict=False))


def _list(*items: Value) -> list[Value]:
    return list(items)


def _make_operator(call: nodes.Call, inner: bool, options: Value, *unnamed: Value) -> OperatorCall:
    return OperatorCall(call, list(unnamed), options)


def _make_block(
    environment: Environment, type: str, call: nodes.Call, inner: bool, base: Any, options: Value
) -> Value:
    span, title = call.callee.span, " ".join(call.span.text.split())
    if base is UNKNOWN:
        return base
    if inner:
        # One of many that the same text makes, so only their values tell them apart.
        for key, _, node in call.entries:
            if values.is_single(options.get(key, ())):
                title = title.replace(f"{key} = {node.span.text}", f"{key} = {show(options[key])}")
    if base:
        block = base.varied(options, call.entries, span, title)
    else:
        block = Instance(environment, type, options, [call.entries], span, title=title)
    block.inner = inner
    for problem in block.validate():
        if (report := checking.get()) is None:
            raise problem
        report(problem)
    return block


def _name_hint(
    registry: Registry, defined: Collection[str], wrong: Local, local: Collection[str]
) -> str | None:
    name = wrong.name
    if name in _OTHER_SPELLINGS:
        return f"write `{_OTHER_SPELLINGS[name]}`"
    if wrong.expected == "carried":
        return f"to carry it from step to step, start the loop `with {name} = 0`"
    if wrong.expected == "text":
        return f'text goes in quotes: "{name}"'
    if any((kind, name) in registry.claims for kind in (wrong.expected or "", FUNCTION)):
        return f"it is used as a call: `{name}(...)`"
    nearest = did_you_mean(name, chain(local, defined, CONSTANTS))
    records = " or ".join(f"`{r}.{name}`" for r in ("row", "case", "query") if r in local)
    return nearest or (f"a column is written {records}" if records else None)
