"""Checks what other plugins' operators give, before it reaches a kernel that trusts it.

This package's own are left to the conformance kit, which keeps a generation cheap.
"""

from functools import cache
from typing import Any

import numpy as np

import mlflowlang as mlw


@cache
def _is_own(kind: type) -> bool:
    return kind.__module__.startswith("mlw_ga.")


def require_positions(operator: mlw.Operator, given: Any, count: int, limit: int, at: str) -> None:
    if _is_own(type(operator)):
        return
    array = np.asarray(given)
    if array.shape != (count,):
        raise mlw.breach(operator, f"it gave shape {array.shape}, not {(count,)}", at)
    if array.dtype.kind not in "iu" or not 0 <= array.min() <= array.max() < limit:
        raise mlw.breach(operator, f"it must give whole numbers from 0 to {limit - 1}", at)


def require_genotypes(
    operator: mlw.Operator, given: Any, gene: mlw.Gene, count: int, at: str
) -> None:
    if not _is_own(type(operator)) and (fault := gene.fault_in(given, count)):
        raise mlw.breach(operator, fault, at)


def require_children(operator: mlw.Crossover, given: Any, gene: mlw.Gene, count: int) -> None:
    if _is_own(type(operator)):
        return
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise mlw.breach(operator, "it must give two arrays of children", "crossover")
    for children in given:
        require_genotypes(operator, children, gene, count, "crossover")
