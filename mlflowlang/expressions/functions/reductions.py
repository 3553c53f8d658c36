"""Functions that reduce a list, over everything or along one axis."""

from collections.abc import Callable

import numpy as np

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions import operators, values as v
from mlflowlang.expressions.conversion import to_python
from mlflowlang.expressions.functions.definition import ItemByItem, flatten, lifted_axis, of_arrays
from mlflowlang.tables.columns import GAPPED_TRUTH, Array

_SHORT_ROWS = range(16, 129)
"""Lengths at which `einsum` adds in a few lanes, as `add.reduce` does, but starts rows sooner."""


def _along(x: Array, axis: int | None) -> tuple[Array, int]:
    return (flatten(x), 1) if axis is None else (x, lifted_axis(x, axis))


def _all_missing(x: Array, axis: int) -> Array:
    return np.full(x.shape[:axis] + x.shape[axis + 1 :], np.nan)


def sum_type(x: Array, terms: int) -> type[np.generic]:
    """Whole numbers are added as such, unless they might wrap."""
    fits = x.dtype.kind != "f" and operators.magnitude(x) * terms <= operators.LARGEST_WHOLE
    return np.int64 if fits else np.float64


@of_arrays("sum", "axis")
def total(x: Array, axis: int | None = None) -> Array:
    """The sum, of everything or along an axis. True counts as 1."""
    x, axis = _along(v.numbers(x), axis)
    if x.ndim == 2 and x.dtype.char == "d" and x.shape[1] in _SHORT_ROWS:
        return np.asarray(np.einsum("ij->i", np.ascontiguousarray(x)))
    return np.asarray(np.add.reduce(x, axis, dtype=sum_type(x, x.shape[axis])))


def sum_of_products(a: Array, b: Array) -> Array:
    """`sum(a * b)`, as one matrix product where bits weigh a constant list of whole numbers.

    Whole numbers add exactly in any order, so the result is that of the plain sum.
    """
    bits, weights = (a, b) if a.dtype == bool else (b, a)
    if bits.dtype == bool and weights.dtype.kind == "i" and weights.shape == (1, *bits.shape[1:]):
        bound = operators.magnitude(weights) * weights.size
        if bound < 2**53:
            exact = np.float32 if bound < 2**24 else np.float64
            products: Array = flatten(bits).astype(exact) @ weights.ravel().astype(exact)
            return products.astype(np.int64)
    return total(operators.multiply(a, b))


@of_arrays("mean", "axis")
def mean(x: Array, axis: int | None = None) -> Array:
    """The average, of everything or along an axis."""
    x, axis = _along(v.numbers(x), axis)
    return np.asarray(np.add.reduce(x, axis, dtype=np.float64) / x.shape[axis])


@of_arrays("std", "axis")
def std(x: Array, axis: int | None = None) -> Array:
    """The standard deviation of the values themselves (dividing by n)."""
    x, axis = _along(v.numbers(x), axis)
    return np.asarray(x.std(axis)) if x.shape[axis] else _all_missing(x, axis)


@of_arrays("prod", "axis")
def product(x: Array, axis: int | None = None) -> Array:
    """The product, of everything or along an axis."""
    x, axis = _along(v.numbers(x), axis)
    rough = np.asarray(np.multiply.reduce(x, axis, dtype=np.float64))
    is_whole = x.dtype.kind != "f" and np.abs(rough).max(initial=0) < operators.LARGEST_WHOLE / 2
    return np.asarray(np.multiply.reduce(x, axis, dtype=np.int64)) if is_whole else rough


@of_arrays("median", "axis")
def median(x: Array, axis: int | None = None) -> Array:
    """The middle value, or the mean of the middle two."""
    return quantile(x, v.lift(0.5), axis)


@of_arrays("quantile", "axis")
def quantile(x: Array, q: Array, axis: int | None = None) -> Array:
    """The value with the share `q` of the others below it, interpolated. `q` may be a list."""
    x, axis = _along(v.numbers(x), axis)
    if not ((v.numbers(q) >= 0) & (q <= 1)).all():
        raise Problem("`q` is a share, from 0 to 1")
    if len(q) > 1:
        raise ItemByItem
    shares = q[0] if len(q) else np.zeros(q.shape[1:])
    if not (x.size and len(q)):
        rest = x.shape[1:axis] + x.shape[axis + 1 :]
        return np.full((len(x) * len(q), *shares.shape, *rest), np.nan)
    return np.moveaxis(np.quantile(x + 0.0, shares + 0.0, axis), shares.ndim, 0)


def ordered(x: Array) -> Array:
    """Insist on numbers or dates."""
    x = v.tighten(x)
    return x if x.dtype.kind == "M" else v.numbers(x)


def _extreme(ufunc: np.ufunc, x: Array, other: Array | None, axis: int | None) -> Array:
    if other is None:
        x, axis = _along(ordered(x), axis)
        return np.asarray(ufunc.reduce(x, axis)) if x.shape[axis] else _all_missing(x, axis)
    if axis is not None:
        raise Problem("give either a second value or `axis`, not both")
    pair = [ordered(x), ordered(other)]
    if (pair[0].dtype.kind == "M") != (pair[1].dtype.kind == "M"):
        raise Problem("cannot compare a date with a number")
    return np.asarray(ufunc(*v.align(*pair)))


@of_arrays("min", "axis")
def least(x: Array, other: Array | None = None, *, axis: int | None = None) -> Array:
    """The least of a list, or the lesser of two values."""
    return _extreme(np.minimum, x, other, axis)


@of_arrays("max", "axis")
def greatest(x: Array, other: Array | None = None, *, axis: int | None = None) -> Array:
    """The greatest of a list, or the greater of two values."""
    return _extreme(np.maximum, x, other, axis)


def _decide(decisive: bool, x: Array, axis: int | None) -> Array:
    x, axis = _along(v.logic(x), axis)
    decided = np.asarray((x == decisive).any(axis))
    result: Array = decided == decisive
    return (
        v.with_gaps(result, ~decided & np.isnan(x).any(axis)) if x.dtype == GAPPED_TRUTH else result
    )


@of_arrays("all", "axis")
def every(x: Array, axis: int | None = None) -> Array:
    """Whether every element is true."""
    return _decide(False, x, axis)


@of_arrays("any", "axis")
def some(x: Array, axis: int | None = None) -> Array:
    """Whether at least one element is true."""
    return _decide(True, x, axis)


def _position(find: Callable[..., Array], x: Array, axis: int | None) -> Array:
    x, axis = _along(ordered(x), axis)
    if not x.shape[axis]:
        return _all_missing(x, axis)
    return v.with_gaps(find(x, axis), np.asarray(v.missing(x).any(axis)))


@of_arrays("argmin", "axis")
def argmin(x: Array, axis: int | None = None) -> Array:
    """The position of the first least element."""
    return _position(np.argmin, x, axis)


@of_arrays("argmax", "axis")
def argmax(x: Array, axis: int | None = None) -> Array:
    """The position of the first greatest element."""
    return _position(np.argmax, x, axis)


@of_arrays("distinct", "axis")
def distinct(x: Array, axis: int | None = None) -> Array:
    """How many different values there are. A gap is not a value."""
    x, axis = _along(x, axis)
    x = np.moveaxis(x, axis, -1)
    if x.dtype == object:
        lines = x.reshape(int(np.prod(x.shape[:-1])), x.shape[-1])
        counts = [len(set(map(repr, to_python(line))) - {"None"}) for line in lines]
        return np.array(counts, np.int64).reshape(x.shape[:-1])
    rising = np.sort(x)
    is_new = ~v.missing(rising)
    is_new[..., 1:] &= rising[..., 1:] != rising[..., :-1]
    return np.asarray(is_new.sum(-1))


@of_arrays("decimal")
def decimal(bits: Array) -> Array:
    """The number that a list of bits spells, first bit highest."""
    width = bits.shape[lifted_axis(bits, -1)]
    places = np.arange(width - 1, -1, -1)
    return np.asarray(v.numbers(v.logic(bits)) @ (2**places if width < 64 else 2.0**places))


@of_arrays("dot")
def dot(a: Array, b: Array) -> Array:
    """The dot product of two lists, or the matrix product."""
    a, b = v.numbers(a), v.numbers(b)
    if not {a.ndim, b.ndim} <= {2, 3} or a.shape[-1] != b.shape[1]:
        shapes = " and ".join(v.describe_shape(side.shape[1:]) for side in (a, b))
        raise Problem(f"`dot` cannot multiply {shapes}")
    if a.ndim == b.ndim == 2:
        return sum_of_products(a, b)
    shape = (len(a) if len(b) == 1 else len(b), *a.shape[1:-1], *b.shape[2:])
    v.allot(shape)
    dtype = np.float64 if b.dtype.kind == "f" else sum_type(a, operators.magnitude(b) * b.shape[1])
    left, right = a[:, None] if a.ndim == 2 else a, b[..., None] if b.ndim == 2 else b
    return np.asarray(left.astype(dtype, copy=False) @ right.astype(dtype, copy=False)).reshape(
        shape
    )
