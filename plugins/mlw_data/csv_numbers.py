"""The columns of a large delimited file that polars reads as numbers, without holding their text.

The first rows choose them. A column that the rest of the file puts in doubt is read again as text.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import polars as pl

import mlflowlang as mlw
from mlw_data.csv_survey import CODE
from mlw_data.header import FIRST_ROWS

Rows = Sequence[Sequence[str]]
Scan = Callable[[Mapping[str, pl.DataType]], pl.LazyFrame]
"""The file's rows with these types, and text in the other columns."""
_GAPS = ("?", "NA")
_WHOLE = re.compile(r"-?(0|[1-9]\d{0,17})")
_DECIMAL = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")
_ONLY_DECIMAL = re.compile(r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))")
_MEASURED = re.compile(r"-|\.\d{4}")
_DOTS_FOR_THOUSANDS = r",\d|\d,|\d\.\d{3}\.\d"
"""Text that could show a file to have decimal commas."""


@dataclass
class Numbers:
    """Columns are named by their positions."""

    comma_separated: bool = False
    dtypes: dict[str, pl.DataType] = field(default_factory=dict)
    presumed: list[str] = field(default_factory=list)
    """The decimals that all look like 1.234, and so depend on the other columns."""
    codes: list[str] = field(default_factory=list)
    """Those that a later 007 would show to be codes. A sign or a long fraction rules that out."""
    gaps: list[str] = field(default_factory=list)
    """The words for a missing value that the first rows use."""

    def parsed(self, scan: Scan) -> pl.DataFrame | None:
        """The quickest way. It gives None if there is any word but one gap among the numbers."""
        if self.dtypes and len(self.gaps) < 2:
            with suppress(pl.exceptions.PolarsError):
                return scan(self.dtypes).collect()
        return None

    def completed(self, parsed: pl.DataFrame | None, scan: Scan, codes: int) -> pl.DataFrame:
        """The columns, given what `parsed` gave and how many codes the survey counted."""
        cells = scan({})
        frame = self._cast(cells) if parsed is None else parsed
        if parsed is not None and codes and codes > _codes_in_text(frame):
            frame = frame.with_columns(self._cast(cells.select(self.codes)))
        again = _gap_columns(frame, cells) if self.gaps else set()
        if self.presumed and not self._has_decimal_point(frame):
            again.update(self.presumed)
        return frame.with_columns(cells.select(again).collect()) if again else frame

    def _cast(self, cells: pl.LazyFrame) -> pl.DataFrame:
        """Turn text into numbers as it is read. Slower than parsing them, but it cannot fail."""
        names = cells.collect_schema().names()
        numeric = {name: dtype for name, dtype in self.dtypes.items() if name in names}
        if not numeric:
            return cells.collect()
        casts, doubts = [], []
        for name, dtype in numeric.items():
            cell, cast = pl.col(name), f"{name} cast"
            casts.append(cell.cast(dtype, strict=False).alias(cast))
            is_word = pl.all_horizontal(
                pl.col(cast).is_null(), cell.is_not_null(), *[cell != gap for gap in self.gaps]
            )
            is_code = cell.is_between(pl.lit("00"), pl.lit("0:"))  # ":" follows "9".
            doubt = is_word | is_code | cell.str.starts_with("+") if name in self.codes else is_word
            doubts.append(doubt.alias(f"{name} doubt"))
        kept = [pl.col(f"{name} cast" if name in numeric else name).alias(name) for name in names]
        frame = cells.with_columns(casts).select(*kept, *doubts).collect(engine="streaming")
        again = [name for name in numeric if frame[f"{name} doubt"].any()]
        return frame.select(names).with_columns(cells.select(again).collect() if again else [])

    def _has_decimal_point(self, frame: pl.DataFrame) -> bool:
        clear = (frame[name] for name in self.dtypes if name not in self.presumed)
        if not (self.comma_separated or any(column.dtype.is_float() for column in clear)):
            return False
        texts = (column for column in frame if column.dtype == pl.String)
        return not any(column.str.contains(_DOTS_FOR_THOUSANDS).any() for column in texts)


def first_numbers(rows: Rows, separator: str, reading: mlw.Reading) -> Numbers:
    """`rows` are the first ones, from the header on."""
    if reading.decimal == "," or reading.date_format:
        return Numbers()
    declared = {**reading.expected, **reading.types}
    others = {name.strip().casefold() for name, kind in declared.items() if kind != "number"}
    found = Numbers(comma_separated=separator == ",")
    for at, name in enumerate(rows[0]):
        cells = {row[at] for row in rows[1:] if at < len(row)}
        values = cells.difference(["", *_GAPS])
        if not values or name.strip().casefold() in others:
            continue
        column = str(at)
        if all(map(_WHOLE.fullmatch, values)):
            found.dtypes[column] = pl.Int64()
            found.codes.append(column)
        elif all(map(_DECIMAL.fullmatch, values)):
            found.dtypes[column] = pl.Float64()
            if reading.decimal != "." and not any(map(_ONLY_DECIMAL.fullmatch, values)):
                found.presumed.append(column)
            if not any(map(_MEASURED.search, values)):
                found.codes.append(column)
        else:
            continue
        found.gaps += [gap for gap in _GAPS if gap in cells and gap not in found.gaps]
    return found


def _codes_in_text(frame: pl.DataFrame) -> int:
    """How many codes are safe in the columns of text that begin with some."""
    texts = (column for column in frame if column.dtype == pl.String)
    coded = (column for column in texts if column.head(FIRST_ROWS).str.contains(CODE).any())
    return sum(int(column.str.contains(CODE).sum()) for column in coded)


def _gap_columns(frame: pl.DataFrame, cells: pl.LazyFrame) -> set[str]:
    """Enough columns to tell a row of NA, which is data, from an empty row."""
    is_empty = frame.select(pl.all_horizontal(pl.all().is_null())).to_series()
    if not is_empty.any():
        return set()
    chosen = pl.col("row").is_in(is_empty.arg_true().implode())
    words = cells.with_row_index("row").filter(chosen).drop("row").unique().collect()
    rows = words.iter_rows(named=True)
    return {next(filter(row.get, row)) for row in rows if any(row.values())}
