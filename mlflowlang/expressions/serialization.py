"""Formulas as plain data, for a saved model."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from mlflowlang.diagnostics import Problem, Source, Span
from mlflowlang.expressions import terms
from mlflowlang.expressions.conversion import to_python
from mlflowlang.expressions.formula import Formula
from mlflowlang.expressions.functions import OPERATORS, Function
from mlflowlang.expressions.resolver import Resolver
from mlflowlang.expressions.terms import Constant, Parameter, Term
from mlflowlang.expressions.values import Value
from mlflowlang.syntax.parser import parse_expression

Settings = Mapping[str, Callable[[Value], Value]]
"""For the name of a param, a function from its saved value to its new one."""
_KINDS = {kind.__name__: kind for kind in (*Term.__subclasses__(), *terms.Binder.__subclasses__())}


def to_state(formula: Formula) -> dict[str, Any]:
    """Its text, and its terms with each after its arguments. A term's place is in that text."""
    whole, rows = formula.span, []

    def place(span: Span) -> list[int]:
        is_inside = span.source is whole.source and whole.start <= span.start < whole.end
        return [end - whole.start for end in (span if is_inside else whole)[:2]]

    for term in _arguments_first(formula.closed.term):
        own = {f.name: getattr(term, f.name) for f in dataclasses.fields(term) if f.kw_only}
        own |= {"name_span": place(term.name_span)} if isinstance(term, terms.Field) else {}
        own |= {"function": term.function.name} if isinstance(term, terms.Apply) else {}
        if isinstance(term, terms.Invalid):
            own["problem"] = [term.problem.message, term.problem.hint]
        rows.append([type(term).__name__, place(term.span), len(term.args), own])
    return {"text": formula.text, "terms": rows}


def from_state(
    state: Mapping[str, Any], functions: Mapping[str, Function], settings: Settings
) -> Formula:
    source, stack = Source(state["text"]), list[Term]()
    for kind, place, count, own in state["terms"]:
        span, args = Span(place[0], place[1], source), tuple(stack[len(stack) - count :])
        del stack[len(stack) - count :]
        if kind == "Apply":
            name = own["function"]
            if name not in OPERATORS and name not in functions:
                kind, own = "Invalid", {"problem": _absent(name, source)}
            else:
                own["function"] = OPERATORS.get(name) or functions[name]
        elif kind == "Field":
            own["name_span"] = Span(own["name_span"][0], own["name_span"][1], source)
        if kind == "Invalid":
            own["problem"] = Problem(*own["problem"], span=span)
        stack.append(_with_settings(_KINDS[kind](span, args, **own), settings))
    (term,) = stack
    return Formula(term, {})


def from_format_1(state: Mapping[str, Any], functions: Mapping[str, Function]) -> Formula:
    """That format held the text, and the value of each constant part by its place in the text."""
    constants = {(start, end): value for start, end, value in state["constants"]}

    def filled(term: Term) -> Term:
        place = term.span[:2]
        return (
            Constant(term.span, value=constants[place]) if place in constants else term.map(filled)
        )

    return Formula(filled(standalone(state["text"], functions).term), state["captured"])


def standalone(text: str, functions: Mapping[str, Function]) -> Formula:
    """A formula that belongs to no workflow."""
    return Formula(Resolver({}, functions).resolve(parse_expression(Source(text))), {})


def params_of(formula: Formula) -> list[Parameter]:
    """Those of a formula that was loaded."""
    return [term for term in formula.term.walk() if isinstance(term, Parameter)]


def _with_settings(term: Term, settings: Settings) -> Term:
    if isinstance(term, Constant) and (frozen := settings.keys() & set(term.params)):
        message = (
            f"`{min(frozen)}` cannot be set, as `{term.span.text}` was computed from it in training"
        )
        raise Problem(message, "run the workflow again with the new value")
    if not (isinstance(term, Parameter) and term.name in settings):
        return term
    saved = Formula(term, {}).value({})
    new = Constant(term.span, value=settings[term.name](saved))
    is_changed = to_python(new.value) != to_python(saved)
    return Parameter(term.span, (new,), name=term.name, is_changed=is_changed)


def _arguments_first(term: Term) -> list[Term]:
    order, pending = [], [term]
    while pending:
        order.append(pending.pop())
        pending += order[-1].args
    return order[::-1]


def _absent(name: str, source: Source) -> list[str]:
    return [
        f"the saved formula `{source.text}` calls `{name}`, which is not available",
        "give its plugin with --plugin, or the function with `mlw.load(functions=...)`",
    ]
