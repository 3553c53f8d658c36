"""The full cycle over a table of queries, in order."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlflowlang import Array
from mlw_cbr.columns import Cells, cells_of, plain, stacked
from mlw_cbr.cycle import events, explaining, retain
from mlw_cbr.cycle.method import Cycle, Method
from mlw_cbr.retrieval.library import TIE, Change, Found, Library
from mlw_cbr.retrieval.queries import Queries
from mlw_cbr.store.memory import Memory

FINDINGS = ("similarity", "cases", "similarities", "retained", "status", "conflict")
_BATCH = 2048


def solution_column(target: str) -> str:
    return f"solution_{target}" if target.casefold() in FINDINGS else target


def answer_columns(targets: list[str], learns: bool) -> list[str]:
    return [*map(solution_column, targets), *FINDINGS[: None if learns else -1]]


def query_columns(columns: list[str], answers: list[str]) -> list[str]:
    """A query's own column gives way to an answer's of the same name."""
    taken = {name.casefold() for name in answers}
    names = []
    for own in columns:
        name = own
        while name.casefold() in taken or (name != own and name in columns):
            name = f"input_{name}"
        names.append(name)
    return names


class Answers(NamedTuple):
    """What is known of some queries before anything is retained."""

    answers: mlw.Table
    proposed: mlw.Table
    tests: Array | None
    steps: list[explaining.TraceLine]
    shares: mlw.Table | None


class _Lesson(NamedTuple):
    cycle: Cycle
    offers: dict[int, Cells]
    admitted: retain.Admitted


def _batch_of(cycle: Cycle, first: int, traced: int) -> Answers:
    is_found, count = cycle.retrieved.positions >= 0, len(cycle.queries)
    columns: dict[str, Any] = {solution_column(c.name): c for c in cycle.solutions.frame}
    columns["similarity"] = cycle.nearest.similarities[:, 0].copy()
    columns["cases"] = _lists(cycle.library.ids(cycle.retrieved.positions[is_found]), is_found)
    columns["similarities"] = _lists(pl.Series(cycle.retrieved.similarities[is_found]), is_found)
    columns["retained"] = np.zeros(count, bool)
    columns["status"] = pl.Series(cycle.statuses.tolist(), dtype=pl.String)
    if cycle.method.learns:
        columns["conflict"] = columns["retained"]
    shown = min(max(0, traced - first), count)
    return Answers(
        mlw.Table(columns),
        cycle.proposed,
        cycle.revision.tests if cycle.revision else None,
        explaining.steps(cycle, shown, first),
        mlw.Table(explaining.shares(cycle, shown, first)) if first < traced else None,
    )


def _lists(items: pl.Series, is_found: Array) -> pl.Series:
    """A list for each row, of as many items as it has found."""
    if not len(is_found):
        return pl.Series([], dtype=pl.List(items.dtype))
    places = np.where(is_found, is_found.cumsum().reshape(is_found.shape) - 1, len(items))
    padded = items.extend_constant(None, 1).gather(places.ravel()).reshape(is_found.shape)
    return padded.arr.to_list() if is_found.all() else padded.arr.to_list().list.drop_nulls()


def _independent_batch(
    method: Method, library: Library, queries: Queries, traced: int, rows: slice
) -> Answers:
    asked = queries[rows]
    cycle = Cycle(method, method.search(library, asked), recorded=traced - rows.start)
    return _batch_of(cycle, rows.start, traced)


class Solving:
    """Works on a snapshot of the memory, which changes only in `finish`."""

    def __init__(self, method: Method, memory: Memory, queries: Queries, traced: int) -> None:
        self._method = method
        self._memory = memory
        self._queries = queries
        self._traced = traced
        self._snapshot = self._library = memory.library
        self._answers: list[mlw.Table] = []
        self._shares: list[mlw.Table] = []
        self._changes: list[Change] = []
        self._offers: dict[int, Cells] = {}
        """By query, each tested solution as a case."""
        self.admissions: dict[int, retain.Admission] = {}
        self.steps: list[explaining.TraceLine] = []
        self.done = 0

    def run(self, context: mlw.Context) -> None:
        """Work that retains nothing can be spread over workers, and resumed."""
        learns = self._method.learns and len(self._queries) > 0
        if not learns and (state := context.resumed()):
            self._answers, self._shares = state["answers"], state["shares"]
            self.steps = [explaining.TraceLine(*step) for step in state["steps"]]
            self.done = sum(map(len, self._answers))
        for batch in self._learning() if learns else self._independently(context):
            if context.listening:
                self._announce(batch, context)
            self._answers.append(batch.answers)
            self._shares += [] if batch.shares is None else [batch.shares]
            self.steps += batch.steps
            self.done += len(batch.answers)
            state = None if learns else self._state
            if context.step(self.done, len(self._queries), "queries", state=state):
                return

    def _state(self) -> dict[str, Any]:
        steps = [list(step) for step in self.steps]
        return {"answers": [stacked(self._answers)], "shares": self._shares, "steps": steps}

    def _independently(self, context: mlw.Context) -> Iterator[Answers]:
        count = len(self._queries)
        work = partial(_independent_batch, self._method, self._library, self._queries, self._traced)
        batches = [slice(at, at + _BATCH) for at in range(self.done, max(1, count), _BATCH)]
        return context.map(work, batches)

    def _learning(self) -> Iterator[Answers]:
        """Queries go in batches within which none would retrieve another, were it retained.

        While nothing new is being learned, a whole window is tried in the hope that this lasts.
        """
        method, size, is_quiet = self._method, retain.FIRST_WINDOW, False
        is_free = not any(f.is_costly for f in method.formulas)
        while (first := self.done) < len(self._queries):
            rows = self._queries.positions[first : first + size]
            window = Queries(self._queries.table.take(rows))
            nearest, lesson = method.look(method.search(self._library, window)), None
            if is_quiet and is_free:
                with suppress(mlw.Problem):  # It may come of a case that is about to be outranked.
                    lesson = self._lesson(window, nearest, len(window))
            if lesson is None or lesson.admitted.changes:
                last = nearest.similarities[:, : method.retrieve.k]
                is_full = last.shape[1] == method.retrieve.k
                limits = np.minimum(last[:, -1] * is_full * (1 - TIE), method.merge_above)
                taken = retain.independent(self._library, window, limits)
                lesson = self._lesson(window, nearest, taken)
            cycle, offers, (self._library, changes, admissions) = lesson
            self._changes += changes
            self._offers |= offers
            self.admissions.update(zip(offers, admissions, strict=True))
            size, is_quiet = retain.next_window(len(cycle.queries)), not changes
            yield _batch_of(cycle, first, self._traced)

    def _lesson(self, window: Queries, nearest: Found, count: int) -> _Lesson:
        """What the first queries of the window would teach."""
        method, library = self._method, self._library
        nearest = Found(nearest.positions[:count], nearest.similarities[:count])
        cycle = Cycle(
            method, method.search(library, window[:count]), nearest, self._traced - self.done
        )
        solved = np.flatnonzero(cycle.is_solved)
        solutions = cycle.solutions.take(solved).frame.to_dict()
        cases = cells_of(window.table.take(solved).with_columns(solutions), library.data)
        offers = dict(zip((self.done + solved).tolist(), cases, strict=True))
        return _Lesson(cycle, offers, retain.admit_batch(method, library, cases, told=False))

    def _announce(self, batch: Answers, context: mlw.Context) -> None:
        names = self._method.target_names
        answers, proposed = batch.answers.frame.to_dicts(), batch.proposed.frame.to_dicts()
        for row, answer in enumerate(answers):
            query = self.done + row
            context.emit(events.Retrieved(query, answer["cases"], answer["similarities"]))
            if answer["cases"]:
                context.emit(events.Reused(query, _plain(proposed[row])))
            if answer["cases"] and batch.tests is not None:
                solution = _plain({name: answer[solution_column(name)] for name in names})
                context.emit(
                    events.Revised(query, answer["status"], int(batch.tests[row]), solution)
                )

    def finish(self, context: mlw.Context, asked: mlw.Table) -> pl.DataFrame:
        """Store what was learned, and give the answers beside the queries as they were `asked`."""
        answers, renamed = stacked(self._answers).frame, dict[Any, Any]()
        if self._changes:
            self._memory.edit(partial(self._commit, renamed))
        if renamed:
            cases = pl.col("cases").list.eval(pl.element().replace(renamed))
            answers = answers.with_columns(cases)
        if self.admissions:
            flags = np.zeros((2, len(answers)), bool)
            flags[:, list(self.admissions)] = np.array([a[1:] for a in self.admissions.values()]).T
            answers = answers.with_columns(retained=flags[0], conflict=flags[1])
        for query, admission in self.admissions.items():
            context.emit(events.Retained(query, *admission))
            if query < self._traced:
                solution = {name: self._offers[query][name] for name in self._method.target_names}
                self.steps.append(explaining.retention(query, admission, solution))
        names = query_columns(asked.columns, answers.columns)
        own = asked.frame.head(self.done).rename(dict(zip(asked.columns, names, strict=True)))
        return own.hstack(answers)

    def _commit(self, renamed: dict[Any, Any], latest: Library) -> tuple[Library, list[Change]]:
        if latest is self._snapshot:
            return self._library, self._changes
        # Others have written since the snapshot, perhaps the same cases.
        admitted = retain.admit(self._method, latest, list(self._offers.values()), told=False)
        for query, admission in zip(self._offers, admitted.admissions, strict=True):
            if self.admissions[query].retained:
                renamed[self.admissions[query].case] = admission.case
            self.admissions[query] = admission
        return admitted.library, admitted.changes

    def shares(self) -> pl.DataFrame:
        return stacked(self._shares).frame


def _plain(solution: dict[str, Any]) -> dict[str, Any]:
    return {name: plain(value) for name, value in solution.items()}
