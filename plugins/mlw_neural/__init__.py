"""Neural networks."""

import mlflowlang as mlw


@mlw.hookimpl
def mlw_register(registry: mlw.Registry) -> None:
    pass
