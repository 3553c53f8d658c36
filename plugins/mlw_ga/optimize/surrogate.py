"""Bayesian optimisation: a Gaussian process of the results picks each next candidate."""

import math

import numpy as np
from scipy import linalg, optimize, special
from scipy.spatial.distance import cdist
from threadpoolctl import ThreadpoolController

from mlflowlang import Array
from mlw_ga.optimize.cube import Cube
from mlw_ga.optimize.search import Search
from mlw_ga.population import take

_CANDIDATES = 1000
_MOST_POINTS = 300
"""A fit takes time in the cube of this, so a longer search starts afresh from its best."""
_FEWEST_POINTS = 20


def run(search: Search, effort: int, rng: np.random.Generator) -> None:
    cube, blas = Cube(search), ThreadpoolController()
    total = _MOST_POINTS if search.has_budget else _FEWEST_POINTS + 5 * cube.size
    first = int(max(3, min(2 * cube.size + 2, search.evaluations_left / 4)))
    strata = rng.permuted(np.tile(np.arange(first), (cube.size, 1)), axis=1).T
    design = (strata + rng.random(strata.shape)) / first
    points, (violations, costs) = cube.points(search.best), np.array(search.record)[:, None]
    seen, process = set(_keys(cube, points)), _Process(cube.size)
    for step in range(total):
        with blas.limit(limits=1, user_api="blas"):
            if step < first:
                candidates = np.vstack([design[step], rng.random((_CANDIDATES, cube.size))])
                candidates = _allowed(cube, candidates)
            else:
                process.fit(points, _targets(violations, costs), step < 40 or step % 5 == 0)
                candidates = _promising(cube, process, rng)
        is_new = (search.problem.noisy or key not in seen for key in _keys(cube, candidates))
        if (row := next((row for row, new in enumerate(is_new) if new), None)) is None:
            return
        point, violation, cost = cube.score(candidates[[row]])
        seen.update(_keys(cube, point))
        points = np.vstack([points, point])
        violations, costs = np.append(violations, violation), np.append(costs, cost)


def _keys(cube: Cube, points: Array) -> list[str]:
    """Equal for points that formulas cannot tell apart."""
    columns = [cube.genes[n].decode(rows).tolist() for n, rows in cube.genomes(points).items()]
    return [repr(values) for values in zip(*columns, strict=True)]


def _allowed(cube: Cube, points: Array) -> Array:
    """The points as the genes can hold them, without those that a cheap constraint rules out."""
    genomes, scorer = cube.genomes(points), cube.search.scorer
    scorer.equalities.meet(genomes)
    violations = scorer.goal.cheap_violations(genomes)
    return cube.points(take(genomes, np.flatnonzero(violations == violations.min())))


def _promising(cube: Cube, process: "_Process", rng: np.random.Generator) -> Array:
    """Candidates from everywhere, and then ever closer to the most promising; the best first."""
    centres = process.points[process.targets.argsort()[:5]]
    candidates = rng.random((_CANDIDATES, cube.size))
    for radius in (0.15, 0.05, 0.01):
        near = centres[rng.integers(len(centres), size=_CANDIDATES // 2)]
        near = (near + radius * rng.standard_normal(near.shape)).clip(0, 1)
        candidates = _allowed(cube, np.vstack([candidates[:_CANDIDATES], near]))
        candidates = candidates[np.argsort(-process.expected_gain(candidates), kind="stable")]
        centres = candidates[:5]
    return candidates


def _targets(violations: Array, costs: Array) -> Array:
    """Standardised costs. The bad half is compressed, so that outliers do not flatten the rest."""
    is_feasible = violations == 0
    if is_feasible.any():
        targets = np.where(is_feasible, costs, costs[is_feasible].max())
    else:
        targets = violations.argsort().argsort().astype(float)
    middle = np.median(targets)
    targets = (targets - middle) / (middle - targets.min() or targets.std() or 1)
    targets = np.where(targets > 0, np.log1p(abs(targets)), targets)
    return np.asarray((targets - targets.mean()) / (targets.std() or 1))


class _Process:
    """A Matérn 5/2 kernel. The parameters are the logs of each axis's length, signal and noise."""

    def __init__(self, size: int) -> None:
        self.prior = np.array([math.log(0.2 * math.sqrt(size))] * size + [0, -8])
        self.spread = np.array([0.8] * size + [1, 3])
        self.parameters = self.prior

    def fit(self, points: Array, targets: Array, tunes: bool) -> None:
        self.points, self.targets = points, targets
        if tunes:
            bounds = [(-5, 4)] * (len(self.prior) - 1) + [(-13, 0)]
            self.parameters = optimize.minimize(
                self._loss, self.parameters, jac=True, bounds=bounds, options={"maxiter": 20}
            ).x
        self.factor = self._factor(self._kernel(points, self.parameters)[0], self.parameters)
        self.weights = linalg.cho_solve((self.factor, True), targets)

    def expected_gain(self, candidates: Array) -> Array:
        cross = self._kernel(candidates, self.parameters)[0]
        explained = (linalg.solve_triangular(self.factor, cross.T, lower=True) ** 2).sum(axis=0)
        spread = np.sqrt((math.exp(self.parameters[-2]) - explained).clip(1e-12))
        z = (self.targets.min() - cross @ self.weights) / spread
        return np.asarray(spread * (z * special.ndtr(z) + np.exp(-z * z / 2) / math.sqrt(math.tau)))

    def _kernel(self, others: Array, parameters: Array) -> tuple[Array, Array]:
        """The covariances, and the factor that their derivatives by the lengths share."""
        lengths = np.exp(parameters[:-2])
        r = math.sqrt(5) * cdist(others / lengths, self.points / lengths)
        decay = np.exp(parameters[-2] - r)
        return (1 + r + r * r / 3) * decay, 5 / 3 * (1 + r) * decay

    def _factor(self, kernel: Array, parameters: Array) -> Array:
        return np.linalg.cholesky(kernel + math.exp(parameters[-1]) * np.eye(len(kernel)))

    def _loss(self, parameters: Array) -> tuple[float, Array]:
        """The negative log posterior, and its gradient."""
        kernel, slope = self._kernel(self.points, parameters)
        factor = self._factor(kernel, parameters)
        inverse = linalg.cho_solve((factor, True), np.eye(len(kernel)))
        weights = inverse @ self.targets
        residual = (inverse - np.outer(weights, weights)) / 2
        scaled, pull = self.points / np.exp(parameters[:-2]), residual * slope
        by_length = 2 * (pull.sum(axis=0) @ scaled**2 - (scaled * (pull @ scaled)).sum(axis=0))
        by_noise = math.exp(parameters[-1]) * residual.trace()
        off = (parameters - self.prior) / self.spread
        loss = self.targets @ weights / 2 + np.log(factor.diagonal()).sum() + off @ off / 2
        return loss, np.append(by_length, [(residual * kernel).sum(), by_noise]) + off / self.spread
