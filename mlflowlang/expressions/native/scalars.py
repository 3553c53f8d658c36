"""Machine code for the operations on single values."""

import math
from collections.abc import Callable
from functools import partial, reduce

from mlflowlang.expressions.native.code import (
    REAL,
    TEXT,
    TRUTH,
    WHOLE,
    Code,
    Scalar,
    widest,
)
from mlflowlang.expressions.operators import COMPARISONS
from mlflowlang.expressions.passes.violation import ROUNDING, SMALLEST_MISS


def numbers(code: Code, *given: Scalar) -> list[Scalar]:
    kind = widest(WHOLE, *[x.type for x in given])
    return [code.cast(x, kind) for x in given]


def whole(code: Code, x: Scalar) -> Scalar:
    if x.type != REAL:
        return code.cast(x, WHOLE)
    code.require(code.ir.fcmp_ordered("<", code.call("llvm.fabs.f64", x), REAL(2.0**62)))
    rounded = code.ir.fptosi(x, WHOLE)
    code.require(code.ir.fcmp_ordered("==", code.ir.sitofp(rounded, REAL), x))
    return rounded


def truth(code: Code, x: Scalar) -> Scalar:
    if x.type == TRUTH:
        return x
    code.require(code.ir.icmp_unsigned("<=", x := whole(code, x), WHOLE(1)))
    return code.ir.trunc(x, TRUTH)


def arithmetic(name: str, code: Code, a: Scalar, b: Scalar) -> Scalar:
    a, b = numbers(code, a, b)
    if a.type == REAL:
        return getattr(code.ir, f"f{name}")(a, b)
    result = getattr(code.ir, f"s{name}_with_overflow")(a, b)
    code.require(code.ir.not_(code.ir.extract_value(result, 1)))
    return code.ir.extract_value(result, 0)


add, subtract, multiply = (partial(arithmetic, name) for name in ("add", "sub", "mul"))


def divide(code: Code, a: Scalar, b: Scalar) -> Scalar:
    return code.ir.fdiv(code.cast(a, REAL), code.cast(b, REAL))


def _divide_whole(wants_rest: bool, code: Code, a: Scalar, b: Scalar) -> Scalar:
    ir, (a, b) = code.ir, numbers(code, a, b)
    code.require(compare(">", code, b, WHOLE(0)))
    if a.type == REAL:
        code.require(ir.fcmp_ordered("<=", absolute(code, a), REAL(2.0**53)))
    rest = ir.frem(a, b) if a.type == REAL else ir.srem(a, b)
    is_below = compare("<", code, rest, WHOLE(0))
    if wants_rest:
        return code.choose(is_below, lambda: add(code, rest, b), lambda: rest)
    exact = subtract(code, a, rest)
    share = code.call("llvm.rint.f64", ir.fdiv(exact, b)) if a.type == REAL else ir.sdiv(exact, b)
    return subtract(code, share, is_below)


def _power(code: Code, a: Scalar, b: Scalar) -> Scalar:
    x, y = code.cast(a, REAL), code.cast(b, REAL)
    result = code.call("llvm.pow.f64", x, y)
    if REAL not in (a.type, b.type):
        code.require(code.ir.fcmp_ordered("<", absolute(code, result), REAL(2.0**53)))
    return code.ir.select(code.ir.fcmp_unordered("uno", x, y), REAL(math.nan), result)


def compare(symbol: str, code: Code, a: Scalar, b: Scalar) -> Scalar:
    if a.type == b.type == TEXT and symbol in ("==", "!="):
        return code.ir.icmp_signed(symbol, a, b)
    a, b = numbers(code, a, b)
    if a.type == WHOLE:
        return code.ir.icmp_signed(symbol, a, b)
    code.require(code.ir.fcmp_ordered("ord", a, b))
    return code.ir.fcmp_ordered(symbol, a, b)


def extreme(symbol: str, code: Code, a: Scalar, b: Scalar) -> Scalar:
    ir = code.ir
    if a.type == b.type == TRUTH:
        return ir.or_(a, b) if symbol == ">" else ir.and_(a, b)
    a, b = numbers(code, a, b)
    if a.type == WHOLE:
        return code.call("llvm.smax.i64" if symbol == ">" else "llvm.smin.i64", a, b)
    return code.call("llvm.maximum.f64" if symbol == ">" else "llvm.minimum.f64", a, b)


greater, lesser = partial(extreme, ">"), partial(extreme, "<")


def absolute(code: Code, x: Scalar) -> Scalar:
    if x.type == REAL:
        return code.call("llvm.fabs.f64", x)
    return greater(code, x, subtract(code, WHOLE(0), x))


def _rounded(name: str, code: Code, x: Scalar) -> Scalar:
    return code.call(f"llvm.{name}.f64", x) if x.type == REAL else code.cast(x, WHOLE)


def _real(name: str, code: Code, x: Scalar) -> Scalar:
    return code.call(name if name in ("tan", "tanh") else f"llvm.{name}.f64", code.cast(x, REAL))


def _is_missing(code: Code, x: Scalar) -> Scalar:
    return code.ir.fcmp_unordered("uno", x, x) if x.type == REAL else TRUTH(0)


def _coalesce(code: Code, *given: Scalar) -> Scalar:
    return reduce(lambda a, b: code.ir.select(_is_missing(code, a), b, a), numbers(code, *given))


def _unless_true(code: Code, x: Scalar) -> Scalar:
    return code.ir.select(truth(code, x), REAL(0), REAL(1))


def _distance(symbol: str, code: Code, a: Scalar, b: Scalar) -> Scalar:
    """As in the violation pass, and without branches, so that a list of them vectorises."""
    ir = code.ir
    if TEXT in (a.type, b.type):
        return _unless_true(code, compare(symbol, code, a, b))
    x, y = code.cast(a, REAL), code.cast(b, REAL)
    off = absolute(code, ir.fsub(x, y))
    if REAL in (a.type, b.type):
        sizes = absolute(code, x), absolute(code, y)
        room = ir.fmul(REAL(ROUNDING), ir.select(ir.fcmp_ordered("<", *sizes), *sizes))
        is_level = ir.and_(
            ir.fcmp_ordered("<=", off, room), ir.fcmp_ordered("<", off, REAL(math.inf))
        )
        holds = ir.select(
            is_level, TRUTH(symbol in ("==", "<=", ">=")), ir.fcmp_ordered(symbol, x, y)
        )
        off = ir.select(ir.fcmp_ordered("<", off, REAL(SMALLEST_MISS)), REAL(SMALLEST_MISS), off)
        off = ir.select(_is_missing(code, off), REAL(math.inf), off)
    else:
        holds = compare(symbol, code, a, b)
        off = ir.select(ir.fcmp_ordered("==", off, REAL(0)), REAL(SMALLEST_MISS), off)
    return ir.select(holds, REAL(0), REAL(1) if symbol == "!=" else off)


def _near(
    test: Callable[..., Scalar], code: Code, a: Scalar, b: Scalar, room: Scalar = None
) -> Scalar:
    return test(code, absolute(code, subtract(code, a, b)), room or REAL(1e-9))


def _negative(code: Code, x: Scalar) -> Scalar:
    return code.ir.fneg(x) if x.type == REAL else subtract(code, WHOLE(0), x)


def _sign(code: Code, x: Scalar) -> Scalar:
    return subtract(code, compare(">", code, x, WHOLE(0)), compare("<", code, x, WHOLE(0)))


_REAL_FUNCTIONS = ("sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tan", "tanh")
OPERATIONS: dict[str, Callable[..., Scalar]] = {
    "+": add,
    "-": subtract,
    "*": multiply,
    "/": divide,
    "//": partial(_divide_whole, False),
    "%": partial(_divide_whole, True),
    "^": _power,
    "negative": _negative,
    "not": lambda code, x: code.ir.not_(truth(code, x)),
    "and": lambda code, a, b: code.ir.and_(truth(code, a), truth(code, b)),
    "or": lambda code, a, b: code.ir.or_(truth(code, a), truth(code, b)),
    "abs": absolute,
    "sign": _sign,
    "floor": partial(_rounded, "floor"),
    "ceil": partial(_rounded, "ceil"),
    "round": partial(_rounded, "rint"),
    "max": greater,
    "min": lesser,
    "clip": lambda code, x, low, high: lesser(code, greater(code, x, low), high),
    "near": partial(_near, partial(compare, "<=")),
    "is_missing": _is_missing,
    "coalesce": _coalesce,
    "both": add,
    "either": lesser,
    "unless true": _unless_true,
    **{name: partial(_real, name) for name in _REAL_FUNCTIONS},
    **{symbol: partial(compare, symbol) for symbol in COMPARISONS},
    **{f"distance {symbol}": partial(_distance, symbol) for symbol in COMPARISONS},
    **{f"near {symbol}": partial(_near, partial(_distance, symbol)) for symbol in ("<=", ">")},
}
