"""Arithmetic, comparison and logic on lifted arrays."""

import operator
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions import values
from mlflowlang.expressions.conversion import to_python
from mlflowlang.expressions.masking import unevenly
from mlflowlang.expressions.values import Batch, Ragged, Value, align, lift, logic, numbers
from mlflowlang.tables.columns import EXACT_IN_FLOAT, GAPPED_TRUTH, Array

LARGEST_WHOLE = 2**63 - 1
_FLOAT, _NUMBERS = np.dtype(float), (int, float)
_DAY = np.timedelta64(1, "D")
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def on_values(function: Callable[..., Array]) -> Callable[..., Value]:
    """Make a function of lifted arrays take and give values."""

    def apply(*operands: Value) -> Value:
        batched = False
        for operand in operands:
            if type(operand) is Batch:
                batched = True
            elif isinstance(operand, Ragged | Mapping) and values.batch_size(operand) is not None:
                return unevenly(apply, *operands)
        return values.lower(function(*map(lift, operands)), batched)

    return apply


def _arithmetic(ufunc: np.ufunc, function: Callable[[Array, Array], Array]) -> Callable[..., Value]:
    """`on_values(function)`, with a short cut for a batch of floats, where it is just `ufunc`.

    A search evaluates small batches very often, so the general checks would cost as much as the
    arithmetic.
    """
    general = on_values(function)

    def apply(a: Value, b: Value) -> Value:
        if type(a) is Batch and a.array.dtype is _FLOAT:
            if type(b) in _NUMBERS:
                return Batch(ufunc(a.array, b))
            if type(b) is Batch and b.array.dtype is _FLOAT and a.array.shape == b.array.shape:
                return Batch(ufunc(a.array, b.array))
        elif type(a) in _NUMBERS and type(b) is Batch and b.array.dtype is _FLOAT:
            return Batch(ufunc(a, b.array))
        return general(a, b)

    return apply


def is_float_batch(value: Value) -> bool:
    return type(value) is Batch and value.array.dtype is _FLOAT


def magnitude(array: Array) -> int:
    """A bound on the size of whole numbers."""
    if array.dtype == bool or not array.size:
        return 1
    if array.size == 1:
        return abs(int(array.item()))
    return max(int(array.max()), -int(array.min()))


def _combine(ufunc: np.ufunc, bound: Callable[[int, int], int], a: Array, b: Array) -> Array:
    """Whole numbers stay whole while they fit, and become floats rather than wrap."""
    if object in (a.dtype, b.dtype):
        return _around_gaps(partial(_combine, ufunc, bound), a, b)
    a, b = align(numbers(a), numbers(b))
    if a.dtype.kind == "f" or b.dtype.kind == "f":
        return np.asarray(ufunc(a, b, dtype=np.float64))
    if bound(magnitude(a), magnitude(b)) > LARGEST_WHOLE:
        rough: Array = ufunc(a, b, dtype=np.float64)
        if rough.size and np.abs(rough).max() >= LARGEST_WHOLE:
            return rough
    return np.asarray(ufunc(a, b, dtype=np.int64))


def _around_gaps(function: Callable[[Array, Array], Array], *operands: Array) -> Array:
    """Keeps large whole numbers exact, which a float with NaN for their gaps would not."""
    a, b = align(*operands)
    filled = [
        numbers(np.where(values.missing(x), 1, x)) if x.dtype == object else x for x in (a, b)
    ]
    result = function(*filled)
    return values.with_gaps(
        result, np.broadcast_to(values.missing(a) | values.missing(b), result.shape)
    )


def _shift_date(dates: Array, days: Array) -> Array:
    dates, days = align(dates, numbers(days))
    if not ((days == np.floor(days)) & (np.abs(days) < 700_000) | np.isnan(days)).all():
        raise Problem("a date moves by a whole number of days, within the calendar")
    return np.asarray(dates + days.astype("m8[D]"))


def add(a: Array, b: Array) -> Array:
    a, b = values.tighten(a), values.tighten(b)
    if a.dtype.kind == "M" or b.dtype.kind == "M":
        return _shift_date(a, b) if a.dtype.kind == "M" else _shift_date(b, a)
    return _combine(np.add, operator.add, a, b)


def subtract(a: Array, b: Array) -> Array:
    a, b = values.tighten(a), values.tighten(b)
    if a.dtype.kind != "M":
        return _combine(np.subtract, operator.add, a, b)
    if b.dtype.kind != "M":
        return _shift_date(a, negate(b))
    a, b = align(a, b)
    days: Array = (a - b) / _DAY
    return days.astype(np.int64) if (days == np.floor(days)).all() else days


def multiply(a: Array, b: Array) -> Array:
    return _combine(np.multiply, operator.mul, a, b)


def divide(a: Array, b: Array) -> Array:
    return np.asarray(np.divide(*align(numbers(a), numbers(b)), dtype=np.float64))


def _divide_whole(ufunc: np.ufunc, a: Array, b: Array) -> Array:
    if object in (a.dtype, b.dtype):
        return _around_gaps(partial(_divide_whole, ufunc), a, b)
    a, b = align(numbers(a), numbers(b))
    if a.dtype.kind == "f" and (np.isfinite(a) & (np.abs(a) > EXACT_IN_FLOAT)).any():
        raise Problem("this number is too large to divide into an exact whole and remainder")
    is_whole = a.dtype.kind != "f" and b.dtype.kind != "f" and b.all()
    return np.asarray(ufunc(a, b, dtype=np.int64 if is_whole else np.float64))


def power(a: Array, b: Array) -> Array:
    a, b = align(numbers(a), numbers(b))
    result: Array = np.power(a, b, dtype=np.float64)
    if a.dtype.kind == "f" or b.dtype.kind == "f":
        # IEEE arithmetic has NaN ^ 0 = 1 ^ NaN = 1, which would hide a gap.
        return values.with_gaps(result, np.isnan(a) | np.isnan(b))
    if (b < 0).any():
        return result
    largest = np.abs(result).max(initial=0)
    if np.isinf(largest):
        raise Problem("this power is too large: numbers end at about 1e308")
    return np.power(a, b, dtype=np.int64) if largest < LARGEST_WHOLE else result


def _raise_to(base: Value, exponent: Value) -> Value:
    if type(exponent) is int and exponent == 2:
        return SYMBOLS["*"](base, base)
    return _POWER(base, exponent)


def negate(a: Array) -> Array:
    a = numbers(a)
    return np.asarray(np.negative(a, dtype=np.float64 if a.dtype.kind == "f" else np.int64))


def compare(symbol: str, a: Array, b: Array) -> Array:
    a, b = align(values.tighten(a), values.tighten(b))
    kinds = {a.dtype.kind, b.dtype.kind}
    if kinds <= {"i", "u", "b"} or (kinds == {"O"} and _types(a) | _types(b) == {str}):
        return np.asarray(COMPARISONS[symbol](a, b))
    gaps = values.missing(a) | values.missing(b)
    if (gaps.size and gaps.all()) or 0 in gaps.shape[1:]:
        return np.full(gaps.shape, np.nan, GAPPED_TRUTH)
    _require_comparable(a, b)
    if "O" not in kinds:
        return values.with_gaps(COMPARISONS[symbol](a, b), gaps)
    result = np.zeros(gaps.shape, bool)
    left, right = (np.broadcast_to(side, gaps.shape)[~gaps] for side in (a, b))
    try:
        result[~gaps] = COMPARISONS[symbol](left, right)
    except (TypeError, ValueError):
        # Records, and lists of lists, are equal or not as wholes.
        if symbol not in ("==", "!="):
            raise _incomparable(a, b) from None
        pairs = zip(to_python(left), to_python(right), strict=True)
        result[~gaps] = [COMPARISONS[symbol](*pair) for pair in pairs]
    return values.with_gaps(result, gaps)


def _types(array: Array) -> set[type]:
    return set(map(type, array.flat))


def _family(array: Array) -> str | None:
    """Text, number or date; None where it is mixed or there are only gaps."""
    if array.dtype == GAPPED_TRUTH and np.isnan(array).all():
        return None
    if array.dtype != object:
        return "date" if array.dtype.kind == "M" else "number"
    present = _types(array) - {type(None)}
    return "text" if present <= {str} else "number" if present == {int} else None


def _require_comparable(a: Array, b: Array) -> None:
    if len({_family(a), _family(b)} - {None}) > 1:
        raise _incomparable(a, b)


def _incomparable(a: Array, b: Array) -> Problem:
    hint = 'write a date as date("2024-06-30")' if "M" in a.dtype.kind + b.dtype.kind else None
    return Problem(
        f"cannot compare {values.describe_items(a)} with {values.describe_items(b)}", hint
    )


def member(a: Array, b: Array) -> Array:
    if b.ndim < 2:
        raise Problem(f"`in` needs a list on its right, but this is {values.describe_items(b)}")
    a, b = values.tighten(a), values.tighten(b)
    pool = b.reshape(len(b), int(np.prod(b.shape[1:])))
    if not pool.shape[1]:
        return values.with_gaps(np.zeros(a.shape, bool), values.missing(a))
    if len(b) != 1:
        pool = pool.reshape(len(b), *(1,) * (a.ndim - 1), pool.shape[1])
        found = (compare("==", a[..., None], pool) == 1).any(axis=-1)
        return values.with_gaps(np.asarray(found), values.missing(a))
    _require_comparable(a, b)
    if a.dtype.kind == b.dtype.kind != "O":
        found = np.isin(a, pool)
    else:
        known = {_hashable(item) for item in values.as_objects(pool).flat}
        items = values.as_objects(a).flat
        found = np.fromiter((_hashable(item) in known for item in items), bool).reshape(a.shape)
    return values.with_gaps(found, values.missing(a))


def _hashable(item: Value) -> Any:
    return repr(to_python(item)) if isinstance(item, dict | np.ndarray) else item


def _connect(decisive: bool, a: Array, b: Array) -> Array:
    """`or` when true is decisive, `and` when false is. A gap matters only if nothing decides."""
    a, b = align(logic(a), logic(b))
    if a.dtype == b.dtype == bool:
        return np.asarray(a | b if decisive else a & b)
    decided = (a == decisive) | (b == decisive)
    return values.with_gaps(decided == decisive, ~decided & (np.isnan(a) | np.isnan(b)))


def invert(a: Array) -> Array:
    a = logic(a)
    return ~a if a.dtype == bool else 1 - a


def select(condition: Array, chosen: Array, otherwise: Array) -> Array:
    return np.where(*align(condition, *values.same_type([chosen, otherwise])))


_POWER = on_values(power)
SYMBOLS: dict[str, Callable[..., Value]] = {
    "negative": on_values(negate),
    "not": on_values(invert),
    "+": _arithmetic(np.add, add),
    "-": _arithmetic(np.subtract, subtract),
    "*": _arithmetic(np.multiply, multiply),
    "/": _arithmetic(np.divide, divide),
    "//": on_values(partial(_divide_whole, np.floor_divide)),
    "%": on_values(partial(_divide_whole, np.remainder)),
    "^": _raise_to,
    "in": on_values(member),
    "and": on_values(partial(_connect, False)),
    "or": on_values(partial(_connect, True)),
    **{symbol: on_values(partial(compare, symbol)) for symbol in COMPARISONS},
}
