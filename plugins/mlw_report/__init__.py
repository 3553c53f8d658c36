"""The HTML report, how results look in a notebook, and the `chart` block."""

import mlflowlang as mlw
from mlw_report.chart import Chart


@mlw.hookimpl
def mlw_register(registry: mlw.Registry) -> None:
    registry.block("chart", Chart)


@mlw.hookimpl
def mlw_draw(report: mlw.Report) -> str:
    from mlw_report.page import render

    return render(report)
