"""Random numbers for kernels that allocate nothing."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.layout import INLINE


@mlw.kernel(**INLINE)
def uniform(state: Array) -> float:
    """From 0 up to 1, by SplitMix64. `state` is one unsigned 64-bit number."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53
