"""Computes the text and date functions of a row's fields on whole polars columns.

The evaluator gives the same values, but turns each text into a Python object and back.
"""

from contextlib import suppress

import polars as pl

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions import terms, values
from mlflowlang.expressions.functions.columnwise import ON_COLUMNS, series_of
from mlflowlang.expressions.indexing import Range
from mlflowlang.expressions.passes.folding import value_of
from mlflowlang.expressions.passes.types import TOTALS
from mlflowlang.expressions.terms import Apply, Field, Index, Local, Term, operator_of
from mlflowlang.expressions.values import UNKNOWN, Batch, Value
from mlflowlang.tables.columns import to_array
from mlflowlang.tables.table import Table


def column_of(term: Term, table: Table) -> pl.Series | None:
    """Its value for each `row` of the table, or None if it needs the evaluator."""
    # The evaluator reports any mistake, unless it is in a branch that no row takes.
    with suppress(Problem):
        return _column(term, table) if term.free == {"row"} and len(table) else None
    return None


def with_columns_computed(term: Term, table: Table) -> tuple[Term, dict[str, Value]]:
    """The term with a name in place of each such call, and the values of those names."""
    names: dict[str, Value] = {}

    def replaced(part: Term) -> Term:
        if not isinstance(part, Apply | Index | terms.If) or operator_of(part) in TOTALS:
            return part
        column = None if _is_field(part) else column_of(part, table)
        if column is None or column.dtype.is_nested():
            return part.map(replaced)
        names[name := f"#{len(names)}"] = Batch(to_array(column))
        return Local(part.span, name=name)

    return replaced(term), names


def _is_field(term: Term) -> bool:
    return isinstance(term, Field | Index) and isinstance(term.args[0], Local)


def _column(term: Term, table: Table) -> pl.Series | None:
    if not term.varies:
        value = _constant(term)
        return series_of(values.lift(value)) if values.is_single(value) else None
    if _is_field(term):
        name = term.name if isinstance(term, Field) else _constant(term.args[-1])
        is_plain = isinstance(name, str) and len(term.args) <= 2 and table.kind(name) != "list"
        return table.series(name) if is_plain else None
    if isinstance(term, Index) and len(term.args) == 2:
        owner = _column(term.args[0], table)
        return None if owner is None else _part(owner, _constant(term.args[1]))
    if not isinstance(term, Apply) or operator_of(term) not in ON_COLUMNS:
        return None
    given, named = [], {}
    for name, argument in zip(term.names, term.args, strict=True):
        if (column := _column(argument, table)) is None or column.dtype.is_nested():
            return None
        if term.names[-1].startswith("*"):
            given.append(column)
        else:
            named[name] = column
    return ON_COLUMNS[term.function.name](*given, **named)


def _constant(term: Term) -> Value:
    """While checking, a block's result is unknown, and nothing can be computed from it."""
    named = [part.binding.value() for part in term.walk() if isinstance(part, terms.Global)]
    makes_block = any(isinstance(part, terms.Construct) for part in term.walk())
    if term.varies or makes_block or not all(map(values.is_single, named)):
        return UNKNOWN
    return value_of(term)


def _part(column: pl.Series, at: Value) -> pl.Series | None:
    if column.dtype == pl.List and type(at) is int:
        is_inside = (column.list.len() >= (at + 1 if at >= 0 else -at)).all()
        return column.list.get(at) if is_inside else None
    if column.dtype != pl.String or not isinstance(at, Range) or at.step not in (None, 1):
        return None
    start = at.start or 0
    if at.stop is None:
        return column.str.slice(start) if start >= 0 else column.str.tail(-start)
    return column.str.head(at.stop).str.slice(start) if start >= 0 else None
