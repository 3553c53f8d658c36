"""Sine and cosine, in arithmetic that a compiler can vectorise.

NumPy calls the C library for each double, which is most of the cost of many fitness formulas.
`wave` is plain arithmetic, within two units in the last place. NumPy runs it on arrays, and Numba
on numbers once a block has loaded Numba anyway. Both give the same bits.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mlflowlang.tables.columns import Array

# π/2 in three parts. The first two have 33 bits, so their multiples up to 2^20 are exact.
_HEAD, _MIDDLE, _TAIL = 1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21
_LARGEST_ANGLE = 1e6
_SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(8, 0, -1))
_COSINE = tuple((-1) ** n / math.factorial(2 * n) for n in range(9, 1, -1))
_CHUNK = 8192
_WORTH_COMPILING = 1000
_compiled: Callable[[Array, float, Array], int] | None = None


def wave(x: Any, quarters: float) -> Any:
    """sin(x + quarters × π/2), by Taylor series around the nearest multiple of π/2."""
    turns = np.rint(x * (2 / math.pi))
    rough, excess = x - turns * _HEAD, turns * _MIDDLE
    angle = rough - excess
    lost = ((rough - angle) - excess) - turns * _TAIL
    square = angle * angle
    odd, even = _SINE[0], _COSINE[0]
    for term in range(1, 8):
        odd, even = odd * square + _SINE[term], even * square + _COSINE[term]
    half = 0.5 * square
    top = 1 - half
    sine = angle + (angle * square * odd + lost * top)
    cosine = top + (((1 - top) - half) + (square * square * even - angle * lost))
    halves = np.floor(0.5 * (turns + quarters))
    is_cosine = turns + quarters - 2 * halves
    sign = 1 - 2 * (halves - 2 * np.floor(0.5 * halves))
    return sign * (is_cosine * cosine + (1 - is_cosine) * sine)


def fill_waves(angles: Array, quarters: float, results: Array) -> int:
    """`wave` as a loop for the compiler. Returns how many angles are too large for it."""
    too_large = 0
    for at in range(len(angles)):
        results[at] = wave(angles[at], quarters)
        too_large += abs(angles[at]) > _LARGEST_ANGLE
    return too_large


def use_compiled(loop: Callable[[Array, float, Array], int]) -> None:
    """Take the compiled `fill_waves`, from whoever has loaded the compiler."""
    global _compiled
    _compiled = loop


def sine(x: Array, quarters: float = 0.0) -> Array:
    """The sine of doubles or, a quarter turn on, their cosine."""
    angles, results = x.ravel(), np.empty(x.size)
    may_be_large = True
    if _compiled and x.size >= _WORTH_COMPILING:
        may_be_large = _compiled(angles, quarters, results) > 0
    else:
        for start in range(0, x.size, _CHUNK):
            results[start : start + _CHUNK] = wave(angles[start : start + _CHUNK], quarters)
    if may_be_large:
        large = np.abs(angles) > _LARGEST_ANGLE
        results[large] = (np.cos if quarters else np.sin)(angles[large])
    return results.reshape(x.shape)
