"""Tables as the files that other programs read: workbooks, Parquet and JSON."""

import datetime
import io
import math
from typing import Any

import polars as pl

from mlflowlang.diagnostics import Problem
from mlflowlang.limits import reserve
from mlflowlang.tables.writing import lists_as_json

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 1_048_575, 16_384, 32_767
_MOST_DIGITS = 15
_BYTES_PER_CELL = 250
_WIDEST_COLUMN = 60


def table_file(frame: pl.DataFrame, format: str) -> bytes:
    """The content of a file that holds the rows, as "xlsx", "parquet" or "json"."""
    file = io.BytesIO()
    if format == "xlsx":
        _write_workbook(frame, file)
    elif format == "parquet":
        frame.write_parquet(file)
    else:
        frame.write_json(file)
    return file.getvalue()


def _write_workbook(frame: pl.DataFrame, file: io.BytesIO) -> None:
    from xlsxwriter import Workbook

    size = f"{frame.height:,} rows of {frame.width:,} columns"
    if frame.height > _MOST_ROWS or frame.width > _MOST_COLUMNS:
        message = f"a sheet cannot hold {size}; it ends at {_MOST_ROWS:,} of {_MOST_COLUMNS:,}"
        raise Problem(message, 'use format = "parquet"')
    reserve(_BYTES_PER_CELL * frame.height * frame.width, f"a workbook of {size}")
    with Workbook(file, {"in_memory": True}) as book:
        # With a fixed date, the same rows give the same bytes.
        book.set_properties({"created": datetime.datetime(2000, 1, 1)})
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        days = book.add_format({"num_format": "yyyy-mm-dd"})
        moments = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        sheet.freeze_panes(1, 0)
        for at, column in enumerate(frame):
            cells = lists_as_json(column.alias(""))
            longest = max(len(column.name), *map(len, map(str, cells.head(1000))), 0)
            sheet.set_column(at, at, min(longest + 2, _WIDEST_COLUMN))
            _write_text(sheet, 0, at, column.name, bold)
            style = days if cells.dtype == pl.Date else moments
            for row, cell in enumerate(cells.to_list(), 1):
                if cell is not None:
                    _write_cell(sheet, row, at, cell, style)


def _write_cell(sheet: Any, row: int, column: int, cell: Any, date_style: Any) -> None:
    """A value that a spreadsheet would change, such as a key of 18 digits, is written as text."""
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif isinstance(cell, datetime.date) and (cell.year, cell.month) > (1900, 2):
        sheet.write_datetime(row, column, cell, date_style)
    elif (type(cell) is float and math.isfinite(cell)) or (
        type(cell) is int and abs(cell) < 10**_MOST_DIGITS
    ):
        sheet.write_number(row, column, cell)
    else:
        _write_text(sheet, row, column, str(cell))


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any = None) -> None:
    """It is never taken for a formula or a link."""
    if len(text) > _MOST_CHARACTERS:
        place = f"row {row + 1}, column {column + 1}"
        raise Problem(f"{place} has {len(text):,} characters; a cell holds {_MOST_CHARACTERS:,}")
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter takes this for its own XML.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text, style)
