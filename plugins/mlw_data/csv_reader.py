"""Delimited text: CSV and TSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlw_data import body
from mlw_data.csv_columns import first_lines, regular_columns, undefused
from mlw_data.header import FIRST_ROWS, excerpt, find_header

_SEPARATORS = "\t;,|"
_NO_SEPARATOR = "\x1f"
_DECLARED = re.compile(r'"?sep=([^"\w])"?[;,\t]*\s*', re.I)
_ONE_NUMBER = re.compile(r"[-+]?\d[\d.]*(,\d+)?|\d{1,3}(,\d{3})+(\.\d+)?|")
_BYTES_PER_LISTED_CELL = 80
_MAPPED_FROM = 1 << 22


def read_csv(path: Path, reading: mlw.Reading) -> mlw.RawTable:
    content = _content(path)
    text, notes = mlw.as_utf8(content, reading, keep_mark=True)
    if re.search(rb"\r[^\n]", text[:100_000]):
        text = re.sub(rb"\r+\n|\r", b"\n", text)
    if text[-1:] == b"\x1a":  # The end-of-file mark of DOS.
        text = text[:-1]
    lines = [line.decode() for line in first_lines(text, FIRST_ROWS + (reading.header_row or 0))]
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    declared = _DECLARED.fullmatch(lines[0]) if lines else None
    if declared:
        lines[0] = "\n"
    separator = reading.separator or (declared[1] if declared else _separator(lines))
    if separator == _NO_SEPARATOR and _may_be_spaced(lines):
        notes.append('it is read as one column; if spaces divide its cells, say separator = " "')
    rows, ends = _first_rows(lines, separator)
    number, skipped = find_header(rows, reading)
    header = rows[number - 1] if number else [""] * len(next(filter(any, rows)))
    start = number or int(bool(declared))
    above = (ends[number - 2] if number > 1 else 0) if number else start
    source = path if text is content and isinstance(text, mmap) else text[:]
    frame = regular_columns(text, source, separator, above, [header, *rows[start:]], reading)
    if frame is None:
        frame, numbers, odd = _row_by_row(text[:], separator, header, start, ends, reading)
        skipped += odd
    else:
        numbers = np.arange(start + 1, start + 1 + len(frame), dtype=np.int32)
    header = [re.sub(mlw.DEFUSED_FORMULA, r"\1", name) for name in header]
    english = ".," if separator == "," else ""
    raw = mlw.RawTable(frame, notes + skipped, row_numbers=numbers, english_marks=english)
    raw = body.named(raw, header, reading)
    raw.styles = {column.name: "." for column in raw.frame if column.dtype == pl.Float64}
    return raw


def _content(path: Path) -> Any:
    """The bytes; those of a large file mapped, as copying them takes a third as long as parsing."""
    if path.stat().st_size < _MAPPED_FROM:
        return path.read_bytes()
    with path.open("rb") as file:
        return mmap(file.fileno(), 0, access=ACCESS_READ)


def _separator(lines: list[str]) -> str:
    """The one that cuts the largest share of rows into the same number of cells."""
    used = [line.strip() for line in lines if line.strip()]
    if not used:
        return ","
    opens_with_none = not any(separator in used[0] for separator in _SEPARATORS)
    if opens_with_none and all(map(_ONE_NUMBER.fullmatch, used[1:])):
        return _NO_SEPARATOR

    def agreeing(separator: str) -> float:
        if not any(separator in line for line in lines):
            return 0
        widths = Counter(len(row) for row in _first_rows(lines, separator)[0] if any(row))
        rows, alone = widths.total(), widths.pop(1, 0)
        most = max(widths.values(), default=0)
        return 0 if opens_with_none and alone > 2 * most else most / max(1, rows)

    scores = {separator: agreeing(separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else _NO_SEPARATOR


def _may_be_spaced(lines: list[str]) -> bool:
    """Never assumed, since "Net weight" over "12 kg" looks the same."""
    widths = {len(line.split()) for line in lines} - {0}
    return len(widths) == 1 and widths != {1}


def _first_rows(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], []
    with suppress(csv.Error):
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    return rows, ends


def _row_by_row(
    text: bytes,
    separator: str,
    header: list[str],
    start: int,
    ends: list[int],
    reading: mlw.Reading,
) -> tuple[pl.DataFrame, mlw.Array, list[str]]:
    """The rows after the first `start`, their numbers, and a note on those of the wrong length."""
    width, lines = len(header), text.count(b"\n") + 1
    cells = text.count(separator.encode()) + lines * (1 + width // 4)
    mlw.reserve(_BYTES_PER_LISTED_CELL * cells, f"reading {lines:,} uneven rows")
    named = max((at + 1 for at, name in enumerate(header) if name.strip()), default=width)
    rows, numbers, ragged = [], [], []
    first: list[str] = []
    for number, row in _rows(text, separator, start, ends[start - 1] if start else 0):
        is_long = any(map(str.strip, row[width:]))
        if is_long or (len(row) < named and any(map(str.strip, row))):
            ragged.append(number)
            first = first or row
            if reading.odd_rows != "keep":
                continue
            if is_long:
                raise mlw.Problem(
                    f"row {number} has {len(row)} cells, and the header names only {width}",
                    'put quotes around cells that hold the separator, or say odd_rows = "skip"',
                )
        rows.append(row if len(row) == width else (row + [""] * width)[:width])
        numbers.append(number)
    fault = f"has {mlw.counted(len(first), 'cell')} where the header has {named}"
    notes = body.odd_rows(ragged, fault, reading, excerpt(first)) if ragged else []
    frame = pl.DataFrame(rows, {str(at): pl.String for at in range(width)}, orient="row")
    return undefused(frame), np.array(numbers, int), notes


def _rows(text: bytes, separator: str, number: int, line: int) -> Iterator[tuple[int, list[str]]]:
    """The rows after a line, numbered on from `number`."""
    mark = re.escape(separator)
    padded = rf'((?:^|{mark}) *"(?:[^"]|"")*+") +(?={mark}|\r?$)'
    decoded = text.decode("utf-8-sig")
    if '" ' in decoded:
        decoded = re.sub(padded, r"\1", decoded, flags=re.M)
    lines = islice(io.StringIO(decoded, newline=""), line, None)
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            number += 1
            yield number, row
    except csv.Error:
        hint = 'close it at the end of the cell, and write a quote inside it as two: ""'
        raise mlw.Problem(f"row {number + 1} opens a quote that does not close", hint) from None
