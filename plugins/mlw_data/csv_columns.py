"""The columns of a delimited file whose rows all have the same number of cells."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from mmap import mmap
from pathlib import Path

import numpy as np
import polars as pl

import mlflowlang as mlw

Text = bytes | mmap
_LARGE_FILE = 1 << 20
_CHUNK = 1 << 18
_GAPS = ["", "?", "NA"]
_WHOLE = re.compile(r"-?(0|[1-9]\d{0,17})")
_DECIMAL = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")
_ONLY_DECIMAL = re.compile(r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))")
_BYTES_PER_CELL = 16


def first_lines(text: Text, count: int) -> list[bytes]:
    return [line[0] for line in islice(re.finditer(rb".*\n|.+", text), count)]


def regular_columns(
    text: Text,
    source: bytes | Path,
    separator: str,
    above: int,
    rows: Sequence[Sequence[str]],
    reading: mlw.Reading,
) -> pl.DataFrame | None:
    """None if the rows are uneven or oddly quoted.

    `rows` are the first ones, from the header on, which has `above` lines over it. `source` is
    the same text, as polars can take it without a copy.
    """
    names = [str(at) for at in range(len(rows[0]))]
    if _BYTES_PER_CELL * len(names) * len(text) > _LARGE_FILE:
        lines = _count(text, "\n")
        mlw.reserve(_BYTES_PER_CELL * len(names) * lines, f"{lines:,} rows of {len(names):,} cells")
    start = sum(map(len, first_lines(text, above)))
    if text.find(b'"') >= 0 and _has_inner_quote(text, separator, start):
        return None
    gaps = [gap for gap in _GAPS if gap and any(gap in row for row in rows)]
    numeric = _numeric(rows, separator, reading) if len(text) > _LARGE_FILE else {}
    decimals = {name: dtype for name, dtype in numeric.items() if dtype == pl.Float64}
    # Parsing decimals directly is quickest, but fails on any word among them.
    for direct in [decimals, {}] if decimals and not gaps else [{}]:
        with suppress(pl.exceptions.PolarsError, OSError):
            cells = pl.scan_csv(
                source,
                separator=separator,
                skip_lines=above,
                infer_schema=False,
                new_columns=names,
                schema_overrides=[direct.get(name, pl.String()) for name in names],
                glob=False,
            )
            others = {name: dtype for name, dtype in numeric.items() if name not in direct}
            frame = _cast_while_reading(cells, others, gaps)
            break
    else:
        return None
    # polars fills a short row with gaps, which leaves one in the last column.
    if frame.width != len(names) or (
        frame[names[-1]].has_nulls()
        and not _has_every_separator(text, separator, start, rows[0], frame)
    ):
        return None
    return frame


def _numeric(
    rows: Sequence[Sequence[str]], separator: str, reading: mlw.Reading
) -> dict[str, pl.DataType]:
    """The columns that begin with numbers that can be read in only one way."""
    declared = {**reading.expected, **reading.types}
    if reading.decimal == "," or reading.date_format:
        return {}
    others = {name.strip().casefold() for name, kind in declared.items() if kind != "number"}
    numeric: dict[str, pl.DataType] = {}
    for at, name in enumerate(rows[0]):
        cells = [row[at] for row in rows[1:] if at < len(row) and row[at] not in _GAPS]
        if not cells or name.strip().casefold() in others:
            continue
        if all(map(_WHOLE.fullmatch, cells)):
            numeric[str(at)] = pl.Int64()
        elif all(map(_DECIMAL.fullmatch, cells)) and any(map(_ONLY_DECIMAL.fullmatch, cells)):
            numeric[str(at)] = pl.Float64()
    return numeric


def _cast_while_reading(
    cells: pl.LazyFrame, numeric: dict[str, pl.DataType], gaps: list[str]
) -> pl.DataFrame:
    """Numbers are never all held as text. A column with anything else is parsed again as text."""
    if not numeric:
        return cells.collect()
    casts, doubts = [], []
    for name, dtype in numeric.items():
        cell, cast = pl.col(name), f"{name} cast"
        casts.append(cell.cast(dtype, strict=False).alias(cast))
        is_word = pl.all_horizontal(
            pl.col(cast).is_null(), cell.is_not_null(), *[cell != gap for gap in gaps]
        )
        is_code = cell.is_between(pl.lit("00"), pl.lit("0:"))  # ":" follows "9".
        doubts.append((is_code | is_word).alias(f"{name} doubt"))
    names = cells.collect_schema().names()
    kept = [pl.col(f"{name} cast" if name in numeric else name).alias(name) for name in names]
    frame = cells.with_columns(casts).select(*kept, *doubts).collect(engine="streaming")
    again = [name for name in numeric if frame[f"{name} doubt"].any()]
    return frame.select(names).with_columns(cells.select(again).collect() if again else [])


def _has_every_separator(
    text: Text, separator: str, start: int, header: Sequence[str], frame: pl.DataFrame
) -> bool:
    found = _count(text, separator, start) - "".join(header).count(separator)
    if text.find(b'"') >= 0:
        texts = (column for column in frame if column.dtype == pl.String)
        found -= sum(int(c.str.count_matches(separator, literal=True).sum()) for c in texts)
    lacking = (frame.width - 1) * (len(frame) + 1) - found
    if not lacking:
        return True
    blank_lines = len(re.compile(rb"\n(?=\r?\n)").findall(text, start))
    blank_rows = frame.select(pl.all_horizontal(pl.all().is_null()).sum()).item()
    return bool(blank_lines == blank_rows and lacking == (frame.width - 1) * blank_lines)


def _has_inner_quote(text: Text, separator: str, start: int) -> bool:
    """Whether some quote is at neither end of a cell, nor doubled. polars may drop those."""
    is_inner = np.ones(256, bool)
    is_inner[list(f'{separator}"\r\n'.encode())] = False
    codes = np.frombuffer(text, np.uint8)
    for at in range(start, len(codes), _CHUNK):
        part = codes[at : at + _CHUNK + 2]
        before = np.flatnonzero(part[1:-1] == ord('"'))
        if (is_inner[part[before]] & is_inner[part[before + 2]]).any():
            return True
    return False


def _count(text: Text, character: str, start: int = 0) -> int:
    """Several times as fast as `bytes.count`."""
    codes = np.frombuffer(text, np.uint8)
    parts = (codes[at : at + _CHUNK] for at in range(start, len(codes), _CHUNK))
    return sum(int(np.count_nonzero(part == ord(character))) for part in parts)
