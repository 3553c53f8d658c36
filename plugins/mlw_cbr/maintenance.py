"""Removes cases that mislead (`edit`) or that others make redundant (`condense`)."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_cbr.cycle import Method
from mlw_cbr.library import Found, Layer, Library
from mlw_cbr.queries import Queries
from mlw_cbr.reuse import vote
from mlw_cbr.segment import Segment

_FEWEST_EDITORS = 3
_KEPT_FOR_EACH_IN_A_BATCH = 8


def itself(count: int) -> Array:
    """Ranges that bar each case from its own search."""
    return np.column_stack([np.arange(count), np.arange(count) + 1])


def edited(method: Method, cases: Segment) -> Array:
    """Wilson's rule: the positions of the cases that their nearest others do not outvote."""
    labels, k = _labels(method, cases), max(_FEWEST_EDITORS, method.retrieve.k)
    queries, library = Queries(cases.table, cases.rows), Library((Layer(cases),), None)
    found = library.search(queries, k, method.filters, barred=itself(len(cases)))
    elected = _elected(found.at_least(method.retrieve.at_least), labels)
    kept = np.flatnonzero((elected == labels) | (elected < 0))
    return kept if len(kept) else np.arange(len(cases))


def condensed(method: Method, cases: Segment, rng: np.random.Generator) -> Array:
    """Hart's rule: keep each case that those kept so far get wrong, until there is none."""
    labels, order = _labels(method, cases), rng.permutation(len(cases))
    is_kept, context = np.zeros(len(cases), bool), mlw.current_context()
    is_kept[order[np.unique(labels[order], return_index=True)[1]]] = True
    voters = 1 if method.reuse.combine == "best" else method.retrieve.k
    library, has_grown = None, True
    while has_grown:
        waiting, has_grown = order[~is_kept[order]], False
        while len(waiting):
            if library is None:
                kept = np.flatnonzero(is_kept)
                library = Library((Layer(cases.subset(kept)),), None)
            batch, waiting = np.split(waiting, [1 + len(kept) // _KEPT_FOR_EACH_IN_A_BATCH])
            queries = Queries(cases.table, cases.rows[batch])
            found = library.search(queries, voters, method.filters)
            wrong = (
                _elected(found.at_least(method.retrieve.at_least), labels[kept]) != labels[batch]
            )
            if wrong.any():
                is_kept[batch[wrong]], library, has_grown = True, None, True
            context.progress(len(cases) - len(waiting), len(cases), "cases", "condensing")
    return np.flatnonzero(is_kept)


def _labels(method: Method, cases: Segment) -> Array:
    """One code for each different solution."""
    labels = np.zeros(len(cases), np.int64)
    for target in method.targets:
        joint = labels * len(target.categories) + target.encode(cases.table)[cases.rows]
        labels = np.unique(joint, return_inverse=True)[1]
    return labels


def _elected(found: Found, labels: Array) -> Array:
    theirs = np.where(found.positions < 0, -1, labels[found.positions])
    return np.asarray(theirs[np.arange(len(theirs)), vote(theirs, found.similarities)])
