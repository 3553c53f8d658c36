"""Any function of a few whole-number variables, as a table of its cases.

The ordinary evaluator fills the table, so it need not be linear. Indicators make it so.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlflowlang.expressions import values
from mlflowlang.expressions.linear.model import Affine, NotLinear, Rows, weighted
from mlflowlang.expressions.values import Batch, Value
from mlflowlang.tables.columns import Array


@dataclass(eq=False, slots=True)
class Cases:
    variables: tuple[int, ...]
    """In rising order, one for each axis of `cells`."""
    cells: Array


class Tabulator:
    """Equal tables share one array, so that what is found for one serves them all."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self._results: dict[Any, tuple[Array, Any]] = {}
        self._lines: dict[int, tuple[Array, tuple[float, float] | None]] = {}
        self._indicators: dict[int, list[Affine]] = {}
        self._sums: dict[Any, tuple[Array, Affine]] = {}

    def size(self, variable: int) -> int:
        return int(self.rows.high[variable] - self.rows.low[variable]) + 1

    def joint(self, given: Sequence[Any]) -> tuple[int, ...]:
        return tuple(sorted({v for x in given if isinstance(x, Cases) for v in x.variables}))

    def apply(self, name: Any, function: Callable[..., Value], given: Sequence[Any]) -> Cases:
        variables = self.joint(given)
        key = (
            name,
            *[
                (id(x.cells), *map(variables.index, x.variables))
                if isinstance(x, Cases)
                else (type(x), x)
                for x in given
            ],
        )
        if key not in self._results:
            shape = tuple(map(self.size, variables))
            self.rows.spend(2 + math.prod(shape) // 50)
            arguments = [
                Batch(_spread(x, variables, shape)) if isinstance(x, Cases) else x for x in given
            ]
            cells = values.lift(function(*arguments))
            is_endless = cells.dtype.kind == "f" and not np.isfinite(cells).all()
            if is_endless or values.missing(cells).any():
                raise NotLinear("can be missing or infinite")
            # The arguments are kept, so that their ids stay theirs.
            self._results[key] = cells.reshape(shape), given
        return Cases(variables, self._results[key][0])

    def line(self, x: Cases) -> tuple[float, float] | None:
        """Its first value and its slope, if it is a straight line in one variable."""
        if id(cells := x.cells) not in self._lines:
            found = None
            if cells.ndim == 1 and cells.dtype.kind in "bif":
                numbers = cells.astype(float)
                slope = (numbers[-1] - numbers[0]) / max(1, len(cells) - 1)
                off = abs(numbers - numbers[0] - slope * np.arange(len(cells))).max()
                found = (numbers[0], slope) if off <= 1e-14 * abs(numbers).max() else None
            self._lines[id(cells)] = cells, found
        return self._lines[id(cells)][1]

    def indicators(self, variable: int) -> list[Affine]:
        """For each value of the variable, a sum that is 1 if it has that value, and else 0."""
        if variable not in self._indicators:
            rows, low, size = self.rows, self.rows.low[variable], self.size(variable)
            found = [Affine({variable: -1.0}, low + 1), Affine({variable: 1.0}, -low)][:size]
            if size > 2:
                found = [rows.switch() for _ in range(size)]
                rows.add(weighted((1, each) for each in found), 1, 1)
                rows.add(weighted([*enumerate(found), (-1, Affine({variable: 1.0}))], low), 0, 0)
                rows.is_whole[variable] = False
            self._indicators[variable] = found
        return self._indicators[variable]

    def affine(self, x: Cases) -> Affine:
        if line := self.line(x):
            (variable,), (first, slope) = x.variables, line
            return Affine({variable: slope}, first - slope * self.rows.low[variable])
        if x.cells.dtype.kind not in "bif":
            raise NotLinear("is not a number")
        if (key := (x.variables, id(x.cells))) not in self._sums:
            cells, groups = self._merged(x)
            numbers = cells.astype(float).ravel().tolist()
            parts = groups[0] if len(groups) == 1 else self._combinations(groups)
            self._sums[key] = x.cells, weighted(zip(numbers, parts, strict=True))
        return self._sums[key][1]

    def require(self, x: Cases) -> None:
        """Rule out each combination of values for which it is false."""
        cells, groups = self._merged(x)
        for place in np.ndindex(cells.shape[:-1]):
            if len(banned := np.flatnonzero(cells[place] == 0)):
                parts = [group[at] for group, at in zip(groups, place, strict=False)]
                parts += [groups[-1][at] for at in banned]
                self.rows.add(weighted((1, part) for part in parts), high=len(groups) - 1)

    def _merged(self, x: Cases) -> tuple[Array, list[list[Affine]]]:
        """The table with one entry for values that it treats alike, and their indicators."""
        cells, groups = x.cells, []
        for axis, variable in enumerate(x.variables):
            alike: dict[bytes, list[int]] = {}
            for value, part in enumerate(np.moveaxis(cells, axis, 0)):
                alike.setdefault(part.tobytes(), []).append(value)
            cells = cells.take([same[0] for same in alike.values()], axis)
            each = self.indicators(variable)
            groups.append([weighted((1, each[value]) for value in same) for same in alike.values()])
        return cells, groups

    def _combinations(self, groups: list[list[Affine]]) -> list[Affine]:
        """An indicator for each cell. Along each axis they add up to that axis's own."""
        rows, shape = self.rows, tuple(map(len, groups))
        rows.is_loose |= math.prod(shape) > 8
        joint = [rows.variable(0, 1, integral=True) for _ in range(math.prod(shape))]
        for axis, group in enumerate(groups):
            for part, own in zip(
                np.moveaxis(np.reshape(joint, shape), axis, 0), group, strict=True
            ):
                total = Affine(dict.fromkeys(part.ravel().tolist(), 1.0))
                rows.add(weighted([(1, total), (-1, own)]), 0, 0)
        return [Affine({variable: 1.0}) for variable in joint]


def _spread(x: Cases, variables: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    own = [size if v in x.variables else 1 for v, size in zip(variables, shape, strict=True)]
    return np.broadcast_to(x.cells.reshape(own), shape).ravel()
