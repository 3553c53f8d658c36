"""Rows that are copies of one measurement, and so must not be both trained and tested on."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from mlflowlang.tables.columns import Array, kind_of
from mlflowlang.tables.table import Table

_FEWEST_VALUES_OF_A_MEASURE = 10
_FEWEST_DISTINCT_ROWS = 20
_ROOM_FOR_EACH_ROW = 20
"""Rows are measurements if they could have taken so many times as many values as they do."""
_SHORTEST_SENTENCE = 20
_LEAST_AGREEMENT = 0.9
_SAMPLE = 5_000


def copy_groups(table: Table, columns: Sequence[str], targets: Sequence[str] = ()) -> Array | None:
    """A number for each row, which its copies share; None if no row has a copy.

    Rows of a few categories are often equal by chance, and those are not copies. Nor are repeated
    trials, whose targets differ.
    """
    key = ("copies", *columns, None, *targets)
    return table.remember(key, lambda: _copy_groups(table, columns, targets))


def _copy_groups(table: Table, columns: Sequence[str], targets: Sequence[str]) -> Array | None:
    frame = _numbered(table, columns)
    if not frame.width or (hashes := frame.hash_rows()).n_unique() == len(frame):
        return None
    # Numbered by first appearance, since polars' hashes change between its releases.
    _, firsts, groups = np.unique(hashes.to_numpy(), return_index=True, return_inverse=True)
    originals = firsts[groups]
    if len(firsts) < _FEWEST_DISTINCT_ROWS:
        return None
    distinct = frame[np.sort(firsts)[:_SAMPLE]]
    if sum(map(_log_room, distinct.get_columns())) < math.log(_ROOM_FOR_EACH_ROW * len(distinct)):
        return None
    if targets:
        answers = _numbered(table, targets).hash_rows().to_numpy()
        is_copy = originals != np.arange(len(frame))
        if (answers == answers[originals])[is_copy].mean() < _LEAST_AGREEMENT:
            return None
    return np.asarray(np.unique(originals, return_inverse=True)[1])


def _numbered(table: Table, names: Sequence[str]) -> pl.DataFrame:
    columns = [table.series(name) for name in names if table.kind(name) != "list"]
    return pl.DataFrame({str(at): column for at, column in enumerate(columns)})


def _log_room(column: pl.Series) -> float:
    """The logarithm of how many values a measurement could well have taken; 0 for a category."""
    values = column.drop_nulls().unique()
    if len(values) < _FEWEST_VALUES_OF_A_MEASURE:
        return 0.0
    if kind_of(column.dtype) == "text":
        is_prose = values.str.len_chars().to_numpy().mean() >= _SHORTEST_SENTENCE
        return math.inf if is_prose and 2 * len(values) > len(column) else 0.0
    numbers = np.unique(values.to_physical().cast(pl.Float64).to_numpy())
    numbers = numbers[np.isfinite(numbers)]
    if len(numbers) < 2:
        return 0.0
    low, high = np.quantile(numbers, [0.1, 0.9])
    return math.log1p((high - low) / np.diff(numbers).min())
