"""Delimited text: CSV and TSV."""

import re
from codecs import BOM_UTF8
from contextlib import suppress
from itertools import islice
from mmap import ACCESS_READ, mmap
from pathlib import Path

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlw_data import body
from mlw_data.csv_columns import Survey, Text, count, first_lines, regular_columns, reserve_rows
from mlw_data.csv_rows import SPACES, find_separator, split_rows
from mlw_data.header import find_header, rows_to_see

_DECLARED = re.compile(r'\A"?sep=([^"\w])"?[;,\t ]*$', re.I | re.M)
_LITERAL_QUOTES = {"quotes": False}
_BYTES_PER_LISTED_CELL = 80
_MAPPED_FROM = 1 << 22


def read_csv(path: Path, reading: mlw.Reading) -> mlw.RawTable:
    content = _content(path)
    # Most files are UTF-8, which parsing checks anyway. Only the others are decoded first.
    if reading.encoding is None and content.find(b"\0", 0, 4096) < 0:
        with suppress(UnicodeDecodeError):
            return _table(content, path, [], reading)
    text, notes = mlw.data.decode_text(content[:], reading)
    return _table(text.encode(), path, notes, reading)


def _content(path: Path) -> Text:
    """The bytes; those of a large file mapped, as copying them takes a third as long as parsing."""
    if path.stat().st_size < _MAPPED_FROM:
        return path.read_bytes()
    with path.open("rb") as file:
        return mmap(file.fileno(), 0, access=ACCESS_READ)


def _table(text: Text, path: Path, notes: list[str], reading: mlw.Reading) -> mlw.RawTable:
    if re.search(rb"\r[^\n]", text[:100_000]):
        text = re.sub(rb"\r+\n|\r", b"\n", text)
    if text[-1:] == b"\x1a":  # The end-of-file mark of DOS.
        text = text[:-1]
    top = _decoded(first_lines(text, rows_to_see(reading)))
    declared = _DECLARED.match(top)
    top = top[declared.end() :] if declared else top
    named = reading.separator or (declared and declared[1])
    separator, assumed = (named, []) if named else find_separator(top)
    first = list(split_rows(top, separator, reading.quotes))
    rows = [row.cells for row in first]
    number, header, skipped = find_header(rows, reading)
    start = number or int(bool(declared))
    above = (top.count("\n", 0, first[number - 2].end) if number > 1 else 0) if number else start
    reserve_rows(text, len(header))
    found, uneven = None, dict[int, list[str]]()
    if reading.quotes is not False and (separator != SPACES or (named and "\t" not in top)):
        source = path if isinstance(text, mmap) else text
        found = regular_columns(text, source, separator, above, [header, *rows[start:]], reading)
    frame, survey = found or (None, Survey(has_quote=True, has_apostrophe=True))
    if frame is None:
        lines = count(text, 0, "\n")
        cells = count(text, 0, separator) + lines * (1 + len(header) // 4)
        mlw.reserve(_BYTES_PER_LISTED_CELL * cells, f"reading {lines:,} uneven rows")
        frame, uneven = _row_by_row(_decoded(text[:]), separator, len(header), start, reading)
    if reading.quotes is None and survey.has_quote and survey.lines != len(frame) + any(header):
        _check_swallowed_rows(frame, separator, start)
    if survey.has_apostrophe:
        texts = [c.name for c in frame if c.dtype == pl.String and c.str.starts_with("'").any()]
        frame = frame.with_columns(pl.col(texts).str.replace(mlw.data.DEFUSED_FORMULA, "$1"))
    raw = mlw.RawTable(
        frame,
        notes + assumed + skipped,
        row_numbers=np.arange(start + 1, start + 1 + len(frame), dtype=np.int32),
        english_marks=".," if separator == "," else "",
        has_decimal_point=pl.Float64 in frame.dtypes,
    )
    return body.named(
        raw, [re.sub(mlw.data.DEFUSED_FORMULA, r"\1", n) for n in header], reading, uneven
    )


def _decoded(text: bytes) -> str:
    return re.sub(r"\r+\n?", "\n", text.removeprefix(BOM_UTF8).decode())


def _row_by_row(
    text: str, separator: str, width: int, start: int, reading: mlw.Reading
) -> tuple[pl.DataFrame, dict[int, list[str]]]:
    """The rows after the first `start`, at the header's width, and those of another by number."""
    rows, uneven = [], {}
    after = islice(split_rows(text, separator, reading.quotes), start, None)
    for number, (cells, _, has_open_quote) in enumerate(after, start + 1):
        if has_open_quote and reading.quotes is not False:
            raise mlw.data.Question(
                f"row {number} opens a quote that does not close", _LITERAL_QUOTES
            )
        if len(cells) != width:
            if reading.quotes is None and any("\n" in cell for cell in cells):
                raise _swallowing(number)
            uneven[number] = cells
            cells = (cells + [""] * width)[:width]
        rows.append(cells)
    return pl.DataFrame(rows, {str(at): pl.String for at in range(width)}, orient="row"), uneven


def _check_swallowed_rows(frame: pl.DataFrame, separator: str, start: int) -> None:
    """Two stray quotes, such as ditto marks, make one cell of the whole rows between them."""
    mark = r"[ \t]+" if separator == SPACES else rf"\x{ord(separator):02x}"
    for column in frame.select(pl.col(pl.String)) if frame.width > 1 else ():
        positions = column.str.contains("\n", literal=True).arg_true()
        cells = column.gather(positions)
        whole = cells.str.count_matches(mark) == cells.str.count_matches("\n+") * (frame.width - 1)
        # A column in which most cells have several lines, such as addresses, is meant so.
        whole &= cells.str.contains(rf"^({mark}|\r?\n)") | (2 * len(cells) <= len(column) + 1)
        if whole.any() and 2 * whole.sum() >= len(cells):
            raise _swallowing(start + 1 + positions.filter(whole)[0])


def _swallowing(number: int) -> mlw.data.Question:
    message = f"row {number} opens a quote that may be a stray, as it takes in the next line"
    return mlw.data.Question(message, _LITERAL_QUOTES, {"quotes": True})
