"""Functions that work element by element."""

import datetime
import re
from collections.abc import Callable

import numpy as np

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions import operators, values as v
from mlflowlang.expressions.functions.definition import of_arrays
from mlflowlang.tables.columns import Array


def _define(name: str, ufunc: np.ufunc, doc: str) -> None:
    def function(x: Array) -> Array:
        return np.asarray(ufunc(v.numbers(x), dtype=np.float64))

    function.__doc__ = doc
    of_arrays(name, elementwise=True)(function)


_define("sqrt", np.sqrt, "The square root; missing below 0.")
_define("exp", np.exp, "e to the power x.")
_define("log", np.log, "The natural logarithm; missing below 0.")
_define("log2", np.log2, "The logarithm to base 2; missing below 0.")
_define("log10", np.log10, "The logarithm to base 10; missing below 0.")
_define("tan", np.tan, "The tangent of an angle in radians.")
_define("sin", np.sin, "The sine of an angle in radians.")
_define("cos", np.cos, "The cosine of an angle in radians.")
_define("tanh", np.tanh, "The hyperbolic tangent, from -1 to 1.")


def _to_whole(rounding: Callable[[Array], Array], x: Array) -> Array:
    x = v.numbers(x)
    if x.dtype.kind != "f":
        return x.astype(np.int64, copy=False)
    rounded = rounding(x)
    fits = np.abs(rounded).max(initial=0) < operators.LARGEST_WHOLE
    return rounded.astype(np.int64) if fits else rounded


@of_arrays("abs", elementwise=True)
def absolute(x: Array) -> Array:
    """The size of a number, without its sign."""
    x = v.numbers(x)
    return np.asarray(np.abs(x, dtype=np.float64 if x.dtype.kind == "f" else np.int64))


@of_arrays("sign", elementwise=True)
def sign(x: Array) -> Array:
    """-1, 0 or 1."""
    return _to_whole(np.sign, np.sign(v.numbers(x) + 0))


@of_arrays("floor", elementwise=True)
def floor(x: Array) -> Array:
    """The nearest whole number at or below x."""
    return _to_whole(np.floor, x)


@of_arrays("ceil", elementwise=True)
def ceil(x: Array) -> Array:
    """The nearest whole number at or above x."""
    return _to_whole(np.ceil, x)


@of_arrays("round", "digits", elementwise=True)
def round_to(x: Array, digits: int = 0) -> Array:
    """Round to so many decimals; a half goes to the even neighbour."""
    if abs(digits) > 300:
        raise Problem("`digits` must be between -300 and 300")
    return _to_whole(np.rint, x) if digits == 0 else np.round(v.numbers(x) + 0.0, digits)


@of_arrays("clip", elementwise=True)
def clip(x: Array, low: Array, high: Array) -> Array:
    """x, moved into the range from low to high."""
    x, low, high = v.align(v.numbers(x), v.numbers(low), v.numbers(high))
    return np.asarray(np.minimum(np.maximum(x, low), high))


@of_arrays("near", elementwise=True)
def near(a: Array, b: Array, tolerance: Array | None = None) -> Array:
    """Whether a and b differ by at most the tolerance (1e-9)."""
    allowed = v.lift(1e-9) if tolerance is None else tolerance
    return operators.compare("<=", absolute(operators.subtract(a, b)), allowed)


@of_arrays("is_missing", elementwise=True)
def is_missing(x: Array) -> Array:
    """Whether a value is missing."""
    return v.missing(x)


@of_arrays("coalesce", elementwise=True)
def coalesce(*choices: Array) -> Array:
    """The first of the values that is not missing."""
    if not choices:
        raise Problem("`coalesce` needs at least one value")
    result = choices[0]
    for fallback in choices[1:]:
        result = operators.select(v.missing(result), fallback, result)
    return result


@of_arrays("number", elementwise=True)
def number(text: Array) -> Array:
    """The number written as "-12.5" or "1e3". Blank text is missing."""
    if text.dtype != object:
        return v.numbers(text) + 0
    read = {cell: _parse_number(cell) for cell in set(text.flat) if isinstance(cell, str)}
    return v.numbers(v.list_of([read.get(cell, cell) for cell in text.flat])).reshape(text.shape)


def _parse_number(text: str) -> float | None:
    if re.fullmatch(r"\s*[-+]?[0-9]{1,18}\s*", text):
        return int(text)
    if re.fullmatch(r"\s*[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?\s*", text):
        return float(text)
    if text.strip():
        raise Problem(f"{v.show(text)} is not a number", 'write it as "-1234.5"')
    return None


@of_arrays("date", elementwise=True)
def date(text: Array) -> Array:
    """The date written as "2024-06-30". Dates subtract to days, and move by days."""
    if text.dtype.kind == "M":
        return text
    cells = v.as_objects(text).ravel().tolist()
    dates = {cell: _parse_date(cell) for cell in set(map(_date_text, cells))}
    return np.array([dates[cell] for cell in cells], "M8[D]").reshape(text.shape)


def _date_text(cell: object) -> str | None:
    if cell is not None and not isinstance(cell, str):
        raise Problem(f"`date` takes text, not {v.describe(cell)}", 'write date("2024-06-30")')
    return cell


def _parse_date(text: str | None) -> datetime.date | None:
    try:
        return None if text is None else datetime.date.fromisoformat(text)
    except ValueError:
        raise Problem(f"{v.show(text)} is not a date", 'write it as "2024-06-30"') from None
