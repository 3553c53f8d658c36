"""What every method shares: budgets, the best answer, history, stopping and checkpoints."""

import math
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga.formulation import formulation
from mlw_ga.kernels import ranking
from mlw_ga.optimize.options import OptimizeOptions
from mlw_ga.population import COST, VIOLATION, Genomes, Population, size_of, take
from mlw_ga.scoring import Scorer

_REPEATS = 4
_SECONDS_OF_WARNING = 0.05


class Over(BaseException):
    """The search has ended. It passes through the method that is running."""


@dataclass(frozen=True)
class Improved(mlw.Event):
    """`optimize` has found a better answer. `best` is None while nothing is feasible."""

    name = "optimize.improved"
    best: float | None
    violation: float
    evaluations: int
    method: str


class Search(mlw.Search):
    def __init__(self, problem: OptimizeOptions, context: mlw.Context) -> None:
        self.problem = problem
        self.context = context
        self.genes = problem.genes
        self.sign = next(iter(problem.objectives.values())).sign
        self.scorer = _Watched(self)
        # The first kernel of a process loads Numba, which must not use up a short budget.
        ranking.count_unscored(np.zeros((1, self.scorer.goal.width)))
        self.started = time.monotonic()
        self.best = {}
        self.record = (math.inf, math.inf)
        """The violation and cost of the best answer."""
        self.history: list[tuple[int, float, float, str]] = []
        self.method = ""
        self.is_built_in = True
        """Whether the running method is this package's, whose genotypes need no check."""
        self.is_alone = False
        """Whether the method that is running is the only one."""
        self.bound = -math.inf
        """No cost can be lower. It is infinite if nothing can be feasible."""
        self.stopped_by: str | None = None
        self.turn = self.idle = 0
        """The attempts that are done, and how many of the latest brought nothing."""
        self._at_start_of_turn: dict[str, Any] | None = None

    @cached_property
    def linear(self) -> "mlw.backends.LinearModel | mlw.Problem":
        """The linear model, or why there is none."""
        try:
            return mlw.backends.linear_model(formulation(self.problem), self._allowance())
        except mlw.backends.Unsupported as reason:
            return reason

    @cached_property
    def program(self) -> "mlw.backends.Program | mlw.Problem":
        """The formulas as machine code, or why they cannot be."""
        try:
            return mlw.backends.machine_code(formulation(self.problem))
        except mlw.backends.Unsupported as reason:
            return reason

    def _allowance(self) -> int:
        """The most operations to spend on a linear model that nobody asked for."""
        return 5_000_000 if self.problem.method else 200_000

    @property
    def has_budget(self) -> bool:
        return bool(self.problem.seconds or self.scorer.limit)

    @property
    def seconds_left(self) -> float:
        return (self.problem.seconds or math.inf) - (time.monotonic() - self.started)

    @property
    def evaluations_left(self) -> float:
        return (self.scorer.limit or math.inf) - self.scorer.evaluations

    @property
    def is_optimal(self) -> bool:
        violation, cost = self.record
        return not violation and abs(cost - self.bound) <= 1e-9 * abs(cost) + 1e-12

    def fitness(self, cost: float) -> float:
        return 0.0 - self.sign * cost

    def score(self, genomes: Genomes) -> tuple[Array, Array]:
        if not self.is_built_in:
            for name, gene in self.genes.items():
                if fault := gene.fault_in(genomes.get(name), size_of(genomes)):
                    raise mlw.Problem(
                        f"`{self.method}` gave a faulty `{name}`: {fault}", at="method"
                    )
        scores = self.scorer.score(genomes).scores
        return scores[:, VIOLATION], scores[:, COST]

    def consider(self, population: Population) -> None:
        scores = population.scores
        row = np.lexsort((scores[:, COST], scores[:, VIOLATION]))[:1]
        violation, cost = scores[row[0], VIOLATION : COST + 1].tolist()
        if self.best and (violation, cost) >= self.record:
            return
        genomes = take(population.genomes, row)
        if self.problem.noisy and self.best:
            if self.evaluations_left < 2 * _REPEATS:
                return
            # The least of many noisy scores is mostly luck, so both are scored afresh.
            self.record, (violation, cost) = map(self.scorer.mean_of, (self.best, genomes))
            if (violation, cost) >= self.record:
                return
        self.best, self.record = genomes, (violation, cost)
        best = math.nan if violation else self.fitness(cost)
        self.history.append((self.scorer.evaluations, best, violation, self.method))
        if self.context.listening:
            shown = None if violation else best
            self.context.emit(Improved(shown, violation, self.scorer.evaluations, self.method))

    def step(self) -> None:
        """Report progress, and end the search if it is time to."""
        problem, done = self.problem, self.scorer.evaluations
        violation, cost = self.record
        note = "nothing feasible yet" if violation else f"best {self.fitness(cost):.6g}"
        is_asked = self.context.step(done, None, "evaluations", note, state=self._state)
        if self.is_optimal:
            self.stop("proof")
        if problem.until and problem.until.holds(self._progress(self.record))[0]:
            self.stop("until")
        if self.evaluations_left <= 0:
            self.stop("evaluations" if done == problem.evaluations else "until")
        if self.seconds_left <= 0:
            self.stop("seconds")
        if is_asked:
            self.stop("request")

    def stop(self, reason: str) -> None:
        self.stopped_by = reason
        raise Over

    def is_about_to_stop(self, record: tuple[float, float]) -> bool:
        """Whether the next step may end it, now or once an answer with this record is scored."""
        until, records = self.problem.until, (self.record, min(self.record, record))
        if self.context.stopping or self.seconds_left < _SECONDS_OF_WARNING:
            return True
        if until and not until.uses.isdisjoint(("stall", "seconds")):
            return True
        return bool(until and any(until.holds(self._progress(each))[0] for each in records))

    def _progress(self, record: tuple[float, float]) -> dict[str, Any]:
        return {
            "best": None if record[0] else self.fitness(record[1]),
            "stall": self.scorer.evaluations - self.history[-1][0],
            "evaluations": self.scorer.evaluations,
            "seconds": time.monotonic() - self.started,
        }

    def begin_turn(self) -> None:
        """A resumed run makes the interrupted attempt again, so methods need save nothing."""
        if self.context.checkpoints and self.problem.is_repeatable():
            self._at_start_of_turn = self._standing()

    def _standing(self) -> dict[str, Any]:
        return {
            "counts": [self.turn, self.idle, list(self.record), self.bound],
            "best": self.best,
            "history": [list(row) for row in self.history],
            "scorer": self.scorer.state(),
        }

    def _state(self) -> dict[str, Any]:
        state = self._at_start_of_turn or self._standing()
        return state | {"seconds": time.monotonic() - self.started}

    def restore(self, state: dict[str, Any]) -> None:
        self.turn, self.idle, record, self.bound = state["counts"]
        self.best, self.record = state["best"], tuple(record)
        self.history = [tuple(row) for row in state["history"]]
        self.scorer.restore(state["scorer"])
        self.started -= state["seconds"]


class _Watched(Scorer):
    """Shows the search every score, and lets it stop between costly ones."""

    def __init__(self, search: Search) -> None:
        super().__init__(search.problem, search.context)
        self.search = search

    def mean_of(self, genomes: Genomes) -> tuple[float, float]:
        scores = super().score(take(genomes, np.zeros(_REPEATS, int))).scores
        return float(scores[:, VIOLATION].max()), float(scores[:, COST].mean())

    def score(self, genomes: Genomes) -> Population:
        size, share = size_of(genomes), self.context.workers
        if self.is_costly and self.search.problem.seconds and size > share:
            rows = np.split(np.arange(size), range(share, size, share))
            parts = [self.score(take(genomes, part)).scores for part in rows]
            return Population(genomes, np.concatenate(parts))
        population = super().score(genomes)
        self.search.consider(population)
        self.search.step()
        return population
