"""Writes one LLVM function: its control flow, its memory, and lists that are computed on demand.

The function gives up wherever the evaluator would raise an error or change a value's type. Its
caller then asks the evaluator, so those rules and their messages are written once.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
from llvmlite import ir

from mlflowlang.expressions import values
from mlflowlang.tables.columns import Array

Scalar = Any
T = TypeVar("T")
TRUTH, TEXT, WHOLE, REAL = ir.IntType(1), ir.IntType(32), ir.IntType(64), ir.DoubleType()
_WIDENING = [TRUTH, WHOLE, REAL]
_WORDS_ON_STACK = 16_384
_MOST_WORDS = 2**26


class NotCompiled(Exception):
    """The operation at hand has no machine code."""


class Axis(NamedTuple):
    length: Scalar
    most: int

    @property
    def is_fixed(self) -> bool:
        return isinstance(self.length, ir.Constant)


def fixed(length: int) -> Axis:
    return Axis(WHOLE(length), length)


@dataclass(eq=False)
class Grid:
    """A list, a matrix, or with no axes a single value. `at` writes the code for one element."""

    axes: tuple[Axis, ...]
    at: Callable[..., Scalar]
    is_cheap: bool = False
    """Whether an element is only read, so that there is no gain in storing it."""


def single(value: Scalar) -> Grid:
    return Grid((), lambda: value, True)


def widest(*kinds: Any) -> Any:
    if TEXT not in kinds:
        return max(kinds, key=_WIDENING.index)
    if any(kind != TEXT for kind in kinds):
        raise NotCompiled
    return TEXT


class Code:
    """The function takes `cells`, `data`, `work`, `touched`, a count of these, and `scores`."""

    def __init__(self) -> None:
        self.module = ir.Module()
        words = WHOLE.as_pointer()
        kind = ir.FunctionType(WHOLE, [words, words, words, words, WHOLE, words])
        self.function = ir.Function(self.module, kind, "score")
        self.cells, self.data, self.work, self.touched, self.count, self.scores = self.function.args
        for pointer in (self.cells, self.data, self.work, self.touched, self.scores):
            pointer.add_attribute("noalias")
        entry, start, self._give_up = (self.function.append_basic_block() for _ in range(3))
        self._entry = ir.IRBuilder(entry)
        self._entry.position_before(self._entry.branch(start))
        ir.IRBuilder(self._give_up).ret(WHOLE(1))
        self.ir = ir.IRBuilder(start)
        self.depth = 0
        """How many loops and branches are around the code that is being written."""
        self.constants: list[Array] = []
        self.work_size = 0
        self._stack_size = 0
        self._texts: dict[str, int] = {}
        self._places: dict[int, tuple[Array, Grid]] = {}

    def require(self, condition: Scalar) -> None:
        onward = self.function.append_basic_block()
        self.ir.cbranch(condition, onward, self._give_up).set_weights([10_000, 1])
        self.ir.position_at_end(onward)

    @contextmanager
    def when(self, condition: Scalar) -> Iterator[None]:
        self.depth += 1
        with self.ir.if_then(condition):
            yield
        self.depth -= 1

    @contextmanager
    def loop(self, count: Scalar) -> Iterator[Scalar]:
        before = self.ir.block
        test, body, after = (self.function.append_basic_block() for _ in range(3))
        self.ir.branch(test)
        self.ir.position_at_end(test)
        step = self.ir.phi(WHOLE)
        step.add_incoming(WHOLE(0), before)
        self.ir.cbranch(self.ir.icmp_signed("<", step, count), body, after)
        self.ir.position_at_end(body)
        self.depth += 1
        yield step
        self.depth -= 1
        step.add_incoming(self.ir.add(step, WHOLE(1), flags=["nsw"]), self.ir.block)
        self.ir.branch(test)
        self.ir.position_at_end(after)

    @contextmanager
    def loops(self, axes: Sequence[Axis]) -> Iterator[tuple[Scalar, ...]]:
        if not axes:
            yield ()
            return
        with self.loop(axes[0].length) as first, self.loops(axes[1:]) as rest:
            yield (first, *rest)

    def choose(self, test: Scalar, *sides: Callable[[], Scalar], likely: bool = False) -> Scalar:
        """One of two values. Only the one that is taken is computed."""
        *blocks, after = (self.function.append_basic_block() for _ in range(3))
        branch = self.ir.cbranch(test, *blocks)
        if likely:
            branch.set_weights([1000, 1])
        self.depth += 1
        ends = []
        for block, side in zip(blocks, sides, strict=True):
            self.ir.position_at_end(block)
            ends.append((side(), self.ir.block))
        self.depth -= 1
        kind, incoming = widest(*[value.type for value, _ in ends]), []
        for value, block in ends:
            self.ir.position_at_end(block)
            incoming.append((self.cast(value, kind), block))
            self.ir.branch(after)
        self.ir.position_at_end(after)
        result = self.ir.phi(kind)
        for value, block in incoming:
            result.add_incoming(value, block)
        return result

    def dry(self, write: Callable[[], T]) -> T:
        """Write code that never runs, to learn the shape or the type of its value."""
        block, sizes = self.ir.block, (self.work_size, self._stack_size)
        self.ir.position_at_end(self.function.append_basic_block())
        self.depth += 1
        result = write()
        self.depth -= 1
        self.ir.unreachable()
        self.ir.position_at_end(block)
        self.work_size, self._stack_size = sizes
        return result

    def kind(self, grid: Grid) -> Any:
        return self.dry(lambda: grid.at(*[WHOLE(0)] * len(grid.axes)).type)

    def cast(self, value: Scalar, kind: Any) -> Scalar:
        if value.type == kind:
            return value
        if widest(value.type, kind) != kind:
            raise NotCompiled
        whole = self.ir.zext(value, WHOLE) if value.type == TRUTH else value
        return whole if kind == WHOLE else self.ir.sitofp(whole, REAL)

    def call(self, name: str, *arguments: Scalar) -> Scalar:
        """A function of LLVM's or of the C library, whose result is of its arguments' type."""
        kinds = [argument.type for argument in arguments]
        function = self.module.globals.get(name) or ir.Function(
            self.module, ir.FunctionType(kinds[0], kinds), name
        )
        return self.ir.call(function, arguments)

    def variable(self, kind: Any, first: Scalar | None = None) -> Scalar:
        slot = self._entry.alloca(kind)
        if first is not None:
            self.ir.store(first, slot)
        return slot

    def reserve(self, words: int) -> int:
        """The start of so many words of `work`."""
        self.work_size += words
        if self.work_size > _MOST_WORDS:
            raise NotCompiled
        return self.work_size - words

    def buffer(self, words: int) -> Scalar:
        """On the stack if there is room, since LLVM then drops what is never read."""
        if self._stack_size + words > _WORDS_ON_STACK:
            return self._entry.gep(self.work, [WHOLE(self.reserve(words))])
        self._stack_size += words
        return self._entry.alloca(WHOLE, max(1, words))

    def read(self, words: Scalar, place: Scalar, kind: Any = WHOLE) -> Scalar:
        word = self.ir.load(self.ir.gep(words, [place], inbounds=True))
        return self.ir.bitcast(word, kind) if kind in (REAL, WHOLE) else self.ir.trunc(word, kind)

    def write(self, words: Scalar, place: Scalar, value: Scalar) -> None:
        convert = self.ir.bitcast if value.type in (REAL, WHOLE) else self.ir.zext
        self.ir.store(convert(value, WHOLE), self.ir.gep(words, [place], inbounds=True))

    def place(self, axes: Sequence[Axis], position: Sequence[Scalar]) -> Scalar:
        steps = zip(axes, position, strict=True)
        add, times = self.ir.add, self.ir.mul
        return reduce(lambda at, s: add(times(at, WHOLE(s[0].most)), s[1]), steps, WHOLE(0))

    def view(self, words: Scalar, axes: Sequence[Axis], kind: Any, start: int = 0) -> Grid:
        def at(*position: Scalar) -> Scalar:
            return self.read(words, self.ir.add(self.place(axes, position), WHOLE(start)), kind)

        return Grid(tuple(axes), at, True)

    def stored(self, grid: Grid, always: bool = False) -> Grid:
        """With its elements computed now, and once."""
        if not grid.axes:
            return single(grid.at())
        if grid.is_cheap and not always:
            return grid
        words = self.buffer(math.prod(axis.most for axis in grid.axes))
        with self.loops(grid.axes) as position:
            self.write(words, self.place(grid.axes, position), value := grid.at(*position))
        return self.view(words, grid.axes, value.type)

    def constant(self, value: Any) -> Grid:
        """It is passed in `data`, so the code is the same whatever the numbers and texts."""
        if id(value) in self._places:
            return self._places[id(value)][1]
        if not (values.is_single(value) or isinstance(value, np.ndarray)):
            raise NotCompiled
        array = np.asarray(math.nan if value is None else value)
        kind = {"b": TRUTH, "i": WHOLE, "f": REAL}.get(array.dtype.kind)
        if kind is None and all(isinstance(cell, str) for cell in array.flat):
            codes = [self._texts.setdefault(cell, len(self._texts)) for cell in array.flat]
            array, kind = np.reshape(codes, array.shape), TEXT
        if kind is None or (array.dtype == np.float16 and array.ndim):
            raise NotCompiled
        start = sum(map(len, self.constants))
        self.constants.append(
            array.astype(float if kind == REAL else np.int64).ravel().view(np.int64)
        )
        grid = self.view(self.data, list(map(fixed, array.shape)), kind, start)
        if array.ndim:
            self._places[id(value)] = value, grid
        return grid

    def common(self, *grids: Grid) -> tuple[tuple[Axis, ...], list[Callable[..., Scalar]]]:
        """The axes that they broadcast to, and how to read each at a position on those."""
        rank = max(len(grid.axes) for grid in grids)
        grids = tuple(grid if len(grid.axes) == rank > 0 else self.stored(grid) for grid in grids)
        axes = [fixed(1)] * rank
        for grid in grids:
            for number, axis in enumerate(grid.axes, rank - len(grid.axes)):
                if _is_one(axes[number]):
                    axes[number] = axis
                elif not _is_one(axis):
                    axes[number] = self.same(axes[number], axis)

        def reader(grid: Grid) -> Callable[..., Scalar]:
            def at(*position: Scalar) -> Scalar:
                own = zip(grid.axes, position[rank - len(grid.axes) :], strict=True)
                return grid.at(*[WHOLE(0) if _is_one(axis) else step for axis, step in own])

            return at

        return tuple(axes), list(map(reader, grids))

    def same(self, one: Axis, other: Axis) -> Axis:
        if one.is_fixed and other.is_fixed and one.most != other.most:
            raise NotCompiled
        self.require(self.ir.icmp_signed("==", one.length, other.length))
        return one if one.is_fixed or (one.most <= other.most and not other.is_fixed) else other

    def each(self, function: Callable[..., Scalar], *grids: Grid) -> Grid:
        axes, readers = self.common(*grids)
        grid = Grid(axes, lambda *position: function(*[at(*position) for at in readers]))
        return grid if axes else self.stored(grid)

    def fold(
        self,
        axes: Sequence[Axis],
        at: Callable[..., Scalar],
        first: Callable[[Any], Scalar],
        join: Callable[..., Scalar],
    ) -> Scalar:
        """Join the elements into one value. `first` gives the start, from the elements' type."""
        if not axes:
            element = at()
            return join(first(element.type), element)
        before = self.ir.block
        with self.loops(axes) as position:
            element = at(*position)
            start = first(element.type)
            slot = self.variable(start.type)
            self.ir.store(join(self.ir.load(slot), element), slot)
        with self.ir.goto_block(before):
            self.ir.store(start, slot)
        return self.ir.load(slot)


def _is_one(axis: Axis) -> bool:
    return axis.is_fixed and axis.most == 1
