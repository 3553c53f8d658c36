"""Similarity measures for spellings, sets of items and free text."""

from collections.abc import Callable
from typing import Self

import numpy as np
import polars as pl
from pydantic import Field, PrivateAttr

from mlflowlang import Array
from mlw_cbr.measures import Indexed

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
"""Scripts that put no spaces between words."""
_ACCENTS = "[\u0300-\u036f]"


class Levenshtein(Indexed):
    """1 less the edits that turn one text into the other, over the longer one's length."""

    column_kinds = ("text",)

    def scorer(self, values: Array) -> Callable[[Array], Array]:
        from rapidfuzz import distance, process

        held, likeness = values.tolist(), distance.Levenshtein.normalized_similarity
        return lambda queries: process.cdist(
            queries.tolist(), held, scorer=likeness, dtype=np.float64
        )


class Jaccard(Indexed):
    """For cells that list items: the items that both have, over all their items."""

    column_kinds = ("text",)

    separator: str = Field(",", min_length=1, description="What stands between the items.")

    def scorer(self, values: Array) -> Callable[[Array], Array]:
        from mlw_cbr.postings import Postings

        held = self._items(values)
        postings = Postings(held, len(values))
        sizes = np.bincount(held["text"].to_numpy(), minlength=len(values))

        def rows(queries: Array) -> Array:
            asked = self._items(queries)
            shared = postings.products(asked, len(queries))
            return np.asarray(
                shared / (np.bincount(asked["text"].to_numpy())[:, None] + sizes - shared)
            )

        return rows

    def _items(self, texts: Array) -> pl.DataFrame:
        items = pl.col("term").str.split(self.separator).list.eval(pl.element().str.strip_chars())
        terms = _terms(texts, items.list.filter(pl.element() != ""))
        return terms.unique(maintain_order=True).with_columns(weight=1.0)


class Text(Indexed):
    """Free text in any script: the cosine of TF-IDF vectors of words, so rare words count most."""

    column_kinds = ("text",)

    _frequencies: pl.DataFrame = PrivateAttr()
    _texts: int = PrivateAttr()

    def fit(self, values: Array) -> Self:
        fitted = self.model_copy()
        fitted._frequencies = _words(values).group_by("term").len("texts")
        fitted._texts = len(values)
        return fitted

    def scorer(self, values: Array) -> Callable[[Array], Array]:
        from mlw_cbr.postings import Postings

        postings = Postings(self._vectors(values), len(values))

        def rows(queries: Array) -> Array:
            cosines = postings.products(self._vectors(queries), len(queries))
            cosines[cosines > 1 - 1e-12] = 1
            return cosines

        return rows

    def _vectors(self, texts: Array) -> pl.DataFrame:
        words = _words(texts).join(self._frequencies, on="term", how="left", maintain_order="left")
        rarity = 1 + np.log((1 + self._texts) / (1 + words["texts"].fill_null(0).to_numpy()))
        weights, owners = (1 + np.log(words["count"].to_numpy())) * rarity, words["text"].to_numpy()
        lengths = np.sqrt(np.bincount(owners, weights**2))
        return words.with_columns(weight=weights / lengths[owners])


def _terms(texts: Array, split: pl.Expr) -> pl.DataFrame:
    """A row for each term of each text. A text that has none is its own term."""
    frame = pl.DataFrame(pl.Series("term", texts.tolist(), pl.String)).with_row_index("text")
    parts = frame.with_columns(parts=split).explode("parts", empty_as_null=True)
    return parts.select("text", term=pl.coalesce("parts", "term"))


def _words(texts: Array) -> pl.DataFrame:
    """Each text's words and their `count`, without letter case or accents."""
    plain = pl.col("term").str.normalize("NFKD").str.replace_all(_ACCENTS, "").str.normalize("NFC")
    plain = plain.str.to_lowercase().str.replace_many(["ς", "ß"], ["σ", "ss"])
    terms = _terms(texts, plain.str.extract_all(rf"[{_UNSPACED}]|[\w--[{_UNSPACED}]]+"))
    # Without spaces to go by, single characters and their pairs stand in for words.
    characters = terms.filter(pl.col("term").str.contains(f"^[{_UNSPACED}]"))
    if len(characters):
        pairs = characters.with_columns(pl.col("term") + pl.col("term").shift(-1))
        terms = pl.concat([terms, pairs.filter(pl.col("text") == pl.col("text").shift(-1))])
    return terms.group_by("text", "term", maintain_order=True).len("count")
