"""The columns of a delimited file whose rows all have the same number of cells."""

import re
from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path

import polars as pl

import mlflowlang as mlw
from mlw_data.csv_numbers import Numbers, Rows, first_numbers
from mlw_data.csv_survey import Text, about_lines, count, survey

_LARGE_FILE = 1 << 20
_BYTES_PER_CELL = 16
_MARGIN = 4


def first_lines(text: Text, most: int) -> list[bytes]:
    return [line[0] for line in islice(re.finditer(rb".*\n|.+", text), most)]


def regular_columns(
    text: Text,
    source: bytes | Path,
    separator: str,
    above: int,
    rows: Rows,
    reading: mlw.Reading,
) -> pl.DataFrame | None:
    """None if the rows are uneven or oddly quoted.

    `rows` are the first ones, from the header on, which has `above` lines over it and is all
    blank if the file has none. `source` is the same text, as polars can take it without a copy.
    """
    names = [str(at) for at in range(len(rows[0]))]
    start = sum(map(len, first_lines(text, above))) or len(BOM_UTF8) * (text[:3] == BOM_UTF8)
    _reserve(text, len(names))
    numbers = first_numbers(rows, separator, reading) if len(text) > _LARGE_FILE else Numbers()

    def scan(dtypes: Mapping[str, pl.DataType]) -> pl.LazyFrame:
        # Ignoring quotes is quicker, and safe where all are numbers: a quote then fails.
        is_bare = len(dtypes) == len(names) and text.find(b'"', start, start + _LARGE_FILE) < 0
        return pl.scan_csv(
            source,
            separator=separator,
            quote_char=None if is_bare else '"',
            skip_lines=above,
            has_header=any(rows[0]),
            infer_schema=False,
            new_columns=names,
            schema_overrides=[dtypes.get(name, pl.String()) for name in names],
            null_values={name: gap for name in dtypes for gap in numbers.gaps} or None,
            glob=False,
        )

    with ThreadPoolExecutor(1) as pool:
        surveyed = pool.submit(survey, text, start, separator, count_codes=bool(numbers.codes))
        try:
            parsed, found = numbers.parsed(scan), surveyed.result()
            if found.has_inner_quote:
                return None
            frame = numbers.completed(parsed, scan, found.codes)
        except (pl.exceptions.PolarsError, OSError):
            return None
    # polars fills a short row with gaps, which leaves one in the last column.
    if frame.width != len(names) or (
        frame[names[-1]].has_nulls()
        and not _has_every_separator(text, separator, start, rows[0], frame, found.has_quote)
    ):
        return None
    return undefused(frame) if found.has_apostrophe else frame


def undefused(frame: pl.DataFrame) -> pl.DataFrame:
    """Without the apostrophes that keep written text from being run as formulas."""
    marked = [c.name for c in frame if c.dtype == pl.String and c.str.starts_with("'").any()]
    return frame.with_columns(pl.col(marked).str.replace(mlw.DEFUSED_FORMULA, "$1"))


def _reserve(text: Text, width: int) -> None:
    """polars fills every line to the full width. They are counted only if memory may be short."""
    if len(text) > _LARGE_FILE:
        with suppress(mlw.Problem):
            return mlw.reserve(_BYTES_PER_CELL * width * _MARGIN * about_lines(text), "")
    lines = count(text, 0, "\n")
    return mlw.reserve(_BYTES_PER_CELL * width * lines, f"{lines:,} rows of {width:,} cells")


def _has_every_separator(
    text: Text, separator: str, start: int, header: Sequence[str], frame: pl.DataFrame, quoted: bool
) -> bool:
    found = count(text, start, separator) - "".join(header).count(separator)
    if quoted:
        texts = (column for column in frame if column.dtype == pl.String)
        found -= sum(int(c.str.count_matches(separator, literal=True).sum()) for c in texts)
    lacking = (frame.width - 1) * (len(frame) + any(header)) - found
    if not lacking:
        return True
    blank_lines = len(re.compile(rb"\n(?=\r?\n)").findall(text, start))
    blank_rows = frame.select(pl.all_horizontal(pl.all().is_null()).sum()).item()
    return bool(blank_lines == blank_rows and lacking == (frame.width - 1) * blank_lines)
