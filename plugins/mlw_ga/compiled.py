"""Scores partitions on machine code. The evaluator takes their uneven lists one by one."""

import sys
from contextlib import suppress

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga.arrangements import Partition
from mlw_ga.chains import Layout
from mlw_ga.formulation import formulation
from mlw_ga.goal import Goal
from mlw_ga.options import GaOptions
from mlw_ga.population import COST, VIOLATION, Genomes, part, size_of, take
from mlw_ga.problem import ProblemOptions


class CompiledGoal(Goal):
    def __init__(self, problem: ProblemOptions) -> None:
        super().__init__(problem)
        self.layout = Layout(mlw.backends.machine_code(formulation(problem)), problem.genes)

    def assess(self, genomes: Genomes) -> tuple[Array, dict[int, str]]:
        layout, size = self.layout, size_of(genomes)
        found = np.full((size, layout.program.width), np.nan)
        work = np.zeros(layout.program.work_size, np.int64)
        for row in range(size):
            cells = layout.cells(part(genomes, row, row + 1))
            if (given := layout.program.score(cells, work, layout.every_list)) is not None:
                found[row] = given
        scores = np.zeros((size, self.width))
        scores[:, VIOLATION] = np.fmin(found[:, 1:].sum(axis=1), sys.float_info.max)
        scores[:, COST] = np.where(scores[:, VIOLATION], 0, found[:, 0])
        if not len(rest := np.flatnonzero(~np.isfinite(found[:, 0]))):
            return scores, {}
        scores[rest], errors = super().assess(take(genomes, rest))
        return scores, {int(rest[row]): error for row, error in errors.items()}


def goal_of(problem: ProblemOptions) -> Goal:
    """`optimize` keeps the evaluator, which has the last word on what its methods find."""
    has_partition = any(isinstance(gene, Partition) for gene in problem.genes.values())
    if has_partition and isinstance(problem, GaOptions) and len(problem.objectives) == 1:
        with suppress(mlw.backends.Unsupported):
            return CompiledGoal(problem)
    return Goal(problem)
