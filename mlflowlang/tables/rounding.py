"""Tells a column that varies from one whose values differ only by floating-point rounding."""

import math

import numpy as np

_DOUBLE_ERROR = 1e-13
_SINGLE_ERROR = 5e-7
_LARGEST_RESIDUE = 1e-9
_BITS_OF_A_RESIDUE = 12


def is_constant(low: float, high: float) -> bool:
    """Whether a column with this least and greatest value is one number, rounding aside.

    Scaling such a column would blow its rounding errors up to the size of a real feature.
    """
    low, high = float(low), float(high)
    if low == high:
        return True
    if high - low >= 1:
        # Large counts and timestamps may differ only in their last digits.
        return False
    size = max(abs(low), abs(high))
    if size < _LARGEST_RESIDUE and _is_residue(low) and _is_residue(high):
        return True
    if high - low > _SINGLE_ERROR * size:
        return False
    return high - low <= _DOUBLE_ERROR * size or (_is_single(low) and _is_single(high))


def _is_residue(value: float) -> bool:
    """Whether it has as few binary digits as `0.1 + 0.2 - 0.3`. A measured 1.6e-19 has them all."""
    digits = math.frexp(value)[0] * 2**_BITS_OF_A_RESIDUE
    return math.isclose(digits, round(digits), rel_tol=0, abs_tol=1e-9)


def _is_single(value: float) -> bool:
    """Whether it is a float32, exactly or as one is printed."""
    single = np.float32(value)
    return value in (float(single), float(str(single)))
