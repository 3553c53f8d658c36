"""Linear equalities on real genes, which a search meets by moving each candidate onto them."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga.formulation import formulation
from mlw_ga.population import Genomes
from mlw_ga.problem import ProblemOptions

_MOST_STEPS = 40
_MOST_CELLS = 2**22


class Equalities:
    def __init__(self, problem: ProblemOptions) -> None:
        self.names: list[str] = []
        if not problem.subject_to or all(g.coding != "real" for g in problem.genes.values()):
            return
        stated = formulation(problem)
        self.matrix, self.targets = mlw.backends.linear_equalities(stated)
        if len(self.targets):
            reals = {name: u for name, u in stated.unknowns.items() if u.form == "real"}
            self.names = list(reals)
            self.low = np.concatenate([unknown.low for unknown in reals.values()])
            self.high = np.concatenate([unknown.high for unknown in reals.values()])

    def meet(self, genomes: Genomes) -> None:
        """Move each genome, in place, to a point nearby that meets them within its bounds."""
        if not self.names:
            return
        points = np.hstack([genomes[name] for name in self.names])
        rows = max(1, _MOST_CELLS // self.matrix.size)
        for start in range(0, len(points), rows):
            self._project(points[start : start + rows])
        for name in self.names:
            genomes[name][:], points = np.split(points, [genomes[name].shape[1]], axis=1)

    def _project(self, points: Array) -> None:
        """Least-squares steps. A number that a step pushes past its bound is held there."""
        matrix, spans = self.matrix, (self.high - self.low) ** 2
        is_free = np.ones(points.shape, bool)
        for _ in range(_MOST_STEPS):
            misses = self.targets - points @ matrix.T
            rows = np.flatnonzero((abs(misses) > 1e-14 * (abs(points) @ abs(matrix.T))).any(axis=1))
            if not len(rows):
                break
            weighted = matrix * (is_free[rows] * spans)[:, None]
            pulls = np.linalg.pinv(weighted @ matrix.T, hermitian=True) @ misses[rows, :, None]
            moved = points[rows] + (pulls * weighted).sum(axis=1)
            points[rows] = moved.clip(self.low, self.high)
            is_held = moved != points[rows]
            # With nothing newly held, a miss that remains needs the held numbers back.
            is_free[rows] = is_free[rows] & ~is_held | ~is_held.any(axis=1, keepdims=True)
