"""Retrieve, reuse and revise, for a batch of queries that do not depend on each other."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_cbr.library import ROUNDING, Found, Library
from mlw_cbr.options import Retain, Retrieve, Reuse, Revise, formulas_of
from mlw_cbr.queries import Queries
from mlw_cbr.reuse import Proposal, adapted, is_whole
from mlw_cbr.revise import Revision


@dataclass(frozen=True)
class Method:
    """How a reasoner goes from cases to answers."""

    targets: tuple[mlw.Variable, ...]
    retrieve: Retrieve
    reuse: Reuse
    revise: Revise | None
    retain: Retain | None
    costs: dict[str, dict[Any, float]]
    """By target, the price of missing each class."""
    weights: Array | None
    """Of each row of `data`, where they are not all 1."""

    @property
    def target_names(self) -> list[str]:
        return [target.name for target in self.targets]

    @property
    def formulas(self) -> list[mlw.Formula]:
        return formulas_of(self.retrieve, self.reuse, self.revise)

    @cached_property
    def filters(self) -> list[mlw.Formula]:
        return self.retrieve.where.conjuncts() if self.retrieve.where else []

    @property
    def merge_above(self) -> float:
        return (self.retain or Retain()).merge_above

    @property
    def learns(self) -> bool:
        """Only tested solutions are learned."""
        return bool(self.retain and self.revise)

    def nearest(self, library: Library, queries: Queries, barred: Array | None = None) -> Found:
        return library.search(queries, self.retrieve.k, self.filters, barred=barred)


class Cycle:
    """Each step is computed when it is first read. `nearest` is before `at_least` applies."""

    def __init__(
        self, method: Method, library: Library, queries: Queries, nearest: Found, recorded: int = 0
    ) -> None:
        self.method = method
        self.library = library
        self.queries = queries
        self.nearest = nearest
        self.retrieved = nearest.at_least(method.retrieve.at_least)
        self.revision = Revision(method.revise, queries, recorded) if method.revise else None

    @cached_property
    def cases(self) -> tuple[mlw.Table, Array]:
        """A table that has the retrieved cases, and the row of each."""
        return self.library.locate(self.retrieved.positions)

    @cached_property
    def candidates(self) -> Proposal:
        """Every case that may be used, adapted."""
        method = self.method
        used = np.s_[:, : 1 if method.reuse.combine == "best" and not method.revise else None]
        cases, rows = self.cases[0], self.cases[1][used]
        weights = self.retrieved.similarities[used]
        table, rows = adapted(method.reuse.adapt, method.target_names, cases, rows, self.queries)
        if table is not cases:
            weights = weights * is_whole(table)[rows]
        if method.weights is not None:
            numbers = self.library.numbers(self.retrieved.positions[used])
            weights = weights * np.append(method.weights, 1)[numbers.clip(0, len(method.weights))]
        return Proposal(table, rows, weights, method.costs)

    @cached_property
    def proposal(self) -> Proposal:
        each = self.candidates
        if self.method.reuse.combine == "best":
            return Proposal(each.table, each.rows[:, :1], each.weights[:, :1], each.costs)
        if not (self.method.learns and self.library.places):
            return each
        # A mean would move each time that its own answer joined it, and conflict with that answer.
        repeats = self._repeats() & (each.weights > 0)
        is_latest = repeats & (repeats[:, ::-1].cumsum(axis=1)[:, ::-1] == 1)
        is_used = is_latest | ~repeats.any(axis=1, keepdims=True)
        return Proposal(each.table, each.rows, each.weights * is_used, each.costs)

    def _repeats(self) -> Array:
        """Which retrieved cases were learned for just their query: equal, with the same gaps."""
        library, (cases, rows) = self.library, self.cases
        repeats: Array = self.retrieved.similarities >= 1 - ROUNDING
        if repeats.any():
            repeats &= library.numbers(self.retrieved.positions) >= len(library.data)
            stated = Queries(cases, rows.ravel()).weights(library.attributes).reshape(rows.shape)
            repeats &= stated == self.queries.weights(library.attributes)[:, None]
        return repeats

    @cached_property
    def proposed(self) -> mlw.Table:
        return mlw.Table({t.name: self.proposal.column(t) for t in self.method.targets})

    @cached_property
    def solutions(self) -> mlw.Table:
        if not self.revision:
            return self.proposed
        is_best_tried = np.count_nonzero(self.proposal.weights[:, 1:], axis=1) == 0
        return self.revision.run(self.proposed, self.candidates, is_best_tried)

    @cached_property
    def is_solved(self) -> Array:
        return is_whole(self.solutions)

    @cached_property
    def statuses(self) -> Array:
        statuses = np.full(len(self.queries), "proposed", object)
        is_solved = self.is_solved
        if self.revision:
            statuses[:] = "repaired"
            statuses[(self.revision.tests == 1) & self.proposal.exists] = "confirmed"
        statuses[~is_solved] = "rejected"
        statuses[self.retrieved.positions[:, 0] < 0] = "no_match"
        return statuses

    def encoded(self) -> Array | list[Array]:
        """The solutions as `Model.predict` gives them."""
        targets = self.method.targets
        if self.revision:
            arrays = [target.encode(self.solutions) for target in targets]
            arrays = [np.maximum(a, -1) if a.dtype.kind == "i" else a for a in arrays]
        else:
            arrays = [self.proposal.encoded(target) for target in targets]
        return arrays if len(arrays) > 1 else arrays[0]

    def chances(self) -> Array | None:
        """A revised solution is not the vote's, so it has none."""
        target, *others = self.method.targets
        if self.revision or others or not target.categorical:
            return None
        return self.proposal.chances(target)
