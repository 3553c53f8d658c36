"""Arithmetic and logic on single values: constants, sums, tables of cases, and conditions.

A strict comparison of real numbers is taken as its closure. The model is then a relaxation, so
its bound still holds, and the evaluator has the last word on its answer.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from mlflowlang.expressions import operators
from mlflowlang.expressions.linear.cases import Cases, Tabulator
from mlflowlang.expressions.linear.model import Affine, NotLinear, Rows, weighted
from mlflowlang.expressions.values import Value

_MOST_VARIABLES_IN_CASES = 3
_MOST_CASES = 4096
_MOST_LABELS = 12
"""Whole numbers with more values than this are amounts, which are compared by their difference."""
_BY_DIFFERENCE = ("<", "<=", ">", ">=", "max", "min", "abs", "clip", "near", "near <=", "near >")


@dataclass(eq=False, slots=True)
class Sign:
    """The condition that a sum is at most 0, or if it is strict, below 0."""

    of: Affine
    is_strict: bool = False


@dataclass(eq=False, slots=True)
class Junction:
    """The condition that all, or any, of its parts hold."""

    is_all: bool
    parts: list[Any]


SYMBOLIC = (Affine, Cases, Sign, Junction)


class Algebra:
    def __init__(self, allowance: int) -> None:
        self.rows = Rows(allowance)
        self.cases = Tabulator(self.rows)
        self._numbers: dict[Sign | Junction, Affine] = {}

    def apply(self, name: str, key: Any, function: Callable[..., Value], *given: Any) -> Any:
        """`function` is what the evaluator computes for the operation of this name."""
        self.rows.spend(1)
        if not any(isinstance(x, SYMBOLIC) for x in given):
            return function(*given)
        if self._suits_cases(name.removeprefix("distance "), given):
            return self.cases.apply(key, function, given)
        return self._linear(name.removeprefix("distance "), given)

    def _suits_cases(self, name: str, given: Sequence[Any]) -> bool:
        if any(isinstance(x, Affine | Sign | Junction) for x in given):
            return False
        sizes = list(map(self.cases.size, self.cases.joint(given)))
        if len(sizes) > _MOST_VARIABLES_IN_CASES or math.prod(sizes) > _MOST_CASES:
            return False
        if name in ("+", "-"):
            return len(sizes) == 1
        is_straight = all(self.cases.line(x) for x in given if isinstance(x, Cases))
        return not (name in _BY_DIFFERENCE and is_straight and max(sizes) > _MOST_LABELS)

    def _linear(self, name: str, given: Sequence[Any]) -> Any:
        a, b = given[0], given[-1]
        match name:
            case "+" | "-":
                return weighted([(1, self.number(a)), (1 if name == "+" else -1, self.number(b))])
            case "negative":
                return self.scaled(-1, a)
            case "*":
                return self._product(a, b)
            case "/" if isinstance(b, int | float) and b:
                return self.scaled(1 / b, a)
            case "<=" | "<":
                return Sign(self._linear("-", given), name == "<")
            case ">=" | ">":
                return Sign(self._linear("-", (b, a)), name == ">")
            case "==":
                return Junction(True, [self._linear("<=", given), self._linear(">=", given)])
            case "!=":
                return self.negated(self._linear("==", given))
            case "near" | "near <=":
                gap, room = self._linear("-", given[:2]), b if len(given) > 2 else 1e-9
                sides = [self._linear("<=", (x, room)) for x in (gap, self.scaled(-1, gap))]
                return Junction(True, sides)
            case "near >":
                return self.negated(self._linear("near", given))
            case "and" | "both" | "or" | "either":
                return Junction(name in ("and", "both"), list(given))
            case "not":
                return self.negated(a)
            case "unless true":
                return a
            case "max" | "min":
                return self.extreme(name, given)
            case "abs":
                return self.extreme("max", [a, self.scaled(-1, a)])
            case "clip":
                return self.extreme("min", [self.extreme("max", given[:2]), b])
            case "if":
                return self.total([b, self._product(a, self._linear("-", given[1:]))])
            case "if holds":
                sides = [[self.negated(a), given[1]], [a, b]]
                return Junction(True, [Junction(False, side) for side in sides])
        raise NotLinear("is not linear in the genes")

    def scaled(self, factor: float, x: Any) -> Affine:
        return weighted([(factor, self.number(x))])

    def total(self, parts: Iterable[Any]) -> Affine:
        total = weighted((1, self.number(part)) for part in parts)
        self.rows.spend(len(total.weights) // 8)
        return total

    def extreme(self, name: str, parts: Sequence[Any]) -> Affine:
        if not len(parts):
            raise NotLinear("can be missing")
        sign = 1 if name == "max" else -1
        return self.scaled(sign, self.rows.maximum([self.scaled(sign, part) for part in parts]))

    def _product(self, a: Any, b: Any) -> Affine:
        x, y, rows = self.number(a), self.number(b), self.rows
        for one, other in ((x, y), (y, x)):
            if not one.weights:
                return weighted([(one.constant, other)])
        for given, one, other in ((a, x, y), (b, y, x)):
            if isinstance(given, Cases) and len(levels := set(given.cells.flat)) <= _MOST_LABELS:
                equal = operators.SYMBOLS["=="]
                parts = [
                    (n, self._switched(self.cases.apply("==", equal, (given, n)), other))
                    for n in sorted(map(float, levels - {0}))
                ]
                return weighted(parts)
            if rows.holds_whole(one) and rows.span(one) == (0, 1):
                return self._switched(one, other)
        raise NotLinear("multiplies two amounts that both depend on the genes")

    def _switched(self, condition: Any, x: Affine) -> Affine:
        """`x` where the condition holds, and otherwise 0."""
        rows, on = self.rows, self.number(condition)
        low, high = rows.span(x)
        result = Affine({rows.variable(min(low, 0), max(high, 0), False, rows.holds_whole(x)): 1.0})
        for sign in (1, -1):
            rows.at_most_zero(weighted([(sign, result), (-sign, x)]), on)
            rows.at_most_zero(weighted([(sign, result)]), weighted([(-1, on)], 1))
        return result

    def negated(self, x: Any) -> Any:
        if isinstance(x, Sign):
            return Sign(weighted([(-1, x.of)]), not x.is_strict)
        if isinstance(x, Junction):
            return Junction(not x.is_all, list(map(self.negated, x.parts)))
        if isinstance(x, Affine):
            return weighted([(-1, x)], 1)
        return self.apply("not", "not", operators.SYMBOLS["not"], x)

    def number(self, x: Any) -> Affine:
        if isinstance(x, Affine):
            return x
        if isinstance(x, Cases):
            return self.cases.affine(x)
        if isinstance(x, Sign | Junction):
            if x not in self._numbers:
                self._numbers[x] = self._indicator(x)
            return self._numbers[x]
        if not isinstance(x, int | float) or not math.isfinite(x):
            raise NotLinear("uses a value that is missing, infinite or not a number")
        return Affine({}, float(x))

    def _indicator(self, x: Sign | Junction) -> Affine:
        rows = self.rows
        if isinstance(x, Sign):
            on = rows.switch()
            rows.at_most_zero(self._closed(x), on)
            rows.at_most_zero(self._closed(self.negated(x)), weighted([(-1, on)], 1))
            return on
        parts, on = list(map(self.number, x.parts)), Affine({rows.variable(0, 1, False, True): 1.0})
        sign = 1 if x.is_all else -1
        for part in parts:
            rows.add(weighted([(sign, on), (-sign, part)]), high=0)
        excess = weighted([(-sign, on), *[(sign, part) for part in parts]])
        rows.add(excess, high=len(parts) - 1 if x.is_all else 0)
        return on

    def _closed(self, x: Sign) -> Affine:
        """A sum that is at most 0 wherever the condition holds."""
        if not x.is_strict or not self.rows.holds_whole(Affine(x.of.weights)):
            return x.of
        return Affine(x.of.weights, math.floor(x.of.constant) + 1)

    def require(self, x: Any) -> None:
        if isinstance(x, Junction) and (x.is_all or len(x.parts) == 1):
            for part in x.parts:
                self.require(part)
        elif isinstance(x, Junction):
            self.rows.add(self.total(map(self._implying, x.parts)), low=1)
        elif isinstance(x, Sign):
            self.rows.add(self._closed(x), high=0)
        elif isinstance(x, Cases):
            self.cases.require(x)
        else:
            self.rows.add(self.number(x), low=1)

    def _implying(self, x: Any) -> Any:
        """A switch that can be on only where the condition holds."""
        if not isinstance(x, Sign):
            return x
        self.rows.at_most_zero(self._closed(x), on := self.rows.switch())
        return on
