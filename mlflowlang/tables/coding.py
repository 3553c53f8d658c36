"""A column as its distinct values, and each row's position among them."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl

from mlflowlang.tables.columns import Array

T = TypeVar("T")
MISSING = -1
"""The code of a missing category."""
MANY_ROWS = 20_000
"""From here on, a pass over the rows costs more than the calls that would avoid it."""
_FEW_ROWS = 1_000
"""Below this, a loop in Python costs less than a few calls into polars."""
_SAMPLE = 2_000


def map_columns(work: Callable[..., T], rows: int, *columns: Iterable[Any]) -> list[T]:
    """`map`, in threads if the columns are long."""
    if rows < 5 * MANY_ROWS:
        return list(map(work, *columns))
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        # A thread does not otherwise see the run's memory limit.
        jobs = [pool.submit(copy_context().run, work, *each) for each in zip(*columns, strict=True)]
        return [job.result() for job in jobs]


def factorise(series: pl.Series) -> tuple[Array, pl.Series]:
    """Each row's position among the sorted distinct values, and those values."""
    if series.dtype == pl.String and len(series) >= MANY_ROWS:
        # A sample usually has every category, which saves a pass to find them.
        sample = _sample(series)
        distinct = sample.unique().drop_nulls().sort()
        if 0 < len(distinct) < _SAMPLE // 2:
            codes = encode(series, distinct, len(distinct))
            if not len(rare := np.flatnonzero(codes == len(distinct))):
                return codes, distinct
            codes[rare] = len(distinct) + np.arange(len(rare))
            return _recoded(codes, pl.concat([distinct, series.gather(rare)]))
        if _distinct_share(series) > 0.3:
            return _ranked(series)
    elif (
        series.dtype in (pl.Int64, pl.Date) and len(series) >= MANY_ROWS and not series.has_nulls()
    ):
        numbers = series.to_physical().cast(pl.Int64).to_numpy()
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < 4 * len(numbers):
            offsets, seen = numbers - low, np.zeros(high - low + 1, bool)
            seen[offsets] = True
            ranks = np.cumsum(seen, dtype=np.int32) - 1
            distinct = pl.Series(series.name, np.flatnonzero(seen) + low).cast(series.dtype)
            return (offsets.astype(np.int32) if seen.all() else ranks.take(offsets)), distinct
    return _factorised(series)


def stable_order(numbers: Array) -> Array:
    """The positions that sort whole numbers from 0 to 2 ^ 31, with ties in their own order."""
    # With the position in the low bits, NumPy's quickest sort is a stable one.
    order = np.left_shift(numbers, 32, dtype=np.int64)
    order |= np.arange(len(order), dtype=np.uint32)
    order.sort()
    order &= 0xFFFFFFFF
    return order


def encode(series: pl.Series, distinct: pl.Series, unseen: int) -> Array:
    """Each value's position in `distinct`: `MISSING` for a gap, `unseen` if it is not there."""
    if len(series) + len(distinct) < _FEW_ROWS and not series.dtype.is_nested():
        places = {value: code for code, value in enumerate(distinct.to_list())} | {None: MISSING}
        return np.array([places.get(value, unseen) for value in series.to_list()], np.int32)
    if series.dtype == pl.String:
        codes = series.cast(pl.Enum(distinct), strict=False).to_physical()
    else:
        positions = pl.int_range(len(distinct), dtype=pl.Int32, eager=True)
        codes = series.replace_strict(distinct, positions, default=None, return_dtype=pl.Int32)
    if codes.has_nulls():
        codes = codes.cast(pl.Int32).fill_null(unseen)
    array = codes.to_numpy().astype(np.int32)
    if series.has_nulls():
        array[series.is_null().to_numpy()] = MISSING
    return array


class Cells:
    """A column of text. Work is done on its `words`, and then spread over the rows.

    The words are the distinct cells or, in a long column where few repeat, simply all of them.
    """

    def __init__(self, column: pl.Series, coded: tuple[Array, pl.Series] | None = None) -> None:
        self.column = column
        self.coded = coded
        """The result of `factorise`, if it is known."""
        if coded is None and len(column) >= MANY_ROWS and _repeats(column):
            self.coded = factorise(column)
        if self.coded:
            self.words = self.coded[1]
        elif len(column) < MANY_ROWS:
            self.words = column.unique().drop_nulls()
        else:
            self.words = column

    @cached_property
    def _codes(self) -> Array:
        return self.coded[0] if self.coded else encode(self.column, self.words, MISSING)

    def spread(self, values: pl.Series) -> pl.Series:
        """The column that has, in place of each word, its value."""
        if self.words is not self.column:
            values = _gathered(values, self._codes)
        return values.alias(self.column.name)

    def rows(self, chosen: pl.Series) -> Array:
        """The positions of the rows that hold the chosen words."""
        return self.spread(chosen).arg_true().to_numpy()


def _factorised(series: pl.Series) -> tuple[Array, pl.Series]:
    distinct = series.unique().drop_nulls().sort()
    return encode(series, distinct, MISSING), distinct


def _ranked(series: pl.Series) -> tuple[Array, pl.Series]:
    """`factorise` by one sort, which is quickest where few values repeat."""
    codes = series.rank("dense").fill_null(0).to_numpy().astype(np.int32) - 1
    examples = np.empty(codes.max() + 2, np.int64)
    examples[codes] = np.arange(len(codes))
    return codes, series.gather(examples[:-1])


def _recoded(codes: Array, values: pl.Series) -> tuple[Array, pl.Series]:
    """`factorise` for a column given as positions in values that may repeat."""
    own_codes, distinct = _factorised(values)
    return np.append(own_codes, np.int32(MISSING)).take(codes), distinct


def _gathered(values: pl.Series, codes: Array) -> pl.Series:
    if codes.min(initial=0) >= 0:
        return values.gather(codes.view(np.uint32))
    return values.extend_constant(None, 1).gather(codes)


def _sample(series: pl.Series) -> pl.Series:
    return series.gather_every(len(series) // _SAMPLE)


def _repeats(series: pl.Series) -> bool:
    """Whether coding the column costs less than working on every row."""
    return _sample(series).n_unique() < _SAMPLE // 2 or _distinct_share(series) < 0.02


def _distinct_share(series: pl.Series) -> float:
    return cast(int, series.approx_n_unique()) / len(series)
