"""Genetic algorithms."""

import mlflowlang as mlw
from mlw_ga import genes, operators
from mlw_ga.ga import Ga


@mlw.hookimpl
def mlw_register(registry: mlw.Registry) -> None:
    registry.block("ga", Ga)
    registry.operator("bits", genes.Bits)
    registry.operator("real", genes.Real)
    registry.operator("tournament", operators.Tournament)
    registry.operator("uniform", operators.Uniform)
    registry.operator("sbx", operators.Sbx)
    registry.operator("flip", operators.Flip)
    registry.operator("polynomial", operators.Polynomial)
