"""Survival and NSGA-II's sorting, against naive references."""

import math

import numpy as np
import pytest
from hypothesis import given, strategies as st

from mlw_ga.kernels import pareto, ranking
from mlw_ga.population import COST, FINGERPRINT, OBJECTIVES, VIOLATION

seeds, sizes = st.integers(0, 2**32), st.integers(1, 60)


def random_marks(seed, size, objectives=0):
    rng = np.random.default_rng(seed)
    scores = rng.integers(-3, 4, (size, OBJECTIVES + objectives)).astype(float)
    scores[:, FINGERPRINT] = rng.integers(size, size=size) * 1024
    scores[:, VIOLATION] = rng.choice([0, 0, 0, 0, 1e-9, 2, math.inf], size)
    return scores


def standing(row):
    return row[VIOLATION], 0 if row[VIOLATION] else row[COST]


@given(seeds, sizes)
def test_survivors_are_distinct_then_feasible_then_fit_then_early(seed, size):
    scores = random_marks(seed, size)
    keys = [(row[0] in scores[:n, FINGERPRINT], *standing(row)) for n, row in enumerate(scores)]
    assert ranking.best_first(scores).tolist() == sorted(range(size), key=keys.__getitem__)


@given(seeds, sizes, st.booleans())
def test_scores_keep_the_order_of_constraints_then_fitness(seed, size, maximising):
    scores = random_marks(seed, size)
    merits = ranking.selection_scores(scores, maximising)
    assert np.isfinite(merits).all()
    for a, b in zip(range(size), range(1, size), strict=False):
        assert (merits[a] > merits[b]) == (standing(scores[a]) < standing(scores[b]))


@given(seeds, sizes, st.integers(2, 4))
def test_fronts_match_peeling(seed, size, objectives):
    scores = random_marks(seed, size, objectives)
    pareto.set_costs(scores)
    left, front, points = set(np.flatnonzero(scores[:, VIOLATION] == 0)), 0, scores[:, OBJECTIVES:]
    while left:
        beaten = {
            a
            for a in left
            for b in left
            if all(points[b] <= points[a]) and any(points[b] < points[a])
        }
        assert {int(scores[row, COST]) for row in left - beaten} == {front}
        left, front = beaten, front + 1


def test_crowding_distance():
    scores = np.zeros((5, OBJECTIVES + 2))
    scores[:, OBJECTIVES:] = [[1, 6], [0, 10], [4, 0], [3, 5], [1, 6]]
    pareto.set_costs(scores)
    distances = np.array([3 / 4 + 5 / 10, math.inf, math.inf, 3 / 4 + 6 / 10])
    assert scores[:4, COST] == pytest.approx(1 / (2 + distances))
    assert scores[:4, COST].max() < scores[4, COST] < 1
