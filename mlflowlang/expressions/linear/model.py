"""Variables, rows and the sums that they are made of."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mlflowlang.tables.columns import Array


class NotLinear(Exception):
    """Its text says why, and follows the quoted part of the formula."""


class LinearModel(NamedTuple):
    """Make `costs @ x + offset` least, with `matrix @ x` and `x` within their bounds."""

    costs: Array
    offset: float
    matrix: Any
    row_low: Array
    row_high: Array
    low: Array
    high: Array
    is_whole: Array
    is_integral: Array
    """Which are whole in every answer, whether or not the solver is told to make them so."""
    columns: dict[str, list[int]]
    """For each unknown, the variables that hold its genotype."""
    is_loose: bool
    """Whether it has switched rows or products, which make a proof much harder."""


@dataclass(eq=False, slots=True)
class Affine:
    """A constant, plus a weight for each of some variables."""

    weights: dict[int, float]
    constant: float = 0.0


def weighted(parts: Iterable[tuple[float, Affine]], constant: float = 0.0) -> Affine:
    weights: dict[int, float] = {}
    for factor, part in parts:
        constant += factor * part.constant
        for variable, weight in part.weights.items() if factor else ():
            weights[variable] = weights.get(variable, 0.0) + factor * weight
    return Affine(weights, constant)


class Rows:
    """A model that is being built."""

    def __init__(self, allowance: int) -> None:
        self.allowance = allowance
        self.low: list[float] = []
        self.high: list[float] = []
        self.is_whole: list[bool] = []
        self.is_integral: list[bool] = []
        """Whether it is whole in every answer, even if the solver is not told to make it so."""
        self.rows: list[tuple[Affine, float, float]] = []
        self.is_loose = False
        self._maxima: list[tuple[int, list[Affine]]] = []
        self._pushed_up: set[int] = set()

    def spend(self, operations: int) -> None:
        self.allowance -= operations
        if self.allowance < 0:
            raise NotLinear("makes the linear model too large")

    def variable(self, low: float, high: float, whole: bool = False, integral: bool = False) -> int:
        self.spend(1)
        self.low.append(low)
        self.high.append(high)
        self.is_whole.append(whole)
        self.is_integral.append(whole or integral)
        return len(self.low) - 1

    def switch(self) -> Affine:
        return Affine({self.variable(0, 1, whole=True): 1.0})

    def add(self, x: Affine, low: float = -math.inf, high: float = math.inf) -> None:
        self.spend(1 + len(x.weights) // 8)
        self.rows.append((x, low, high))
        for variable, weight in x.weights.items():
            if low > -math.inf if weight > 0 else high < math.inf:
                self._pushed_up.add(variable)

    def span(self, x: Affine) -> tuple[float, float]:
        """The least and the greatest that it can be."""
        ends = [sorted((w * self.low[v], w * self.high[v])) for v, w in x.weights.items()]
        return x.constant + sum(e[0] for e in ends), x.constant + sum(e[1] for e in ends)

    def holds_whole(self, x: Affine) -> bool:
        return not x.constant % 1 and all(
            self.is_integral[variable] and not weight % 1 for variable, weight in x.weights.items()
        )

    def at_most_zero(self, x: Affine, when: Affine) -> None:
        """`x <= 0`, but only where `when`, which is 0 or 1, is 1."""
        if (most := self.span(x)[1]) > 1e8:
            raise NotLinear("has a range too wide to be switched reliably")
        if most > 0:
            self.is_loose = True
            self.add(weighted([(1, x), (most, when)]), high=most)

    def maximum(self, parts: list[Affine]) -> Affine:
        spans = [self.span(part) for part in parts]
        low, high = max(s[0] for s in spans), max(s[1] for s in spans)
        variable = self.variable(low, high, integral=all(map(self.holds_whole, parts)))
        result = Affine({variable: 1.0})
        for part in parts:
            self.add(weighted([(1, result), (-1, part)]), low=0)
        self._pushed_up.discard(variable)
        self._maxima.append((variable, parts))
        return result

    def finished(self, cost: Affine, columns: dict[str, list[int]]) -> LinearModel:
        from scipy import sparse

        self._pushed_up |= {variable for variable, weight in cost.weights.items() if weight < 0}
        # A maximum needs switches to hold it down only if something gains by its being larger.
        for variable, parts in reversed(self._maxima):
            if variable in self._pushed_up:
                switches = [self.switch() for _ in parts]
                self.add(weighted((1, switch) for switch in switches), 1, 1)
                for part, switch in zip(parts, switches, strict=True):
                    self.at_most_zero(weighted([(1, Affine({variable: 1})), (-1, part)]), switch)
        costs = np.zeros(len(self.low))
        costs[list(cost.weights)] = list(cost.weights.values())
        rows = self.rows or [(Affine({}), 0.0, 0.0)]
        weights = np.array([w for x, _, _ in rows for w in x.weights.values()], float)
        variables = np.array([v for x, _, _ in rows for v in x.weights], np.int32)
        starts = np.cumsum([0, *(len(x.weights) for x, _, _ in rows)], dtype=np.int32)
        sizes = abs(np.concatenate([weights[weights != 0], [1]]))
        # Beyond these, HiGHS takes a number for 0 or for infinity, and its proof would not hold.
        if not 1e-8 < sizes.min() <= sizes.max() < 1e12 or not np.abs(costs).max() < 1e15:
            raise NotLinear("comes with numbers too large or too small for a reliable proof")
        return LinearModel(
            costs,
            cost.constant,
            sparse.csr_array((weights, variables, starts), (len(rows), len(costs))),
            np.array([low - x.constant for x, low, _ in rows], float),
            np.array([high - x.constant for x, _, high in rows], float),
            np.array(self.low, float),
            np.array(self.high, float),
            np.array(self.is_whole),
            np.array(self.is_integral),
            columns,
            self.is_loose,
        )
