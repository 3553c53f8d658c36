"""Similarity measures for spellings, sets of items and free text."""

from collections.abc import Callable
from typing import Self

import numpy as np
from pydantic import Field, PrivateAttr

from mlflowlang import Array
from mlw_cbr.similarity import bags
from mlw_cbr.similarity.measures import Indexed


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
        from mlw_cbr.similarity.postings import Postings

        held = bags.items(values, self.separator)
        postings, sizes = Postings(held, np.ones(len(held.terms))), np.bincount(held.texts)

        def rows(queries: Array) -> Array:
            asked = bags.items(queries, self.separator)
            shared = postings.products(asked, np.ones(len(asked.terms)))
            return np.asarray(shared / (np.bincount(asked.texts)[:, None] + sizes - shared))

        return rows


class Text(Indexed):
    """Free text in any script: the cosine of TF-IDF vectors of words, so rare words count most."""

    column_kinds = ("text",)

    _texts: int = PrivateAttr()
    _texts_with: dict[str, int] = PrivateAttr()
    _seen: tuple[Array, bags.Bags] | None = PrivateAttr(None)
    """Hashes of the texts of `fit` and their words, as they are usually the next to be indexed."""

    def fit(self, values: Array) -> Self:
        fitted = self.model_copy()
        fitted._texts, fitted._texts_with = len(values), {}
        if len(values):
            words = bags.words(values)
            holders = np.bincount(words.terms).tolist()
            fitted._seen = _hashes(values), words
            fitted._texts_with = dict(zip(words.vocabulary, holders, strict=True))
        return fitted

    def scorer(self, values: Array) -> Callable[[Array], Array]:
        from mlw_cbr.similarity.postings import Postings

        words = self._words_to_index(values)
        postings = Postings(words, self._weights(words))

        def rows(queries: Array) -> Array:
            asked = bags.words(queries)
            return postings.products(asked, self._weights(asked))

        return rows

    def _words_to_index(self, values: Array) -> bags.Bags:
        seen, self._seen = self._seen, None
        if seen:
            order, wanted = seen[0].argsort(), _hashes(values)
            rows = order.take(seen[0][order].searchsorted(wanted), mode="clip")
            if (seen[0][rows] == wanted).all() and np.bincount(rows).max() == 1:
                return seen[1].take(rows)
        return bags.words(values)

    def _weights(self, words: bags.Bags) -> Array:
        texts_with = self._texts_with
        holders = np.array([texts_with.get(word, 0) for word in words.vocabulary])
        rarities = 1 + np.log((1 + self._texts) / (1 + holders))
        weights = (1 + np.log(words.counts)) * rarities[words.terms]
        return np.asarray(weights / np.sqrt(np.bincount(words.texts, weights**2))[words.texts])


def _hashes(texts: Array) -> Array:
    return np.fromiter(map(hash, texts), np.int64, len(texts))
