"""The `chart` block."""

from collections.abc import Iterable

import polars as pl

import mlflowlang as mlw
from mlw_report.chart_options import ChartOptions


class Chart(ChartOptions, mlw.Block):
    """Draws a table, in the report and as an SVG file in the output folder.

    "line" joins the rows in the order of `x`, and "path" in their own order, as a route is driven.
    "gantt" has a bar from `x` to `until` in the lane `y`. "grid" has a cell at `x` and `y`, as a
    roster does. Days, months and numbered names are sorted; other names keep the table's order.
    """

    outputs = {"svg": "The drawing, as text."}

    def check(self, checker: mlw.Checker) -> None:
        self.check_columns(checker)

    def run(self, context: mlw.Context) -> mlw.Result:
        from mlw_report.chart_marks import drawn

        named = {key: getattr(self, key) for key in ("x", "y", "until", "colour", "label")}
        rows = pl.DataFrame({key: self.data.series(name) for key, name in named.items() if name})
        places = [key for key in ("x", "y", "until") if key in rows]
        floats = [pl.col(key) for key in places if rows[key].dtype.is_float()]
        rows = rows.with_columns(pl.when(column.is_finite()).then(column) for column in floats)
        complete = rows.drop_nulls(places)
        if complete.is_empty():
            raise mlw.Problem(f"{self.data.label} has no rows to draw", at="data")
        if lacking := len(rows) - len(complete):
            context.note(f"left out {mlw.text.counted(lacking, 'row')} with a gap or an infinity")
        # A line breaks at a gap, rather than pass over it.
        svg = drawn(self, rows.drop_nulls("x") if self.kind == "line" else complete, context)
        return mlw.Result({"svg": svg, "rows": len(complete)}, files={"svg": svg})

    def summary(self, result: mlw.Result) -> Iterable[mlw.View]:
        return [mlw.Facts({self.kind: mlw.text.counted(result["rows"], "row")})]

    def figures(self, result: mlw.Result) -> Iterable[mlw.Figure]:
        return [mlw.Picture("", result["svg"], self.title or f"A chart of {self.x}")]
