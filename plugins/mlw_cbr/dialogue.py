"""Conversational retrieval: ask what would tell most about the solution."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlflowlang import Array
from mlw_cbr.columns import conformed, distinct, is_given, raw
from mlw_cbr.cycle.method import Cycle
from mlw_cbr.cycle.options import Reuse, fields_read
from mlw_cbr.cycle.solving import solution_column
from mlw_cbr.model import CaseBase
from mlw_cbr.retrieval.library import merged
from mlw_cbr.retrieval.queries import Queries
from mlw_cbr.retrieval.voters import Search

_PENALTY = 5.0
"""A case that wholly contradicts an answer of average weight is e^5 times less likely."""
_SURE = 0.95
_BANDS = 5
"""Numbers count as this many bands, so that a column does not look telling by being exact."""
_LEAST_GAIN = 1e-6


class Question(NamedTuple):
    attribute: str
    kind: str
    choices: list[Any]
    """The values that cases have, likeliest first; none for a number or a date."""
    gain: float
    """The bits that the answer is expected to tell about the solution."""


class Dialogue:
    """Answer each `question` until it is None, and then read `solution()`."""

    def __init__(self, reasoner: Any, known: Mapping[str, Any]) -> None:
        self._reasoner = reasoner
        model: CaseBase = reasoner.model
        self._model = model
        self._library = model.memory.refresh()
        layers = self._library.layers
        self._cases = (
            layers[0] if len(layers) == 1 and layers[0].gone is None else merged(layers)
        ).segment
        if not len(self._cases):
            raise mlw.Problem("every case has been forgotten, so there is nothing to ask")
        self._labels = np.zeros(len(self._cases), np.int64)
        for target in model.method.targets:
            bands = self._bands(target.name, target.categorical)
            pairs = self._labels * (bands.max() + 1) + bands
            self._labels = np.unique(pairs, return_inverse=True)[1]
        self._losses: dict[str, Array] = {}
        self.answers: dict[str, Any] = {}
        """What has been said so far, with None for "don't know"."""
        self.question: Question | None = None
        """What to ask next; None once the solution is clear, or nothing more would tell."""
        for name, value in known.items():
            self._take(name, value)
        self.question = self._next_question()

    @mlw.user_facing
    def answer(self, value: Any, attribute: str | None = None) -> Question | None:
        """Answer the question, or give or change any `attribute`. Returns the next question."""
        if attribute is None and self.question is None:
            raise mlw.Problem("there is no open question", "name the attribute that this answers")
        self._take(attribute or (self.question.attribute if self.question else ""), value)
        self.question = self._next_question()
        return self.question

    @mlw.user_facing
    def candidates(self, count: int = 5) -> pl.DataFrame:
        """The cases most like the answers so far: `case`, `similarity` and their solutions."""
        found = self._library.search(self._query(), count, self._filters())
        positions = found.positions[found.positions >= 0]
        columns = {"case": self._library.ids(positions)}
        columns["similarity"] = pl.Series(found.similarities[0, : len(positions)])
        table, names = self._library.table(positions), self._model.method.target_names
        shown = {"solution_case" if n == "case" else solution_column(n): n for n in names}
        return pl.DataFrame(columns | {key: table.series(name) for key, name in shown.items()})

    @mlw.user_facing
    def solution(self) -> dict[str, Any] | None:
        """The answers so far, reused and revised, by solution column; None if there is none."""
        cycle = self._cycle()
        return cycle.solutions.frame.row(0, named=True) if cycle.is_solved[0] else None

    @mlw.user_facing
    def accept(self, *, changed_by: str | None = None) -> dict[str, Any]:
        """Retain the answers with the solution. Gives `case`, `retained` and `conflict`."""
        return self.correct({}, changed_by=changed_by)

    @mlw.user_facing
    def correct(
        self, solution: Mapping[str, Any], *, changed_by: str | None = None
    ) -> dict[str, Any]:
        """Retain the answers with these columns of the solution put right."""
        data = self._model.data
        case = {
            name: value
            for name, value in self.answers.items()
            if name in data and value is not None
        }
        case |= self.solution() or {}
        case |= {data.resolve(name): value for name, value in solution.items()}
        # The answers are values of `data` as it is, so they are not to be derived again.
        table = self._reasoner.table_of([case]).labelled("the answers", data.recipe)
        return dict(self._reasoner.retain(table, changed_by=changed_by).row(0, named=True))

    def _take(self, name: str, value: Any) -> None:
        """What can be derived from the answers need not be asked."""
        name = name if name in self._needed() else self._model.data.resolve(name)
        self._note(name, value)
        if self.answers[name] is not None:
            known = mlw.Table({n: [cell] for n, cell in self.answers.items() if cell is not None})
            for derived, column in self._reasoner.following(known, [name]).items():
                self._note(derived, column[0])

    def _note(self, name: str, value: Any) -> None:
        model = self._model
        typed = mlw.data.read_rows([{name: value}], self._reasoner.reading())
        if name in model.data:
            typed = conformed(typed, model.data)
        value = typed.series(name)[0]
        if isinstance(value, float) and np.isinf(value):
            raise mlw.Problem(f'"{name}" cannot be infinite')
        self.answers[name] = value
        self._losses.pop(name, None)
        usual = np.mean([attribute.measure.weight for attribute in model.attributes])
        for attribute in model.attributes:
            if attribute.name == name and value is not None:
                scores = self._cases.scores(attribute, raw(typed, name)[0])
                self._losses[name] = (1 - scores) * attribute.measure.weight / usual

    def _needed(self) -> list[str]:
        """What the formulas read of the query."""
        data, read = self._model.data, fields_read(self._model.method.formulas, "query")
        return [data.resolve(name) if name in data else name for name in read]

    def _query(self) -> Queries:
        cells = dict.fromkeys([*self._model.measures, *self._needed()]) | self.answers
        return self._model.queries(mlw.Table({name: [cell] for name, cell in cells.items()}))

    def _filters(self) -> list[mlw.Formula]:
        """A condition waits until what it reads has been answered."""
        given = self._query().table
        return [
            condition
            for condition in self._model.method.filters
            if all(given.series(name).count() for name in condition.fields_of("query") or ())
        ]

    def _cycle(self) -> Cycle:
        return Cycle(self._model.method, self._cycle_search())

    def _cycle_search(self) -> Search:
        return Search(self._library, self._query(), self._filters())

    def _beliefs(self) -> Array:
        """How likely each case is to be the one, given the answers."""
        losses = sum(self._losses.values(), np.zeros(len(self._cases)))
        for condition in self._filters():
            losses[~self._cases.passes(condition, self._query())] = np.inf
        if np.isinf(losses.min()):
            return np.zeros(len(losses))
        odds = np.exp(-_PENALTY * (losses - losses.min()))
        return np.asarray(odds / odds.sum())

    def _next_question(self) -> Question | None:
        beliefs, method = self._beliefs(), self._model.method
        filtered = fields_read(method.filters, "query")
        needed = [name for name in self._needed() if name not in self.answers]
        for name in needed:
            if name.casefold() in map(str.casefold, filtered):
                return self._question(name, beliefs, 0.0)
        names = sorted(a.name for a in self._model.attributes if a.name not in self.answers)
        if names and beliefs.any() and not self._is_settled(beliefs):
            gains = [round(self._gain(name, beliefs), 12) for name in names]
            if max(gains) > _LEAST_GAIN or not self._losses:
                return self._question(names[int(np.argmax(gains))], beliefs, max(gains))
        return self._question(needed[0], beliefs, 0.0) if needed else None

    def _is_settled(self, beliefs: Array) -> bool:
        """Whether one class is all but sure, and the retrieved cases would elect it.

        A number is never settled: each answer makes it more exact.
        """
        method, chances = self._model.method, np.bincount(self._labels, beliefs)
        if not self._losses or chances.max() < _SURE:
            return False
        if not all(target.categorical for target in method.targets):
            return False
        unadapted = dataclasses.replace(method, reuse=Reuse(combine=method.reuse.combine))
        elected = Cycle(unadapted, self._cycle_search()).proposed
        row = int(self._cases.rows[(self._labels == chances.argmax()).argmax()])
        return all(c[0] == self._cases.table.series(c.name)[row] for c in elected.frame)

    def _gain(self, name: str, beliefs: Array) -> float:
        """Mutual information with the solution, over the cases that have a value, as in C4.5."""
        bands = self._bands(name, self._cases.table.kind(name) in ("text", "boolean"))
        known = bands >= 0
        bands, labels, weights = bands[known], self._labels[known], beliefs[known]
        pairs = bands * (self._labels.max() + 1) + labels
        if pairs.max(initial=0) > 4 * len(pairs):
            pairs = np.unique(pairs, return_inverse=True)[1]
        own, theirs, joint = (_entropy(codes, weights) for codes in (bands, labels, pairs))
        return max(0.0, float(weights.sum() * (own + theirs - joint)))

    def _bands(self, name: str, is_categorical: bool) -> Array:
        """A code for each case; -1 for a gap."""
        table, rows = self._cases.table, self._cases.rows
        if is_categorical:
            return np.asarray(table.codes(name)[0][rows], np.int64)
        kind: mlw.ColumnType = "date" if table.kind(name) == "date" else "number"
        values = mlw.Variable(name, kind).encode(table)[rows]
        given = is_given(values)
        sample = np.sort(values[given])
        edges = np.unique(sample)
        if len(edges) > _BANDS:
            edges = sample[np.arange(1, _BANDS) * len(sample) // _BANDS]
        return np.where(given, np.searchsorted(edges, values), -1)

    def _question(self, name: str, beliefs: Array, gain: float) -> Question:
        table = self._cases.table
        kind = table.kind(name) if name in table else "value"
        if kind not in ("text", "boolean"):
            return Question(name, kind, [], gain)
        codes = self._bands(name, True)
        present = np.unique(codes[codes >= 0])
        chances = np.bincount(codes + 1, beliefs)[present + 1]
        order = present[np.argsort(-chances, kind="stable")]
        return Question(name, kind, distinct(table, name)[order].tolist(), gain)


def _entropy(codes: Array, weights: Array) -> float:
    masses = np.bincount(codes, weights)
    shares = masses[masses > 0] / masses.sum()
    return float(-(shares * np.log2(shares)).sum())
