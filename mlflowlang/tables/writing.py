"""Tables as CSV that is safe to open in a spreadsheet."""

import json
from typing import IO

import polars as pl

_FORMULA_START = r"('*[=+\-@\t\r])"
DEFUSED_FORMULA = f"^'{_FORMULA_START}"
"""The start of a cell that `write_csv` gave an apostrophe. Its group is what was there before."""


def write_csv(frame: pl.DataFrame, file: IO[bytes]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    header = _defused(pl.Series(frame.columns, dtype=pl.String))
    cells = [_cells(c.alias("")).alias(name) for c, name in zip(frame, header, strict=True)]
    pl.DataFrame(cells).write_csv(file)


def lists_as_json(column: pl.Series) -> pl.Series:
    if not column.dtype.is_nested():
        return column
    lists = column.to_list()
    texts = [None if x is None else json.dumps(x, ensure_ascii=False, default=str) for x in lists]
    return pl.Series(texts, dtype=pl.String)


def _cells(column: pl.Series) -> pl.Series:
    return _defused(column) if column.dtype == pl.String else lists_as_json(column)


def _defused(text: pl.Series) -> pl.Series:
    return text.str.replace(f"^{_FORMULA_START}", "'$1")
