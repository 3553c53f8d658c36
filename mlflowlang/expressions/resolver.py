"""Turns syntax into terms, by finding what each name and call refers to."""

import dataclasses
import inspect
from collections.abc import Mapping, Sequence

from mlflowlang.diagnostics import Problem, Span, counted, suggest
from mlflowlang.expressions import terms
from mlflowlang.expressions.functions import OPERATORS, Function
from mlflowlang.expressions.terms import Apply, Binding, Local, Term
from mlflowlang.syntax import nodes
from mlflowlang.syntax.nodes import Clause, Entry, Expression


class Resolver:
    """It knows bindings and functions. A subclass adds the calls that make blocks and operators."""

    def __init__(self, bindings: Mapping[str, Binding], functions: Mapping[str, Function]) -> None:
        self.bindings = bindings
        self.functions = functions
        self.inner: frozenset[str] = frozenset()
        """The names of the functions, comprehensions and loops around what is being resolved."""

    def resolve(self, node: Expression, expected: str | None = None) -> Term:
        """`expected` is the kind of operator that belongs here, if one does."""
        try:
            return self._term(node, expected)
        except Problem as problem:
            return terms.Invalid(node.span, problem=problem.located(node.span))

    def call(self, node: nodes.Call, expected: str | None) -> Term:
        name = node.callee.name
        if name not in self.functions:
            hint = "give its plugin with --plugin, or the function with `mlw.load(functions=...)`"
            raise Problem(f"`{node.span.text}` calls `{name}`, which is not available", hint)
        return self.applied(self.functions[name], node)

    def member(self, owner: Expression, name: str, span: Span) -> Binding | None:
        """The statement that `owner.name` means, if `owner` is an imported file."""
        return None

    def _clauses(self, clauses: Sequence[Clause]) -> tuple[tuple[str, ...], tuple[Term, ...]]:
        """Each sees the names that are set before it."""
        outer, names, args = self.inner, list[str](), []
        for name, value, subscripts in clauses:
            term = self.resolve(value)
            if name and subscripts:
                span = name.span._replace(end=value.span.end)
                parts = Local(name.span, name=name.name), term, *map(self.resolve, subscripts)
                term = Apply(span, parts, function=OPERATORS["[]="])
                if name.name not in names:
                    hint = f"start the loop `with {name.name} = ...`"
                    problem = Problem(f"`{name.name}` is not carried", hint, span=name.span)
                    term = terms.Invalid(span, problem=problem)
            names.append(name.name if name else "")
            args.append(term)
            self.inner |= {names[-1]}
        self.inner = outer
        return tuple(names), tuple(args)

    def _loop(self, node: nodes.Loop) -> Term:
        # The first values cannot see the loop's variable, so it is bound after them.
        count, unseen = len(node.carried), nodes.Literal(node.span, None)
        names, args = self._clauses([*node.carried, node.over._replace(value=unseen), *node.body])
        names = names[count], *names[:count], *names[count + 1 :]
        args = self.resolve(node.over.value), *args[:count], *args[count + 1 :]
        for position in range(count + 1, len(args)):
            if (name := names[position]) in args[position].free - {*names[:position], *self.inner}:
                args = *args[:position], _as_carried(args[position], name), *args[position + 1 :]
        return terms.Loop(node.span, args, names=names, carried=count)

    def applied(self, function: Function, node: nodes.Call) -> Term:
        entries = distinct(node.entries)
        names = parameter_names(function, node)
        args = tuple(map(self.resolve, [*node.arguments, *[entry.value for entry in entries]]))
        keywords = tuple(entry.key for entry in entries)
        is_python = function.takes == "python"
        return Apply(node.span, args, function=function, names=keywords if is_python else names)

    def _term(self, node: Expression, expected: str | None) -> Term:
        span = node.span
        match node:
            case nodes.Literal():
                return terms.Constant(span, value=node.value)
            case nodes.Comprehension():
                names, args = self._clauses(node.clauses)
                return terms.Comprehension(span, args, names=names)
            case nodes.Loop():
                return self._loop(node)
            case nodes.Field() if member := self.member(node.owner, node.name, node.name_span):
                return terms.Global(span, name=span.text, binding=member, expected=expected)
            case nodes.Name(name=name) if name in self.bindings and name not in self.inner:
                return terms.Global(span, name=name, binding=self.bindings[name], expected=expected)
            case nodes.Name(name=name):
                return terms.Local(span, name=name, expected=expected)
            case nodes.Call():
                return self.call(node, expected)
            case nodes.Conditional(children=(condition, *branches)):
                sides = [self.resolve(branch, expected) for branch in branches]
                return terms.If(span, (self.resolve(condition), *sides))
        holds_options = isinstance(node, nodes.Record | nodes.ListOf)
        args = tuple([self.resolve(n, expected if holds_options else None) for n in node.children])
        match node:
            case nodes.Field():
                return terms.Field(span, args, name=node.name, name_span=node.name_span)
            case nodes.Index():
                return _indexed(span, args)
            case nodes.Record():
                keys = tuple(entry.key for entry in distinct(node.entries))
                return Apply(span, args, function=OPERATORS["{}"], names=keys)
            case nodes.Operation(symbol=symbol):
                name = "negative" if symbol == "-" and len(args) == 1 else symbol
                return Apply(span, args, function=OPERATORS[name])
        return Apply(span, args, function=OPERATORS["[]" if holds_options else ":"])


def _as_carried(term: Term, name: str) -> Term:
    """Marks a name that is used before the loop sets it, for the hint if nothing supplies it."""
    if isinstance(term, Local) and term.name == name:
        return dataclasses.replace(term, expected="carried")
    return term.map(lambda arg: _as_carried(arg, name))


def _indexed(span: Span, args: tuple[Term, ...]) -> Term:
    """A `none` beside other subscripts adds an axis, and then takes all of it."""
    owner, *subscripts = args
    for axis, subscript in enumerate(subscripts if len(subscripts) > 1 else []):
        if isinstance(subscript, terms.Constant) and subscript.value is None:
            position = terms.Constant(subscript.span, value=axis)
            owner = Apply(span, (owner, position), function=OPERATORS["new axis"])
            subscripts[axis] = Apply(subscript.span, (subscript,) * 3, function=OPERATORS[":"])
    return terms.Index(span, (owner, *subscripts))


def distinct(entries: list[Entry]) -> list[Entry]:
    seen: dict[str, Entry] = {}
    for entry in entries:
        if (first := seen.setdefault(entry.key, entry)) is not entry:
            hint = f"it is first given on line {first.key_span.line}"
            raise Problem(f"`{entry.key}` is given twice", hint, span=entry.key_span)
    return entries


def parameter_names(function: Function, call: nodes.Call) -> tuple[str, ...]:
    """The parameter that each argument goes to; those of `*rest` are starred."""
    signature, keys = function.signature, [entry.key for entry in call.entries]
    if signature is None:
        return ()
    parameters = signature.parameters
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        for key, span, _ in call.entries:
            if key not in parameters:
                message = f"`{function.name}` has no parameter `{key}`"
                raise Problem(message, suggest(key, parameters), span=span)
    try:
        bound = signature.bind(*call.arguments, **dict.fromkeys(keys))
    except TypeError:
        count = counted(len(call.arguments) + len(keys), "value")
        message = f"`{function.name}` cannot take {count} like this"
        raise Problem(message, f"write {function.usage}") from None
    names: list[str] = []
    for name, argument in bound.arguments.items():
        is_rest = parameters[name].kind is inspect.Parameter.VAR_POSITIONAL
        names += [f"*{name}"] * len(argument) if is_rest else [name]
    return (*names[: len(call.arguments)], *keys)
