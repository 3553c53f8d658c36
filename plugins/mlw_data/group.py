"""The `group` block."""

import numpy as np
import polars as pl
from pydantic import Field

import mlflowlang as mlw
from mlw_data.keys import key_columns


class Group(mlw.Block):
    """One row for each value of `by`, in sorted order, with figures computed from its rows.

    Rows whose key is missing form a group of their own, which comes last.
    """

    is_table = True
    eager = True
    formula_names = ("rows", "row")

    data: mlw.Table = Field(description="The table to summarise.")
    by: str | list[str] = Field(min_length=1, description="A column, or a list of them.")
    compute: dict[str, mlw.Formula] = Field(
        {},
        description="New columns, as formulas on `rows`, the group's table. `row` has its key "
        "and the earlier entries.",
    )

    def run(self, context: mlw.Context) -> mlw.Result:
        keys = key_columns(self.data, self.by, "by")
        order, starts = _sorted_groups(self.data, keys)
        recipe = mlw.Recipe(counters=tuple(k for k in keys if k in self.data.recipe.counters))
        table = mlw.Table(self.data.frame.select(keys)[order[starts]], context.label, recipe)
        batches = _batches(order, starts)
        for name, formula in self.compute.items():
            with mlw.located("compute", name):
                if name in table:
                    raise mlw.Problem(f'there is already a column "{name}"', "give it another name")
                table = table.with_columns({name: self._column(formula, table, batches)})
        return mlw.Result(table=table)

    def _column(
        self, formula: mlw.Formula, table: mlw.Table, batches: list[tuple[mlw.Array, mlw.Array]]
    ) -> pl.Series:
        if not batches:
            return pl.Series(dtype=pl.Float64)
        parts = []
        for groups, members in batches:
            names = {"rows": mlw.EachRow(self.data, members), "row": mlw.EachRow(table, groups)}
            part = mlw.Table({"value": formula.evaluate(names, len(groups))}).frame
            is_blank = not part["value"].count()
            parts.append(pl.DataFrame({"value": [None] * len(part)}) if is_blank else part)
        try:
            values = pl.concat(parts, how="vertical_relaxed")["value"]
        except pl.exceptions.PolarsError:
            raise mlw.Problem("this gives different kinds of value for different groups") from None
        values = values.cast(pl.Float64) if values.dtype == pl.Null else values
        return values.gather(np.concatenate([groups for groups, _ in batches]).argsort())


def _sorted_groups(table: mlw.Table, keys: list[str]) -> tuple[mlw.Array, mlw.Array]:
    """The rows in the order of their keys, and where each group starts in that order."""
    order = np.arange(len(table))
    is_first = np.ones(len(table), bool)
    for key in keys:
        codes, distinct = table.codes(key)
        own = np.where(codes == mlw.MISSING, len(distinct), codes)
        if key == keys[0]:
            # With the row in the low bits, NumPy's quickest sort is a stable one.
            packed = own.astype(np.int64) << 32 | order
            packed.sort()
            order, ranks = packed & 0xFFFFFFFF, packed >> 32
        else:
            ranks = np.cumsum(is_first) << 32 | own[order]
            within = ranks.argsort(kind="stable")
            order, ranks = order[within], ranks[within]
        np.not_equal(ranks[1:], ranks[:-1], out=is_first[1:])
    return order, np.flatnonzero(is_first)


def _batches(order: mlw.Array, starts: mlw.Array) -> list[tuple[mlw.Array, mlw.Array]]:
    """Groups of one size, with a matrix of their rows, so that a formula does them all at once.

    n rows have fewer than sqrt(2 n) different sizes of group.
    """
    sizes = np.diff(starts, append=len(order))
    by_size = np.argsort(sizes, kind="stable")
    same_size = np.split(by_size, np.flatnonzero(np.diff(sizes[by_size])) + 1)
    return [(g, order[starts[g, None] + np.arange(sizes[g[0]])]) for g in same_size if len(g)]
