"""Genetic algorithms against pygmo."""

from collections.abc import Iterator

import mlflowlang as mlw
from benchmarks.measuring import Ratio, Row, best_of

_RASTRIGIN = """
ga search {
  genes { x = real(-5.12, 5.12, size = 30) }
  minimize = 300 + sum(x ^ 2 - 10 * cos(2 * pi * x))
  population = 200
  generations = 500
}
"""


def bench_rastrigin() -> Iterator[Row]:
    import pygmo

    def peer() -> float:
        population = pygmo.population(pygmo.rastrigin(30), 200, seed=0)
        return pygmo.algorithm(pygmo.sga(500, seed=0)).evolve(population).champion_f[0]

    ours, best = best_of(lambda: mlw.run_source(_RASTRIGIN)["search"].fitness)
    theirs, peer_best = best_of(peer)
    quality = f"minimum {best:.2g} against {peer_best:.2g}"
    yield Ratio(
        "GA, Rastrigin 30, 200 × 500", "pygmo sga", ours, theirs, 2, quality, best <= peer_best
    )
