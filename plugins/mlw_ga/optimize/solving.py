"""Chooses the methods, gives them turns, and makes the result."""

import math
import re
from contextlib import suppress
from functools import partial

import numpy as np

import mlflowlang as mlw
from mlw_ga import answers
from mlw_ga.optimize.methods import METHODS, Anneal, Cma, Differential, Exact, Genetic, Surrogate
from mlw_ga.optimize.options import OptimizeOptions
from mlw_ga.optimize.search import Over, Search

_IDLE_ROUNDS = 2
_MOST_FOR_SURROGATE = 30
"""Beyond so many numbers, or `_MOST_MODELLED` evaluations, a model of the results does not pay."""
_MOST_MODELLED = 500
_MOST_FOR_CMA = 400
_LONGEST_PROVED_ORDER = 12
"""A longer order is given to `exact` only if its model is a plain assignment."""


def solve(problem: OptimizeOptions, context: mlw.Context) -> mlw.Result:
    search = Search(problem, context)
    if state := context.resumed():
        search.restore(state)
    with suppress(Over):
        if not search.best:
            _start(search)
        methods = problem.methods
        if not methods:
            methods, reason = _choice(search)
            context.note(f"chose {' and '.join(map(_name, methods))}, since {reason}")
        _take_turns(search, methods)
    return _result(search)


def _choice(search: Search) -> tuple[list[mlw.Method], str]:
    problem, genes = search.problem, search.genes.values()
    codings, length = {gene.coding for gene in genes}, sum(gene.length for gene in genes)
    is_small = length <= _MOST_FOR_SURROGATE and "permutation" not in codings
    if search.scorer.is_costly and is_small and _expected_evaluations(search) <= _MOST_MODELLED:
        return [Surrogate()], "each evaluation calls a block or a Python function"
    methods: list[mlw.Method]
    if codings == {"real"} and length <= _MOST_FOR_CMA:
        methods = [Differential(), Cma()] if problem.subject_to else [Cma(), Differential()]
        reason = "the genes are real numbers"
    elif codings == {"real"} or search.scorer.equalities.names:
        methods, reason = [Differential()], "there are many real genes, or equalities on them"
    elif isinstance(slow := search.program, mlw.Problem):
        methods, reason = [Anneal(), Genetic()], f"the formulas run uncompiled: {slow.message}"
    else:
        methods, reason = [Anneal()], "the genes are discrete or mixed"
    if problem.noisy or search.scorer.is_costly or isinstance(model := search.linear, mlw.Problem):
        return methods, reason
    is_long_order = "permutation" in codings and length > _LONGEST_PROVED_ORDER
    if is_long_order and len(model.costs) > length * (length + 1):
        return methods, reason
    return [Exact(), *methods], "the formulas can be made linear"


def _expected_evaluations(search: Search) -> float:
    """How many the budgets allow; 0 without any."""
    expected = search.scorer.limit or math.inf
    if seconds := search.problem.seconds:
        # A model takes time of its own, so it needs evaluations that are much slower than it.
        pace = (seconds - search.seconds_left) / search.scorer.evaluations
        expected = min(expected, seconds / pace / 4 if pace > 0.005 else math.inf)
    return expected if search.has_budget else 0


def _take_turns(search: Search, methods: list[mlw.Method]) -> None:
    search.is_alone = len(methods) == 1
    while True:
        effort, place = divmod(search.turn, len(methods))
        method, (violation, cost), done = methods[place], search.record, search.scorer.evaluations
        search.method, search.is_built_in = _name(method), type(method) in METHODS.values()
        search.begin_turn()
        method.run(search, effort, np.random.default_rng([search.context.seed, 1, search.turn]))
        search.step()
        has_helped = search.record[0] < violation * (1 - 1e-6) or (
            not violation and search.record[1] < cost - 1e-7 * abs(cost) - 1e-12
        )
        is_busy = search.has_budget and search.scorer.evaluations > done
        search.idle = 0 if has_helped or is_busy else search.idle + 1
        search.turn += 1
        if search.idle >= _IDLE_ROUNDS * len(methods):
            search.stop("stall")


def _start(search: Search) -> None:
    """Score the initial values, or one random candidate, so that there is always an answer."""
    initial, rng = search.problem.initial, np.random.default_rng([search.context.seed, 0])
    count = max([1, *map(len, initial.values())])
    genomes = {name: gene.sample(count, rng) for name, gene in search.genes.items()}
    for name, values in initial.items():
        for row, value in enumerate(values):
            genomes[name][row] = search.genes[name].encode(value)
    search.method = "initial" if initial else "random"
    search.score(genomes)


def _name(method: mlw.Method) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "_", type(method).__name__).lower()


def _result(search: Search) -> mlw.Result:
    problem, (violation, cost) = search.problem, search.record
    answers.report_unscored(problem, search.scorer, violation)
    best = search.scorer.goal.values(search.best)
    columns = zip(*search.history, strict=True)
    history = dict(zip(("evaluations", "best", "violation", "method"), columns, strict=True))
    bound = cost if search.is_optimal else search.bound
    # An answer that beats the bound shows that the solver's tolerances misled it.
    has_bound = math.isfinite(bound) and bool(violation or bound <= cost)
    outputs = {
        "best": best,
        "fitness": None if violation else search.fitness(cost),
        "feasible": not violation,
        "violation": violation,
        **answers.details(problem, best, not violation, search.context),
        "history": partial(mlw.Table, {name: list(cells) for name, cells in history.items()}),
        "evaluations": search.scorer.evaluations,
        "stopped_by": search.stopped_by,
        "method": search.history[-1][3],
        "optimal": search.is_optimal,
        "bound": search.fitness(bound) if has_bound else None,
    }
    found = "nothing feasible was found"
    if search.bound == math.inf:
        found = "it is proved that nothing is feasible"
    unmet = f"{found}; `best` is the least violating, and `constraints` says what it breaks"
    return mlw.Result(outputs, unmet=unmet if violation else None)
