"""Texts as bags of terms."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlflowlang import Array

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
"""Scripts that put no spaces between words."""
_ACCENTS = "[\u0300-\u036f]"
_TERM = pl.col("term")


class Bags(NamedTuple):
    """The arrays have an entry for each term of each text, in the order of the terms."""

    size: int
    vocabulary: list[str]
    terms: Array
    texts: Array
    counts: Array

    def take(self, rows: Array) -> "Bags":
        """The bags of some different texts, numbered anew."""
        numbers = np.full(self.size, -1, np.int32)
        numbers[rows] = np.arange(len(rows))
        texts = numbers[self.texts]
        kept = texts >= 0 if len(rows) < self.size else np.s_[:]
        return Bags(len(rows), self.vocabulary, self.terms[kept], texts[kept], self.counts[kept])


def items(texts: Array, separator: str) -> Bags:
    return _bags(texts, separator, _trimmed)


def words(texts: Array) -> Bags:
    """Without letter case, accents or punctuation."""
    return _bags(texts, " ", _words_of)


def _bags(texts: Array, separator: str, refine: Callable[[pl.DataFrame], pl.DataFrame]) -> Bags:
    """`refine` turns each different `piece` between separators into its `term`s, in piece order."""
    split = pl.Series("term", texts.tolist(), pl.String).str.split(separator)
    pieces, different = mlw.Table({"term": split.explode()}).codes("term")
    refined = refine(different.to_frame().with_row_index("piece"))
    own_terms, known = mlw.Table(refined).codes("term")
    sizes = np.bincount(refined["piece"].to_numpy(), minlength=len(different))
    each = sizes[pieces]
    owners = np.repeat(np.repeat(np.arange(len(texts)), split.list.len().to_numpy()), each)
    # The entries of a piece start here in `own_terms`, and there among all the entries.
    shifts = (sizes.cumsum() - sizes)[pieces] - (each.cumsum() - each)
    terms = own_terms[np.repeat(shifts, each) + np.arange(len(owners))]
    # A text that has no term is its own, so that it is still like itself.
    bare = np.flatnonzero(np.bincount(owners, minlength=len(texts)) == 0)
    extra, extra_terms = np.unique(texts[bare], return_inverse=True)
    keys = np.append(terms, len(known) + extra_terms) * len(texts) + np.append(owners, bare)
    keys, counts = np.unique(keys, return_counts=True)
    vocabulary = known.to_list() + extra.tolist()
    return Bags(len(texts), vocabulary, *np.divmod(keys, len(texts)), counts)


def _trimmed(pieces: pl.DataFrame) -> pl.DataFrame:
    return pieces.with_columns(_TERM.str.strip_chars()).filter(_TERM != "")


def _words_of(pieces: pl.DataFrame) -> pl.DataFrame:
    plain = _TERM.str.normalize("NFKD").str.replace_all(_ACCENTS, "").str.normalize("NFC")
    plain = plain.str.to_lowercase().str.replace_many(["ς", "ß"], ["σ", "ss"])
    found = plain.str.extract_all(rf"[{_UNSPACED}]|[\w--[{_UNSPACED}]]+")
    terms = pieces.with_columns(found).explode("term", empty_as_null=False)
    # Without spaces to go by, single characters and their pairs stand in for words.
    characters = terms.filter(_TERM.str.contains(f"^[{_UNSPACED}]"))
    if not len(characters):
        return terms
    pairs = characters.with_columns(_TERM + _TERM.shift(-1))
    pairs = pairs.filter(pl.col("piece") == pl.col("piece").shift(-1))
    return pl.concat([terms, pairs]).sort("piece")
