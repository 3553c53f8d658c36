"""CMA-ES with active covariance updates, and a population that doubles at each restart."""

import math
from collections import deque

import numpy as np
from threadpoolctl import threadpool_limits

from mlflowlang import Array
from mlw_ga.optimize.cube import Cube
from mlw_ga.optimize.search import Search

_FIRST_STEP = 0.2
_MOST_DOUBLINGS = 8
_MARGIN = 0.05
"""How far from a face of the cube the folding of points begins."""


def run(search: Search, effort: int, rng: np.random.Generator) -> None:
    # With several threads, small products are slower and their rounding depends on the cores.
    with threadpool_limits(1, "blas"):
        _descend(search, effort, rng)


def _descend(search: Search, effort: int, rng: np.random.Generator) -> None:
    cube = Cube(search)
    size = (4 + int(3 * math.log(cube.size))) * 2 ** min(effort, _MOST_DOUBLINGS)
    start = rng.uniform(0.2, 0.8, cube.size)
    if effort == 0 and (search.problem.initial or search.turn):
        start = cube.points(search.best)[0]
    strategy = _Strategy(start, size)
    recent: deque[float] = deque(maxlen=10 + 30 * cube.size // size)
    record, waited, patience = (math.inf, math.inf), 0, 120 + 100 * cube.size**1.5 / size
    for _ in range(int(1000 + 1000 * cube.size**2 / math.sqrt(size))):
        inside = _folded(strategy.sample(rng))
        scored, violations, costs = cube.score(inside)
        if scored is not inside:
            # Without a cost for leaving the equalities, the search would drift away from them.
            costs = costs + costs.std() * _standard(((scored - inside) ** 2).sum(axis=1))
        order = np.lexsort((costs, violations))
        strategy.learn(order)
        leader = violations[order[0]], costs[order[0]]
        record, waited = min(record, leader), 0 if leader < record else waited + 1
        recent.append(leader[0] or leader[1])
        is_flat = len(recent) == recent.maxlen and (
            max(recent) - min(recent) <= 1e-12 * abs(recent[0]) + 1e-20
        )
        if is_flat or waited > patience or strategy.is_spent:
            return


def _standard(amounts: Array) -> Array:
    return np.asarray(amounts / (amounts.mean() or 1))


def _folded(points: Array) -> Array:
    """Mirrors space into the cube, smoothly, so that a best point on a face is an ordinary one."""
    if points.min() >= _MARGIN and points.max() <= 1 - _MARGIN:
        return points
    width = 1 + 2 * _MARGIN
    x = width - abs((points + _MARGIN) % (2 * width) - width)
    low, high = x**2 / (4 * _MARGIN), 1 - (width - x) ** 2 / (4 * _MARGIN)
    return np.where(x < 2 * _MARGIN, low, np.where(x > 1, high, x - _MARGIN))


class _Strategy:
    """The search distribution, with the usual default weights and learning rates."""

    def __init__(self, mean: Array, size: int) -> None:
        n = self.n = len(mean)
        self.mean, self.size, self.step, self.age = mean, size, _FIRST_STEP, 0
        raw = math.log((size + 1) / 2) - np.log(np.arange(1, size + 1))
        good, bad = raw[raw > 0], raw[raw <= 0]
        mass = self.mass = good.sum() ** 2 / (good**2).sum()
        self.rank_one = 2 / ((n + 1.3) ** 2 + mass)
        self.rank_mu = min(1 - self.rank_one, 2 * (mass - 1.75 + 1 / mass) / ((n + 2) ** 2 + mass))
        push = min(
            1 + self.rank_one / self.rank_mu,
            1 + 2 * bad.sum() ** 2 / (bad**2).sum() / (mass + 2),
            (1 - self.rank_one - self.rank_mu) / (n * self.rank_mu),
        )
        self.parents = len(good)
        self.weights = np.concatenate([good / good.sum(), push * bad / -bad.sum()])
        self.step_rate = (mass + 2) / (n + mass + 3)
        self.damping = 1 + 2 * max(0, math.sqrt((mass - 1) / (n + 1)) - 1) + self.step_rate
        self.path_rate = (4 + mass / n) / (n + 4 + 2 * mass / n)
        self.expected = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n**2))
        self.step_path, self.path = np.zeros(n), np.zeros(n)
        self.covariance, self.axes, self.scales = np.eye(n), np.eye(n), np.ones(n)
        self.refresh = max(1, int(0.5 / (n * (self.rank_one + self.rank_mu))))

    @property
    def is_spent(self) -> bool:
        longest = self.scales[-1]
        return bool(not 1e-14 < self.step * longest < 1e3 or longest > 1e7 * self.scales[0])

    def sample(self, rng: np.random.Generator) -> Array:
        self.normal = rng.standard_normal((self.size, self.n))
        self.moves = (self.normal * self.scales) @ self.axes.T
        return np.asarray(self.mean + self.step * self.moves)

    def learn(self, order: Array) -> None:
        normal, moves, parents = self.normal[order], self.moves[order], self.parents
        shift = self.weights[:parents] @ moves[:parents]
        self.mean = self.mean + self.step * shift
        self.age += 1
        rate, white = self.step_rate, self.axes @ (self.weights[:parents] @ normal[:parents])
        self.step_path = (1 - rate) * self.step_path + math.sqrt(
            rate * (2 - rate) * self.mass
        ) * white
        length = math.sqrt(self.step_path @ self.step_path) / self.expected
        is_steady = length / math.sqrt(1 - (1 - rate) ** (2 * self.age)) < 1.4 + 2 / (self.n + 1)
        self.step *= math.exp(min(1, rate / self.damping * (length - 1)))
        gain = self.path_rate * (2 - self.path_rate)
        self.path = (1 - self.path_rate) * self.path + is_steady * math.sqrt(
            gain * self.mass
        ) * shift
        weights = self.rank_mu * self.weights
        self.covariance *= 1 - self.rank_one * (1 - (not is_steady) * gain) - weights.sum()
        weights[parents:] *= self.n / (normal[parents:] ** 2).sum(axis=1)
        self.covariance += (moves.T * weights) @ moves + self.rank_one * self.path * self.path[
            :, None
        ]
        if self.age % self.refresh == 0:
            variances, self.axes = np.linalg.eigh(self.covariance)
            self.scales = np.sqrt(variances.clip(1e-300))
