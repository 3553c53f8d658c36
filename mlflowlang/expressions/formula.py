"""An option that its block evaluates later, for many individuals or rows at once."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from mlflowlang.diagnostics import Problem, Span, Unavailable, checking
from mlflowlang.expressions import operators, terms, values
from mlflowlang.expressions.evaluator import Evaluator
from mlflowlang.expressions.functions.definition import flatten
from mlflowlang.expressions.passes import binding, folding, lineage, types, violation
from mlflowlang.expressions.scope import Compiled, Scope, in_chunks
from mlflowlang.expressions.terms import Term
from mlflowlang.expressions.values import UNKNOWN, Batch, Value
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

    def __init__(self, term: Term, fixed: Names, hint: binding.Hinter | None = None) -> None:
        self.term = term
        self.fixed = fixed
        """Names with one value, as when a GA puts a gene in the formula of a variant."""
        self.hint = hint
        self.supplied: set[str] = set()
        """Those of its names that its block has put in scope."""
        self._bound: dict[frozenset[str], Term] = {}
        self._compiled: dict[tuple[Any, ...], Compiled] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        term = binding.bound(self.term, self.supplied | self.term.free - self.fixed.keys(), {})
        return (
            Formula,
            (term if self.supplied else self.term, self.fixed),
            {"supplied": self.supplied},
        )

    def __str__(self) -> str:
        return self.text

    @property
    def span(self) -> Span:
        return self.term.span

    @property
    def text(self) -> str:
        return self.span.text

    @cached_property
    def uses(self) -> frozenset[str]:
        """Every name written in it, other than those of functions."""
        return binding.names_in(self.term)

    @property
    def is_costly(self) -> bool:
        """Whether it calls a block or a Python function for each item."""
        return any(
            part.varies and (isinstance(part, terms.Construct) or terms.calls_python(part))
            for part in self.bound().walk()
        )

    def fields_of(self, name: str) -> set[str] | None:
        """The fields that it reads from a record such as `row`; None if it may read any."""
        fields, is_all = lineage.fields_read(self.term, name)
        return fields if is_all else None

    @property
    def symbol(self) -> str | None:
        """The operator at its top, such as "or", "not" or "<", if there is one."""
        symbol = terms.operator_of(self.term)
        return "-" if symbol == "negative" else symbol if symbol in operators.SYMBOLS else None

    @property
    def bare_name(self) -> str | None:
        """The name, if it is nothing but a name."""
        return self.term.name if isinstance(self.term, terms.Local | terms.Global) else None

    @property
    def source_name(self) -> str:
        """The name whose elements it only picks or reorders; "" if it computes anything."""
        return types.source_name(self.term) or ""

    def operands(self) -> "list[Formula]":
        """What `symbol` applies to."""
        return [self._with(arg) for arg in self.term.args] if self.symbol else []

    def conjuncts(self) -> "list[Formula]":
        """The conditions that `and` joins at its top; itself, if there is no `and`."""
        if self.symbol != "and":
            return [self]
        return [part for side in self.operands() for part in side.conjuncts()]

    def inlined(self, definitions: "Mapping[str, Formula]", is_condition: bool = True) -> "Formula":
        """With named conditions written out: in a condition, and in any `violation(...)`."""
        inline = violation.inlined if is_condition else violation.inlined_in_calls
        own = {name: formula.term for name, formula in definitions.items()}
        fixed = {name: value for f in definitions.values() for name, value in f.fixed.items()}
        if (term := inline(self.term, own)) is self.term:
            return self
        return Formula(term, {**fixed, **self.fixed}, self.hint)

    def given(self, **fixed: Value) -> "Formula":
        """This formula, with values for those of these names that the workflow does not define."""
        own = {name: value for name, value in fixed.items() if name in self.term.free}
        return Formula(self.term, {**self.fixed, **own}, self.hint) if own else self

    def bound(self, supplied: Collection[str] | None = None) -> Term:
        """Its term, with every name settled. By default, any that nothing defines is supplied."""
        if supplied is None:
            supplied = self.supplied | self.term.free - self.fixed.keys() - binding.CONSTANTS.keys()
        else:
            self.supplied.update(name for name in self.uses if name in supplied)
        if (key := frozenset(name for name in self.uses if name in supplied)) not in self._bound:
            self._bound[key] = binding.bound(self.term, supplied, self.fixed, self.hint)
        return self._bound[key]

    @cached_property
    def closed(self) -> "Formula":
        """The same formula without its workflow, as a saved model holds it."""
        with np.errstate(all="ignore"):
            return Formula(lineage.trimmed(folding.Closer().closed(self.bound())), {})

    @cached_property
    def signature(self) -> str:
        """Equal for formulas that compute the same in the same way. Params count by their names."""
        return lineage.signature(self.closed.term)

    def value(
        self, names: Names, size: int | None = None, failures: Failures | None = None
    ) -> Value:
        """The value as the evaluator holds it, to be put in the scope of another formula."""
        return self._run("value", names, size, failures)

    def evaluate(self, names: Names, size: int, failures: Failures | None = None) -> Array:
        """An array with one entry for each item."""
        return per_item(self._run("value", names, size, failures), size)

    def numbers(self, names: Names, size: int, failures: Failures | None = None) -> Array:
        """One float for each item, NaN where it is missing."""
        value = self._run("number", names, size, failures)
        if operators.is_float_batch(value):
            return np.asarray(value.array)
        return per_item(value, size).astype(float, copy=False)

    def holds(self, names: Names, size: int = 1, failures: Failures | None = None) -> Array:
        """Whether the condition, or every element of it, is true for each item."""
        return per_item(self._run("holds", names, size, failures), size).astype(bool, copy=False)

    def violation(self, names: Names, size: int, failures: Failures | None = None) -> Array:
        """How far the condition is from holding for each item; 0 where it holds."""
        return per_item(self._run("violation", names, size, failures), size)

    def misses(self, names: Names) -> Value:
        """How far each element of the condition is from holding, for a single item."""
        return self._run("misses", names, None, None)

    def trial(self, names: Names, purpose: str, choices: Mapping[str, Collection[Value]]) -> Value:
        """While checking: evaluate on no items, which shows every mistake that needs no values."""
        term, report, seen = self.bound(names), checking.get(), dict[Term, Value]()
        if report is None:
            return UNKNOWN
        with np.errstate(all="ignore"):
            value = _compile(term, purpose, Evaluator(report, seen))(Scope(names, 0))
        for problem in types.impossible_choices(term, seen, choices) if choices else ():
            report(problem)
        return value

    def _with(self, term: Term) -> "Formula":
        return Formula(term, self.fixed, self.hint)

    def _run(
        self, purpose: str, names: Names, size: int | None, failures: Failures | None
    ) -> Value:
        if size == 0:
            return Batch(np.empty(0))
        report = checking.get()
        compiled = None if report else self._compiled.get((purpose, *names))
        if compiled is None:
            term = self.bound(names)
            _refuse_totals_of_one(term, Scope(names, size))
            compiled = _compile(term, purpose, Evaluator(report))
            if not report:
                self._compiled[purpose, *names] = compiled
        with np.errstate(all="ignore"):
            value = in_chunks(compiled, Scope(names, size, None, failures))
        if value is UNKNOWN:
            raise Unavailable
        return value


def _compile(term: Term, purpose: str, evaluator: Evaluator) -> Compiled:
    whole = violation.violation(term) if purpose == "violation" else term
    whole = violation.amounts(term) if purpose == "misses" else whole
    compiled = evaluator.compile(folding.folded(whole) if evaluator.seen is None else whole)
    finish = {"holds": _HOLDS, "number": _one_number}.get(purpose)
    return evaluator.apply(term.span, finish, compiled) if finish else compiled


def _refuse_totals_of_one(term: Term, scope: Scope) -> None:
    """This takes a real item, since only that shows whether a column holds lists."""
    for total, field in types.totals_of_fields(term) if scope.size else ():
        argument, found = total.args[0], None
        if (
            not any(map(terms.calls_python, argument.walk()))
            and argument.free <= scope.names.keys()
        ):
            with suppress(Problem, Unavailable), np.errstate(all="ignore"):
                value = Evaluator(lambda _: None).compile(argument)(scope.subset(np.arange(1)))
                found = types.type_of(value) if values.item_of(value, 0) is not None else None
        if found and found.varies and not found.shape:
            raise types.total_of_one(total, field)


def _one_number(value: Value) -> Value:
    if operators.is_float_batch(value) and value.array.ndim == 1:
        return value
    if isinstance(value, values.Ragged):
        return values.each(_one_number, value)
    array = values.lift(value)
    if array.ndim != 1:
        message = f"expected one number, but this is {values.describe(value)}"
        raise Problem(message, "add it up with `sum`, or pick one item")
    return values.lower(values.numbers(array), isinstance(value, Batch))


def per_item(value: Value, size: int) -> Array:
    if isinstance(value, Mapping):
        return values.list_of([values.item_of(value, position) for position in range(size)])
    array = values.lift(value)
    return array if len(array) == size else np.repeat(array, size, axis=0)
