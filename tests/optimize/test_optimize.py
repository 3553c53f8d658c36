"""`optimize` as users meet it."""

import itertools
import math
import random
import signal

import pytest
from support import error_of, errors_of

import mlflowlang as mlw

METHODS = ["anneal", "cma", "differential", "genetic", "surrogate", "exact"]
MIXED = """genes { n = integer(0, 9), on = bits(2), x = real(0, 4) }
  minimize = abs(n - 6) + sum(on) + x, subject_to = [x >= 1]"""
ROUTES = """let d = distances(range(12) * 7 % 11, range(12) * 5 % 13)
optimize o {
  genes { routes = partition(range(1, 12), into = 3) }
  minimize = sum(tour_length(concat(0, r), d) for r in routes)
  subject_to = [[len(r) <= 4 for r in routes]], evaluations = 600_000
}"""


def solved(body, block="optimize", **keywords):
    return mlw.run_source(f"{block} o {{ {body} }}", **keywords)["o"]


@pytest.mark.parametrize("method", METHODS)
def test_each_method_solves_a_mixed_problem(method):
    budget = 60 if method == "surrogate" else 8000
    found = solved(f"{MIXED}, method = {method}(), evaluations = {budget}")
    assert found.fitness == pytest.approx(1, abs=0.1)
    assert (found.method, found.optimal) == (method, method == "exact")
    assert found.evaluations <= budget


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("budget", [1, 2, 7])
def test_a_tiny_budget_is_kept(method, budget):
    body = "genes { n = integer(0, 999, size = 2) }, maximize = sum(n)"
    found = solved(f"{body}, method = {method}(), evaluations = {budget}")
    assert 1 <= found.evaluations <= budget
    assert found.fitness == found.best["n"].sum()


@pytest.mark.parametrize("block", ["ga", "optimize"])
def test_planning_genes(block):
    found = solved(
        """genes {
          order = permutation(["b", "a", "b"]), team = subset([5, 7, 9, 11], size = [1, 3])
          groups = partition([2, 3, 5], into = 2), pair = subset(5, size = 2)
        }
        define { gap = abs(sum(groups[0]) - sum(groups[1])) }
        minimize = gap + abs(sum(team) - 12) + (order[0] != "a") - sum(pair)""",
        block,
    )
    best = mlw.values.to_python(found.best)
    assert (best["order"], best["team"], best["pair"]) == (["a", "b", "b"], [5, 7], [3, 4])
    assert found.values == {"gap": 0}


def test_a_list_of_a_partition_can_be_picked_in_a_comprehension():
    found = solved("""genes { p = partition([2, 3, 5], into = 2) }
      minimize = max(sum(p[k]) / [1, 4][k] for k in range(2))""")
    assert found.fitness == 2


def test_initial_values_of_planning_genes_come_back():
    initial = "p = [[[2], [], [1, 0]]], s = [[1, 3]], n = [20]"
    genes = (
        "p = partition(3, into = 3), s = subset(5, size = [0, 4]), n = integer(1, 99, log = true)"
    )
    found = solved(f"genes {{ {genes} }}, initial {{ {initial} }}, minimize = n, evaluations = 1")
    assert mlw.values.to_python(found.best) == {"p": [[2], [], [1, 0]], "s": [1, 3], "n": 20}


@pytest.mark.parametrize("block", ["ga", "optimize"])
def test_the_broken_rule_is_named(block):
    found = solved(
        """genes { x = integer(0, 3, size = 3) }, minimize = sum(x)
        subject_to { small = x <= 3, large = x >= [1, 5, 4] }""",
        block,
    )
    rows = found.constraints.rows()
    assert rows == [("small", True, 0, 0, ""), ("large", False, 3, 2, "1, 2")]
    assert found.fitness is None


def test_a_partition_that_is_too_small_is_infeasible():
    found = solved("""genes { p = partition(7, into = 2) }, minimize = len(p[0])
      subject_to { room = [len(r) <= 3 for r in p] }""")
    assert (found.feasible, found.optimal, found.violation) == (False, False, 1)


def test_exact_points_at_what_is_not_linear():
    source = "optimize o { genes { x = real(0, 1) }, minimize = x + sin(x), method = exact() }"
    assert "`sin(x)` is not linear" in error_of(source)


def test_a_relaxed_strict_comparison_proves_nothing():
    found = solved("genes { x = real(0, 2) }, maximize = x, subject_to = [x < 1], method = exact()")
    assert found.best["x"] < 1
    assert (found.optimal, found.bound) == (False, 1)


def test_an_index_out_of_range_in_machine_code_is_located():
    (error,) = (
        errors_of("""optimize o { genes { n = integer(0, 50, size = 2) }, initial { n = [[0, 0]] }
      maximize = range(50)[n[0]], method = anneal() }""")
    )
    assert "position 50 is outside" in error.message
    assert error.line == 2


def test_an_objective_that_is_always_missing_is_an_error():
    source = "optimize o { genes { n = integer(1, 5) }, minimize = sqrt(-n) }"
    assert "missing (NaN)" in error_of(source)


def test_what_cannot_be_compiled_still_runs():
    found = solved("genes { p = permutation(5) }, maximize = median(p[:3]) + p[4]")
    assert found.fitness == max(sorted(o[:3])[1] + o[4] for o in itertools.permutations(range(5)))


@pytest.mark.parametrize("block", ["ga", "optimize"])
def test_a_linear_equality_is_met(block):
    found = solved(
        """genes { w = real(0, 0.5, size = 4) }, minimize = sum([1, 2, 4, 4] * w ^ 2)
        subject_to = [sum(w) == 1]""",
        block,
    )
    assert found.fitness == pytest.approx(0.5, abs=1e-5)


def test_ga_follows_an_active_constraint():
    body = "genes { x = real(0, 2), y = real(0, 2) }, maximize = x + 2 * y"
    found = solved(f"{body}, subject_to = [x ^ 2 + y ^ 2 <= 1]", "ga")
    assert found.fitness == pytest.approx(5**0.5, abs=1e-4)


def test_two_opt_keeps_feasible_tours_feasible():
    source = """let d = distances(cos(range(12) * pi / 6), sin(range(12) * pi / 6))
    ga o {
      genes { t = permutation(12) }, minimize = tour_length(t, d), improve = two_opt(d)
      subject_to = [abs(t[0] - t[1]) == 6], generations = 30
    }"""
    assert mlw.run_source(source)["o"].feasible


def test_anneal_improves_the_children_of_a_ga():
    source = """let d = distances(cos(range(30) * pi / 15), sin(range(30) * pi / 15))
    ga o {
      genes { t = permutation(30) }, minimize = tour_length(t, d), improve = anneal()
      population = 6, generations = 2
    }"""
    assert mlw.run_source(source)["o"].fitness == pytest.approx(60 * math.sin(math.pi / 30))


def test_a_noisy_fitness_is_not_its_luckiest_score():
    rng = random.Random(0)
    body = "genes { x = real(-1, 1) }, minimize = f(x), noisy = true, evaluations = 3000"
    found = solved(body, functions={"f": lambda x: x * x + rng.gauss(0, 1)})
    assert found.fitness > -2
    assert found.evaluations == 3000


def test_a_ga_scores_a_partition_as_the_evaluator_does():
    source = ROUTES.replace("optimize o", "ga o").replace(
        "evaluations = 600_000", "generations = 9"
    )
    again = "let length = sum(tour_length(concat(0, r), d) for r in o.best.routes)"
    run = mlw.run_source(f"{source}\n{again}")
    assert run["o"].fitness == pytest.approx(run["length"])
    assert max(map(len, run["o"].best["routes"])) <= 4


def outputs(run):
    found = run["o"]
    return mlw.values.to_python(found.best), found.evaluations, found.history.rows()


def test_a_run_repeats_on_any_cores_and_when_resumed(folder, monkeypatch):
    unbroken, heard = outputs(mlw.run_source(ROUTES)), []

    def interrupt(event):
        heard.extend([event] * (event.name == "optimize.improved"))
        if event.name == "optimize.improved" and len(heard) == 2:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        mlw.run_source(ROUTES, out=folder / "out", on_event=interrupt)
    assert outputs(mlw.run_source(ROUTES, out=folder / "out", resume=True)) == unbroken
    assert outputs(mlw.run_source(ROUTES, jobs=2)) == unbroken
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0}, raising=False)
    assert outputs(mlw.run_source(ROUTES)) == unbroken
