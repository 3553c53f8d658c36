"""Differential evolution that learns its rates from its successes (SHADE)."""

import math

import numpy as np

from mlflowlang import Array
from mlw_ga.optimize.cube import Cube
from mlw_ga.optimize.search import Search

_MEMORY = 6
_ELITE_SHARE = 0.15
_MOST_DOUBLINGS = 4


def run(search: Search, effort: int, rng: np.random.Generator) -> None:
    cube = Cube(search)
    size = min(20 + 5 * cube.size, 150) * 2 ** min(effort, _MOST_DOUBLINGS)
    size = int(max(8, min(size, search.evaluations_left / 40)))
    points = rng.random((size, cube.size))
    if effort == 0:
        points[0] = cube.points(search.best)[0]
    points, violations, costs = cube.score(points)
    archive, rows = points.copy(), np.arange(size)
    memory, successes = np.tile([0.5, 0.8], (_MEMORY, 1)), 0
    record, waited = (math.inf, math.inf), 0
    for _ in range(1000 + 100 * cube.size):
        order = np.lexsort((costs, violations))
        least, cost = violations[order[0]], costs[order[0]]
        waited = 0 if (least, cost) < record else waited + 1
        record = record if waited else (least * (1 - 1e-9), cost - 1e-10 * abs(cost) - 1e-20)
        if waited > 60 + 2 * cube.size:
            return
        centres = memory[rng.integers(_MEMORY, size=size)]
        scales = abs(centres[:, 0] + 0.1 * rng.standard_cauchy(size)).clip(0.05, 1)
        rates = rng.normal(centres[:, 1], 0.1).clip(0, 1)
        elite = order[rng.integers(max(2, int(_ELITE_SHARE * size)), size=size)]
        other = np.concatenate([points, archive])[rng.integers(2 * size, size=size)]
        pull = points[elite] - points + points[(rows + rng.integers(1, size, size)) % size] - other
        is_crossed = rng.random(points.shape) < rates[:, None]
        is_crossed[rows, rng.integers(cube.size, size=size)] = True
        trials = _inside(points + is_crossed * scales[:, None] * pull, points)
        trials, new_violations, new_costs = cube.score(trials)
        is_level = new_violations == violations
        won = (new_violations < violations) | is_level & (new_costs < costs)
        if won.any():
            memory[successes % _MEMORY] = (
                (scales[won] ** 2).sum() / scales[won].sum(),
                rates[won].mean(),
            )
            successes += 1
            archive[rng.integers(size, size=won.sum())] = points[won]
        kept = won | is_level & (new_costs == costs)
        points[kept], violations[kept], costs[kept] = (
            trials[kept],
            new_violations[kept],
            new_costs[kept],
        )


def _inside(trials: Array, parents: Array) -> Array:
    """A number that leaves the cube goes half way from its parent to that face."""
    return np.where(trials < 0, parents / 2, np.where(trials > 1, (parents + 1) / 2, trials))
