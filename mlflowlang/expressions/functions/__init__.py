"""The built-in functions. Importing a module of them adds them to `BUILT_IN`."""

from mlflowlang.expressions.functions import (
    dates,
    elementwise,
    geometry,
    lists,
    ordering,
    reductions,
    structure,
    text,
)
from mlflowlang.expressions.functions.definition import BUILT_IN, OPERATORS, Function, batched

__all__ = [
    "BUILT_IN",
    "OPERATORS",
    "Function",
    "batched",
    "dates",
    "elementwise",
    "geometry",
    "lists",
    "ordering",
    "reductions",
    "structure",
    "text",
]
