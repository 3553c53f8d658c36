"""Machine code for indexing, and for the functions of whole lists.

Each function has the parameters of the built-in of its name. Settings such as `axis` are ints.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from mlflowlang.expressions.native import scalars
from mlflowlang.expressions.native.code import (
    REAL,
    TRUTH,
    WHOLE,
    Axis,
    Code,
    Grid,
    NotCompiled,
    Scalar,
    fixed,
    single,
    widest,
)


class Slice(NamedTuple):
    start: Any
    stop: Any
    step: int | None


def position(code: Code, at: Scalar, length: Scalar) -> Scalar:
    """A checked position. One below 0 counts from the end."""
    ir = code.ir
    if at.type == TRUTH:
        raise NotCompiled
    at = scalars.whole(code, at)

    def from_the_end() -> Scalar:
        code.require(ir.icmp_unsigned("<", wrapped := ir.add(at, length), length))
        return wrapped

    return code.choose(ir.icmp_unsigned("<", at, length), lambda: at, from_the_end, likely=True)


def index(code: Code, x: Grid, subscripts: Sequence[Grid | Slice]) -> Grid:
    if len(subscripts) > len(x.axes):
        raise NotCompiled
    subscripts = [code.stored(s) if isinstance(s, Grid) else s for s in subscripts]
    if (
        isinstance(mask := subscripts[0], Grid)
        and len(subscripts) == 1
        and code.kind(mask) == TRUTH
    ):
        return _masked(code, x, mask)
    for axis, subscript in enumerate(subscripts):
        x = _sliced(code, x, axis, subscript) if isinstance(subscript, Slice) else x
    picks = {axis: s for axis, s in enumerate(subscripts) if isinstance(s, Grid)}
    if not picks:
        return x
    # Every position is checked now, as the evaluator does, whether or not it is read.
    checked = [
        code.stored(code.each(partial(position, code, length=x.axes[axis].length), pick))
        for axis, pick in picks.items()
    ]
    picked, readers = code.common(*checked)
    rest = [axis for number, axis in enumerate(x.axes) if number not in picks]
    start = min(picks) if max(picks) - min(picks) == len(picks) - 1 else 0
    end = start + len(picked)

    def at(*place: Scalar) -> Scalar:
        chosen = {axis: read(*place[start:end]) for axis, read in zip(picks, readers, strict=True)}
        others = iter(place[:start] + place[end:])
        return x.at(*[chosen[n] if n in chosen else next(others) for n in range(len(x.axes))])

    return Grid((*rest[:start], *picked, *rest[start:]), at, x.is_cheap)


def _masked(code: Code, x: Grid, mask: Grid) -> Grid:
    if len(mask.axes) != len(x.axes):
        raise NotCompiled
    axes, ir = list(map(code.same, x.axes, mask.axes)), code.ir
    most = math.prod(axis.most for axis in axes)
    words, count = code.buffer(most + 1), code.variable(WHOLE, WHOLE(0))
    with code.loops(axes) as place:
        code.write(words, ir.load(count), element := x.at(*place))
        ir.store(ir.add(ir.load(count), ir.zext(mask.at(*place), WHOLE)), count)
    return code.view(words, [Axis(ir.load(count), most)], element.type)


def _sliced(code: Code, x: Grid, axis: int, cut: Slice) -> Grid:
    ir, old, step = code.ir, x.axes[axis], cut.step or 1
    if old.is_fixed and not any(isinstance(end, Grid) for end in cut):
        taken = range(old.most)[slice(*cut)]
        return _mapped(
            x, axis, fixed(len(taken)), lambda i: _step(code, WHOLE(taken.start), i, step)
        )
    if step < 0:
        raise NotCompiled

    def end(given: Any, default: Scalar) -> Scalar:
        if given is None:
            return default
        at = scalars.whole(code, given.at()) if isinstance(given, Grid) else WHOLE(given)
        at = ir.select(ir.icmp_signed("<", at, WHOLE(0)), ir.add(at, old.length), at)
        return scalars.lesser(code, scalars.greater(code, at, WHOLE(0)), old.length)

    start, stop = end(cut.start, WHOLE(0)), end(cut.stop, old.length)
    span = scalars.greater(code, ir.sub(stop, start), WHOLE(0))
    length = ir.sdiv(ir.add(span, WHOLE(step - 1)), WHOLE(step))
    return _mapped(x, axis, Axis(length, old.most), lambda i: _step(code, start, i, step))


def _step(code: Code, start: Scalar, steps: Scalar, size: int) -> Scalar:
    return code.ir.add(start, code.ir.mul(steps, WHOLE(size)))


def _with(items: Sequence[Any], axis: int, *new: Any) -> tuple[Any, ...]:
    return (*items[:axis], *new, *items[axis + 1 :])


def _mapped(x: Grid, axis: int, new: Axis, source: Callable[[Scalar], Scalar]) -> Grid:
    """With another axis in the place of one. `source` gives the old position of each new one."""
    return Grid(
        _with(x.axes, axis, new), lambda *p: x.at(*_with(p, axis, source(p[axis]))), x.is_cheap
    )


def _axis(x: Grid, axis: int) -> int:
    if not -len(x.axes) <= axis < len(x.axes):
        raise NotCompiled
    return axis % len(x.axes)


def _reduce(
    code: Code,
    x: Grid,
    axis: int | None,
    first: Callable[[Any], Scalar],
    join: Callable[..., Scalar],
) -> Grid:
    if axis is None:
        return single(code.fold(x.axes, x.at, first, join))
    number = _axis(x, axis)

    def at(*p: Scalar) -> Scalar:
        return code.fold([x.axes[number]], lambda i: x.at(*p[:number], i, *p[number:]), first, join)

    return code.stored(Grid(_with(x.axes, number), at))


def _accumulate(code: Code, total: Scalar, x: Scalar) -> Scalar:
    if total.type == REAL:
        return code.ir.fadd(total, x, flags=["reassoc"])
    return (
        code.ir.add(total, code.cast(x, WHOLE)) if x.type == TRUTH else scalars.add(code, total, x)
    )


def total(code: Code, x: Grid, axis: int | None = None) -> Grid:
    return _reduce(code, x, axis, lambda kind: widest(WHOLE, kind)(0), partial(_accumulate, code))


def _product(code: Code, x: Grid, axis: int | None = None) -> Grid:
    return _reduce(
        code, x, axis, lambda kind: widest(WHOLE, kind)(1), partial(scalars.multiply, code)
    )


def _count(code: Code, x: Grid, axis: int | None) -> Scalar:
    count = WHOLE(1)
    for each in x.axes if axis is None else [x.axes[_axis(x, axis)]]:
        count = code.ir.mul(count, each.length)
    return count


def _mean(code: Code, x: Grid, axis: int | None = None) -> Grid:
    return code.each(
        partial(scalars.divide, code), total(code, x, axis), single(_count(code, x, axis))
    )


def _std(code: Code, x: Grid, axis: int | None = None) -> Grid:
    centre = _mean(code, x := code.stored(x), axis)
    centre = centre if axis is None else _new_axis(code, centre, _axis(x, axis))
    gaps = code.each(partial(scalars.subtract, code), x, centre)
    squares = code.each(lambda gap: code.ir.fmul(gap, gap), gaps)
    return code.each(partial(code.call, "llvm.sqrt.f64"), _mean(code, squares, axis))


def _extreme(
    sign: int, code: Code, x: Grid, axis: int | None = None, empty: float = math.nan
) -> Grid:
    def first(kind: Any) -> Scalar:
        return REAL(-sign * math.inf) if kind == REAL else WHOLE(-sign * (2**63 - 1))

    found = _reduce(
        code, x, axis, first, partial(scalars.greater if sign > 0 else scalars.lesser, code)
    )
    if all(each.is_fixed and each.most for each in x.axes):
        return found
    is_empty = code.ir.icmp_signed("==", _count(code, x, axis), WHOLE(0))
    return code.each(lambda v: code.ir.select(is_empty, REAL(empty), code.cast(v, REAL)), found)


def _position_of(sign: int, code: Code, x: Grid) -> Grid:
    if len(x.axes) != 1:
        raise NotCompiled
    x, length = code.stored(x), x.axes[0].length
    code.require(code.ir.icmp_signed(">", length, WHOLE(0)))
    best = _extreme(sign, code, x).at()

    def at(i: Scalar) -> Scalar:
        return code.ir.select(scalars.compare("==", code, x.at(i), best), i, length)

    return single(code.fold(x.axes, at, lambda _: WHOLE(2**62), partial(scalars.lesser, code)))


def _decide(name: str, code: Code, x: Grid, axis: int | None = None) -> Grid:
    join = partial(scalars.OPERATIONS[name], code)
    return _reduce(code, x, axis, lambda _: TRUTH(name == "and"), join)


def _member(code: Code, x: Grid, pool: Grid) -> Grid:
    def is_in(value: Scalar) -> Scalar:
        return _decide(
            "or", code, code.each(partial(scalars.compare, "==", code, value), pool)
        ).at()

    pool = code.stored(pool)
    return code.each(is_in, x)


def _distinct(code: Code, x: Grid) -> Grid:
    if len(x.axes) != 1:
        raise NotCompiled
    x = code.stored(x)

    def is_new(i: Scalar) -> Scalar:
        earlier = Grid((Axis(i, x.axes[0].most),), x.at, True)
        scalars.compare("==", code, value := x.at(i), value)
        return code.ir.not_(_member(code, single(value), earlier).at())

    return total(code, Grid(x.axes, is_new))


def _running(join: Callable[..., Scalar], code: Code, x: Grid, axis: int = -1) -> Grid:
    axis, ir = _axis(x, axis), code.ir
    words, kind = code.buffer(math.prod(each.most for each in x.axes)), widest(WHOLE, code.kind(x))
    result = code.view(words, x.axes, kind)
    with code.loops(x.axes) as p:
        element, before = code.cast(x.at(*p), kind), _with(p, axis, ir.sub(p[axis], WHOLE(1)))
        is_first = ir.icmp_signed("==", p[axis], WHOLE(0))
        value = code.choose(
            is_first, lambda: element, lambda: join(code, result.at(*before), element)
        )
        code.write(words, code.place(x.axes, p), value)
    return result


def _diff(code: Code, x: Grid, axis: int = -1) -> Grid:
    x, axis = code.stored(x), _axis(x, axis)
    sides = [_sliced(code, x, axis, cut) for cut in (Slice(1, None, 1), Slice(None, -1, 1))]
    return code.each(partial(scalars.subtract, code), *sides)


def _rolling_sum(code: Code, x: Grid, window: int, axis: int = -1) -> Grid:
    x, axis = code.stored(x), _axis(x, axis)
    code.require(code.ir.icmp_unsigned("<", WHOLE(window - 1), x.axes[axis].length))

    def at(*p: Scalar) -> Scalar:
        run = Grid((fixed(window),), lambda i: x.at(*_with(p, axis, code.ir.add(p[axis], i))))
        return total(code, run).at()

    return Grid(_sliced(code, x, axis, Slice(window - 1, None, 1)).axes, at)


def _reverse(code: Code, x: Grid, axis: int = -1) -> Grid:
    old = x.axes[axis := _axis(x, axis)]
    return _mapped(x, axis, old, lambda i: code.ir.sub(code.ir.sub(old.length, WHOLE(1)), i))


def _roll(code: Code, x: Grid, shift: int, axis: int = -1) -> Grid:
    old, ir = x.axes[axis := _axis(x, axis)], code.ir
    offset = scalars.OPERATIONS["%"](
        code, WHOLE(-shift), scalars.greater(code, old.length, WHOLE(1))
    )

    def source(i: Scalar) -> Scalar:
        at = ir.add(i, offset)
        return ir.select(ir.icmp_signed("<", at, old.length), at, ir.sub(at, old.length))

    return _mapped(x, axis, old, source)


def _transpose(code: Code, m: Grid) -> Grid:
    return Grid(m.axes[::-1], lambda *p: m.at(*p[::-1]), m.is_cheap)


def _new_axis(code: Code, x: Grid, axis: int) -> Grid:
    if axis > len(x.axes):
        raise NotCompiled
    return Grid(
        (*x.axes[:axis], fixed(1), *x.axes[axis:]), lambda *p: x.at(*_with(p, axis)), x.is_cheap
    )


def _concat(code: Code, *lists: Grid) -> Grid:
    parts = [part if part.axes else _new_axis(code, code.stored(part), 0) for part in lists]
    if len({len(part.axes) for part in parts}) != 1:
        raise NotCompiled
    if len(parts) == 1:
        return parts[0]
    half, ir = len(parts) // 2, code.ir
    a, b = _concat(code, *parts[:half]), _concat(code, *parts[half:])
    (one, *inner), (other, *others) = a.axes, b.axes
    most = one.most + other.most
    axis = (
        fixed(most)
        if one.is_fixed and other.is_fixed
        else Axis(ir.add(one.length, other.length), most)
    )

    def at(i: Scalar, *p: Scalar) -> Scalar:
        is_first = ir.icmp_signed("<", i, one.length)
        return code.choose(is_first, lambda: a.at(i, *p), lambda: b.at(ir.sub(i, one.length), *p))

    return Grid((axis, *map(code.same, inner, others)), at, a.is_cheap and b.is_cheap)


def _dot(code: Code, a: Grid, b: Grid) -> Grid:
    if not {len(a.axes), len(b.axes)} <= {1, 2}:
        raise NotCompiled
    a, b, rows = code.stored(a), code.stored(b), len(a.axes) - 1
    shared = code.same(a.axes[-1], b.axes[0])

    def at(*p: Scalar) -> Scalar:
        products = Grid(
            (shared,), lambda i: scalars.multiply(code, a.at(*p[:rows], i), b.at(i, *p[rows:]))
        )
        return total(code, products).at()

    return code.stored(Grid(a.axes[:-1] + b.axes[1:], at))


def _bincount(code: Code, x: Grid, size: int | None = None, weights: Grid | None = None) -> Grid:
    if size is None:
        raise NotCompiled
    kind, words = REAL if weights else WHOLE, code.buffer(size)
    with code.loop(WHOLE(size)) as i:
        code.write(words, i, kind(0))
    axes, (label_at, weight_at) = code.common(x, weights or single(WHOLE(1)))
    with code.loops(axes) as p:
        code.require(
            code.ir.icmp_unsigned("<", label := scalars.whole(code, label_at(*p)), WHOLE(size))
        )
        code.write(words, label, scalars.add(code, code.read(words, label, kind), weight_at(*p)))
    return code.view(words, [fixed(size)], kind)


def _tour_length(code: Code, route: Grid, matrix: Grid) -> Grid:
    if len(route.axes) != 1 or len(matrix.axes) != 2:
        raise NotCompiled
    ir, stops, count = code.ir, code.same(*matrix.axes).length, route.axes[0].length

    def stop(i: Scalar) -> Scalar:
        return position(code, route.at(i), stops)

    has_stops = ir.icmp_signed(">", count, WHOLE(0))
    last = code.variable(
        WHOLE, code.choose(has_stops, lambda: stop(ir.sub(count, WHOLE(1))), lambda: WHOLE(0))
    )

    def leg(i: Scalar) -> Scalar:
        length = matrix.at(ir.load(last), here := stop(i))
        ir.store(here, last)
        return length

    return total(code, Grid(route.axes, leg))


FUNCTIONS: dict[str, Callable[..., Grid]] = {
    "sum": total,
    "total": total,
    "prod": _product,
    "mean": _mean,
    "std": _std,
    "max": partial(_extreme, 1),
    "min": partial(_extreme, -1),
    "nearest": partial(_extreme, -1, empty=1.0),
    "argmax": partial(_position_of, 1),
    "argmin": partial(_position_of, -1),
    "all": partial(_decide, "and"),
    "any": partial(_decide, "or"),
    "in": _member,
    "distinct": _distinct,
    "cumsum": partial(_running, scalars.add),
    "cummax": partial(_running, scalars.greater),
    "cummin": partial(_running, scalars.lesser),
    "diff": _diff,
    "rolling_sum": _rolling_sum,
    "reverse": _reverse,
    "roll": _roll,
    "transpose": _transpose,
    "new axis": _new_axis,
    "concat": _concat,
    "[]": lambda code, *items: _concat(code, *[_new_axis(code, code.stored(i), 0) for i in items]),
    "dot": _dot,
    "bincount": _bincount,
    "tour_length": _tour_length,
}
