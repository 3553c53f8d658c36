"""The `split` block."""

from collections.abc import Iterable

import numpy as np
from pydantic import Field

import mlflowlang as mlw


class Split(mlw.Block):
    """Divides a table into rows to train on and rows to test on, each in their original order."""

    eager = True
    outputs = {"train": "The rows to learn from.", "test": "The rows held out."}

    data: mlw.Table = Field(description="The table to divide.")
    test: float = Field(0.25, gt=0, lt=1, description="The share of rows to hold out.")
    stratify: mlw.Column | None = Field(None, description="Keep this column's proportions.")
    group_by: mlw.Column | None = Field(None, description="Keep each group on one side.")
    order_by: mlw.Column | None = Field(None, description="Hold out the latest rows.")

    def check(self, checker: mlw.Checker) -> None:
        given = [key for key in ("stratify", "group_by", "order_by") if getattr(self, key)]
        if len(given) > 1:
            checker.error(f"`{given[0]}` and `{given[1]}` cannot be used together", at=given[1])

    def run(self, context: mlw.Context) -> mlw.Result:
        count = len(self.data)
        if count < 2:
            raise mlw.Problem(f"{self.data.label} has too few rows to split", at="data")
        wanted = self._wanted(count)
        if self.group_by:
            held = _whole_units(
                self._shuffled_groups(self.group_by, context.rng), wanted, "group_by"
            )
        elif self.order_by:
            held = _whole_units(self._latest_first(self.order_by), wanted, "order_by")
        elif (copies := self._copies()) is not None:
            held = self._sample(copies, context.rng)
            context.note("copies of a row stay on one side")
        else:
            held = self._sample(np.arange(count), context.rng)
        sides = {"train": self.data.take(~held), "test": self.data.take(held)}
        return mlw.Result(dict(sides))

    def _copies(self) -> mlw.Array | None:
        return mlw.learning.copy_groups(self.data, mlw.learning.default_features(self.data, ())[0])

    def _wanted(self, count: int) -> int:
        return min(max(round(count * self.test), 1), count - 1)

    def _sample(self, units: mlw.Array, rng: np.random.Generator) -> mlw.Array:
        """Evenly spaced units of a shuffle that is sorted by stratum. Each row is in one unit."""
        order = rng.permutation(units.max() + 1)
        wanted, strata = self._wanted(len(order)), np.empty_like(order)
        if self.stratify:
            strata[units] = self.data.codes(self.stratify)[0]
            order = order[np.argsort(strata[order], kind="stable")]
        held = np.zeros(len(order), bool)
        held[order[((np.arange(wanted) + 0.5) * len(order) / wanted).astype(int)]] = True
        return np.asarray(held[units])

    def _shuffled_groups(self, column: str, rng: np.random.Generator) -> mlw.Array:
        codes, groups = self.data.codes(column)
        # Rows with no group might belong together, so they stay together.
        return np.asarray(rng.permutation(len(groups) + 1)[codes])

    def _latest_first(self, column: str) -> mlw.Array:
        codes, moments = self.data.codes(column)
        if (codes == mlw.MISSING).any():
            message = f'column "{column}" has missing values, which have no place in the order'
            raise mlw.Problem(message, "remove those rows with `where`", at="order_by")
        return len(moments) - 1 - codes

    def summary(self, result: mlw.Result) -> Iterable[mlw.View]:
        return [
            mlw.Facts({side: mlw.text.counted(len(result[side]), "row") for side in self.outputs})
        ]


def _whole_units(units: mlw.Array, wanted: int, option: str) -> mlw.Array:
    """Hold out the first units, as near to `wanted` rows as is possible without dividing one."""
    present, sizes = np.unique(units, return_counts=True)
    if len(present) < 2:
        raise mlw.Problem("this column has only one value, so it cannot divide the rows", at=option)
    last = np.abs(np.cumsum(sizes)[:-1] - wanted).argmin()
    return np.asarray(units <= present[last])
