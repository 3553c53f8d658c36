"""From baskets to frequent itemsets and rules, as arrays."""

import math
from dataclasses import dataclass

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_learners.associations.trie import COUNT, FULL, ITEM, PARENT, SIZE

_INCLUSIVE = 1 - 1e-12
"""In floats, 0.07 * 100 is a little over 7."""
_FIRST_ROOM = 1 << 12
_BYTES_EACH = 300
"""What an itemset or a rule takes, with its text."""


class TooMany(Exception):
    """There are more itemsets, or rules, than the limit."""


@dataclass
class Baskets:
    """The frequent items of every basket, end to end, numbered from the rarest."""

    count: int
    least: int
    """The baskets that an itemset must be in."""
    codes: Array
    """The code in the data of each frequent item."""
    counts: Array
    items: Array
    ends: Array
    """For each place in `items`, where its basket stops."""

    @classmethod
    def of(cls, baskets: Array, count: int, codes: Array, support: float) -> "Baskets":
        """`baskets` and `codes` give each row's basket and item; negative where it has none."""
        known = (baskets >= 0) & (codes >= 0)
        pairs = np.sort(baskets[known].astype(np.int64) << 32 | codes[known])
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]
        least = max(1, math.ceil(support * count * _INCLUSIVE))
        held = pairs & 0xFFFFFFFF
        counts = np.bincount(held)
        frequent = np.flatnonzero(counts >= least)
        frequent = frequent[np.argsort(counts[frequent], kind="stable")]
        numbers = np.full(len(counts), -1)
        numbers[frequent] = np.arange(len(frequent))
        pairs = np.sort((pairs - held + numbers[held])[numbers[held] >= 0])
        ends = np.bincount(pairs >> 32).cumsum()[pairs >> 32]
        return cls(count, least, frequent, counts[frequent], pairs & 0xFFFFFFFF, ends)


def frequent_itemsets(baskets: Baskets, largest: int, limit: int, context: mlw.Context) -> Array:
    """The nodes of the trie.

    Each item is searched within its own baskets. Its companions are all at least as common as
    it is, so their bit sets together are no larger than the data.
    """
    from mlw_learners.associations import kernels

    used = singles = len(baskets.codes)
    if singles > limit:
        raise TooMany
    nodes = _room(min(limit, singles + _FIRST_ROOM), 6, "itemsets", "support")
    nodes[:singles, ITEM], nodes[:singles, PARENT] = np.arange(singles), -1
    nodes[:singles, COUNT], nodes[:singles, SIZE] = baskets.counts, 1
    by_item = np.sort(baskets.items << 32 | np.arange(len(baskets.items))) & 0xFFFFFFFF
    counts, found = np.zeros((2, singles), np.int64)
    lines, least = np.full(singles, -1), baskets.least
    for item, places in enumerate(np.split(by_item, baskets.counts.cumsum())[:-1]):
        context.progress(item, singles, "items", mlw.text.counted(used, "itemset"))
        within = places, baskets.ends[places], baskets.items
        if largest == 1 or not (size := kernels.companions(*within, least, counts, found)):
            continue
        others, bits = np.sort(found[:size]), np.zeros((size, -(-len(places) // 64)), np.uint64)
        lines[others] = np.arange(size)
        kernels.mark_baskets(*within, lines, bits)
        while (grown := kernels.grow(item, others, lines, bits, least, largest, nodes, used)) < 0:
            if len(nodes) == limit:
                raise TooMany
            nodes, smaller = _room(min(limit, 4 * len(nodes)), 6, "itemsets", "support"), nodes
            nodes[:used] = smaller[:used]
        used, lines[others] = grown, -1
    return nodes[:used]


def confident_rules(nodes: Array, confidence: float, limit: int) -> Array:
    """Rows of three nodes: the antecedent, the consequent and their union."""
    from mlw_learners.associations.kernels import find_rules

    size = _FIRST_ROOM + 2 * len(nodes)
    while True:
        rules = _room(min(limit, size), 3, "rules", "confidence")
        if (used := find_rules(nodes, confidence * _INCLUSIVE, rules)) != FULL:
            return rules[:used]
        if size >= limit:
            raise TooMany
        size *= 8


def members(nodes: Array, chosen: Array) -> Array:
    """A row of items for each of some nodes of one size."""
    columns = []
    for _ in range(nodes[chosen[0], SIZE]):
        columns.append(nodes[chosen, ITEM])
        chosen = nodes[chosen, PARENT]
    return np.column_stack(columns)


def _room(rows: int, columns: int, what: str, option: str) -> Array:
    mlw.reserve(rows * _BYTES_EACH, f"the {what} at so low a `{option}`", at=option)
    return np.zeros((rows, columns), np.int64)
