"""What SQLite files and database servers share: the options of a query, and its rows."""

import datetime
import json
import sys
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

import mlflowlang as mlw
from mlw_data.body import column_names
from mlw_data.cells import column_of, is_quoted_text

Bound = bool | int | float | str | datetime.datetime | datetime.date | None
_LARGEST_FETCH = 4096
_GROWTH = 2
"""Each cell is held as a Python object, and then in its column."""


class Query(mlw.Options):
    """A `table` or a `query`, and the values for its `:names`."""

    table: str | None = None
    query: str | None = None
    bind: dict[str, Bound] = {}


def fetched(
    header: Sequence[str], fetch: Callable[[int], Sequence[Any]], reading: mlw.Reading
) -> mlw.RawTable:
    """`fetch` gives up to so many more rows. It is not asked again once memory would run out."""
    columns: list[list[Any]] = [[] for _ in header]
    size, count = 0, 1
    while rows := fetch(count):
        for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
            column += cells
            size += 8 * len(cells) + sum(map(sys.getsizeof, cells))
        mlw.reserve(_GROWTH * size, f"the query's first {len(columns[0]):,} rows")
        count = min(2 * count, _LARGEST_FETCH)
    named = dict(zip(column_names(header), map(_plain, columns), strict=True))
    frame = pl.DataFrame([column_of(name, cells, reading) for name, cells in named.items()])
    return mlw.RawTable(frame, texts=[name for name in named if is_quoted_text(named[name])])


def _plain(cells: list[Any]) -> list[Any]:
    """Bytes become hexadecimal, and a JSON document its text."""
    if {bytes, dict}.isdisjoint(map(type, cells)):
        return cells
    return [
        c.hex() if type(c) is bytes else json.dumps(c, ensure_ascii=False) if type(c) is dict else c
        for c in cells
    ]
