"""Revise: test a solution, repair it, and test it again."""

from typing import NamedTuple

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_cbr.columns import picked, stacked
from mlw_cbr.cycle.options import Revise
from mlw_cbr.cycle.reuse import Proposal, is_whole, rewritten
from mlw_cbr.retrieval.queries import Queries

PASSED, INCOMPLETE = -1, -2


class Attempt(NamedTuple):
    """One test of the solutions of some queries."""

    queries: Array
    alone: Array | None
    """For every query of the batch, the position of the case that is being tried alone."""
    repairs: int
    solutions: mlw.Table
    verdicts: Array
    """The number of the first condition that failed, or `PASSED` or `INCOMPLETE`."""


class Revision:
    """The first `recorded` queries have their attempts kept, for explanations."""

    def __init__(self, options: Revise, queries: Queries, k: int, recorded: int) -> None:
        self._options = options
        self._k = k
        self._queries = queries
        self._recorded = recorded
        self._accepted: list[mlw.Table] = []
        self._rows = np.full(len(queries), -1)
        self.tests = np.zeros(len(queries), np.int64)
        self.attempts: list[Attempt] = []

    def run(self, proposed: mlw.Table, alone: Proposal, tried: Array) -> mlw.Table:
        """The solutions that passed, and gaps for the others. A `tried` case gave `proposed`."""
        self._accepted = [proposed.take([])]
        waiting = np.flatnonzero(is_whole(proposed))
        self._mend(waiting, proposed.take(waiting), None)
        for rank in alone.ranks(self._k):
            if (self._rows >= 0).all():
                break
            positions, rows = alone.ranked(rank)
            if len(
                waiting := np.flatnonzero((rows >= 0) & (positions != tried) & (self._rows < 0))
            ):
                own = {n: alone.table.series(n).gather(rows[waiting]) for n in proposed.columns}
                self._mend(waiting, mlw.Table(own), positions)
        accepted = stacked(self._accepted).frame
        return mlw.Table({column.name: picked(column, self._rows) for column in accepted})

    def _mend(self, waiting: Array, solutions: mlw.Table, alone: Array | None) -> None:
        options = self._options
        for repairs in range(1 + (options.attempts if options.repair else 0)):
            if not len(waiting):
                return
            if repairs:
                solutions = rewritten(solutions, options.repair, self._records(waiting, solutions))
            verdicts = self._test(waiting, solutions)
            if shown := int(np.searchsorted(waiting, self._recorded)):
                head = mlw.Table(solutions.frame.head(shown))
                self.attempts.append(
                    Attempt(waiting[:shown], alone, repairs, head, verdicts[:shown])
                )
            if (passed := verdicts == PASSED).any():
                first = sum(map(len, self._accepted))
                self._rows[waiting[passed]] = first + np.arange(passed.sum())
                self._accepted.append(solutions.take(passed))
                waiting, solutions = waiting[~passed], solutions.take(~passed)

    def _test(self, waiting: Array, solutions: mlw.Table) -> Array:
        """A condition is tried only on solutions that met those before it."""
        self.tests[waiting] += 1
        verdicts = np.where(is_whole(solutions), PASSED, INCOMPLETE)
        records = self._records(waiting, solutions)
        for number, condition in enumerate(self._options.require):
            standing = np.flatnonzero(verdicts == PASSED)
            holds = condition.holds(mlw.values.subset(records, standing), len(standing))
            verdicts[standing[~holds]] = number
        return verdicts

    def _records(self, waiting: Array, solutions: mlw.Table) -> dict[str, mlw.EachRow]:
        each = mlw.EachRow(solutions, np.arange(len(solutions)))
        return {"solution": each, "query": self._queries[waiting].each()}
