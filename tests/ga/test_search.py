"""The `ga` block, as its users run it."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from support import PENGUINS

import mlflowlang as mlw

ONES = "genes { b = bits(30) }, maximize = sum(b)"
GOLDBERG = """
genes { s = bits(5) }, maximize = decimal(s) ^ 2, population = 4, elite = 0
initial { s = ["01101", "11000", "01000", "10011"] }
select = roulette(), crossover = one_point(rate = 1), mutate = flip(rate = 0.05)
"""


def search(options, prelude="", **keywords):
    return mlw.run_source(f"{prelude}\nga g {{ {options} }}", **keywords)["g"]


def test_every_kind_of_gene_in_one_genome():
    found = search("""
      genes {
        a = bits([2, 2]), b = integer([0, 10], [50, 20]), c = real(-1, 1, size = [1, 2])
        d = real(0, 15, bits = 4, gray = true), e = choice(["x", "y", "z"], size = 2)
        f = permutation(4), h = choice([[4], [8, 8], [1, 2, 3]]), i = choice([{ n = 1 }, { n = 0 }])
      }
      define { off = sum(a != [[1, 0], [0, 1]]) + sum(abs(b - [33, 10])) + sum((c - 0.5) ^ 2) }
      minimize = off + abs(d - 11) + sum(e != ["z", "x"]) + sum(f != [2, 0, 3, 1]) - sum(h) + i.n
      generations = 200""")
    best = mlw.values.to_python(found.best)
    assert best.pop("c") == [pytest.approx([0.5, 0.5], abs=0.01)]
    assert best == {
        "a": [[True, False], [False, True]],
        "b": [33, 10],
        "d": pytest.approx(11),
        "e": ["z", "x"],
        "f": [2, 0, 3, 1],
        "h": [8, 8],
        "i": {"n": 0},
    }
    assert len(found.final) == 100


def test_a_knapsack_against_dynamic_programming():
    value, weight = np.random.default_rng(1).integers(1, 60, (2, 30))
    best = np.zeros(301, int)
    for gain, size in zip(value, weight, strict=True):
        best[size:] = np.maximum(best[size:], best[:-size] + gain)
    options = "genes { t = bits(30) }, maximize = sum(t * k.v), subject_to = sum(t * k.w) <= 300"
    assert (
        search(options, "dataset k {}", data={"k": {"v": value, "w": weight}}).fitness == best[-1]
    )


@pytest.mark.parametrize(
    "goal", ["minimize = sum(b)", "minimize = sum(b) - 99", "maximize = -sum(b)"]
)
def test_roulette_honours_the_direction(goal):
    found = search(f"genes {{ b = bits(12) }}, {goal}, select = roulette(), elite = 0")
    assert not found.best["b"].any()
    by_ones = sorted(found.final.rows(), key=lambda row: row[0].count("1"))
    assert by_ones[0][2] > by_ones[-1][2] > 0


@pytest.mark.parametrize("population", [2, 3, 7])
@pytest.mark.parametrize("scheme", ["", "elite = 1", "replace = 0.1", "elite = 1, replace = 0.5"])
def test_any_population_keeps_its_size(population, scheme):
    found = search(f"{ONES}, population = {population}, {scheme}")
    assert len(found.final) == population
    assert found.fitness == found.best["b"].sum() == found.history["best"].max()
    assert found.history["best"].is_sorted() or scheme == "replace = 0.1"


def test_replace_breeds_only_its_share():
    assert search(f"{ONES}, replace = 0.25, generations = 4").evaluations == 100 + 4 * 25


def test_scoring_the_best_again_gives_its_fitness_exactly():
    formula = "sum(X ^ 2 - 10 * cos(2 * pi * X))"
    run = mlw.run_source(f"""
      ga g {{ genes {{ x = real(-5, 5, size = 30) }}, minimize = {formula.replace("X", "x")} }}
      let again = {formula.replace("X", "g.best.x")}""")
    assert run["again"] == run["g"].fitness


def test_a_space_smaller_than_the_population_is_covered():
    found = search("genes { b = bits(2) }, maximize = decimal(b)")
    assert len(found.final) == 100
    assert set(found.final["genotype"]) == {"00", "01", "10", "11"}


def test_with_nothing_feasible_the_least_violating_is_given():
    run = mlw.run_source("ga g { genes { n = integer(0, 9) }, minimize = n, subject_to = n > 12 }")
    found = run["g"]
    assert not run.ok
    assert (found.feasible, found.fitness, found.best, found.violation) == (
        False,
        None,
        {"n": 9},
        3,
    )


@pytest.mark.parametrize("objective", ["sqrt(5 - n)", "1 / n", "-log(n)"])
def test_nan_and_infinity_are_counted_and_never_best(objective):
    run = mlw.run_source(f"ga g {{ genes {{ n = integer(0, 9) }}, maximize = {objective} }}")
    assert math.isfinite(run["g"].fitness)
    assert run["g"].best == {"n": 0 if "sqrt" in objective else 1}
    assert run["g"].invalid > 0
    assert f"{run['g'].invalid:,} of" in run.diagnostics[0].message


@pytest.mark.parametrize(
    ("until", "generations"), [("generation >= 150", 150), ("evaluations >= 450", 4), ("true", 0)]
)
def test_until(until, generations):
    found = search(f"{ONES}, until = {until}")
    assert (found.generations, found.stopped_by) == (generations, "until")


def test_until_on_the_best_and_on_a_stall():
    reached = search(f"{ONES}, until = best >= 30")
    assert reached.history["best"][-2] < reached.fitness == 30
    assert (
        search(f"{ONES}, until = best == 30 and stall >= 7").generations == reached.generations + 7
    )


def test_costly_fitness_is_computed_once_for_each_feasible_genome():
    calls = Counter()

    def price(b):
        calls[tuple(b)] += 1
        return b.sum()

    options = """genes { b = bits(7) }, define { p = price(b) }, maximize = p, subject_to = not b[0]
      islands = 3, improve = hill_climb(2), generations = 25"""
    assert search(options, functions={"price": price}).fitness == 6
    assert set(calls.values()) == {1}
    assert not any(genome[0] for genome in calls)


def test_formulas_and_plain_and_batched_functions_search_alike():
    functions = {"plain": np.sum, "whole": mlw.batched(lambda b: b.sum(axis=1))}
    formula, *others = (
        search(ONES.replace("sum", name) + ", generations = 9", functions=functions).history
        for name in ("sum", "plain", "whole")
    )
    assert all(history.equals(formula) for history in others)


@pytest.mark.parametrize(("scheme", "each"), [("", 20), ("elite = 2", 10), ("elite = 0", 10)])
def test_noisy_fitness_forgets_a_lucky_score(scheme, each):
    count = itertools.count()
    options = (
        "genes { b = bits(2) }, maximize = f(b), noisy = true, population = 10, generations = 5"
    )
    found = search(f"{options}, {scheme}", functions={"f": lambda b: 99 * (next(count) == 0)})
    assert (found.fitness, found.evaluations) == (0, 10 + 5 * each)


def test_skipped_failures_are_listed_and_ranked_last():
    options = 'genes { n = integer(0, 9) }, maximize = f(n), subject_to = n != 0, on_error = "skip"'
    found = search(options, functions={"f": lambda n: 10 // (7 - n) if n < 8 else 0})
    assert (found.best, found.invalid, found.failures["n"].to_list()) == ({"n": 6}, 0, [7])
    assert "ZeroDivisionError" in found.failures["error"][0]


def test_tuning_a_learner():
    run = mlw.run_source(f"""{PENGUINS}
      tree t {{ data = penguins, target = "species" }}
      ga g {{
        genes {{ d = integer(1, 3) }}, population = 10, generations = 2
        maximize = evaluate(learner = t(max_depth = d), folds = 3).accuracy
      }}
      let again = evaluate(learner = t(max_depth = g.best.d), folds = 3).accuracy""")
    assert (run["g"].evaluations, run["g"].fitness) == (3, run["again"])


def test_hill_climbing_improves_children():
    plain, climbed = (
        search(f"{ONES}, generations = 1, {more}") for more in ("", "improve = hill_climb(200)")
    )
    assert plain.fitness < climbed.fitness == 30


def test_the_front_matches_enumeration():
    found = search("""genes { b = bits(6) }, subject_to = sum(b) >= 2, islands = 2
      maximize { gain = sum(b * [5, 3, 8, 1, 9, 4]) }
      minimize { cost = sum(b * [2, 7, 4, 1, 8, 3]) }
    """)
    picks = np.array([p for p in itertools.product([0, 1], repeat=6) if sum(p) >= 2])
    points = set(zip(picks @ [5, 3, 8, 1, 9, 4], picks @ [2, 7, 4, 1, 8, 3], strict=True))
    best = {p for p in points if not any(q != p and q[0] >= p[0] and q[1] <= p[1] for q in points)}
    assert set(found.front.select("gain", "cost").rows()) == best
    assert found.front.columns == ["gain", "cost", "b"]


def test_migrants_go_round_the_ring():
    options = """genes { n = integer(0, 9) }, maximize = n, population = 6, islands = 3
      initial { n = [9, 0, 0, 0, 0, 0] }, crossover = uniform(0), mutate = reset(0)
      migrate = ring(every = 2, count = 1), generations = """
    reached = [search(f"{options}{n}").final["fitness"].to_list()[::2] for n in (2, 3, 5)]
    assert reached == [[9, 0, 0], [9, 9, 0], [9, 9, 9]]


def test_the_trace_accounts_for_every_child():
    found = search(f"{GOLDBERG} generations = 20, trace = true")
    assert found.history.equals(search(f"{GOLDBERG} generations = 20").history)
    assert found.steps["expected"][:4].to_list() == pytest.approx(
        [0.58, 1.97, 0.22, 1.23], abs=0.01
    )
    for generation in found.steps.partition_by("generation"):
        old = generation["genotype"]
        for step in generation.to_dicts():
            cut = int(step["cuts"])
            assert step["crossed"] == old[step["parent"]][:cut] + old[step["mate"]][cut:]
            flipped = [str(n) for n in range(5) if step["crossed"][n] != step["child"][n]]
            assert flipped == (step["mutations"] or "").split()
            assert step["child_fitness"] == int(step["child"], 2) ** 2


def test_the_schema_theorem():
    watching = f'{GOLDBERG} watch = ["1****", "01***", "1***0"], generations = 1'
    kept = np.array([0.95, 0.75 * 0.95**2, 0])
    bounds = np.array([2 * 468.5, 2 * 116.5, 576]) / 292.5 * kept
    assert search(watching).schemas["expected"][:3].to_list() == pytest.approx(bounds)
    counts = [search(f"{watching}, seed = {seed}").schemas["count"][3:] for seed in range(100)]
    assert (np.mean(counts, axis=0) > bounds - 0.2).all()


def test_diversity_is_the_mean_distance_from_the_best():
    assert search(f"{GOLDBERG} generations = 0").history["diversity"][0] == (3 + 0 + 1 + 3) / 20


def test_a_third_party_operator():
    class Truncation(mlw.Selection):
        """The better half."""

        def select(self, scores, count, rng):
            return np.resize(scores.argsort()[len(scores) // 2 :], count)

    class Plugin:
        @mlw.hookimpl
        def mlw_register(self, registry):
            registry.operator("truncation", Truncation)

    found = search(f"{ONES}, select = truncation()", plugins=[Plugin()])
    assert found.fitness == 30
    assert Counter(found.final["share"]) == {0: 50, 0.02: 50}


def test_figures():
    run = mlw.run_source(f"""
      ga a {{ {GOLDBERG} watch = ["1****"], generations = 3 }}
      ga b {{ genes {{ x = real(0, 1) }}, minimize {{ p = x, q = 1 - x }} }}""")
    titles = [[figure.title for figure in s.block.figures(s.result)] for s in run.sections]
    assert titles == [
        ["Fitness", "Diversity", "Schema 1****", "Chance of selection in the last population"],
        ["Pareto front", "Diversity"],
    ]


@pytest.mark.parametrize("limit", ["sum(x) <= 20", "sum(x) >= 1980"])
def test_a_tight_limit_on_many_bits_is_met_from_the_start(limit):
    source = f"ga g {{ genes {{ x = bits(2000) }}, maximize = 1, subject_to = [{limit}] }}"
    found = mlw.run_source(source + "\nlet first = g(generations = 0)", only=["first"])["first"]
    assert (found.feasible, found.evaluations) == (True, 100)
