"""Case-based reasoning."""

from typing import Any

import mlflowlang as mlw


@mlw.hookimpl
def mlw_commands(group: Any) -> None:
    from mlw_cbr.commands import ask, cases

    group.add_command(ask.command)
    group.add_command(cases.command)


@mlw.hookimpl
def mlw_register(registry: "mlw.Registry") -> None:
    from mlw_cbr.cbr import Cbr
    from mlw_cbr.similarity import measures, text_measures
    from mlw_cbr.solve import Solve

    registry.block("cbr", Cbr)
    registry.block("solve", Solve)
    registry.operator("equal", measures.Equal)
    registry.operator("linear", measures.Linear)
    registry.operator("gaussian", measures.Gaussian)
    registry.operator("threshold", measures.Threshold)
    registry.operator("ordinal", measures.Ordinal)
    registry.operator("cyclic", measures.Cyclic)
    registry.operator("table", measures.PairTable)
    registry.operator("taxonomy", measures.Taxonomy)
    registry.operator("levenshtein", text_measures.Levenshtein)
    registry.operator("jaccard", text_measures.Jaccard)
    registry.operator("text", text_measures.Text)
