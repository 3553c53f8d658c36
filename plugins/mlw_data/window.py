"""The `window` block."""

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlw_data.keys import group_numbers, key_columns


class Window(mlw.Block):
    """Adds to each row values that are computed from its group, such as lags and running totals.

    The rows stay in their order. These forms are quick however large a group is: `before.x[-1]`,
    which is missing if there is no such row; `len`, `sum`, `mean`, `min`, `max`, `any` and `all`
    of `before.x`, of a slice such as `before.x[-3:]`, or of the rows in a span of `order_by`, as
    in `before[before.day > row.day - 30].x`; the rank `sum(rows.x > row.x) + 1`; and anything
    that is computed from `rows` alone.
    """

    is_table = eager = True
    formula_names = ("row", "rows", "before")

    data: mlw.Table = Field(description="The table to add columns to.")
    by: str | list[str] = Field([], description="The columns that make a group; by default, none.")
    order_by: str | list[str] = Field(
        [], description="Orders each group. Gaps come last, and ties stay in the table's order."
    )
    compute: dict[str, mlw.Formula] = Field(
        min_length=1,
        description="New columns, as formulas on `row`, `rows` (its ordered group) and `before` "
        "(the rows ahead of it there). Each sees earlier ones.",
    )

    def run(self, context: mlw.Context) -> mlw.Result:
        table = self.data.labelled(context.label)
        keys, ordering = (
            key_columns(table, self.by, "by"),
            key_columns(table, self.order_by, "order_by"),
        )
        groups = group_numbers(self.data, keys)
        order = mlw.data.stable_order(group_numbers(self.data, ordering))
        order = order[mlw.data.stable_order(groups[order])] if keys else order
        windows = mlw.data.Windows(table, order, np.bincount(groups))
        for name, formula in self.compute.items():
            with mlw.located("compute", name):
                if name in table:
                    raise mlw.Problem(f'there is already a column "{name}"', "give it another name")
                table = windows.table = table.with_columns({name: windows.evaluate(formula)})
        keys += [name for name in ordering if name not in keys]
        return mlw.Result(table=mlw.data.aggregated(self.data, table, keys, self.compute))
