"""Genetic algorithms against pygmo, pymoo, DEAP and PyGAD, with each one's usual operators."""

import random
import statistics
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

import mlflowlang as mlw
from benchmarks.measuring import Bound, Ratio, Row, best_of, peak_growth

_RASTRIGIN = """
param population = 200
param generations = 500
ga search {
  genes { x = real(-5.12, 5.12, size = 30) }
  minimize = 300 + sum(x ^ 2 - 10 * cos(2 * pi * x))
  population = population
  generations = generations
}
"""
_IN_PYTHON = _RASTRIGIN.replace("300 + sum(x ^ 2 - 10 * cos(2 * pi * x))", "rastrigin(x)")
_KNAPSACK = """
dataset items {}
ga search {
  genes { take = bits(len(items)) }
  maximize = sum(take * items.value)
  subject_to = [sum(take * items.weight) <= sum(items.weight) // 2]
  population = 200
  generations = 200
}
"""
_ZDT1 = """
ga search {
  genes { x = real(0, 1, size = 30) }
  define { g = 1 + 9 * mean(x[1:]) }
  minimize { first = x[0], second = g * (1 - sqrt(x[0] / g)) }
  generations = 250
}
"""


def _over_seeds(work: Callable[[int], Any], seeds: int = 9) -> tuple[float, list[Any]]:
    """A search's quality varies, so it is taken over seeds: the shortest time, and every answer.

    The first run, which loads libraries, is never the shortest.
    """
    runs = [best_of(partial(work, seed), repeats=1, warm=False) for seed in range(seeds)]
    return min(seconds for seconds, _ in runs), [answer for _, answer in runs]


def _search(source: str, seed: int = 0, **keywords: Any) -> Any:
    return mlw.run_source(source, seed=seed, **keywords)["search"]


def _rastrigin(x: Any) -> float:
    x = np.asarray(x)
    return float(300 + np.sum(x * x - 10 * np.cos(2 * np.pi * x)))


def bench_rastrigin() -> Iterator[Row]:
    import pygmo

    def peer(seed: int) -> float:
        population = pygmo.population(pygmo.rastrigin(30), 200, seed=seed)
        return pygmo.algorithm(pygmo.sga(500, seed=seed)).evolve(population).champion_f[0]

    ours, found = _over_seeds(lambda seed: _search(_RASTRIGIN, seed).fitness)
    theirs, peer_found = _over_seeds(peer)
    best, peer_best = statistics.median(found), statistics.median(peer_found)
    quality = f"median minimum {best:.2g} against {peer_best:.2g}"
    work = "GA, Rastrigin 30, 200 × 500"
    yield Ratio(work, "pygmo sga", ours, theirs, 2, quality, best <= peer_best)


def bench_knapsack() -> Iterator[Row]:
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.core.problem import Problem
    from pymoo.operators.crossover.ux import UniformCrossover
    from pymoo.operators.mutation.bitflip import BitflipMutation
    from pymoo.operators.sampling.rnd import BinaryRandomSampling
    from pymoo.optimize import minimize

    value, weight = np.random.default_rng(0).integers(1, 1000, (2, 1000))

    class Knapsack(Problem):
        def _evaluate(self, take: Any, out: dict[str, Any], *_: Any, **__: Any) -> None:
            out["F"], out["G"] = -(take @ value), take @ weight - weight.sum() // 2

    def peer(seed: int) -> float:
        problem = Knapsack(n_var=1000, n_obj=1, n_ieq_constr=1, xl=0, xu=1, vtype=bool)
        algorithm = GA(
            200, BinaryRandomSampling(), crossover=UniformCrossover(), mutation=BitflipMutation()
        )
        return -minimize(problem, algorithm, ("n_gen", 201), seed=seed).F[0]

    data = {"items": {"value": value, "weight": weight}}
    ours, found = _over_seeds(lambda seed: _search(_KNAPSACK, seed, data=data).fitness, 3)
    theirs, peer_found = _over_seeds(peer, 3)
    best, peer_best = statistics.median(found), statistics.median(peer_found)
    quality = f"median value {best:,.0f} against {peer_best:,.0f}"
    work = "GA, knapsack of 1,000 bits, 200 × 200"
    yield Ratio(work, "pymoo", ours, theirs, 30, quality, best >= peer_best)


def bench_nsga2() -> Iterator[Row]:
    import pygmo

    def peer(seed: int) -> Any:
        population = pygmo.population(pygmo.zdt(1, 30), 100, seed=seed)
        return pygmo.algorithm(pygmo.nsga2(250, seed=seed)).evolve(population).get_f()

    def volume(fronts: list[Any]) -> float:
        return statistics.median(pygmo.hypervolume(f).compute([1.1, 1.1]) for f in fronts)

    ours, fronts = _over_seeds(lambda seed: _search(_ZDT1, seed).front)
    theirs, peer_fronts = _over_seeds(peer)
    covered = volume([front.select("first", "second").to_numpy() for front in fronts])
    quality = f"median hypervolume {covered:.4f} against {volume(peer_fronts):.4f}"
    yield Ratio(
        "NSGA-II, ZDT1, 100 × 250", "pygmo nsga2", ours, theirs, 2, quality, covered >= 0.868
    )


@cache
def _deap_individual() -> type:
    from deap import base, creator

    creator.create("Cost", base.Fitness, weights=(-1.0,))
    creator.create("Individual", list, fitness=creator.Cost)
    return creator.Individual


def _deap() -> float:
    from deap import algorithms, base, tools

    random.seed(0)
    toolbox, bounds = base.Toolbox(), {"low": -5.12, "up": 5.12}
    toolbox.register("evaluate", lambda x: (_rastrigin(x),))
    toolbox.register("mate", tools.cxSimulatedBinaryBounded, eta=15, **bounds)
    toolbox.register("mutate", tools.mutPolynomialBounded, eta=20, indpb=1 / 30, **bounds)
    toolbox.register("select", tools.selTournament, tournsize=3)
    individual, best = _deap_individual(), tools.HallOfFame(1)
    population = [individual(random.uniform(-5.12, 5.12) for _ in range(30)) for _ in range(200)]
    algorithms.eaSimple(population, toolbox, 0.9, 0.2, 500, halloffame=best, verbose=False)
    return best[0].fitness.values[0]


def _pygad() -> float:
    import pygad

    search = pygad.GA(
        num_generations=500,
        num_parents_mating=100,
        fitness_func=lambda _, x, __: -_rastrigin(x),
        sol_per_pop=200,
        num_genes=30,
        init_range_low=-5.12,
        init_range_high=5.12,
        mutation_num_genes=1,
        random_seed=0,
        suppress_warnings=True,
    )
    search.run()
    return -search.best_solution()[1]


def bench_python_fitness() -> Iterator[Row]:
    forms = {
        "Python fitness": best_of(
            lambda: _search(_IN_PYTHON, functions={"rastrigin": _rastrigin}).fitness, repeats=2
        ),
        "formula": best_of(lambda: _search(_RASTRIGIN).fitness),
    }
    for name, peer in (("DEAP", _deap), ("PyGAD", _pygad)):
        theirs, peer_best = best_of(peer, repeats=1, warm=False)
        for form, (ours, best) in forms.items():
            quality = f"minimum {best:.2g} against {peer_best:.2g}"
            work = f"GA, Rastrigin 30, 200 × 500, {form}"
            yield Ratio(work, name, ours, theirs, 2, quality, best <= peer_best)


def bench_ga_scaling() -> Iterator[Row]:
    def seconds(population: int) -> float:
        params = {"population": population, "generations": 20}
        return best_of(lambda: _search(_RASTRIGIN, params=params))[0] / population

    note = "time for each individual; 1 is linear"
    yield Bound("GA, 100,000 against 1,000", seconds(100_000) / seconds(1000), 2, note=note)
    run = f"mlw.run_source({_RASTRIGIN!r}, params={{'generations': %d}})"
    growth = peak_growth("import mlflowlang as mlw\n" + run % 500, run % 20_000) / 20_000
    note = "a row of `history` is 40 bytes, and is copied once"
    yield Bound("GA, memory for each generation", growth, 200, " bytes", note)
