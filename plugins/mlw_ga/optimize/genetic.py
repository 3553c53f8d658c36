"""The search of `ga` as a method."""

import math

import numpy as np

from mlw_ga.block import Ga
from mlw_ga.evolution import Evolution
from mlw_ga.optimize.search import Search
from mlw_ga.problem import ProblemOptions

_MOST_DOUBLINGS = 4


def run(search: Search, effort: int, rng: np.random.Generator) -> None:
    stated = {name: getattr(search.problem, name) for name in ProblemOptions.model_fields}
    size = min(100 * 2 ** min(effort, _MOST_DOUBLINGS), max(4, search.evaluations_left / 10))
    size = max([int(size), *map(len, search.problem.initial.values())])
    evolution = Evolution(
        Ga.model_construct(**stated, population=size), search.context, search.scorer
    )
    islands, record, waited = evolution.found(rng), (math.inf, math.inf), 0
    for _ in range(1000 * (effort + 1)):
        evolution.advance(islands)
        standing = evolution.census(islands[0])[:2]
        record, waited = min(record, standing), 0 if standing < record else waited + 1
        if waited > 50:
            return
