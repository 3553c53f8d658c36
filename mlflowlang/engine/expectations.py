"""Evaluates `expect` statements, keeping the values that they compared."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlflowlang.checking.plan import Plan
from mlflowlang.diagnostics import Problem, Unavailable
from mlflowlang.engine.display import brief
from mlflowlang.expressions.compiler import Compiler
from mlflowlang.expressions.scope import TOP, Scope, Step
from mlflowlang.expressions.values import Value, is_true, lift, show
from mlflowlang.syntax import nodes
from mlflowlang.syntax.nodes import Expression

_CONNECTIVES = ("and", "or", "not")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in")


@dataclass(frozen=True)
class Expectation:
    line: int
    text: str
    passed: bool
    detail: str
    """The values that were compared, or why there were none."""

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))


class _Recorder(Compiler):
    """Keeps the value of each part, so that nothing is computed again to explain it."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.seen: dict[Expression, Value] = {}

    def compile(self, node: Expression, kind: str | None = None) -> Step:
        step = super().compile(node, kind)

        def recorded(scope: Scope) -> Value:
            value = self.seen[node] = step(scope)
            return value

        return recorded


def evaluate_expectation(plan: Plan, node: Expression) -> Expectation:
    recorder = _Recorder(plan)
    try:
        passed = _passes(recorder.compile(node)(TOP))
        detail = "; ".join(dict.fromkeys(_observed(plan, node, recorder.seen, passed)))
    except Unavailable:
        passed, detail = False, "a block that it needs has failed"
    except Problem as problem:
        passed, detail = False, problem.message
    text = " ".join(plan.source[node.span].split())
    return Expectation(plan.source.line(node.span.start), text, passed, detail)


def _passes(value: Value) -> bool:
    truth = is_true(lift(value))
    return bool(truth.size and truth.all())


def _observed(
    plan: Plan, node: Expression, seen: dict[Expression, Value], passed: bool
) -> list[str]:
    if isinstance(node, nodes.Operation) and node.symbol in _CONNECTIVES:
        parts = [
            part
            for part in node.children
            if passed or node.symbol != "and" or not _passes(seen[part])
        ]
        return [text for part in parts for text in _observed(plan, part, seen, passed)]
    compares = isinstance(node, nodes.Operation) and node.symbol in _COMPARISONS
    is_near = isinstance(node, nodes.Call) and node.callee.name == "near"
    sides = [side for side in (node.children if compares or is_near else [node]) if side.names]
    word = brief if passed else show
    shown = [f"{_short(plan, side)} is {word(seen[side], 6)}" for side in sides if side in seen]
    value = seen[node]
    if not passed and isinstance(value, np.ndarray) and value.ndim == 1:
        wrong = np.flatnonzero(~is_true(value))
        if not len(value):
            shown.append("the list is empty")
        elif len(wrong):
            shown.append(
                f"not true at {len(wrong):,} of {len(value):,} positions, first at {wrong[0]}"
            )
    return shown


def _short(plan: Plan, node: Expression) -> str:
    text = " ".join(plan.source[node.span].split())
    return text if len(text) <= 50 else f"...{text[-47:]}"
