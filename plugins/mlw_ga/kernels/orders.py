"""Crossover and mutation that only change the order of values."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga.kernels.chance import below, uniform
from mlw_ga.moves import INVERT, SWAP


@mlw.kernel
def keep_and_fill(first: Array, second: Array, cuts: Array, from_cut: bool) -> Array:
    """Keep the first parent between the cuts, and go on from there with what is left.

    That comes in the second parent's order, read from the second cut or from its start.
    """
    pairs, length = first.shape
    children, is_kept = np.empty((pairs, length), np.int64), np.empty(length, np.bool_)
    for pair in range(pairs):
        start, end = cuts[pair, 0], cuts[pair, 1]
        for at in range(length):
            children[pair, at] = first[pair, at]
            is_kept[first[pair, at]] = start <= at < end
        free, read = end, end if from_cut else 0
        for _ in range(length):
            read = 0 if read == length else read
            if not is_kept[second[pair, read]]:
                free = 0 if free == length else free
                children[pair, free] = second[pair, read]
                free += 1
            read += 1
    return children


@mlw.kernel
def partially_mapped(first: Array, second: Array, cuts: Array) -> Array:
    """Exchange values of the first parent until it matches the second between the cuts."""
    pairs, length = first.shape
    children, place = np.empty((pairs, length), np.int64), np.empty(length, np.int64)
    for pair in range(pairs):
        child = children[pair]
        for at in range(length):
            child[at] = first[pair, at]
            place[child[at]] = at
        for at in range(cuts[pair, 0], cuts[pair, 1]):
            wanted, displaced = second[pair, at], child[at]
            child[place[wanted]], child[at] = displaced, wanted
            place[displaced], place[wanted] = place[wanted], at
    return children


@mlw.kernel
def rearrange(genotypes: Array, moves: Array, rate: float, seed: int) -> None:
    """Make one of the moves, between two different positions, in each row that `rate` strikes."""
    length = genotypes.shape[1]
    for row in range(len(genotypes)):
        if uniform(seed, 4 * row) >= rate:
            continue
        child, move = genotypes[row], moves[below(len(moves), seed, 4 * row + 1)]
        here = below(length, seed, 4 * row + 2)
        there = (here + 1 + below(length - 1, seed, 4 * row + 3)) % length
        step = 1 if here < there else -1
        if move == SWAP:
            child[here], child[there] = child[there], child[here]
        elif move == INVERT:
            while (there - here) * step > 0:
                child[here], child[there] = child[there], child[here]
                here, there = here + step, there - step
        else:
            for at in range(here, there, step):
                child[at], child[at + step] = child[at + step], child[at]
