"""Random draws that several operators need."""

import math

import numpy as np

from mlflowlang import Array
from mlw_ga import kernels


def kernel_seed(rng: np.random.Generator) -> int:
    """Passing a generator to a kernel costs more than most kernels do, so they take a seed."""
    return rng.bit_generator.random_raw() >> 1


def random_bits(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    count = math.prod(shape)
    words = rng.bit_generator.random_raw(count // 64 + 1)
    return np.unpackbits(words.view(np.uint8), count=count).view(bool).reshape(shape)


def distinct_points(rows: int, count: int, limit: int, rng: np.random.Generator) -> Array:
    """Rows of `count` different whole numbers below `limit`, in rising order."""
    return kernels.chance.subsets(rows, min(count, limit), limit, kernel_seed(rng))
