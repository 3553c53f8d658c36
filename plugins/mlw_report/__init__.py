"""The HTML report, and how results look in a notebook."""

import mlflowlang as mlw


@mlw.hookimpl
def mlw_draw(report: mlw.Report) -> str:
    from mlw_report.page import render

    return render(report)
