"""Which cases have a say in a query's answer, and how much. No order of rows or columns decides."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlflowlang import Array
from mlw_cbr.retrieval.library import ROUNDING, TIE, Found, Library
from mlw_cbr.retrieval.queries import Queries

_FIRST_WIDTH = 64
_CELLS_AT_ONCE = 2_000_000
_BYTES_FOR_EACH_VOTER = 160


class Voters(NamedTuple):
    """The first four arrays have an entry for each voter, in the order of their queries."""

    owners: Array
    positions: Array
    similarities: Array
    shares: Array
    """1 or, for the cases that tie with the k-th, their part of the places that are left."""
    proxies: Array
    """For each query, the one whose voters it has: itself, or the first that is equal to it."""


class Search(NamedTuple):
    """Queries, with what limits their cases."""

    library: Library
    queries: Queries
    filters: Sequence[mlw.Formula] = ()
    barred: Array | None = None

    def best(self, k: int) -> Found:
        return self.library.search(self.queries, k, self.filters, barred=self.barred)

    def all_above(self, chosen: Array, floors: Array, changed_only: bool = False) -> list[Array]:
        """The query, position and similarity of every case over the floor of a chosen query."""
        parts, width = [[chosen[:0], chosen[:0], floors[:0]]], _FIRST_WIDTH
        while len(chosen):
            is_full, step = np.zeros(len(chosen), bool), max(1, _CELLS_AT_ONCE // width)
            for start in range(0, len(chosen), step):
                part = slice(start, start + step)
                barred = None if self.barred is None else self.barred[chosen[part]]
                positions, similarities = self.library.search(
                    self.queries[chosen[part]],
                    width,
                    self.filters,
                    floors[part],
                    barred,
                    changed_only,
                )
                is_full[part] = (positions[:, -1] >= 0) & (width < self.library.starts[-1])
                held = np.nonzero((positions >= 0) & ~is_full[part, None])
                parts.append([chosen[part][held[0]], positions[held], similarities[held]])
                count = sum(len(found[0]) for found in parts)
                mlw.reserve(_BYTES_FOR_EACH_VOTER * count, f"{count:,} equally similar cases")
            chosen, floors, width = chosen[is_full], floors[is_full], 16 * width
        return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


def first_of(found: Found, k: int) -> Voters:
    """The first k cases of each query, with no regard for ties."""
    held = np.nonzero(found.positions[:, :k] >= 0)
    shares, own = np.ones(len(held[0])), np.arange(len(found.positions))
    return Voters(held[0], found.positions[held], found.similarities[held], shares, own)


def sharing_ties(search: Search, found: Found, k: int, read: Sequence[str]) -> Voters:
    """The first k, where all cases that tie with the k-th share the places that it leaves.

    `found` has one case more than k. `read` lists the columns on which a query's answer depends.
    """
    voters = first_of(found, k)
    if found.positions.shape[1] <= k:
        return voters
    last, following = found.similarities[:, k - 1], found.similarities[:, k]
    tied = np.flatnonzero((following > 0) & (following >= last * (1 - TIE)))
    if not len(tied):
        return voters
    # Where ties are large, problems are few, and so are the different queries.
    voters.proxies[tied] = tied[_first_equal(search.queries[tied], read)]
    asked = np.unique(voters.proxies[tied])
    owners, positions, similarities = search.all_above(asked, last[asked] * (1 - TIE))
    is_ahead = similarities > last[owners] * (1 + TIE)
    ahead, level = (np.bincount(owners, side, len(last)) for side in (is_ahead, ~is_ahead))
    shares = np.where(is_ahead, 1, ((k - ahead) / np.maximum(level, 1))[owners])
    return _replaced(voters, tied, owners, positions, similarities, shares)


def precedents(search: Search, found: Found, merge_above: float, learned_too: bool) -> list[Array]:
    """The queries that repeat a learned problem, with the position and similarity of its case.

    A person's last word comes first. It also holds for a query within `merge_above`, if no other
    case is nearer. What the reasoner learned by itself holds only for the very same query.
    """
    library, best = search.library, found.similarities[:, 0]
    floors = np.maximum(best * (1 - TIE), merge_above - ROUNDING)
    near = np.flatnonzero(best >= floors)
    owners, positions, similarities = search.all_above(near, floors[near], changed_only=True)
    table, rows = library.locate(positions)
    stated = Queries(table, rows).weights(library.attributes)
    has_same_gaps = np.isclose(stated, search.queries.weights(library.attributes)[owners])
    second = found.similarities[:, 1] if found.similarities.shape[1] > 1 else best * 0
    is_alone = second[owners] < floors[owners]
    stamps, numbers = library.stamps(positions), library.numbers(positions)
    is_repeat = has_same_gaps & (similarities >= 1 - ROUNDING) & learned_too
    kept = np.flatnonzero(np.where(stamps > 0, has_same_gaps | is_alone, is_repeat))
    kept = kept[np.lexsort((-numbers[kept], -stamps[kept], owners[kept]))]
    kept = kept[np.unique(owners[kept], return_index=True)[1]]
    return [owners[kept], positions[kept], similarities[kept]]


def overruled(voters: Voters, owners: Array, positions: Array, similarities: Array) -> Voters:
    """With these queries answered by one case each."""
    voters.proxies[owners] = owners
    return _replaced(voters, owners, owners, positions, similarities, np.ones(len(owners)))


def _replaced(voters: Voters, queries: Array, *entries: Array) -> Voters:
    kept = ~np.isin(voters.owners, queries)
    arrays = [np.concatenate([old[kept], new]) for old, new in zip(voters, entries, strict=False)]
    order = np.argsort(arrays[0], kind="stable")
    owners, positions, similarities, shares = (array[order] for array in arrays)
    return Voters(owners, positions, similarities, shares, voters.proxies)


def _first_equal(queries: Queries, names: Sequence[str]) -> Array:
    table = queries.table
    columns = {
        f"c{n}": table.series(name).gather(queries.positions) for n, name in enumerate(names)
    }
    first = pl.col("row").first().over(list(columns))
    return pl.DataFrame(columns).with_row_index("row").select(first).to_series().to_numpy()
