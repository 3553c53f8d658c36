"""The `group` block."""

import numpy as np
import polars as pl
from pydantic import Field

import mlflowlang as mlw
from mlw_data.keys import group_keys, group_numbers, key_columns

Batches = list[tuple[mlw.Array, mlw.Batch]]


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
        numbers = group_numbers(self.data, keys).astype(np.intp)
        sizes = np.bincount(numbers)
        table, batches = group_keys(self.data, keys, numbers, len(sizes)), None
        table = table.labelled(context.label)
        for name, formula in self.compute.items():
            with mlw.located("compute", name):
                if name in table:
                    raise mlw.Problem(f'there is already a column "{name}"', "give it another name")
                if (
                    totals := mlw.data.group_totals(formula, self.data, numbers, sizes)
                ) is not None:
                    table = table.with_columns({name: totals})
                    continue
                batches = batches or _batches(self.data, numbers, sizes)
                table = table.with_columns({name: _evaluated(name, formula, table, batches)})
        return mlw.Result(table=mlw.data.aggregated(self.data, table, keys, self.compute))


def _evaluated(name: str, formula: mlw.Formula, table: mlw.Table, batches: Batches) -> pl.Series:
    places, parts, start = np.empty(len(table), np.int64), [], 0
    for groups, rows in batches:
        parts.append(
            formula.evaluate({"rows": rows, "row": mlw.EachRow(table, groups)}, len(groups))
        )
        places[groups] = start + np.arange(len(groups))
        start += len(groups)
    return _column(name, parts).gather(places)


def _column(name: str, parts: list[mlw.Array]) -> pl.Series:
    if len({(part.dtype, part.shape[1:]) for part in parts}) == 1 and parts[0].dtype != object:
        parts = [np.concatenate(parts)]
    frames = [mlw.Table({name: part}).frame for part in parts]
    frames = [f if f[name].count() else pl.DataFrame({name: [None] * len(f)}) for f in frames]
    try:
        values = pl.concat(frames, how="vertical_relaxed")[name] if frames else pl.Series()
    except pl.exceptions.PolarsError:
        raise mlw.Problem("this gives different kinds of value for different groups") from None
    return values.cast(pl.Float64) if values.dtype == pl.Null else values


def _batches(data: mlw.Table, numbers: mlw.Array, sizes: mlw.Array) -> Batches:
    """Groups of one size, with a matrix of their rows, so that a formula does them all at once.

    n rows have fewer than sqrt(2 n) different sizes of group.
    """
    by_size = np.argsort(sizes, kind="stable")
    ranks = np.empty_like(by_size)
    ranks[by_size] = np.arange(len(sizes))
    order = mlw.data.stable_order(ranks.take(numbers))
    edges = np.flatnonzero(np.diff(sizes[by_size])) + 1
    rows = np.split(order, sizes[by_size].cumsum()[edges - 1])
    same_size = zip(np.split(by_size, edges), rows, strict=True)
    return [
        (groups, mlw.values.Tables(data, mlw.Batch(own.reshape(len(groups), -1))))
        for groups, own in same_size
        if len(groups)
    ]
