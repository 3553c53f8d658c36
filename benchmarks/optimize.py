"""`optimize` with no `method`, beside the specialist that a user would pick, on generated data."""

import math
import statistics
import time
from collections.abc import Iterator

import numpy as np

import mlflowlang as mlw
from benchmarks.measuring import Bound, Ratio, Row

SECONDS = 10
SEEDS = range(5)
ROUTING = """
optimize plan {
  genes { routes = partition(range(1, len(demand)), into = vans) }
  minimize = sum(tour_length(concat(0, r), legs) for r in routes)
  subject_to = [[sum(demand[r]) <= capacity for r in routes]]
  seconds = limit
}"""
JOB_SHOP = """
optimize plan {
  genes { order = permutation(range(n * m) // m) }
  define {
    schedule = for job in order with done = zeros(n), ready = zeros(n), free = zeros(m) {
      machine = machines[job, done[job]]
      finish = max(ready[job], free[machine]) + hours[job, done[job]]
      done[job] = done[job] + 1
      ready[job] = finish
      free[machine] = finish
    }
  }
  minimize = max(schedule.finish)
  seconds = limit
  until = best <= goal
}"""
HARTMANN_RATES = [
    [10, 3, 17, 3.5, 1.7, 8],
    [0.05, 10, 17, 0.1, 8, 14],
    [3, 3.5, 1.7, 10, 17, 8],
    [17, 8, 0.05, 10, 0.1, 14],
]
HARTMANN_CENTRES = [
    [1312, 1696, 5569, 124, 8283, 5886],
    [2329, 4135, 8307, 3736, 1004, 9991],
    [2348, 1451, 3522, 2883, 3047, 6650],
    [4047, 8828, 8732, 5743, 1091, 381],
]


def _solved(source, seed, **params):
    """The seconds that it takes, parsing and checking included, and the result."""
    declared = "".join(f"param {name} = none\n" for name in params)
    started = time.perf_counter()
    found = mlw.run_source(declared + source, params=params, seed=seed)["plan"]
    return time.perf_counter() - started, found


def _medians(pairs):
    return [statistics.median(column) for column in zip(*pairs, strict=True)]


def bench_routing() -> Iterator[Row]:
    import pyvrp
    from pyvrp.stop import MaxRuntime

    for stops in (100, 1000):
        rng = np.random.default_rng(stops)
        places, demand = rng.integers(1000, size=(stops + 1, 2)), rng.integers(1, 100, stops + 1)
        legs = np.linalg.norm(places[:, None] - places, axis=2).round().astype(int)
        demand[0], capacity = 0, 400
        vans = math.ceil(1.2 * demand.sum() / capacity)
        data = pyvrp.ProblemData(
            locations=[pyvrp.Location(x, y) for x, y in places],
            clients=[pyvrp.Client(n, delivery=[demand[n]]) for n in range(1, stops + 1)],
            depots=[pyvrp.Depot(0)],
            vehicle_types=[pyvrp.VehicleType(vans, capacity=[capacity])],
            distance_matrices=[legs],
            duration_matrices=[0 * legs],
        )
        given = {"legs": legs, "demand": demand, "vans": vans, "capacity": capacity}
        ours, theirs = _medians(
            (
                _solved(ROUTING, seed, limit=SECONDS, **given)[1].fitness or math.inf,
                pyvrp.solve(data, MaxRuntime(SECONDS), seed=seed, display=False).cost(),
            )
            for seed in SEEDS
        )
        note = f"{ours:,.0f} against {theirs:,.0f}; PyVRP uses one core, and we use all"
        work = f"Routing, {stops:,} stops: length above PyVRP's in {SECONDS} s"
        yield Bound(work, 100 * (ours / theirs - 1), 0.3, "%", note)


def _cp_sat(machines, hours, seed, goal):
    from ortools.sat.python import cp_model

    started, model, horizon = time.perf_counter(), cp_model.CpModel(), int(hours.sum())
    last, uses = model.new_int_var(0, horizon, ""), {}
    for route, times in zip(machines.tolist(), hours.tolist(), strict=True):
        ready = 0
        for machine, length in zip(route, times, strict=True):
            model.add((start := model.new_int_var(0, horizon, "")) >= ready)
            uses.setdefault(machine, []).append(
                model.new_fixed_size_interval_var(start, length, "")
            )
            ready = start + length
        model.add(last >= ready)
    for intervals in uses.values():
        model.add_no_overlap(intervals)
    model.minimize(last)

    class AtGoal(cp_model.CpSolverSolutionCallback):
        def on_solution_callback(self):
            if self.objective_value <= goal:
                self.stop_search()

    solver = cp_model.CpSolver()
    solver.parameters.num_workers, solver.parameters.random_seed = 2, seed
    solver.parameters.max_time_in_seconds = SECONDS
    solver.solve(model, AtGoal())
    return time.perf_counter() - started, solver.objective_value


def bench_job_shop() -> Iterator[Row]:
    for n, m in ((10, 10), (50, 20)):
        rng = np.random.default_rng(n)
        machines = rng.permuted(np.tile(np.arange(m), (n, 1)), axis=1)
        hours = rng.integers(1, 100, (n, m))
        goal = _cp_sat(machines, hours, 0, 0)[1]
        given = {"machines": machines, "hours": hours, "n": n, "m": m, "goal": goal}
        runs = [_solved(JOB_SHOP, seed, limit=SECONDS, **given) for seed in SEEDS]
        ours, length = _medians((seconds, found.fitness) for seconds, found in runs)
        theirs, their_length = _medians(_cp_sat(machines, hours, seed, goal) for seed in SEEDS)
        work = f"Job shop, {n} × {m}: time to CP-SAT's best of {SECONDS} s"
        quality = f"{length:.0f} against {their_length:.0f}"
        yield Ratio(work, "CP-SAT", ours, theirs, 2, quality, length <= max(goal, their_length))


def bench_continuous() -> Iterator[Row]:
    import cma

    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(20, 20)))[0]
    scales = 10 ** (6 * np.arange(20) / 19)
    cases = {
        "Rosenbrock, 30": (
            30,
            "sum(100 * (x[1:] - x[:-1] ^ 2) ^ 2 + (1 - x[:-1]) ^ 2)",
            lambda x: np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2),
        ),
        "Rotated ellipsoid, 20": (
            20,
            "sum(scales * dot(turn, x - 1) ^ 2)",
            lambda x: scales @ (turn @ (x - 1)) ** 2,
        ),
    }

    def peer(function, size, seed):
        started, start = time.perf_counter(), np.random.default_rng(seed).uniform(-3, 3, size)
        options = {"bounds": [-5, 5], "ftarget": 1e-8, "seed": seed + 1, "verbose": -9}
        _, strategy = cma.fmin2(function, start, 2, options | {"verb_log": 0}, restarts=5)
        return time.perf_counter() - started, strategy.result.evaluations

    for name, (size, formula, function) in cases.items():
        source = f"""optimize plan {{
          genes {{ x = real(-5, 5, size = {size}) }}, minimize = {formula}, until = best <= 1e-8
        }}"""
        runs = [_solved(source, seed, turn=turn, scales=scales) for seed in SEEDS]
        ours, count, cost = _medians((s, found.evaluations, found.fitness) for s, found in runs)
        theirs, their_count = _medians(peer(function, size, seed) for seed in SEEDS)
        quality = f"{count:,.0f} evaluations against {their_count:,.0f}"
        is_as_good = cost <= 1e-8 and count <= their_count
        yield Ratio(f"{name}: time to 1e-8", "pycma", ours, theirs, 10, quality, is_as_good)


def bench_few_evaluations() -> Iterator[Row]:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)

    def hartmann(x):
        spreads = HARTMANN_RATES * (np.array(x) - 1e-4 * np.array(HARTMANN_CENTRES)) ** 2
        return float(-np.dot([1, 1.2, 3, 3.2], np.exp(-spreads.sum(axis=1))))

    def peer(seed):
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
        study.optimize(lambda t: hartmann([t.suggest_float(str(n), 0, 1) for n in range(6)]), 60)
        return study.best_value

    source = "optimize p { genes { x = real(0, 1, size = 6) }, minimize = f(x), evaluations = 60 }"
    ours, theirs = _medians(
        (mlw.run_source(source, functions={"f": hartmann}, seed=seed)["p"].fitness, peer(seed))
        for seed in SEEDS
    )
    yield Bound("Hartmann 6, best of 60 evaluations", ours, round(theirs, 3), "", "Optuna's TPE")
