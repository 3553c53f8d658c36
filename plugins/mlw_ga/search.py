"""The search from start to stop: its history, events, checkpoints and use of workers."""

import copy
import math
import time
from array import array
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlw_ga.evolution import Census, Evolution
from mlw_ga.options import GaOptions
from mlw_ga.population import Island

HISTORY = ("best", "mean", "worst", "diversity", "violation")
_LONGEST_LEG = 200
"""The most generations that islands spend on workers before they report."""


@dataclass(frozen=True)
class Generation(mlw.Event):
    """A generation has been bred. Fitness is None while nothing is feasible."""

    name = "ga.generation"
    generation: int
    best: float | None
    mean: float | None
    diversity: float
    evaluations: int


class Search:
    def __init__(self, ga: GaOptions, context: mlw.Context) -> None:
        self.ga = ga
        self.context = context
        self.evolution = Evolution(ga, context)
        self.scorer = self.evolution.scorer
        self.sign = next(iter(ga.objectives.values())).sign
        self.limit = ga.generation_limit
        self.rng = context.rng
        self.islands: list[Island] = []
        self.history = array("d")
        self.schemas = array("d")
        self.generation = -1
        self.record = (math.inf, math.inf, 0.0)
        """The least violation and cost so far, and the sum that stands for the front."""
        self.improved_at = 0
        self.stopped_by: str | None = None
        self.started = time.monotonic()

    def run(self) -> None:
        ga, context, evolution = self.ga, self.context, self.evolution
        if state := context.resumed():
            self._restore(state)
        else:
            self.islands = evolution.found(self.rng)
            self._take_stock()
        # Costly fitness is spread call by call, so that the islands share one memory of it.
        is_shared = self.scorer.is_costly or evolution.trace or ga.evaluation_limit
        apart = ga.islands > 1 and context.workers > 1 and not is_shared
        total = None if ga.until and ga.generations is None else self.limit
        while True:
            note, last = self._note() if context.listening else "", bool(self.stopped_by)
            if context.step(
                self.generation, total, "generations", note, state=self._state, last=last
            ):
                break
            if ga.islands > 1 and self.generation and self.generation % ga.migration.every == 0:
                evolution.migrate(self.islands, self.rng)
            if apart:
                self._advance_apart()
            else:
                evolution.advance(self.islands)
                self._take_stock()

    def _advance_apart(self) -> None:
        """Evolve each island on a worker up to the next migration, then go through the reports."""
        every, before = self.ga.migration.every, self.scorer.evaluations
        length = min(every - self.generation % every, self.limit - self.generation, _LONGEST_LEG)
        legs = list(self.context.map(partial(_roam, self.ga, length), self.islands))
        for done, reports in enumerate(zip(*[leg.reports for leg in legs], strict=True), 1):
            self.scorer.evaluations = before + sum(evaluations for _, evaluations in reports)
            self._record([census for census, _ in reports])
            if done < length and (self.stopped_by or self.context.stopping):
                # The islands went too far. They repeat exactly, so go the shorter way again.
                legs = list(self.context.map(partial(_roam, self.ga, done), self.islands))
                break
        self.islands = [leg.island for leg in legs]
        self.scorer.unscored += sum(leg.unscored for leg in legs)

    def _take_stock(self) -> None:
        self._record([self.evolution.census(island) for island in self.islands])

    def _record(self, censuses: list[Census]) -> None:
        self.generation += 1
        census = censuses[0] if len(censuses) == 1 else _combined(censuses)
        standing = (census.violation, census.least, census.front)
        if standing[:2] < self.record[:2] or census.front != self.record[2]:
            self.record, self.improved_at = standing, self.generation
        best = mean = worst = math.nan
        if census.feasible:
            best, worst = self.fitness(census.least), self.fitness(census.greatest)
            mean = self.fitness(census.total / census.feasible)
        self.history.extend((best, mean, worst, census.diversity, census.violation))
        if census.schemas is not None:
            self.schemas.extend(census.schemas.flat)
        if self.ga.until and self.ga.until.holds(self._progress(census))[0]:
            self.stopped_by = "until"
        elif self.generation >= self.limit:
            self.stopped_by = "generations"
        if self.context.listening and self.generation:
            shown = mlw.values.from_python(best), mlw.values.from_python(mean), census.diversity
            self.context.emit(Generation(self.generation, *shown, self.scorer.evaluations))

    def fitness(self, cost: Any) -> Any:
        return 0.0 - self.sign * cost

    def _progress(self, census: Census) -> dict[str, Any]:
        violation, cost = (census.violation, census.least) if self.ga.noisy else self.record[:2]
        return {
            "generation": self.generation,
            "best": None if violation else self.fitness(cost),
            "stall": self.generation - self.improved_at,
            "evaluations": self.scorer.evaluations,
            "seconds": time.monotonic() - self.started,
        }

    def _note(self) -> str:
        violation, cost, _ = self.record
        return "nothing feasible yet" if violation else f"best {self.fitness(cost):.6g}"

    def _state(self) -> dict[str, Any]:
        trace = self.evolution.trace
        return {
            "counts": [self.generation, self.record, self.improved_at, self.stopped_by],
            "seconds": time.monotonic() - self.started,
            "rng": self.rng,
            "islands": [island.state() for island in self.islands],
            "history": np.array(self.history),
            "schemas": np.array(self.schemas),
            "scorer": self.scorer.state(),
            "trace": trace and [trace.generation, trace.columns],
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.generation, self.record, self.improved_at, self.stopped_by = state["counts"]
        self.started -= state["seconds"]
        self.rng = state["rng"]
        self.islands = [Island.restored(island) for island in state["islands"]]
        self.history, self.schemas = array("d", state["history"]), array("d", state["schemas"])
        self.scorer.restore(state["scorer"])
        if trace := self.evolution.trace:
            trace.generation, trace.columns = state["trace"]


@dataclass
class _Leg:
    island: Island
    reports: list[tuple[Census, int]]
    """After each generation, the census and the evaluations so far."""
    unscored: int


def _roam(ga: GaOptions, generations: int, island: Island) -> _Leg:
    evolution, island = Evolution(ga, mlw.current_context()), copy.deepcopy(island)
    reports = []
    for _ in range(generations):
        evolution.advance([island])
        reports.append((evolution.census(island), evolution.scorer.evaluations))
    return _Leg(island, reports, evolution.scorer.unscored)


def _combined(censuses: list[Census]) -> Census:
    violation, least, total, feasible, greatest, diversity, front, schemas = zip(
        *censuses, strict=True
    )
    costs = min(least), sum(total), sum(feasible), max(greatest)
    counts = None if schemas[0] is None else np.sum(schemas, axis=0)
    return Census(min(violation), *costs, sum(diversity) / len(censuses), sum(front), counts)
