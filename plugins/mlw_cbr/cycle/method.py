"""Retrieve, reuse and revise, for a batch of queries that do not depend on each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_cbr.cycle.options import Retain, Retrieve, Reuse, Revise, fields_read, formulas_of
from mlw_cbr.cycle.reuse import Proposal, adapted, is_whole
from mlw_cbr.cycle.revise import Revision
from mlw_cbr.retrieval import voters
from mlw_cbr.retrieval.library import Found, Library
from mlw_cbr.retrieval.queries import Queries
from mlw_cbr.retrieval.voters import Search, Voters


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
    shares_ties: bool = False
    """False in a model of format 1, which still answers as it did: ties go to the earlier case."""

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

    def search(self, library: Library, queries: Queries, barred: Array | None = None) -> Search:
        return Search(library, queries, self.filters, barred)

    def look(self, search: Search) -> Found:
        """One case more than is retrieved, which shows whether the last is tied."""
        return search.best(self.retrieve.k + 1)

    def columns_read(self, search: Search) -> list[str]:
        """The columns of a query on which its answer depends."""
        table = search.queries.table
        records = ["query"] if search.barred is None else ["query", "case"]
        if any(f.fields_of(record) is None for f in self.formulas for record in records):
            return [name for name in table.columns if table.kind(name) != "list"]
        read = [name for record in records for name in fields_read(self.formulas, record)]
        # A case that is barred from its own search takes its solution out of the vote.
        read += [] if search.barred is None else self.target_names
        compared = [attribute.name for attribute in search.library.attributes]
        return [name for name in (*compared, *read) if name in table]


class Cycle:
    """Each step is computed when it is first read. `found` is what `Method.look` gave."""

    def __init__(
        self, method: Method, search: Search, found: Found | None = None, recorded: int = 0
    ) -> None:
        self.method = method
        self.search = search
        self.library, self.queries = search.library, search.queries
        self._found = method.look(search) if found is None else found
        self.revision = method.revise and Revision(
            method.revise, self.queries, method.retrieve.k, recorded
        )

    @cached_property
    def _precedents(self) -> list[Array]:
        method = self.method
        if len(self.library.layers) == 1:
            return [np.empty(0, np.int64)] * 3
        least = max(method.merge_above, method.retrieve.at_least)
        return voters.precedents(
            self.search, self._found, least, method.learns or method.shares_ties
        )

    @cached_property
    def nearest(self) -> Found:
        """The k cases that are shown, before `at_least` applies. A precedent is among them."""
        positions, similarities = (part[:, : self.method.retrieve.k].copy() for part in self._found)
        for query, position, _ in zip(*self._precedents, strict=True):
            if position not in positions[query]:
                positions[query, -1] = position
        return Found(positions, similarities)

    @cached_property
    def retrieved(self) -> Found:
        return self.nearest.at_least(self.method.retrieve.at_least)

    @cached_property
    def _voters(self) -> Voters:
        method, found = self.method, self._found.at_least(self.method.retrieve.at_least)
        k = 1 if method.reuse.combine == "best" and not method.revise else method.retrieve.k
        if not method.shares_ties or method.reuse.combine == "best":
            return voters.first_of(found, k)
        return voters.sharing_ties(self.search, found, k, method.columns_read(self.search))

    @cached_property
    def candidates(self) -> Proposal:
        """Every case that may be used, adapted."""
        return self._adapted(self._voters)

    @cached_property
    def proposal(self) -> Proposal:
        chosen = self._voters
        if self.method.reuse.combine == "best":
            chosen = voters.first_of(self.retrieved, 1)
        if len(self._precedents[0]):
            own = chosen._replace(proxies=chosen.proxies.copy())
            chosen = voters.overruled(own, *self._precedents)
        return self.candidates if chosen is self._voters else self._adapted(chosen)

    def _adapted(self, chosen: Voters) -> Proposal:
        method, (cases, rows) = self.method, self.library.locate(chosen.positions)
        queries = self.queries[chosen.owners]
        table, rows = adapted(method.reuse.adapt, method.target_names, cases, rows, queries)
        weights = chosen.shares if table is cases else chosen.shares * is_whole(table)[rows]
        if method.weights is not None:
            numbers = self.library.numbers(chosen.positions)
            weights = weights * np.append(method.weights, 1)[numbers.clip(0, len(method.weights))]
        by_content = method.targets if method.shares_ties and method.reuse.combine != "best" else ()
        return Proposal(table, rows, chosen._replace(shares=weights), method.costs, by_content)

    @cached_property
    def proposed(self) -> mlw.Table:
        return mlw.Table({t.name: self.proposal.column(t) for t in self.method.targets})

    @cached_property
    def solutions(self) -> mlw.Table:
        if not self.revision:
            return self.proposed
        return self.revision.run(self.proposed, self.candidates, self.proposal.only_cases())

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

    def encoded(self, targets: Sequence[mlw.Variable]) -> list[Array]:
        """The solutions as codes of these targets' classes, or as floats."""
        if not self.revision:
            return [self.proposal.encoded(target) for target in targets]
        arrays = [target.encode(self.solutions) for target in targets]
        return [np.maximum(a, -1) if a.dtype.kind == "i" else a for a in arrays]

    def chances(self, targets: Sequence[mlw.Variable]) -> Array | None:
        """A revised solution is not the vote's, so it has none."""
        if self.revision or len(targets) > 1 or not targets[0].categorical:
            return None
        return self.proposal.chances(targets[0], priced=not self.method.shares_ties)
