"""A category of training, as new rows spell it: in another case, or without its accents."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import polars as pl

from mlflowlang.tables import categories

_ACCENTS = re.compile("[\u0300-\u036f]")
_STROKED = str.maketrans("łøđħı", "lodhi")


def bare(word: str) -> str:
    """What is left of a word without its letter case and accents."""
    word = categories.key(word.strip())
    if word.isascii():
        return word
    return _ACCENTS.sub("", unicodedata.normalize("NFD", word)).translate(_STROKED)


def respelled(column: pl.Series, known: Sequence[str]) -> pl.Series:
    """A word that could be two of the known ones is left as it is."""
    strangers = set(column.drop_nulls().unique()).difference(known)
    found: dict[str, str] = {}
    for simplify in (categories.key, bare) if strangers else ():
        keys = list(map(simplify, known))
        counts = Counter(keys)
        usual = {key: word for key, word in zip(keys, known, strict=True) if counts[key] == 1}
        found = {w: usual[key] for w in strangers if (key := simplify(w)) in usual} | found
    return column.replace(found) if found else column


def texts_by_number(known: Sequence[str]) -> dict[float, str]:
    """For a column that was read as numbers, the known texts that they stand for: 7 for "007"."""
    numbers = pl.Series(known, dtype=pl.String).cast(pl.Float64, strict=False)
    pairs = zip(numbers, numbers.is_unique(), known, strict=True)
    return {number: text for number, is_alone, text in pairs if number is not None and is_alone}
