"""Columns that only tell rows apart, from which nothing general can be learned."""

import re
from typing import cast

import polars as pl

from mlflowlang.tables.table import Table

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|#")
_KEY_WORDS = {"id", "key", "uuid", "guid", "pk", "rownames", "unnamed"}
_SERIAL_WORDS = {"no", "nr", "num", "number", "code", "ref", "serial", "idx", "row", "#", "name"}
_ORDINARY_ENDING = re.compile(
    r"(paid|^aid|^bid|acid|fluid|liquid|solid|valid|lipid|rapid|humid|^mid|oid|grid|hybrid|^kid"
    r"|covid|rigid|turkey|hockey|jockey|monkey|whiskey)$"
)
"""Words such as "paid", "acid", "fluid", "grid" and "turkey" do not name a key."""
_QUANTITIES = {
    *("year", "yr", "quarter", "month", "week", "day", "hour", "minute", "second", "time"),
    *("age", "period", "step", "t", "x", "size", "length", "depth", "height", "weight", "dose"),
    *("temperature", "distance", "speed", "price", "amount", "count", "level", "score"),
}
_YEARS = range(1500, 2200)
_OLDEST_AGE = 120
_FEWEST_LABELS = 6
_FEWEST_FOR_A_SHARE = 20
_MOST_GROUPS = 50
_FEWEST_WORDS_IN_FREE_TEXT = 5
_FIRST_VALUES = 4_000


def is_identifier(table: Table, name: str) -> bool:
    return table.remember(("identifier", name), lambda: _identifies(table, name))


def is_named_as_key(name: str) -> bool:
    """As `id`, `customerid`, `OrderKey` and `index` are."""
    words = _words(name)
    if not words:
        return False
    last = words[-1]
    is_glued = last.endswith(("id", "key")) and not _ORDINARY_ENDING.search(last)
    is_index = words in (["index"], ["row", "index"])
    return last in _KEY_WORDS or is_glued or is_index or words[0] == "id"


def is_free_text(table: Table, name: str) -> bool:
    """Whether a column holds sentences, rather than categories or codes."""
    column = table.series(name)
    if column.dtype != pl.String or not column.count():
        return False
    texts = table.codes(name)[1]
    words = texts.head(1000).str.count_matches(r"\S+").to_numpy().mean()
    return bool(len(texts) > column.count() / 2 and words >= _FEWEST_WORDS_IN_FREE_TEXT)


def _identifies(table: Table, name: str) -> bool:
    column, words = table.series(name), _words(name)
    present, is_text = column.count(), column.dtype == pl.String
    is_key, is_serial = is_named_as_key(name), bool(words) and words[-1] in _SERIAL_WORDS
    if present < 3 or not (is_text or _is_whole(column, is_key or is_serial)):
        return False
    if not (is_text or is_key or is_serial):
        is_quantity = any(word.removesuffix("s") in _QUANTITIES for word in words)
        return not is_quantity and _counts_rows(table, column)
    distinct = len(table.codes(name)[1])
    if is_key and (distinct > _MOST_GROUPS or (distinct > 2 and distinct > present / 2)):
        return True
    if present >= _FEWEST_FOR_A_SHARE:
        # Codes that a few rows share, such as a family's ticket, are learned by heart too.
        return distinct >= (0.6 if is_text else 0.95) * present
    return distinct == present and (is_serial or present >= _FEWEST_LABELS)


def _is_whole(column: pl.Series, floats_too: bool) -> bool:
    if floats_too and column.dtype.is_float():
        return bool((column == column.floor()).all())
    return column.dtype.is_integer()


def _counts_rows(table: Table, column: pl.Series) -> bool:
    """Whether whole numbers were handed out one to a row, rather than measured."""
    if len(table) < _FEWEST_FOR_A_SHARE:
        return False
    if column.name in table.recipe.counters:
        return True
    if column.has_nulls() or column.head(_FIRST_VALUES).is_duplicated().any():
        return False
    low, high = cast(int, column.min()), cast(int, column.max())
    if _are_years_or_ages(low, high) or column.n_unique() < len(column):
        return False
    # So many measurements in so narrow a range would have had some ties.
    ties_expected = len(column) ** 2 / (2 * (high - low))
    return ties_expected > 20 and column.sort().diff().drop_nulls().min() == 1


def counters(table: Table) -> tuple[str, ...]:
    """Of the columns that count up by one in a table that was just read, the row numbers."""
    ranges = {name: table.series(name) for name in table.recipe.counters}
    return tuple(
        name
        for name, column in ranges.items()
        if not _are_years_or_ages(cast(int, column.min()), cast(int, column.max()))
    )


def _are_years_or_ages(low: int, high: int) -> bool:
    """Whether a run of whole numbers is more likely years or ages than row numbers."""
    return (low in _YEARS and high in _YEARS) or (low not in (0, 1) and high <= _OLDEST_AGE)


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]
