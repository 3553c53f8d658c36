"""The `pivot` and `unpivot` blocks."""

import datetime

import numpy as np
import polars as pl
from pydantic import Field

import mlflowlang as mlw
from mlw_data.keys import group_keys, group_numbers, key_columns, shown_key

_MOST_COLUMNS = 16_384
"""As many as a spreadsheet has."""
Cell = bool | int | float | str | datetime.datetime | datetime.date


class Pivot(mlw.Block):
    """Makes a long table wide: a row for each key of `rows`, a column for each value of `columns`.

    Both are in sorted order, with a missing key last. Its column is called `none`.
    """

    is_table = eager = True

    data: mlw.Table = Field(description="The long table.")
    rows: str | list[str] = Field(min_length=1, description="The columns that name a row.")
    columns_from: mlw.Column = Field(alias="columns", description="Its values name the columns.")
    values: mlw.Column = Field(description="The column that fills the cells.")
    fill: Cell | None = Field(None, description="What to put in the cells that would be empty.")

    def run(self, context: mlw.Context) -> mlw.Result:
        data, keys = self.data, key_columns(self.data, self.rows, "rows")
        (across,) = key_columns(data, self.columns_from, "columns")
        if across in keys:
            raise mlw.Problem(f'"{across}" cannot name both rows and columns', at="columns")
        names = self._names(across, keys)
        row, column = group_numbers(data, keys), group_numbers(data, [across])
        height = int(row.max(initial=-1)) + 1
        mlw.reserve(24.0 * height * len(names), f"{height:,} rows of {len(names):,} columns")
        numbers, cells = (
            np.arange(len(data), dtype=np.uint32),
            column.astype(np.int64) * height + row,
        )
        places = np.full(len(names) * height, len(data), np.uint32)
        places[cells] = numbers
        if np.count_nonzero(places < len(data)) < len(data):
            key = shown_key(data, [*keys, across], int((places[cells] != numbers).argmax()))
            hint = "make one row for each cell first, with `group`"
            raise mlw.Problem(f"there are two values for the cell {key}", hint, at="values")
        filled = self._filled().gather(places)
        columns = group_keys(data, keys, row, height).frame.to_dict()
        columns |= {name: filled.slice(at * height, height) for at, name in enumerate(names)}
        table = mlw.Table(columns, context.label)
        return mlw.Result(table=mlw.data.rearranged(data, table, keys, [across, self.values]))

    def _names(self, across: str, keys: list[str]) -> list[str]:
        distinct = self.data.codes(across)[1]
        if len(distinct) > _MOST_COLUMNS:
            raise mlw.Problem(
                f'"{across}" has {len(distinct):,} values, and a pivot at most'
                f" {_MOST_COLUMNS:,} columns",
                "swap `rows` and `columns`, or make fewer values with `derive`",
                at="columns",
            )
        names = [mlw.data.cell_text(value) for value in distinct]
        names += ["none"] * self.data.series(across).has_nulls()
        if len({*keys, *names}) < len(keys) + len(names):
            twice = next(name for name in [*keys, "none"] if name in names)
            hint = 'change the values first, as with format("x_{}", ...)'
            raise mlw.Problem(f'there would be two columns "{twice}"', hint, at="columns")
        return names

    def _filled(self) -> pl.Series:
        """The values, and after them the one for a cell that has none."""
        values = self.data.series(self.values)
        if self.fill is None:
            return values.extend_constant(None, 1)
        parts = [(self.data.label, values), ("`fill`", pl.Series([self.fill]))]
        try:
            values = mlw.data.end_to_end(self.values, parts).alias("")
        except mlw.Problem as problem:
            hint = 'to mix them, first make the values text with format("{}", ...)'
            raise mlw.Problem(problem.message, hint, at="fill") from None
        return values.fill_null(values.tail(1))


class Unpivot(mlw.Block):
    """Makes a wide table long: each row gives one row for each column that is not kept.

    The rows stay in their order, and an empty cell gives a row with a gap.
    """

    is_table = eager = True

    data: mlw.Table = Field(description="The wide table.")
    keep: str | list[str] = Field([], description="The columns to repeat in each new row.")
    name: str = Field("name", min_length=1, description="The column for the others' names.")
    value: str = Field("value", min_length=1, description="The column for their values.")
    fill: Cell | None = Field(None, description="What to put in place of an empty cell.")

    def run(self, context: mlw.Context) -> mlw.Result:
        data, keys = self.data, key_columns(self.data, self.keep, "keep")
        others = [name for name in data.columns if name not in keys]
        if not others:
            raise mlw.Problem("`keep` names every column, which leaves none to turn", at="keep")
        for option, name in {"name": self.name, "value": self.value}.items():
            if name.casefold() in map(str.casefold, keys) or self.name == self.value:
                raise mlw.Problem(f'there would be two columns "{name}"', at=option)
        height = len(data) * len(others)
        mlw.reserve(16.0 * height * (len(keys) + 3), f"{height:,} rows")
        parts = [(f'column "{name}"', data.series(name)) for name in others]
        parts += [] if self.fill is None else [("`fill`", pl.Series([self.fill]))]
        try:
            values = mlw.data.end_to_end(self.value, parts)
        except mlw.Problem as problem:
            problem.hint = "name one of them in `keep`, or drop it first"
            raise
        values = values if self.fill is None else values.fill_null(values.tail(1))
        row, column = np.divmod(np.arange(height), len(others))
        table = mlw.data.selected(data, keys).take(row)
        added = {self.name: pl.Series(others)[column], self.value: values[column * len(data) + row]}
        table = table.with_columns(added).labelled(context.label)
        return mlw.Result(table=mlw.data.rearranged(data, table, keys, others))
