"""The NumPy back end: compiles a term, once, into closures that work on a whole batch.

Checking runs the same closures. There a failing operation reports its problem and gives UNKNOWN,
which spreads silently, so that one pass finds every mistake and each only once.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from mlflowlang.diagnostics import Problem, Report, Span
from mlflowlang.expressions import indexing, operators, terms, values
from mlflowlang.expressions.comprehensions import ComprehensionRunner
from mlflowlang.expressions.items import Repeated
from mlflowlang.expressions.loops import LoopRunner
from mlflowlang.expressions.passes.violation import violation
from mlflowlang.expressions.python_calls import call_python
from mlflowlang.expressions.scope import TOP, Compiled, Scope, gather
from mlflowlang.expressions.terms import Term
from mlflowlang.expressions.values import UNKNOWN, Value, is_known

_IS_TRUE = operators.on_values(values.is_true)
_SELECT = operators.on_values(operators.select)


class Evaluator:
    """With `report`, it checks. With `seen`, it keeps the latest value of each term there."""

    def __init__(self, report: Report | None = None, seen: dict[Term, Value] | None = None) -> None:
        self.report = report
        self.seen = seen
        self.raises = False
        """Whether a check stops at a problem, so that a binder can say where it was."""

    def compile(self, term: Term) -> Compiled:
        compiled, seen = self._compile(term), self.seen
        if seen is None:
            return compiled

        def recorded(scope: Scope) -> Value:
            value = seen[term] = compiled(scope)
            return value

        return recorded

    def _compile(self, term: Term) -> Compiled:
        if isinstance(term, terms.Binder):
            return self._binder(term)
        if terms.operator_of(term) == "violation":
            return self.compile(violation(term.args[0]))
        if isinstance(term, terms.Index) and isinstance(term.args[0], terms.Local):
            subscripts = map(self.compile, term.args[1:])
            return self.apply(term.span, _index, _the_scope, self._raw(term.args[0]), *subscripts)
        args = list(map(self.compile, term.args))
        match term:
            case terms.Constant(value=value):
                return lambda scope: value
            case terms.Local(name=name):
                return partial(_local, name)
            case terms.Global():
                return self.apply(term.span, partial(_value_of, term))
            case terms.Apply(function=function) if function.takes == "python":
                waits = self.report and not function.pure
                call = _unknown if waits else partial(call_python, function, term.names)
                return self.apply(term.span, call, _the_scope, *args)
            case terms.Apply():
                return self.apply(term.span, term.function.on_values(term.names), *args)
            case terms.Field():
                return self.apply(term.name_span, partial(_field, term.name), _the_scope, *args)
            case terms.Index():
                return self.apply(term.span, _index, _the_scope, *args)
            case terms.If():
                return self._conditional(term, *args)
            case terms.Construct():
                return _constructor(term, args)
            case terms.Quote(body=body, make=make):
                taken = dict(zip(term.names, args, strict=True))
                return lambda scope: make(body, {name: arg(scope) for name, arg in taken.items()})
            case terms.Folded():
                return partial(_once, term.known, args[0])
            case terms.Invalid(problem=problem) if self.report:
                self.report(problem)
                return _unknown
            case terms.Invalid(problem=problem):
                return partial(_fail, problem)
        return args[0]

    def apply(self, span: Span, function: Callable[..., Value], *operands: Compiled) -> Compiled:
        """Calls a function on the values of the operands, and points its problems at `span`."""
        report = self.report

        def run(scope: Scope) -> Value:
            try:
                if len(operands) == 2:
                    return function(operands[0](scope), operands[1](scope))
                if len(operands) == 1:
                    return function(operands[0](scope))
                return function(*[operand(scope) for operand in operands])
            except Problem as problem:
                raise problem.located(span, "formula") from problem.__cause__

        def check(scope: Scope) -> Value:
            arguments = [operand(scope) for operand in operands]
            if any(argument is UNKNOWN for argument in arguments):
                return UNKNOWN
            try:
                return function(*arguments)
            except Problem as problem:
                assert report
                if self.raises:
                    raise problem.located(span, "formula") from problem.__cause__
                report(problem.located(span, "formula"))
                return UNKNOWN

        return check if report else run

    def _raw(self, term: Term) -> Compiled:
        """As `compile`, but a name that is `Repeated` stays so."""
        if isinstance(term, terms.Local) and self.seen is None:
            return lambda scope: scope.names[term.name]
        return self.compile(term)

    def _binder(self, term: terms.Binder) -> Compiled:
        inner = Evaluator(self.report, self.seen)
        inner.raises = True
        run: Compiled
        if isinstance(term, terms.Call):
            arguments = [self._raw(arg) for arg in term.args[:-1]]
            run = partial(_call, term, arguments, inner.compile(term.args[-1]))
        elif isinstance(term, terms.Loop):
            run = LoopRunner(term, inner.compile)
        else:
            run = ComprehensionRunner(term, inner.compile)
        return self.apply(term.span, run, _the_scope)

    def _conditional(self, term: Term, test: Compiled, then: Compiled, other: Compiled) -> Compiled:
        condition = self.apply(term.args[0].span, _IS_TRUE, test)

        def choose(scope: Scope, truth: Value) -> Value:
            if isinstance(truth, bool):
                return then(scope) if truth else other(scope)
            if isinstance(truth, values.Ragged):
                return scope.map(lambda i: choose(scope.item(i), values.item_of(truth, i)))
            mask = values.lift(truth)
            sides = [(then, mask), (other, ~mask)]
            sides = [(side, where) for side, where in sides if where.any() or not mask.size]
            if mask.ndim == 1:
                parts = [(np.flatnonzero(where), side) for side, where in sides]
                return gather(len(mask), [(at, side(scope.subset(at))) for at, side in parts])
            results = [side(scope._replace(chosen=where)) for side, where in sides]
            if any(result is UNKNOWN for result in results):
                return UNKNOWN
            return _SELECT(truth, results[0], results[-1])

        def undecided(scope: Scope) -> Value:
            truth = condition(scope)
            if truth is UNKNOWN:
                then(scope), other(scope)
            return truth

        return self.apply(term.span, choose, _the_scope, undecided)


def _constructor(term: terms.Construct, args: list[Compiled]) -> Compiled:
    def make(scope: Scope) -> Value:
        given = [arg(scope) for arg in args]
        return (
            term.make(term.varies and not scope.is_direct, *given)
            if term.provider
            else term.make(*given)
        )

    def for_each_item(scope: Scope) -> Value:
        used = scope._replace(names={name: scope.names[name] for name in term.free})
        if scope.size is None:
            return make(used if term.free else scope)
        if scope.size == 0:
            return make(Scope(dict.fromkeys(used.names, UNKNOWN)))
        return scope.map(lambda position: make(used.item(position)))

    return for_each_item if term.provider and term.varies else make


def _local(name: str, scope: Scope) -> Value:
    value = scope.names[name]
    return values.Batch(value.array) if type(value) is Repeated else value


def _call(term: terms.Call, arguments: list[Compiled], body: Compiled, scope: Scope) -> Value:
    given = {name: argument(scope) for name, argument in zip(term.names, arguments, strict=True)}
    try:
        return body(scope._replace(names=given))
    except Problem as problem:
        raise problem.within(f"in {_call_text(term.span)}") from problem.__cause__


def _call_text(span: Span) -> str:
    text = " ".join(span.text.split())
    shown = text if len(text) <= 60 else f"{text[:57]}..."
    return f"`{shown}` on line {span.line} of {span.source.file}"


def _once(known: list[Value], compute: Compiled, scope: Scope) -> Value:
    if known:
        return known[0]
    value = compute(TOP)
    known += [value] * is_known(value)
    return value


def _value_of(term: terms.Global) -> Value:
    try:
        return term.binding.value()
    except Problem as problem:
        if term.expected == "text":
            problem.hint = problem.hint or f'text goes in quotes: "{term.name}"'
        raise


def _the_scope(scope: Scope) -> Scope:
    return scope


def _unknown(*arguments: object) -> Value:
    return UNKNOWN


def _fail(problem: Problem, scope: Scope) -> Value:
    raise Problem(problem.message, problem.hint, span=problem.span, code=problem.code)


def _field(name: str, scope: Scope, owner: Value) -> Value:
    if type(owner) is values.Ragged:
        return scope.map(lambda i: indexing.field(values.item_of(owner, i), name))
    return indexing.field(owner, name)


def _index(scope: Scope, owner: Value, *subscripts: Value) -> Value:
    if type(owner) is Repeated:
        return owner.index(subscripts, scope.chosen)
    return indexing.index(owner, subscripts, scope.chosen)
