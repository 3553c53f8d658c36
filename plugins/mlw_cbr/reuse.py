"""Reuse: each retrieved case is adapted to its query, and then they are combined."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlflowlang import Array
from mlw_cbr.columns import conformed, narrowed, picked, raw
from mlw_cbr.queries import Queries


def support(labels: Array, weights: Array) -> Array:
    """For each place of each row, the weight of all the row's places that have its label."""
    keys = labels + 1 + np.arange(len(labels))[:, None] * (labels.max(initial=0) + 2)
    groups = np.unique(keys.ravel(), return_inverse=True)[1]
    return np.bincount(groups, weights.ravel())[groups].reshape(labels.shape)


def vote(labels: Array, weights: Array) -> Array:
    """The place of each row's winner. A tie goes to the label with the better case."""
    return np.asarray(support(labels, weights).argmax(axis=1))


class Proposal:
    """The solutions of the retrieved cases, which are `rows` of `table`, with their `weights`.

    An empty place, or a case whose adapted solution has a gap, has weight 0.
    """

    def __init__(
        self, table: mlw.Table, rows: Array, weights: Array, costs: dict[str, dict[Any, float]]
    ) -> None:
        self.table = table
        self.rows = rows
        self.weights = weights
        self.costs = costs
        self.exists = np.asarray((weights > 0).any(axis=1))

    def _votes(self, target: mlw.Variable) -> tuple[Array, Array]:
        codes, classes = self.table.codes(target.name)
        labels = codes[self.rows]
        if not self.costs.get(target.name):
            return labels, self.weights
        prices = [self.costs[target.name].get(value, 1.0) for value in classes.to_list()]
        return labels, self.weights * np.array([*prices, 0.0])[labels]

    def _winners(self, target: mlw.Variable) -> Array:
        places = vote(*self._votes(target))
        return np.where(self.exists, self.rows[np.arange(len(places)), places], -1)

    def _means(self, target: mlw.Variable) -> Array:
        used = self.weights > 0
        values = np.asarray(target.encode(self.table)[self.rows])
        # As offsets from one of them, so that equal solutions give exactly that solution.
        first = values[np.arange(len(values)), used.argmax(axis=1)]
        offsets = (np.where(used, values - first[:, None], 0) * self.weights).sum(axis=1)
        return np.asarray(first + offsets / np.where(self.exists, self.weights.sum(axis=1), np.nan))

    def column(self, target: mlw.Variable) -> pl.Series:
        if target.categorical:
            return picked(self.table.series(target.name), self._winners(target))
        return target.decode(self._means(target))

    def encoded(self, target: mlw.Variable) -> Array:
        """As `Model.predict` gives it. A class that `data` lacks is no answer."""
        if not target.categorical:
            return self._means(target)
        codes = target.encode(self.table)[self._winners(target)]
        return np.where(self.exists & (codes >= 0), codes, -1)

    def chances(self, target: mlw.Variable) -> Array:
        """Each class's share of the vote; equal shares where there was none."""
        weights, count = self._votes(target)[1], len(target.categories)
        codes = target.encode(self.table)[self.rows]
        mlw.reserve(16.0 * len(codes) * count, f"{count:,} probabilities for {len(codes):,} rows")
        cells = np.arange(len(codes))[:, None] * count + np.maximum(codes, 0)
        shares = np.bincount(cells.ravel(), (weights * (codes >= 0)).ravel(), len(codes) * count)
        totals = np.where(self.exists, weights.sum(axis=1), 1)[:, None]
        return np.where(self.exists[:, None], shares.reshape(-1, count) / totals, 1 / count)


def adapted(
    formulas: Mapping[str, mlw.Formula],
    targets: list[str],
    cases: mlw.Table,
    rows: Array,
    queries: Queries,
) -> tuple[mlw.Table, Array]:
    """A table of each retrieved case's solution for its query, and the row of each in it."""
    owners, places = np.nonzero(rows >= 0)
    if not formulas or not len(owners):
        return cases, rows
    chosen, new_rows = rows[owners, places], np.full(rows.shape, -1)
    new_rows[owners, places] = np.arange(len(owners))
    records = {"case": mlw.EachRow(cases, chosen), "query": queries[owners].each()}
    solutions = mlw.Table({name: cases.series(name).gather(chosen) for name in targets})
    return rewritten(solutions, formulas, records), new_rows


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
        given = ", ".join(f"{name} is {mlw.show(column[item])}" for name, column in inputs.items())
        message = "this divides by zero or has no finite value" + (f" where {given}" * bool(given))
        raise _at(formula, message, "guard it with `if`, or filter such cases with `where`")


def _at(formula: mlw.Formula, message: str, hint: str | None = None) -> mlw.Problem:
    return mlw.Problem(
        message.replace("this", f"`{formula.text}`", 1), hint, span=formula.node.span
    )
