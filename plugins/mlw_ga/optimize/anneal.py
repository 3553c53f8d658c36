"""Simulated annealing: on machine code where the formulas compile, and else on the evaluator."""

import math
import time
from operator import methodcaller

import numpy as np

import mlflowlang as mlw
from mlw_ga.chains import Chain, Layout
from mlw_ga.kernels import annealing, moves
from mlw_ga.mutation import default_mutation
from mlw_ga.optimize.search import Search
from mlw_ga.population import pooled, take

_CHAINS = 2
"""In a search that must repeat, whatever the cores."""
_MOVES_PER_POSITION = 2000
_GROWTH = 4
_MOST_TRACKED_MOVES = 20_000_000
_MOST_WORK = 10**9
"""With no budget, attempts stop growing at these moves, or at these moves times positions."""
_LEGS = 40
_LONGEST_LEG = 200_000
_SECONDS_PER_LEG = 0.05
_PATIENCE = 40
_PERIOD = 2000
_SHARES = {moves.PARTITION: (0.05, 0.0003), moves.ORDER: (0.1, 0.003)}
"""The share of uphill moves that are taken, at the start of an attempt and at its end."""
_OTHER_SHARES = (0.1, 0.0005)
_UNCOMPILED_CHAINS = 32


def run(search: Search, effort: int, rng: np.random.Generator) -> None:
    program = search.program
    if not (isinstance(program, mlw.Problem) or search.scorer.equalities.names):
        _compiled(search, Layout(program, dict(search.genes)), effort, rng)
        return
    if isinstance(program, mlw.Problem) and search.problem.method and not effort:
        search.context.note(f"the formulas run uncompiled: {program.message}")
    _uncompiled(search, effort, rng)


def _compiled(search: Search, layout: Layout, effort: int, rng: np.random.Generator) -> None:
    count = search.context.threads if search.problem.seconds else _CHAINS
    spreads, seeds = layout.spreads(rng), rng.integers(2**62, size=count).tolist()
    chains = [Chain(layout, search.best, spreads, seed) for seed in seeds]
    # The kernel is compiled once for each installation, which must not use up this budget.
    started = time.monotonic()
    chains[0].advance(0, 1, _OTHER_SHARES)
    search.started += time.monotonic() - started
    length = sum(gene.length for gene in search.genes.values())
    total = _MOVES_PER_POSITION * length * _GROWTH ** min(effort, 12)
    if not search.has_budget:
        most_moves = _MOST_TRACKED_MOVES if layout.program.remembered else _MOST_WORK // length
        total = min(total, max(most_moves, _MOVES_PER_POSITION * length))
    # An attempt takes all that is left, if that would be too little for a longer one after it.
    if (room := search.evaluations_left // count) < (_GROWTH + 2) * total:
        total = int(room)
    if not total or not chains[0].can_start:
        _uncompiled(search, effort, rng)
        return
    first, last = _SHARES.get(layout.rows[:, moves.FORM].max(), _OTHER_SHARES)
    if layout.rows[:, moves.NEIGHBOURS].any():
        first, last = _SHARES[moves.PARTITION]
    period = max(20, min(_PERIOD, total // 500))
    most = min(_LONGEST_LEG, max(period, total // _LEGS))
    leg, done, progress, pace = period if search.problem.seconds else most, 0, 0.0, 0.0
    is_last, due = False, 0.0
    while progress < 1 and (size := int(min(leg, search.evaluations_left // count))):
        is_last |= bool(pace) and search.seconds_left < (_GROWTH + 2) * (total - done) * pace
        step = size / max(1, total - done)
        if is_last:
            step = size * pace / max(1e-9, 0.99 * search.seconds_left - _SECONDS_PER_LEG)
        end = min(1.0, progress + (1 - progress) * step)
        shares = first * (last / first) ** progress, first * (last / first) ** end
        started = time.monotonic()
        search.context.in_threads(methodcaller("advance", size, period, shares), chains, 100 * size)
        if search.problem.seconds and done:
            latest = (time.monotonic() - started) / size
            leg = max(1, int(min(most, _SECONDS_PER_LEG / latest) / period)) * period
            pace = latest if size > period or leg == period else pace
        done, progress = done + size, end
        search.scorer.evaluations += size * count
        # Against the clock, the evaluator gets only a small share of the time.
        started, record = time.monotonic(), min(chain.record for chain in chains)
        is_going_on = progress < 1 and search.evaluations_left >= count
        may_wait = search.problem.seconds and is_going_on and started < due
        if may_wait and not search.is_about_to_stop(record):
            search.step()
            continue
        if not _confirm(search, chains):
            search.program = mlw.Problem("they meet missing values or very large numbers")
            search.context.note(f"the formulas ran uncompiled, since {search.program.message}")
            _uncompiled(search, effort, rng)
            return
        due = started + _PATIENCE * (time.monotonic() - started)
        search.step()


def _confirm(search: Search, chains: list[Chain]) -> bool:
    """Have the evaluator score a new best, and any candidate that the machine code gave up on.

    That raises the error, if it was one. False if the machine code refused a feasible answer.
    """
    refused = [chain.refused for chain in chains if chain.gauges[annealing.REFUSED]]
    leader = min(chains, key=lambda chain: chain.record)
    found = [leader.best] if leader.record < min(search.record, leader.confirmed) else []
    leader.confirmed = leader.record
    for chain in chains:
        chain.gauges[annealing.REFUSED] = 0
    if not (cells := refused + found):
        return True
    # They were counted as moves.
    search.scorer.evaluations -= len(cells)
    violations, _ = search.score(pooled(list(map(leader.layout.genomes, cells))))
    return bool(violations[: len(refused)].all())


def _uncompiled(search: Search, effort: int, rng: np.random.Generator) -> None:
    """Many chains move at once, since the evaluator is quick only on a batch."""
    genes = search.genes
    count = int(max(1, min(_UNCOMPILED_CHAINS, search.evaluations_left // 500)))
    length = sum(gene.length for gene in genes.values())
    steps = (
        int(
            min(
                (100 + 10 * length) * 2 ** min(effort, 20 if search.has_budget else 2),
                search.evaluations_left / count,
            )
        )
        + 1
    )
    genomes = take(search.best, np.zeros(count, int))
    violations, costs = np.tile(search.record, (count, 1)).T
    mutations = {
        name: default_mutation(gene).among(len(genes), gene) for name, gene in genes.items()
    }
    sizes, seconds = np.zeros(2), search.seconds_left
    for step in range(steps):
        progress = max(step / steps, 1 - search.seconds_left / seconds if seconds < math.inf else 0)
        trials = {name: genotypes.copy() for name, genotypes in genomes.items()}
        for name, mutation in mutations.items():
            mutation.mutate(trials[name], genes[name], rng)
        new_violations, new_costs = search.score(trials)
        # Between feasible candidates the cost decides, and otherwise the violation.
        by_cost = (violations == 0) & (new_violations == 0)
        with np.errstate(invalid="ignore"):
            rises = np.where(by_cost, new_costs - costs, new_violations - violations)
        for kind in (0, 1):
            if len(uphill := rises[(by_cost == kind) & (rises > 0) & (rises < math.inf)]):
                sizes[kind] += (np.median(uphill) - sizes[kind]) * (0.1 if sizes[kind] else 1)
        heat = sizes[by_cost.astype(int)] * 0.2 * 0.03**progress
        taken = ~(rises > heat * rng.exponential(size=count)) & (by_cost | (violations > 0))
        violations[taken], costs[taken] = new_violations[taken], new_costs[taken]
        for name, genotypes in genomes.items():
            genotypes[taken] = trials[name][taken]
