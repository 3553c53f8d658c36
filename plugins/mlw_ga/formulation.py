"""A problem in the form that the back ends for machine code and linear models take."""

import numpy as np

import mlflowlang as mlw
from mlw_ga.arrangements import Partition, Permutation, Subset
from mlw_ga.genes import Bits, Choice, Integer, Real
from mlw_ga.goal import Goal
from mlw_ga.problem import ProblemOptions


def formulation(problem: ProblemOptions) -> "mlw.backends.Formulation":
    goal = Goal(problem)
    needed = goal.early | goal.late
    return mlw.backends.Formulation(
        {name: unknown for name, gene in problem.genes.items() if (unknown := _unknown(gene))},
        {name: formula for name, formula in problem.definitions.items() if name in needed},
        goal.objectives[0].formula,
        -goal.objectives[0].sign,
        goal.constraints,
        tuple(problem.genes),
    )


def _unknown(gene: mlw.Gene) -> "mlw.backends.Unknown | None":
    """None for a gene whose decoding only Python knows."""
    make = mlw.backends.Unknown
    if isinstance(gene, Permutation | Partition | Subset):
        form = {Permutation: "order", Partition: "partition", Subset: "subset"}.get(type(gene))
        return make(form, gene.shape, *gene.bounds, gene.pool) if form else None
    if type(gene) not in (Bits, Choice, Integer, Real) or getattr(gene, "log", False):
        return None
    if isinstance(gene, Real):
        return None if gene.bits else make("real", gene.shape, *gene.bounds)
    if isinstance(gene, Choice):
        pool = np.asarray(mlw.values.from_python(gene.values))
        is_single = not any(isinstance(value, list | dict | None) for value in gene.values)
        return make("whole", gene.shape, *gene.bounds, pool) if is_single else None
    return make("truth" if isinstance(gene, Bits) else "whole", gene.shape, *gene.bounds)
