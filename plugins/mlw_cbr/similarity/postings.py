"""An inverted index: for each term, the texts that have it."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_cbr.similarity.bags import Bags

_ROUNDING = 1e-12
"""A product this near 1 is 1, so that a text is exactly like itself."""


class Postings:
    """A text is a sparse vector, with one of `weights` for each entry of its bag."""

    def __init__(self, bags: Bags, weights: Array) -> None:
        self._size = bags.size
        self._numbers = {term: number for number, term in enumerate(bags.vocabulary)}
        self._starts = np.append(
            0, np.bincount(bags.terms, minlength=len(bags.vocabulary)).cumsum()
        )
        self._texts = bags.texts.astype(np.uint32)
        self._weights = weights

    def products(self, bags: Bags, weights: Array) -> Array:
        """The dot product of each of these vectors with each of those held."""
        products, order = np.zeros((bags.size, self._size)), np.argsort(bags.texts, kind="stable")
        numbers = np.array([self._numbers.get(term, -1) for term in bags.vocabulary], np.int64)
        asked = bags.texts[order], numbers[bags.terms[order]], weights[order]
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
            holders = texts[starts[term] : starts[term + 1]]
            own_weights = weights[starts[term] : starts[term + 1]]
            for posting in range(len(holders)):
                product = row[holders[posting]] + weight * own_weights[posting]
                row[holders[posting]] = 1.0 if abs(product - 1) < _ROUNDING else product
