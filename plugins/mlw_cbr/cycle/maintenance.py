"""Removes cases that mislead (`edit`) or that others make redundant (`condense`)."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_cbr.cycle.method import Method
from mlw_cbr.cycle.reuse import vote
from mlw_cbr.retrieval.library import Layer, Library
from mlw_cbr.retrieval.queries import Queries
from mlw_cbr.retrieval.segment import Segment
from mlw_cbr.retrieval.voters import Search, sharing_ties

_FEWEST_EDITORS = 3
_KEPT_FOR_EACH_IN_A_BATCH = 8


def itself(count: int) -> Array:
    """Ranges that bar each case from its own search."""
    return np.column_stack([np.arange(count), np.arange(count) + 1])


def edited(method: Method, cases: Segment) -> Array:
    """Wilson's rule: the positions of the cases that their nearest others do not outvote."""
    labels, k = _labels(method, cases), max(_FEWEST_EDITORS, method.retrieve.k)
    queries, library = Queries(cases.table, cases.rows), Library((Layer(cases),), None)
    elected = _elected(method, method.search(library, queries, itself(len(cases))), k, labels)
    kept = np.flatnonzero((elected == labels) | (elected < 0))
    return kept if len(kept) else np.arange(len(cases))


def condensed(method: Method, cases: Segment, rng: np.random.Generator) -> Array:
    """Hart's rule: keep each case that those kept so far get wrong, until there is none."""
    labels = _labels(method, cases)
    order = rng.permutation(_by_content(cases, labels))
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
            search = method.search(library, queries)
            wrong = _elected(method, search, voters, labels[kept]) != labels[batch]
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


def _elected(method: Method, search: Search, k: int, labels: Array) -> Array:
    """The label that each query's voters elect; -1 if it has none."""
    found = search.best(k + 1).at_least(method.retrieve.at_least)
    voters = sharing_ties(search, found, k, method.columns_read(search))
    theirs, weights = labels[voters.positions], voters.similarities * voters.shares
    order = np.lexsort((theirs, -voters.similarities.round(12), voters.owners))
    winners = vote(voters.owners[order], theirs[order], weights[order], len(search.queries))
    return np.asarray(np.append(theirs[order], -1)[winners[voters.proxies]])


def _by_content(cases: Segment, labels: Array) -> Array:
    """An order of the cases that does not depend on that of the rows or columns."""
    names = sorted(attribute.name for attribute in cases.attributes)
    return np.lexsort([labels, *[cases.table.codes(name)[0][cases.rows] for name in names]])
