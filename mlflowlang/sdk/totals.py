"""The commonest formulas of `group`, in one pass over rows that need not be sorted first."""

import numpy as np

from mlflowlang.expressions.formula import Formula
from mlflowlang.expressions.functions.reductions import sum_type
from mlflowlang.expressions.terms import Field, Local, Term, operator_of
from mlflowlang.tables.coding import MANY_ROWS
from mlflowlang.tables.columns import Array
from mlflowlang.tables.table import Table

_UFUNCS = {"sum": np.add, "mean": np.add, "min": np.minimum, "max": np.maximum}
_LARGEST_GROUP = 10_000
"""Adding one by one loses digits in a longer sum, which the evaluator's pairwise adding keeps."""


def group_totals(formula: Formula, table: Table, groups: Array, sizes: Array) -> Array | None:
    """`len(rows)`, or the sum, mean, least or greatest of `rows.x`. None for any other formula.

    `groups` numbers each row's group, and `sizes` counts the rows of each.
    """
    term = formula.bound(["rows", "row"])
    if len(table) < MANY_ROWS or len(term.args) != 1:
        return None
    name, (argument,) = operator_of(term) or "", term.args
    if name == "len" and _is_rows(argument):
        return sizes
    if not (name in _UFUNCS and isinstance(argument, Field) and _is_rows(argument.args[0])):
        return None
    if argument.name not in table or table.kind(argument.name) != "number":
        return None
    cells, ufunc = table.values(argument.name), _UFUNCS[name]
    if cells.dtype == object or (ufunc is np.add and sizes.max() > _LARGEST_GROUP):
        return None
    if ufunc is np.add:
        cells = cells.astype(sum_type(cells, _LARGEST_GROUP), copy=False)
        totals = np.zeros(len(sizes), cells.dtype)
    elif cells.dtype.kind == "f":
        totals = np.full(len(sizes), np.inf if name == "min" else -np.inf)
    else:
        totals = np.full(len(sizes), cells.max() if name == "min" else cells.min())
    with np.errstate(all="ignore"):
        ufunc.at(totals, groups, cells)
    return totals / sizes if name == "mean" else totals


def _is_rows(term: Term) -> bool:
    return isinstance(term, Local) and term.name == "rows"
