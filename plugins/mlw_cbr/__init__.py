"""Case-based reasoning."""

import mlflowlang as mlw
from mlw_cbr import measures
from mlw_cbr.cbr import Cbr
from mlw_cbr.solve import Solve


@mlw.hookimpl
def mlw_register(registry: mlw.Registry) -> None:
    registry.block("cbr", Cbr)
    registry.block("solve", Solve)
    registry.operator("equal", measures.Equal)
    registry.operator("linear", measures.Linear)
    registry.operator("table", measures.PairTable)
