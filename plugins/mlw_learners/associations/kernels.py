"""Frequent itemsets by Eclat, and their rules.

Items are numbered from the rarest. Itemsets form a trie, with a row of `nodes` for each: node `i`
is item `i` alone, and a node's children each add one later item and lie together, in order.
"""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_learners.associations.trie import COUNT, FIRST, FULL, ITEM, LARGEST, PARENT, SIZE, STOP

_ONES, _TWOS, _FOURS, _BYTES = (np.uint64(2**64 // divisor) for divisor in (3, 5, 17, 255))


@mlw.kernel(inline="always")
def _set_bits(word: np.uint64) -> int:
    """The compiler turns this into one instruction."""
    word -= (word >> np.uint64(1)) & _ONES
    word = (word & _TWOS) + ((word >> np.uint64(2)) & _TWOS)
    word = (word + (word >> np.uint64(4))) & _FOURS
    return np.int64((word * _BYTES) >> np.uint64(56))  # type: ignore[return-value]


@mlw.kernel
def companions(
    places: Array, ends: Array, items: Array, least: int, counts: Array, found: Array
) -> int:
    """List in `found` the later items that share `least` baskets with one item; say how many.

    `items` holds each basket's items in order. The one item is at `places`, in baskets that stop
    at `ends`. `counts` is all zeros, before and after.
    """
    size = 0
    for basket in range(len(places)):
        for at in range(places[basket] + 1, ends[basket]):
            counts[items[at]] += 1
            if counts[items[at]] == least:
                found[size] = items[at]
                size += 1
    for basket in range(len(places)):
        for at in range(places[basket] + 1, ends[basket]):
            counts[items[at]] = 0
    return size


@mlw.kernel
def mark_baskets(places: Array, ends: Array, items: Array, lines: Array, bits: Array) -> None:
    """For each companion, set a bit for each of the one item's baskets that holds it too."""
    for basket in range(len(places)):
        for at in range(places[basket] + 1, ends[basket]):
            if lines[items[at]] >= 0:
                bits[lines[items[at]], basket >> 6] |= np.uint64(1) << np.uint64(basket & 63)


@mlw.kernel
def grow(
    root: int, others: Array, lines: Array, bits: Array, least: int, largest: int,
    nodes: Array, used: int,
) -> int:  # fmt: skip
    """Add every frequent itemset that starts with item `root`. Returns the nodes now used.

    A node's children are those of its later siblings that share enough baskets with it.
    """
    words = bits.shape[1]
    held = np.full((LARGEST + 2, words), ~np.uint64(0))
    node = root
    while True:
        size, parent = nodes[node, SIZE], nodes[node, PARENT]
        start, stop = (0, len(others)) if node == root else (node + 1, nodes[parent, STOP])
        if node != root:
            for word in range(words):
                held[size, word] = held[size - 1, word] & bits[lines[nodes[node, ITEM]], word]
        nodes[node, FIRST] = used
        for at in range(start, stop if size < largest else start):
            item = others[at] if node == root else nodes[at, ITEM]
            line, count = lines[item], 0
            for word in range(words):
                count += _set_bits(held[size, word] & bits[line, word])
            if count >= least:
                if used == len(nodes) or size == LARGEST:
                    return FULL
                nodes[used, ITEM], nodes[used, PARENT] = item, node
                nodes[used, COUNT], nodes[used, SIZE] = count, size + 1
                used += 1
        nodes[node, STOP] = used
        if nodes[node, FIRST] < used:
            node = nodes[node, FIRST]
            continue
        while node != root and node + 1 == nodes[nodes[node, PARENT], STOP]:
            node = nodes[node, PARENT]
        if node == root:
            return used
        node += 1


@mlw.kernel
def _subset(nodes: Array, members: Array, size: int, mask: int) -> int:
    """The node of the members whose bits are set in `mask`."""
    node = -1
    for place in range(size):
        if (mask >> place) & 1:
            if node < 0:
                node = members[place]
                continue
            low, high = nodes[node, FIRST], nodes[node, STOP] - 1
            while low < high:
                middle = (low + high) >> 1
                if nodes[middle, ITEM] < members[place]:
                    low = middle + 1
                else:
                    high = middle
            node = low
    return node


@mlw.kernel
def find_rules(nodes: Array, confidence: float, rules: Array) -> int:
    """Fill rows of (antecedent, consequent, both), and say how many.

    Moving an item to the consequent cannot raise the confidence, so only rules that hold are
    extended.
    """
    members, pending = np.empty(LARGEST, np.int64), np.empty(LARGEST * LARGEST, np.int64)
    used = 0
    for whole in range(len(nodes)):
        size, node = nodes[whole, SIZE], whole
        for place in range(size - 1, -1, -1):
            members[place], node = nodes[node, ITEM], nodes[node, PARENT]
        everything, waiting = (1 << size) - 1, 1
        pending[0] = 0
        while waiting:
            waiting -= 1
            moved = pending[waiting]
            for place in range(size):
                then = moved | 1 << place
                if moved >> place or then == everything:
                    continue
                antecedent = _subset(nodes, members, size, everything ^ then)
                if nodes[whole, COUNT] >= confidence * nodes[antecedent, COUNT]:
                    if used == len(rules):
                        return FULL
                    rules[used, 0], rules[used, 2] = antecedent, whole
                    rules[used, 1] = _subset(nodes, members, size, then)
                    pending[waiting] = then
                    used, waiting = used + 1, waiting + 1
    return used
