"""Reuse: each retrieved case is adapted to its query, and then they are combined."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlflowlang import Array
from mlw_cbr.columns import conformed, narrowed, picked, raw
from mlw_cbr.retrieval.library import TIE
from mlw_cbr.retrieval.queries import Queries
from mlw_cbr.retrieval.voters import Voters

_MOST_TRIED_ALONE = 64
_WEIGHT_BITS = 40


class Proposal:
    """The solutions of the voters, which are `rows` of `table`, and how they combine.

    Voters are ordered by their solutions in `by_content`, where they are equally similar.
    """

    def __init__(
        self,
        table: mlw.Table,
        rows: Array,
        voters: Voters,
        costs: dict[str, dict[Any, float]],
        by_content: Sequence[mlw.Variable] = (),
    ) -> None:
        order, similarities = np.flatnonzero(voters.shares > 0), voters.similarities
        if by_content:
            fractions, exponents = np.frexp(similarities)
            similarities = np.ldexp(
                np.rint(np.ldexp(fractions, _WEIGHT_BITS)), exponents - _WEIGHT_BITS
            )
            keys = [
                table.codes(t.name)[0] if t.categorical else t.encode(table) for t in by_content
            ]
            keys = [*(key[rows] for key in keys), -similarities, voters.owners]
            order = order[np.lexsort([key[order] for key in keys])]
        self.table, self.costs, self._proxies = table, costs, voters.proxies
        self._rows, self._owners = rows[order], voters.owners[order]
        self._positions = voters.positions[order]
        self._weights = (similarities * voters.shares)[order]
        self._counts = np.bincount(self._owners, minlength=len(self._proxies))
        self._starts = self._counts.cumsum() - self._counts
        self.counts = self._counts[self._proxies]
        """How many cases have a say in each query's answer."""
        self.exists = self.counts > 0

    def ranked(self, rank: int) -> tuple[Array, Array]:
        """The position and row of each query's voter of this rank; -1 if it has none."""
        entries = np.where(self.counts > rank, self._starts[self._proxies] + rank, -1)
        return np.append(self._positions, -1)[entries], np.append(self._rows, -1)[entries]

    def ranks(self, k: int) -> range:
        """Those that are tried alone. A very large tie is not tried to its end."""
        return range(min(int(self.counts.max(initial=0)), max(k, _MOST_TRIED_ALONE)))

    def only_cases(self) -> Array:
        """For each query that one case answers alone, its position; else -1."""
        return np.where(self.counts == 1, self.ranked(0)[0], -1)

    def _priced(self, target: mlw.Variable) -> Array:
        if not self.costs.get(target.name):
            return self._weights
        codes, classes = self.table.codes(target.name)
        prices = [self.costs[target.name].get(value, 1.0) for value in classes.to_list()]
        return np.asarray(self._weights * np.array([*prices, 0.0])[codes[self._rows]])

    def _winners(self, target: mlw.Variable) -> Array:
        labels = self.table.codes(target.name)[0][self._rows]
        entries = vote(self._owners, labels, self._priced(target), len(self._proxies))
        return np.asarray(np.append(self._rows, -1)[entries[self._proxies]])

    def _means(self, target: mlw.Variable) -> Array:
        values, count = np.asarray(target.encode(self.table)[self._rows]), len(self._proxies)
        # As offsets from one of them, so that equal solutions give exactly that solution.
        first = np.append(values, np.nan)[np.where(self._counts, self._starts, -1)]
        offsets = np.bincount(self._owners, (values - first[self._owners]) * self._weights, count)
        totals = np.bincount(self._owners, self._weights, count)
        return np.asarray(first + offsets / np.where(self._counts, totals, 1))[self._proxies]

    def column(self, target: mlw.Variable) -> pl.Series:
        if target.categorical:
            return picked(self.table.series(target.name), self._winners(target))
        return target.decode(self._means(target))

    def encoded(self, target: mlw.Variable) -> Array:
        """As `Model.predict` gives it. A class that `target` lacks is no answer."""
        if not target.categorical:
            return self._means(target)
        winners, codes = self._winners(target), np.full(len(self._proxies), -1, np.int32)
        codes[self.exists] = target.encode(self.table)[winners[self.exists]]
        return np.maximum(codes, -1)

    def chances(self, target: mlw.Variable, priced: bool) -> Array:
        """Each class's share of the vote; equal shares where there was none."""
        weights = self._priced(target) if priced else self._weights
        codes, count = target.encode(self.table)[self._rows], len(target.categories)
        queries = len(self._proxies)
        mlw.reserve(24.0 * queries * count, f"{count:,} probabilities for {queries:,} rows")
        cells = self._owners * count + np.maximum(codes, 0)
        shares = np.bincount(cells, weights * (codes >= 0), queries * count).reshape(-1, count)
        totals = np.where(self._counts, np.bincount(self._owners, weights, queries), 1)[:, None]
        return np.where(self.exists[:, None], (shares / totals)[self._proxies], 1 / count)


def vote(owners: Array, labels: Array, weights: Array, queries: int) -> Array:
    """For each query, a voter of its winning label, or -1. A tie goes to the earlier voter."""
    groups = np.unique(owners * (labels.max(initial=0) + 2) + labels + 1, return_inverse=True)[1]
    support, most = np.bincount(groups, weights)[groups], np.zeros(queries)
    np.maximum.at(most, owners, support)
    leading = np.flatnonzero(support >= most[owners] * (1 - TIE))
    answered, firsts = np.unique(owners[leading], return_index=True)
    winners = np.full(queries, -1)
    winners[answered] = leading[firsts]
    return winners


def adapted(
    formulas: Mapping[str, mlw.Formula],
    targets: list[str],
    cases: mlw.Table,
    rows: Array,
    queries: Queries,
) -> tuple[mlw.Table, Array]:
    """A table of the solution of each of these cases for its query, and the row of each in it."""
    if not formulas or not len(rows):
        return cases, rows
    records = {"case": mlw.EachRow(cases, rows), "query": queries.each()}
    solutions = mlw.Table({name: cases.series(name).gather(rows) for name in targets})
    return rewritten(solutions, formulas, records), np.arange(len(rows))


def rewritten(
    solutions: mlw.Table, formulas: Mapping[str, mlw.Formula], records: Mapping[str, mlw.EachRow]
) -> mlw.Table:
    """The solutions with some columns computed anew. A gap in the inputs gives a gap."""
    columns = {}
    for name, formula in formulas.items():
        values = formula.evaluate(records, len(solutions))
        if values.dtype == np.float64 and not np.isfinite(values).all():
            _refuse_undefined(formula, values, records)
        if values.ndim > 1:
            raise _at(formula, f'"{name}" takes one value, but this gives a list')
        try:
            column = conformed(mlw.Table({name: values}), solutions).series(name)
        except mlw.Problem:
            kind = solutions.kind(name)
            raise _at(formula, f'this does not give the {kind} that "{name}" holds') from None
        old = solutions.series(name).dtype
        columns[name] = narrowed(column, old) if old.is_integer() else column
    return solutions.with_columns(columns)


def is_whole(solutions: mlw.Table) -> Array:
    """Whether each row has no gap."""
    present = [column.is_not_null().to_numpy() for column in solutions.frame]
    return np.asarray(np.all(present, axis=0))


def _refuse_undefined(
    formula: mlw.Formula, values: Array, records: Mapping[str, mlw.EachRow]
) -> None:
    inputs = {
        f"{record}.{field}": raw(rows.table, field)[rows.positions]
        for record, rows in records.items()
        for field in sorted(formula.fields_of(record) or ())
    }
    undefined = np.isinf(values)
    # The language has one value for 0 / 0 and for a gap; only arithmetic gives the first.
    if any(symbol in formula.text for symbol in ("/", "%")) and "none" not in formula.text:
        gaps = [(column != column) | np.equal(column, np.array(None)) for column in inputs.values()]
        undefined |= np.isnan(values) & ~np.any(gaps, axis=0)
    if undefined.any():
        item = int(undefined.argmax())
        given = ", ".join(
            f"{name} is {mlw.text.show(column[item])}" for name, column in inputs.items()
        )
        message = "this divides by zero or has no finite value" + (f" where {given}" * bool(given))
        raise _at(formula, message, "guard it with `if`, or filter such cases with `where`")


def _at(formula: mlw.Formula, message: str, hint: str | None = None) -> mlw.Problem:
    return mlw.Problem(message.replace("this", f"`{formula.text}`", 1), hint, span=formula.span)
