"""Machine code and linear models, against the evaluator and brute force."""

import itertools
import random

import numpy as np
import pytest

import mlflowlang as mlw
from mlw_ga.chains import Chain, Layout
from mlw_ga.formulation import formulation
from mlw_ga.goal import Goal
from mlw_ga.kernels import annealing

DATA = """
let w = [3, 1, 4, 1, 5, 9]
let f = [0.5, -1.25, 2.0, 3.5, 0.25, 1.0]
let d = (range(6)[:, none] * 7 + range(6) * 3) % 11
dataset jobs { rows = [{ hours = h, kind = if h > 3 then "long" else "short" } for h in w] }
let walk(r) = for stop in concat(r, 0) with at = 0, clock = 0, seen = zeros(6) {
  clock = max(clock + d[at, stop], f[stop]) + seen[at]
  seen[stop] = seen[stop] + 1
  at = stop
}
"""
GENES = """p = partition(6, into = 3), o = permutation([0, 0, 1, 2, 3, 5])
  x = integer(0, 5, size = 6), s = subset(6, size = [1, 4]), m = bits([2, 6])
  y = real(-2, 2, size = 6), c = choice(["long", "short"])"""
LISTS = [
    "x",
    "y",
    "o",
    "m[1]",
    "w",
    "f",
    "w[o]",
    "d[x, o]",
    "d[x[0]]",
    "d[:, o[1]]",
    "sum(m, axis = 0)",
    "dot(d, y)",
    "bincount(x, 6, f)",
    "(jobs.kind == c)",
    "(range(6) in s)",
    "[j.hours * y[0] for j in jobs]",
    "min(d[s], axis = 0)",
    "w[x - 6]",
    "dot(y[:2], m)",
    "concat(x[4:], y[:3], 1)",
]
OF_LISTS = [
    "({} + {})",
    "({} * {})",
    "({} - {})",
    "max({}, {})",
    "({} < {})",
    "abs({})",
    "cumsum({})",
    "roll({}, 2)",
    "reverse({})",
    "(if {} > 1 then {} else 2)",
    "({} // 2)",
    "({} % 3)",
    "({} / 4)",
    "floor({})",
    "({}) ^ 2",
    "clip({}, 0, 3)",
    "cummax({} + 0)",
    "sign({})",
    "(if x[0] > 2 then {} else {})",
    "({})[::-1]",
]
NUMBERS = [
    "sum({})",
    "max({})",
    "mean({})",
    "std({})",
    "({})[x[1]]",
    "sum(({})[m[0]])",
    "sum(diff({}))",
    "max(rolling_sum({}, 3))",
    "sum(({})[x[0]:x[1]])",
    "distinct({})",
    "argmax({})",
    "any({} > 2)",
    "sum(v * v for v in {} if v > 0)",
    "violation({} <= 2 or x == 1)",
    "sum(({})[s])",
]
OF_PARTITION = [
    "sum(tour_length(concat(0, r), d) for r in p)",
    "max(sum(walk(r).clock) for r in p)",
    "sum(w[k] * len(p[k]) for k in range(3))",
    "sum(f[r[0]] for r in p if len(r) > 0)",
    "sum(w[i] * y[i] for r in p for i in r[1:])",
    "sum(len(p[k]) * len(p[0]) for k in range(3))",
]


def random_list(rng, depth, leaves=LISTS, forms=OF_LISTS):
    if not depth:
        return rng.choice(leaves)
    parts = [random_list(rng, rng.randrange(depth), leaves, forms) for _ in range(2)]
    return rng.choice(forms).format(*parts)


def problem_of(body):
    caught = []

    class Catch(mlw.Method):
        """Keeps the problem."""

        def run(self, search, effort, rng):
            caught.append(search.problem)

    class Plugin:
        @mlw.hookimpl
        def mlw_register(self, registry):
            registry.operator("catch", Catch)

    mlw.run_source(f"{DATA}\noptimize g {{ {body}\n method = catch() }}", plugins=[Plugin()])
    return caught[0]


@pytest.mark.parametrize("seed", range(30))
def test_compiled_incremental_and_numpy_scores_agree(seed):
    rng = random.Random(seed)
    parts = [rng.choice(NUMBERS).format(random_list(rng, 2)) for _ in range(3)]
    problem = problem_of(f"""genes {{ {GENES} }}
      minimize = {" + ".join(parts)} + {OF_PARTITION[seed % len(OF_PARTITION)]}
      subject_to = [{random_list(rng, 1)} <= 4, [sum(w[r]) <= 8 for r in p]]""")
    program = mlw.backends.machine_code(formulation(problem))
    layout, generator = Layout(program, problem.genes), np.random.default_rng(seed)
    start = {name: gene.sample(1, generator) for name, gene in problem.genes.items()}
    chain = Chain(layout, start, np.full(3, 100.0), seed)
    for _ in range(12):
        chain.advance(25, 1000, (0.5, 0.5))
        genomes = layout.genomes(chain.cells)
        assert not any(gene.fault_in(genomes[n], 1) for n, gene in problem.genes.items())
        names = Goal(problem).values(genomes)
        expected = [problem.minimize.numbers(names, 1)[0]]
        expected += [condition.violation(names, 1)[0] for condition in problem.constraints]
        afresh = program.score(chain.cells, np.zeros_like(chain.work), layout.every_list)
        assert afresh == pytest.approx(expected)
        assert chain.scores[annealing.NOW] == pytest.approx(expected)
    assert not chain.gauges[annealing.REFUSED]


LINEAR_LISTS = [
    "x",
    "b",
    "w[x]",
    "d[x, roll(x, 1)]",
    "f[:3]",
    "(x == 2)",
    "(x * n)",
    "cumsum(x)",
    "(x + n)",
]
OF_LINEAR = [
    "({} + {})",
    "({} - {})",
    "max({}, {})",
    "min({}, {})",
    "abs({})",
    "({} * b)",
    "(2 * {})",
    "reverse({})",
    "(if b then {} else {})",
    "(floor(n / 9) + {})",
    "(x + n >= 9 or b)",
    "(if x + n > 7 then {} else 1)",
]
CONDITIONS = [
    "sum({}) <= 9",
    "any({} >= 3)",
    "{} <= 6 or b",
    "not (b and {} > 2)",
    "if b[0] then max({}) >= 2 else n != 3",
    "sum(x) + n == 11",
    "[v <= 12 for v in {}]",
]


@pytest.mark.parametrize("seed", range(40))
def test_exact_agrees_with_brute_force(seed):
    rng = random.Random(seed)
    lists = [random_list(rng, 2, LINEAR_LISTS, OF_LINEAR) for _ in range(4)]
    aim, summary = rng.choice(["minimize", "maximize"]), rng.choice(["max", "min", "mean"])
    body = f"""genes {{ x = integer(0, 3, size = 3), b = bits(3), n = integer(-2, 14) }}
      {aim} = sum({lists[0]}) - {summary}({lists[1]})
      subject_to = [{", ".join(rng.choice(CONDITIONS).format(part) for part in lists[2:])}]"""
    goal = Goal(problem_of(body))
    every = np.array(list(itertools.product(*[range(4)] * 3, *[range(2)] * 3, range(-2, 15))))
    scores, _ = goal.assess({"x": every[:, :3], "b": every[:, 3:6] == 1, "n": every[:, 6:]})
    costs = scores[scores[:, 1] == 0, 2]
    found = mlw.run_source(f"{DATA}\noptimize g {{ {body}\n method = exact() }}")["g"]
    assert (found.feasible, found.stopped_by) == (bool(len(costs)), "proof")
    if len(costs):
        assert found.optimal
        assert found.fitness == pytest.approx(-goal.objectives[0].sign * costs.min())
