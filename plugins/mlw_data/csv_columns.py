"""The quick way to read a delimited file whose rows are even and whose quotes are in order."""

import mmap
import re
import sys
from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlw_data.body import column_names
from mlw_data.header import is_figure

Text = bytes | mmap.mmap
_LARGE_FILE = 1 << 20
_BYTES_PER_CELL = 16
_SAMPLES, _SAMPLE_BYTES = 256, 512
_BLOCK = 1 << 18
"""So many bytes, and the masks made of them, stay in a core's cache."""


@dataclass
class Survey:
    """What polars does not tell about the bytes."""

    has_quote: bool = False
    has_apostrophe: bool = False
    inner_quotes: int = 0
    codes: int = 0
    lines: int = 0
    """From the header on. They are counted only if the file begins with quoted cells."""


def regular_columns(
    text: Text,
    source: bytes | Path,
    separator: str,
    above: int,
    rows: Sequence[Sequence[str]],
    reading: mlw.Reading,
) -> tuple[pl.DataFrame, Survey] | None:
    """None if the rows are uneven or oddly quoted. Columns are text, or what typing would give.

    `rows` are the first ones, from the header on, which has `above` lines over it and is all
    blank if the file has none. `source` is the same text, as polars can take it without a copy.
    """
    names, has_header = [str(at) for at in range(len(rows[0]))], any(rows[0])
    start = len(first_lines(text, above)) or len(BOM_UTF8) * (text[:3] == BOM_UTF8)
    has_quote = text.find(b'"', start, start + _LARGE_FILE) >= 0  # So far.
    gap = next((gap for gap in ("NA", "?") if any(gap in row for row in rows[1:])), None)

    def parse(dtypes: Mapping[str, pl.DataType]) -> pl.DataFrame | None:
        try:
            return pl.scan_csv(
                source,
                separator=separator,
                quote_char='"' if has_quote else None,
                skip_lines=above,
                has_header=has_header,
                infer_schema=False,
                new_columns=names,
                schema_overrides=[dtypes.get(name, pl.String()) for name in names],
                null_values=dict.fromkeys(dtypes, gap) if dtypes and gap else None,
                glob=False,
            ).collect()
        except (pl.exceptions.PolarsError, OSError):
            return None

    dtypes = _number_types(rows, gap, reading) if len(text) > _LARGE_FILE else {}
    may_hide_codes = not all(_is_measured(rows, int(at)) for at in dtypes)

    with ThreadPoolExecutor(1) as pool:
        surveyed = pool.submit(_survey, text, start, separator, may_hide_codes, has_quote)
        frame, survey = parse(dtypes), surveyed.result()
    if survey.inner_quotes:
        return None
    if survey.has_quote and not has_quote:
        has_quote = True
        frame = parse(dtypes)
    if dtypes and (
        frame is None
        or (survey.codes and survey.codes != _text_codes(frame[1 - has_header :], separator))
        or (gap and _empty_rows(frame))  # They may be rows of NA, which are data.
    ):
        frame = parse({})
    if frame is None or frame.width != len(names):
        return None
    # polars fills a short row with gaps, which leaves one in the last column.
    if frame[names[-1]].has_nulls():
        found = count(text, start, separator) - "".join(rows[0]).count(separator)
        for column in frame.select(pl.col(pl.String)) if has_quote else ():
            found -= int(column.str.count_matches(separator, literal=True).sum())
        if lacking := (frame.width - 1) * (len(frame) + has_header) - found:
            blank = len(re.compile(rb"\n(?=\r?\n)").findall(text, start))
            are_blank = lacking == blank * (frame.width - 1) and blank == _empty_rows(frame)
            if reading.expected or not are_blank:  # For a model, a blank line differs from ",,".
                return None
    return frame, survey


def _survey(
    text: Text, start: int, separator: str, counts_codes: bool, counts_lines: bool
) -> Survey:
    """One pass. Blocks overlap by two bytes, so that a test sees both neighbours of a byte."""
    found = Survey(lines=int(counts_lines and text[-1:] != b"\n"))
    everything = np.frombuffer(text, np.uint8)
    second_line = max(0, text.find(b"\n", start))
    for at in range(start, len(text), _BLOCK):
        end = at + _BLOCK + 2
        block = everything[at:end]
        found.has_apostrophe = found.has_apostrophe or text.find(b"'", at, end) >= 0
        if text.find(b'"', at, end) >= 0:
            found.has_quote = True
            found.inner_quotes += int(np.count_nonzero(_inner_quotes(separator, block)))
        if counts_lines:
            found.lines += int(np.count_nonzero(block[:_BLOCK] == ord("\n")))
        for first in (b"0", b"+") if counts_codes else ():
            if text.find(first, at, end) >= 0:
                cells = everything[max(at, second_line) : end]
                found.codes += int(np.count_nonzero(_codes(separator, first[0], cells)))
    if sys.platform != "win32" and isinstance(text, mmap.mmap):
        text.madvise(mmap.MADV_DONTNEED)  # polars reads its own copy.
    return found


def reserve_rows(text: Text, width: int) -> None:
    """polars fills every line to the full width. They are counted only if memory may be short."""
    if len(text) > _LARGE_FILE:
        places = np.random.default_rng().integers(len(text), size=_SAMPLES).tolist()
        seen = sum(text[at : at + _SAMPLE_BYTES].count(b"\n") for at in places)
        estimate = (seen + 1) * len(text) / (_SAMPLES * _SAMPLE_BYTES)
        with suppress(mlw.Problem):
            return mlw.reserve(4 * _BYTES_PER_CELL * width * estimate, "")
    lines = count(text, 0, "\n")
    return mlw.reserve(_BYTES_PER_CELL * width * lines, f"{lines:,} rows of {width:,} cells")


def first_lines(text: Text, most: int) -> bytes:
    found = re.match(rb"(?:.*\n|.+){0,%d}" % most, text)
    return found[0] if found else b""


def count(text: Text, start: int, character: str) -> int:
    """Several times as fast as `bytes.count`."""
    everything = np.frombuffer(text, np.uint8)
    blocks = (everything[at : at + _BLOCK] for at in range(start, len(text), _BLOCK))
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def _number_types(
    rows: Sequence[Sequence[str]], gap: str | None, reading: mlw.Reading
) -> dict[str, pl.DataType]:
    names = column_names(rows[0])
    first = {
        name: [row[at] for row in rows[1:] if at < len(row) and row[at] not in ("", gap)]
        for at, name in enumerate(names)
        if not is_figure(rows[0][at].strip())  # A repeat of such a header would parse as data.
    }
    dtypes = mlw.data.number_types(first, reading)
    return {str(at): dtypes[name] for at, name in enumerate(names) if name in dtypes}


def _is_measured(rows: Sequence[Sequence[str]], at: int) -> bool:
    return any(re.match(mlw.MEASURED, row[at]) for row in rows[1:] if at < len(row))


def _inner_quotes(separator: str, block: mlw.Array) -> mlw.Array:
    """Quotes that are at neither end of a cell, nor doubled. polars may drop those."""
    is_quote = block == ord('"')
    is_edge = is_quote.copy()
    for edge in f"{separator}\n\r":
        is_edge |= block == ord(edge)
    return np.asarray(is_quote[1:-1] > (is_edge[:-2] | is_edge[2:]))


def _codes(separator: str, first: int, block: mlw.Array) -> mlw.Array:
    """Where a cell or a word begins as 007 and +44 do, which polars would parse as numbers."""
    # Masks are combined in place, which is several times as fast as making new ones.
    found = block[:-2] <= ord('"')  # Line ends, tabs and spaces all come before the quote.
    found |= block[:-2] == ord(separator)
    found &= block[1:-1] == first
    found &= block[2:] >= ord("0")
    return found & (block[2:] <= ord("9")) if found.any() else found[:0]


def _text_codes(frame: pl.DataFrame, separator: str) -> int:
    """The same places, counted in the text columns. If these are all, no number hides one."""
    pattern = rf'(^|[\x00-"\x{ord(separator):02x}])[0+][0-9]'
    texts = (column for column in frame if column.dtype == pl.String)
    return sum(int(column.str.count_matches(pattern).sum()) for column in texts)


def _empty_rows(frame: pl.DataFrame) -> int:
    return int(frame.select(pl.all_horizontal(pl.all().is_null()).sum()).item())
