"""The columns of a delimited file whose rows all have the same number of cells."""

import re
from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import polars as pl

import mlflowlang as mlw
from mlw_data.csv_numbers import Numbers, Rows, first_numbers
from mlw_data.csv_survey import Text, survey, tally

_LARGE_FILE = 1 << 20


def first_lines(text: Text, most: int) -> list[bytes]:
    return [line[0] for line in islice(re.finditer(rb".*\n|.+", text), most)]


def regular_columns(
    text: Text,
    source: bytes | Path,
    separator: str,
    above: int,
    rows: Rows,
    reading: mlw.Reading,
    quoted: bool,
) -> pl.DataFrame | None:
    """None if the rows are uneven or oddly quoted.

    `rows` are the first ones, from the header on, which has `above` lines over it. `source` is
    the same text, as polars can take it without a copy, and `quoted` whether it has any quote.
    """
    names = [str(at) for at in range(len(rows[0]))]
    start = sum(map(len, first_lines(text, above))) or len(BOM_UTF8) * (text[:3] == BOM_UTF8)
    numbers = first_numbers(rows, separator, reading) if len(text) > _LARGE_FILE else Numbers()

    def scan(dtypes: Mapping[str, pl.DataType]) -> pl.LazyFrame:
        return pl.scan_csv(
            source,
            separator=separator,
            quote_char='"' if quoted else None,
            skip_lines=above,
            infer_schema=False,
            new_columns=names,
            schema_overrides=[dtypes.get(name, pl.String()) for name in names],
            null_values={name: gap for name in dtypes for gap in numbers.gaps} or None,
            glob=False,
        )

    with ThreadPoolExecutor(1) as pool:
        surveyed = pool.submit(
            survey, text, start, separator, quotes=quoted, codes=bool(numbers.codes)
        )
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
        and not _has_every_separator(text, separator, start, rows[0], frame, quoted)
    ):
        return None
    return frame


def _has_every_separator(
    text: Text, separator: str, start: int, header: Sequence[str], frame: pl.DataFrame, quoted: bool
) -> bool:
    found = tally(text, start, separator).found - "".join(header).count(separator)
    if quoted:
        texts = (column for column in frame if column.dtype == pl.String)
        found -= sum(int(c.str.count_matches(separator, literal=True).sum()) for c in texts)
    lacking = (frame.width - 1) * (len(frame) + 1) - found
    if not lacking:
        return True
    blank_lines = len(re.compile(rb"\n(?=\r?\n)").findall(text, start))
    blank_rows = frame.select(pl.all_horizontal(pl.all().is_null()).sum()).item()
    return bool(blank_lines == blank_rows and lacking == (frame.width - 1) * blank_lines)
