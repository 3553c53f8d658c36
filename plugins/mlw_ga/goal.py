"""The user's formulas, applied to a batch of genomes: constraints first, then objectives."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga import kernels
from mlw_ga.population import COST, OBJECTIVES, VIOLATION, Genomes, size_of, take
from mlw_ga.problem import ProblemOptions

Failures = dict[int, mlw.Problem]


class Goal:
    def __init__(self, ga: ProblemOptions) -> None:
        self.genes = ga.genes
        self.constraints = ga.constraints
        self.objectives = list(ga.objectives.values())
        self.skips = ga.on_error == "skip"
        self.first_column = COST if len(self.objectives) == 1 else OBJECTIVES
        self.width = self.first_column + len(self.objectives)
        self.early = _needed(ga.definitions, self.constraints)
        wanted = _needed(ga.definitions, [objective.formula for objective in self.objectives])
        self.late = {name: formula for name, formula in wanted.items() if name not in self.early}
        """What only the objectives need, and so is computed for the feasible alone."""

    def is_costly(self) -> bool:
        """Whether it calls a block or a Python function for each individual."""
        defined = {**self.early, **self.late}
        formulas = [*defined.values(), *self.constraints, *(o.formula for o in self.objectives)]
        return any(formula.is_costly for formula in formulas)

    def assess(self, genomes: Genomes) -> tuple[Array, dict[int, str]]:
        """Scores without fingerprints, and the error of each row that `on_error` skipped."""
        size = size_of(genomes)
        scores = np.zeros((size, self.width))
        names = self._names(genomes)
        errors: dict[int, str] = {}
        rows = np.arange(size)
        try:
            if self.constraints:
                errors |= self._constrain(names, scores, rows)
                rows = np.flatnonzero(scores[:, VIOLATION] == 0)
                names = mlw.values.subset(names, rows) if len(rows) < size else names
            if len(rows):
                errors |= self._score(names, scores, rows)
        except mlw.Problem as problem:
            if problem.item is not None:
                culprit = self.values(take(genomes, rows[[problem.item]]))
                problem.message += f", on the candidate {mlw.text.show(culprit, 30)}"
                problem.hint = problem.hint or 'on_error = "skip" ranks such candidates last'
                problem.item = None
            raise
        return scores, errors

    def values(self, genomes: Genomes) -> dict[str, Any]:
        """The genes of the first individual, as formulas see them."""
        decoded = {name: gene.decode(genomes[name][:1]) for name, gene in self.genes.items()}
        return {name: mlw.values.from_python(values[0]) for name, values in decoded.items()}

    def cheap_violations(self, genomes: Genomes) -> Array:
        """The violations, if they can be had without calling a block or Python; otherwise 0."""
        size = size_of(genomes)
        scores = np.zeros((size, self.width))
        if not any(formula.is_costly for formula in [*self.early.values(), *self.constraints]):
            self._constrain(self._names(genomes), scores, np.arange(size))
        return scores[:, VIOLATION]

    def _names(self, genomes: Genomes) -> dict[str, Any]:
        return {n: mlw.values.batch_of(gene.decode(genomes[n])) for n, gene in self.genes.items()}

    def _constrain(self, names: dict[str, Any], scores: Array, rows: Array) -> dict[int, str]:
        size, failures = len(rows), self._failures()
        for name, formula in self.early.items():
            names[name] = formula.value(names, size, failures)
        total = sum(condition.violation(names, size, failures) for condition in self.constraints)
        scores[:, VIOLATION] = np.fmin(total, sys.float_info.max)
        return _rank_last(scores, rows, failures) if failures else {}

    def _score(self, names: dict[str, Any], scores: Array, rows: Array) -> dict[int, str]:
        size, failures = len(rows), self._failures()
        for name, formula in self.late.items():
            names[name] = formula.value(names, size, failures)
        for column, (formula, sign, _) in enumerate(self.objectives, self.first_column):
            fitness = np.ascontiguousarray(formula.numbers(names, size, failures))
            kernels.ranking.enter_costs(scores, rows, column, fitness, sign)
        return _rank_last(scores, rows, failures) if failures else {}

    def _failures(self) -> Failures | None:
        return {} if self.skips else None


def _rank_last(scores: Array, rows: Array, failures: Failures) -> dict[int, str]:
    scores[rows[list(failures)], VIOLATION] = np.inf
    return {int(rows[position]): problem.message for position, problem in failures.items()}


def _needed(
    defined: dict[str, mlw.Formula], users: Iterable[mlw.Formula]
) -> dict[str, mlw.Formula]:
    """The definitions that the formulas rest on, in their written order."""
    used = {name for formula in users for name in formula.uses}
    for name in reversed(defined):
        if name in used:
            used |= defined[name].uses
    return {name: formula for name, formula in defined.items() if name in used}
