"""The HTML report, and how results look in a notebook."""

import mlflowlang as mlw


@mlw.hookimpl
def mlw_register(registry: mlw.Registry) -> None:
    pass
