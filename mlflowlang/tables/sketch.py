"""What a column's values were like, so that a model can tell a raw column from a derived one."""

import zlib
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from mlflowlang.tables.coding import factorise
from mlflowlang.tables.columns import Array, kind_of

Verdict = Literal["raw", "derived", "unclear"]
_MOST_HASHES = 32_768
_MOST_CATEGORIES = 200
_CERTAIN = 1e-6
_SUSPICIOUS = 0.01
"""Bounds on the chance that raw values would all be among the derived ones."""
_FEWEST_VALUES_OUT_OF_RANGE = 5


class Summary(NamedTuple):
    values: Array
    """The least hashes of the distinct values, sorted: all of them, unless there are very many."""
    pairs: Array
    """The same for each value together with that of the `witness` column in its row."""
    witness: str | None
    bounds: list[float] | None
    categories: list[str]
    """For text of a few repeated values, those values."""


class Sketch:
    """It holds the column until the summary is needed, since most never are."""

    __slots__ = ("_columns", "_summary")

    def __init__(self, column: pl.Series | None, witness: pl.Series | None = None) -> None:
        self._columns = column, witness
        self._summary: Summary | None = None

    def __repr__(self) -> str:
        return "Sketch()"

    @classmethod
    def restore(cls, state: dict[str, Any]) -> "Sketch":
        sketch = cls(None)
        sketch._summary = Summary(**state)
        return sketch

    @property
    def summary(self) -> Summary:
        if self._summary is None:
            column, witness = self._columns
            assert column is not None
            self._summary = _summarise(column, witness)
        return self._summary


def categories_only(column: pl.Series) -> Sketch:
    """For a column that is never replaced, of which a model needs only the spellings."""
    nothing = np.empty(0, np.uint32)
    return Sketch.restore(Summary(nothing, nothing, None, None, _categories(column))._asdict())


def recognise(
    column: pl.Series, witness: pl.Series | None, raw: Summary, derived: Summary, wary: bool
) -> Verdict:
    """Which of two versions a column holds. New rows are raw, unless their values say otherwise.

    If `wary`, other columns suggest that the rows are not raw, so less evidence is enough to ask.
    """
    hashes = _hashes(column)
    chance = _chance_of_match(_least(hashes), raw.values, derived.values)
    is_apart = _are_apart(raw, derived)
    if witness is not None and derived.witness == raw.witness:
        pairs = _least(_paired(hashes, witness))
        of_rows = _chance_of_match(pairs, raw.pairs, derived.pairs)
        if of_rows < _CERTAIN:
            return "derived"
        # Values that match in other rows than those of training are no proof.
        chance = min(max(chance, _CERTAIN), of_rows) if chance < 1 or of_rows < 1 else 1
    if chance < _CERTAIN or (chance < 1 and is_apart):
        return "derived"
    if chance < _SUSPICIOUS:
        return "unclear"
    if not (raw.bounds and derived.bounds and column.count()):
        return "unclear" if wary and np.isin(_least(hashes), derived.values).all() else "raw"
    numbers = np.unique(_numbers(column.drop_nulls()))
    fits = _within(numbers, derived.bounds)
    is_odd = (fits & ~_within(numbers, raw.bounds, 0)).mean() > 0.5
    has_weight = is_apart or len(numbers) >= _FEWEST_VALUES_OUT_OF_RANGE
    return "unclear" if (is_odd and has_weight) or (wary and fits.all()) else "raw"


def _chance_of_match(given: Array, raw: Array, derived: Array) -> float:
    """If `derived` has all these values and `raw` has not, how often new raw values would."""
    full = [hashes[-1] for hashes in (raw, derived) if len(hashes) == _MOST_HASHES]
    if full:
        given, raw = given[given <= min(full)], raw[raw <= min(full)]
    if np.isin(given, raw).all() or not np.isin(given, derived).all():
        return 1.0
    return float(((np.isin(raw, derived).sum() + 1) / (len(raw) + 2)) ** len(given))


def _are_apart(raw: Summary, derived: Summary) -> bool:
    if raw.bounds and derived.bounds:
        return raw.bounds[1] < derived.bounds[0] or derived.bounds[1] < raw.bounds[0]
    return not np.isin(raw.values, derived.values).any()


def _within(numbers: Array, bounds: list[float], margin: float = 0.1) -> Array:
    room = margin * (bounds[1] - bounds[0])
    return (numbers >= bounds[0] - room) & (numbers <= bounds[1] + room)


def _summarise(column: pl.Series, witness: pl.Series | None) -> Summary:
    hashes, bounds = _hashes(column), None
    if kind_of(column.dtype) in ("number", "date"):
        numbers = _numbers(column)
        numbers = numbers[np.isfinite(numbers)]
        bounds = [float(numbers.min()), float(numbers.max())] if len(numbers) else None
    pairs = _least(hashes[:0] if witness is None else _paired(hashes, witness))
    name = None if witness is None else witness.name
    return Summary(_least(hashes), pairs, name, bounds, _categories(column))


def _categories(column: pl.Series) -> list[str]:
    if (
        column.dtype != pl.String
        or column.head(10 * _MOST_CATEGORIES).n_unique() > _MOST_CATEGORIES
    ):
        return []
    distinct = column.drop_nulls().unique()
    repeats = len(distinct) <= min(_MOST_CATEGORIES, column.count() // 2)
    return distinct.sort().to_list() if repeats else []


def _numbers(column: pl.Series) -> Array:
    if kind_of(column.dtype) == "date":
        column = column.cast(pl.Datetime("us")).to_physical()
    return column.cast(pl.Float64).to_numpy()


def _hashes(column: pl.Series) -> Array:
    """Models store these, so they cannot be polars' hashes, which change between releases."""
    if kind_of(column.dtype) == "list":
        return np.zeros(len(column), np.uint64)
    if column.dtype == pl.String:
        codes, texts = factorise(column)
        own = [zlib.crc32(text.encode(errors="replace")) + 1 for text in texts]
        return _mixed(np.array([*own, 0], np.uint64))[codes]
    numbers = _numbers(column) + 0.0
    return _mixed(np.where(np.isnan(numbers), np.nan, numbers).view(np.uint64))


def _paired(hashes: Array, witness: pl.Series) -> Array:
    return _mixed(hashes + _hashes(witness) * np.uint64(3))


def _mixed(bits: Array) -> Array:
    mixed = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(mixed ^ (mixed >> np.uint64(29)))


def _least(hashes: Array) -> Array:
    return np.unique((hashes >> np.uint64(32)).astype(np.uint32))[:_MOST_HASHES]
