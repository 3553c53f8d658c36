"""Checks of a similarity model against the cases, and of queries against both."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlw_cbr.columns import Attribute, code_by_value, distinct
from mlw_cbr.retrieval.queries import Queries
from mlw_cbr.similarity.measures import Equal, PairTable

_LISTED = 5


def check_measure(checker: mlw.Checker, data: mlw.Table, name: str, measure: mlw.Measure) -> None:
    at, kind = ("similarity", name), data.kind(name)
    if kind not in measure.column_kinds:
        hint = f"it compares {' or '.join(measure.column_kinds)} columns"
        checker.error(f'this measure does not fit the {kind} column "{name}"', hint, at=at)
    elif checker.name is None:
        return  # A search makes hundreds of variants, and their base has been warned of.
    elif not data.series(name).count():
        checker.warn(f'"{name}" has no values, so every case scores 0 on it', at=at)
    elif _is_constant(data, name):
        checker.warn(f'"{name}" is the same in every case, so it tells none apart', at=at)
    elif unknown := _unknown(measure, data, name):
        hint = "each is similar only to itself; add it to the measure, or correct the data"
        checker.warn(
            f'"{name}" has values that this measure lacks: {_listed(unknown)}', hint, at=at
        )


def check_id(checker: mlw.Checker, data: mlw.Table, name: str) -> None:
    column = data.series(name)
    if data.kind(name) != "text" and not column.dtype.is_integer():
        checker.error(f'an id is text or a whole number, and "{name}" is neither', at="id")
    elif column.has_nulls():
        checker.error(f'row {column.is_null().arg_true()[0] + 1} has no "{name}"', at="id")
    elif data.remember(("cbr repeats", name), lambda: column.n_unique() < len(column)):
        repeated = mlw.text.show(column.filter(column.is_duplicated())[0])
        checker.error(f'"{name}" is {repeated} in several rows, so it is no id', at="id")


def doubts(
    asked: mlw.Table, data: mlw.Table, measures: Mapping[str, mlw.Measure], read: Sequence[str]
) -> Iterator[tuple[str, str | None]]:
    """Warnings, with hints, about queries that can still be answered. Formulas `read` some."""
    for name, meant in misspelt(asked, data, list(measures), read):
        yield f'"{name}" is not compared', meant
    for name in read:
        if name not in asked:
            yield f'the queries lack "{name}", which a formula reads', "it counts as missing"
    for name, measure in measures.items():
        if name not in asked or asked.kind(name) != data.kind(name) or not measure.weight:
            continue
        unknown = _unknown(measure, asked, name)
        known: Sequence[Any] = []
        if data.kind(name) == "text" and type(measure) in (Equal, PairTable):
            held = code_by_value(data, name)
            listed = measure.values if isinstance(measure, PairTable) else ()
            unknown = [v for v in distinct(asked, name) if v not in held and v not in listed]
            known = distinct(data, name)[:1000].tolist()
        if unknown:
            hint = (
                mlw.text.did_you_mean(str(unknown[0]), known, '"') or "each is like no other value"
            )
            yield f'the queries have unknown values of "{name}": {_listed(unknown)}', hint


def misspelt(
    asked: mlw.Table, data: mlw.Table, compared: Sequence[str], read: Sequence[str] = ()
) -> Iterator[tuple[str, str]]:
    """Columns that nothing uses, with a hint, if they look like a compared one that is absent."""
    absent = [name for name in compared if name not in asked]
    for name in asked.columns if absent else []:
        if (
            name not in data
            and name not in read
            and (meant := mlw.text.did_you_mean(name, absent, '"'))
        ):
            yield name, meant


def require_a_question(queries: Queries, attributes: Sequence[Attribute]) -> None:
    """For Python callers, who have no warnings to read."""
    names = [attribute.name for attribute in attributes]
    hint = f"give one or more of {_listed(names)}"
    if not len(queries):
        raise mlw.Problem("there are no rows, or they are empty", hint)
    if len(empty := np.flatnonzero(queries.weights(attributes) == 0)):
        raise mlw.Problem(f"row {empty[0] + 1} gives nothing that is compared", hint)


def _unknown(measure: mlw.Measure, table: mlw.Table, name: str) -> list[Any]:
    if type(measure).unknown is mlw.Measure.unknown:
        return []
    return measure.unknown(distinct(table, name))


def _is_constant(data: mlw.Table, name: str) -> bool:
    column = data.series(name)
    return len(column) > 1 and column.head(64).n_unique() == 1 and column.n_unique() == 1


def _listed(values: Sequence[Any]) -> str:
    more = f" and {len(values) - _LISTED:,} more" * (len(values) > _LISTED)
    return ", ".join(map(mlw.text.show, values[:_LISTED])) + more
