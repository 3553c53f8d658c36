"""Evaluates `expect` statements, keeping the values that they compared."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlflowlang.checking.evaluation import Evaluation
from mlflowlang.diagnostics import Problem, Unavailable
from mlflowlang.engine.display import brief
from mlflowlang.expressions.evaluator import Evaluator
from mlflowlang.expressions.functions import OPERATORS
from mlflowlang.expressions.scope import TOP
from mlflowlang.expressions.terms import Constant, Term, operator_of
from mlflowlang.expressions.values import Value, is_true, lift, show
from mlflowlang.syntax.nodes import Expression

_CONNECTIVES = ("and", "or", "not")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in", "near")


@dataclass(frozen=True)
class Expectation:
    line: int
    text: str
    passed: bool
    detail: str
    """The values that were compared, or why there were none."""

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))


def evaluate_expectation(evaluation: Evaluation, node: Expression) -> Expectation:
    term, seen = evaluation.term_of(node), dict[Term, Value]()
    try:
        # The value of each part is kept, so that nothing is computed again to explain it.
        passed = _passes(Evaluator(seen=seen).compile(term)(TOP))
        detail = "; ".join(dict.fromkeys(_observed(term, seen, passed)))
    except Unavailable:
        passed, detail = False, "a block that it needs has failed"
    except Problem as problem:
        passed, detail = False, problem.message
    return Expectation(node.span.line, " ".join(node.span.text.split()), passed, detail)


def _passes(value: Value) -> bool:
    truth = is_true(lift(value))
    return bool(truth.size and truth.all())


def _observed(term: Term, seen: dict[Term, Value], passed: bool) -> list[str]:
    if (symbol := operator_of(term)) in _CONNECTIVES:
        parts = [part for part in term.args if passed or symbol != "and" or not _passes(seen[part])]
        return [text for part in parts for text in _observed(part, seen, passed)]
    sides = [
        side for side in (term.args if symbol in _COMPARISONS else [term]) if _is_computed(side)
    ]
    word = brief if passed else show
    shown = [f"{_short(side)} is {word(seen[side], 6)}" for side in sides if side in seen]
    value = seen[term]
    if not passed and isinstance(value, np.ndarray) and value.ndim == 1:
        wrong = np.flatnonzero(~is_true(value))
        if not len(value):
            shown.append("the list is empty")
        elif len(wrong):
            shown.append(
                f"not true at {len(wrong):,} of {len(value):,} positions, first at {wrong[0]}"
            )
    return shown


def _is_computed(term: Term) -> bool:
    """Whether its value says more than its text."""
    return not all(isinstance(t, Constant) or operator_of(t) in OPERATORS for t in term.walk())


def _short(term: Term) -> str:
    text = " ".join(term.span.text.split())
    return text if len(text) <= 50 else f"...{text[-47:]}"
