"""An inverted index: for each term, the texts that have it."""

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlflowlang import Array


class Postings:
    """Sparse vectors are frames with the columns `text` (a position), `term` and `weight`."""

    def __init__(self, vectors: pl.DataFrame, count: int) -> None:
        terms, vocabulary = mlw.Table(vectors).codes("term")
        order = np.argsort(terms)
        self._count = count
        self._numbers = {term: number for number, term in enumerate(vocabulary.to_list())}
        self._starts = np.append(0, np.bincount(terms).cumsum())
        self._texts = vectors["text"].to_numpy()[order]
        self._weights = vectors["weight"].to_numpy()[order]

    def products(self, vectors: pl.DataFrame, count: int) -> Array:
        """The dot product of each of these vectors with each of those held."""
        products = np.zeros((count, self._count))
        terms = np.array([self._numbers.get(t, -1) for t in vectors["term"].to_list()], np.int64)
        asked = vectors["text"].to_numpy().copy(), terms, vectors["weight"].to_numpy().copy()
        _add_products(products, *asked, self._starts, self._texts, self._weights)
        return products


@mlw.kernel
def _add_products(
    products: Array,
    queries: Array,
    terms: Array,
    query_weights: Array,
    starts: Array,
    texts: Array,
    weights: Array,
) -> None:
    for entry in range(len(terms)):
        term, row, weight = terms[entry], products[queries[entry]], query_weights[entry]
        if term >= 0:
            for posting in range(starts[term], starts[term + 1]):
                row[texts[posting]] += weight * weights[posting]
