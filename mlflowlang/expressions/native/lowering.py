"""Walks terms and writes their code. What does not depend on the genes is left to the evaluator."""

import dataclasses
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions import indexing, terms, values
from mlflowlang.expressions.evaluator import Evaluator
from mlflowlang.expressions.formulation import Unsupported, in_order, unsupported
from mlflowlang.expressions.functions import BUILT_IN
from mlflowlang.expressions.native import lists, scalars
from mlflowlang.expressions.native.code import (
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
from mlflowlang.expressions.passes.violation import violation
from mlflowlang.expressions.scope import Scope
from mlflowlang.expressions.terms import Term
from mlflowlang.tables.columns import Array
from mlflowlang.tables.table import Table

Names = dict[str, Any]


@dataclass(eq=False)
class Lists:
    """The lists of a partition."""

    count: int
    at: Callable[[Scalar], Grid]
    is_tracked: bool
    """Whether the caller says which of them a move has touched."""


@dataclass(eq=False)
class Record:
    """A record, a row of a table, or with a `length` a loop's table."""

    field: Callable[[str], Any]
    length: Scalar | None = None


class Widened(Exception):
    """A loop carries a wider type than it starts with, so the code must be written again."""


def _varies(value: Any) -> bool:
    return isinstance(value, Grid | Lists | Record | lists.Slice)


class Lowering:
    def __init__(
        self, code: Code, kinds: dict[tuple[Any, str], Any], known: dict[Term, Any]
    ) -> None:
        self.code = code
        self.kinds = kinds
        """The type of each carried name, by its loop's place, as far as that has been found."""
        self.known = known
        self._ranks: dict[Any, set[int]] = {}
        self.remembered: list[int] = []
        """Where in `work` each row of values starts that has one for each tracked list."""
        self.matrices: list[Array] = []
        """The constant square matrices that are read at two varying positions."""

    def value(self, term: Term, names: Names) -> Any:
        try:
            return self._value(term, names)
        except NotCompiled:
            raise unsupported(term, "has no machine code") from None
        except Unsupported:
            raise
        except Problem as problem:
            raise unsupported(term, f"can fail: {problem.message}") from None

    def grid(self, term: Term, names: Names) -> Grid:
        return self._as_grid(self.value(term, names))

    def named(self, term: Term, names: Names, copies: bool = False) -> Any:
        """A value that may be read often, and so is stored."""
        value = self.value(term, names)
        return self.code.stored(value, copies) if isinstance(value, Grid) else value

    def scalar(self, term: Term, names: Names) -> Scalar:
        if (grid := self.grid(term, names)).axes:
            raise NotCompiled
        return grid.at()

    def _as_grid(self, value: Any) -> Grid:
        return value if isinstance(value, Grid) else self.code.constant(value)

    def _value(self, term: Term, names: Names) -> Any:
        is_block = term.varies and isinstance(term, terms.Construct)
        if is_block or (term.varies and terms.calls_python(term)):
            raise unsupported(term, "calls a block or a Python function")
        if not term.varies:
            if term not in self.known:
                self.known[term] = Evaluator().compile(term)(Scope({}))
            return self.known[term]
        if term.is_pure and not any(_varies(names[name]) for name in term.free):
            return Evaluator().compile(term)(Scope(names))
        match term:
            case terms.Local(name=name):
                return names[name]
            case terms.Call():
                given = zip(term.names, term.args, strict=False)
                return self.value(term.args[-1], {n: self.named(arg, names) for n, arg in given})
            case terms.Comprehension():
                return self._remembered(term, names) or self._comprehension(term, names)
            case terms.Loop():
                return self._loop(term, names)
            case terms.If():
                return self._conditional(term, names)
            case terms.Field(name=name):
                return self._field(self.value(term.args[0], names), name)
            case terms.Index():
                return self._index(*[self.value(arg, names) for arg in term.args])
            case terms.Apply():
                return self._apply(in_order(term), names)
        raise NotCompiled

    def _field(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Record):
            return owner.field(name)
        if _varies(owner):
            raise NotCompiled
        return indexing.field(owner, name)

    def _index(self, owner: Any, *subscripts: Any) -> Any:
        code, first = self.code, subscripts[0]
        if isinstance(first, str) and len(subscripts) == 1:
            return self._field(owner, first)
        if isinstance(owner, Lists | Table | values.BlockValue):
            axis, item = self._items(owner)
            if len(subscripts) > 1 or (at := self._as_grid(first)).axes:
                raise NotCompiled
            return item(lists.position(code, at.at(), axis.length))
        if len(subscripts) == 2 and all(isinstance(s, Grid) for s in subscripts):
            self._notice(owner)
        converted = [
            lists.Slice(*s) if isinstance(s, indexing.Range | lists.Slice) else self._as_grid(s)
            for s in subscripts
        ]
        return lists.index(code, self._as_grid(owner), converted)

    def _notice(self, matrix: Any) -> None:
        is_matrix = isinstance(matrix, np.ndarray) and matrix.ndim == 2
        if is_matrix and matrix.dtype.kind in "if" and len(matrix) == len(matrix.T):
            self.matrices.append(matrix)

    def _items(self, over: Any) -> tuple[Axis, Callable[[Scalar], Any]]:
        if isinstance(over, Lists):
            return fixed(over.count), over.at
        if isinstance(over, Table | values.BlockValue):
            table = values.table_of(over)

            def row(at: Scalar) -> Record:
                return Record(lambda name: self._items(indexing.field(table, name))[1](at))

            return fixed(len(table)), row
        if not (grid := self.code.stored(self._as_grid(over))).axes:
            raise NotCompiled
        inner = grid.axes[1:]
        return grid.axes[0], lambda at: self.code.stored(Grid(inner, partial(grid.at, at), True))

    def _apply(self, term: terms.Apply, names: Names) -> Any:
        code, name, function = self.code, term.function.name, term.function
        if name == "violation":
            return self.value(violation(term.args[0]), names)
        if name in ("sum", "total") and len(term.args) == 1:
            return self._total(term.args[0], names)
        given = [
            self.named(a, names, True) if name == "{}" else self.value(a, names) for a in term.args
        ]
        if not any(map(_varies, given)):
            return function.on_values(term.names)(*given)
        if name == "{}":
            return Record(partial(indexing.field, dict(zip(term.names, given, strict=True))))
        if name == ":" and not _varies(given[2]):
            ends = [end if end is None else code.stored(self._as_grid(end)) for end in given[:2]]
            if any(end and end.axes for end in ends):
                raise NotCompiled
            return lists.Slice(ends[0], ends[1], indexing.make_range(None, None, given[2]).step)
        if name == "len":
            length = getattr(given[0], "length", None) or self._items(given[0])[0].length
            return single(length) if not hasattr(length, "constant") else length.constant
        if name == "^" and type(given[1]) is int and given[1] == 2:
            return code.each(lambda x: scalars.multiply(code, x, x), given[0])
        if name in scalars.OPERATIONS and (function.elementwise or "other" in term.names):
            if set(term.names) & set(function.settings):
                raise NotCompiled
            return code.each(partial(scalars.OPERATIONS[name], code), *map(self._as_grid, given))
        if name not in lists.FUNCTIONS:
            raise NotCompiled
        if name == "tour_length":
            self._notice(given[1])
        if name == "new axis":
            return lists.FUNCTIONS[name](code, *given)
        if not term.names or term.names[0].startswith("*"):
            return lists.FUNCTIONS[name](code, *map(self._as_grid, given))
        if not set(term.names) <= inspect.signature(lists.FUNCTIONS[name]).parameters.keys():
            raise NotCompiled
        arguments = {
            key: self._setting(key, value) if key in function.settings else self._as_grid(value)
            for key, value in zip(term.names, given, strict=True)
        }
        return lists.FUNCTIONS[name](code, **arguments)

    def _setting(self, name: str, value: Any) -> int:
        if _varies(value):
            raise NotCompiled
        return indexing.whole_number(value, f"`{name}`")

    def _total(self, term: Term, names: Names) -> Grid:
        """Sums the parts one by one, so that they may differ in length, and be remembered."""

        def summed(part: Term) -> Term:
            return terms.Apply(part.span, (part,), function=BUILT_IN["sum"], names=("x",))

        if isinstance(term, terms.Comprehension):
            args = term.args
            rest = (
                args[1]
                if len(args) == 2
                else dataclasses.replace(term, args=args[1:], names=term.names[1:])
            )
            if not term.names[0]:
                zero = terms.Constant(term.span, value=0)
                return self.grid(terms.If(term.span, (args[0], summed(rest), zero)), names)
            term = dataclasses.replace(
                term, args=(args[0], summed(rest)), names=(term.names[0], "")
            )
        elif terms.operator_of(term) == "[]":
            term = term.map(summed)
        return lists.total(self.code, self.grid(term, names))

    def _conditional(self, term: Term, names: Names) -> Any:
        code, test = self.code, self.value(term.args[0], names)
        if values.is_single(test):
            return self.value(term.args[1 if test else 2], names)
        if not (test := self._as_grid(test)).axes:
            # Asking once keeps the time linear in the length of a chain of `else if`.
            key = term, *[len(getattr(names[name], "axes", ())) for name in sorted(term.free)]
            if key not in self._ranks:
                self._ranks[key] = code.dry(
                    lambda: {len(self.grid(s, names).axes) for s in term.args[1:]}
                )
            if self._ranks[key] == {0}:
                sides = [partial(self.scalar, side, names) for side in term.args[1:]]
                return single(code.choose(scalars.truth(code, test.at()), *sides))
            if len(self._ranks[key]) > 1:
                raise NotCompiled
        grids = [self.grid(side, names) for side in term.args[1:]]
        if not test.axes:
            list(map(code.same, grids[0].axes, grids[1].axes))
        axes, (test_at, *readers) = code.common(test, *grids)
        return Grid(
            axes,
            lambda *p: code.choose(
                scalars.truth(code, test_at(*p)), *[partial(r, *p) for r in readers]
            ),
        )

    def _remembered(self, term: terms.Comprehension, names: Names) -> Grid | None:
        """A value for each list of a partition is computed again only for the touched lists."""
        code, body, variable = self.code, term.args[-1], term.names[0]
        if code.depth or len(term.args) != 2:
            return None
        over = code.dry(partial(self.value, term.args[0], names))
        used = [name for name in body.free - {variable} if _varies(names[name])]
        if isinstance(over, Lists) and not used:
            tracked = over
        elif len(used) == 1 and isinstance(tracked := names[used[0]], Lists):
            is_each = isinstance(over, np.ndarray) and over.tolist() == list(range(tracked.count))
            if not (is_each and _reads_only_its_own(body, used[0], variable)):
                return None
        else:
            return None
        item = self._items(over)[1]
        if not tracked.is_tracked or code.dry(
            lambda: self.grid(body, {**names, variable: item(WHOLE(0))}).axes
        ):
            return None
        self.remembered.append(start := code.reserve(tracked.count))
        with code.loop(code.count) as turn:
            number = code.read(code.touched, turn)
            value = self.scalar(body, {**names, variable: item(number)})
            code.write(code.work, code.ir.add(number, WHOLE(start)), value)
        return code.view(code.work, [fixed(tracked.count)], value.type, start)

    def _comprehension(self, term: terms.Comprehension, names: Names) -> Grid:
        code, ir = self.code, self.code.ir
        count = code.variable(WHOLE, WHOLE(0))

        def write(clause: int, names: Names, most: int, is_fixed: bool) -> tuple[Any, ...]:
            arg = term.args[clause]
            if clause < len(term.args) - 1 and (name := term.names[clause]):
                axis, item = self._items(self.value(arg, names))
                with code.loop(axis.length) as at:
                    inner = {**names, name: item(at)}
                    return write(clause + 1, inner, most * axis.most, is_fixed and axis.is_fixed)
            if clause < len(term.args) - 1:
                with code.when(scalars.truth(code, self.scalar(arg, names))):
                    return write(clause + 1, names, most, False)
            body = self.grid(arg, names)
            if not all(axis.is_fixed for axis in body.axes):
                raise NotCompiled
            axes = (fixed(most), *body.axes)
            words, row = code.buffer(math.prod(axis.most for axis in axes)), ir.load(count)
            with code.loops(body.axes) as place:
                code.write(words, code.place(axes, (row, *place)), element := body.at(*place))
            ir.store(ir.add(row, WHOLE(1)), count)
            return words, axes, element.type, is_fixed

        words, (first, *inner), kind, is_fixed = write(0, names, 1, True)
        return code.view(
            words, [first if is_fixed else Axis(ir.load(count), first.most), *inner], kind
        )

    def _loop(self, term: terms.Loop, names: Names) -> Record:
        code, names = self.code, dict(names)
        axis, item = self._items(self.value(term.args[0], names))
        entries = list(zip(term.names[1:], term.args[1:], strict=True))
        carried: dict[str, _Carried] = {}
        for name, start in entries[: term.carried]:
            first = self.grid(start, names)
            carried[name] = _Carried(code, first, self.kinds, (term.span, name))
            names[name] = first
        columns: dict[str, Grid] = {}
        with code.loop(axis.length) as step:
            names |= {name: each.now() for name, each in carried.items()}
            names[term.names[0]] = item(step)
            for name, entry in entries[term.carried :]:
                if name not in carried:
                    names[name] = self.named(entry, names, copies=True)
                    continue
                if terms.operator_of(entry) == "[]=":
                    carried[name].replace(*[self.scalar(arg, names) for arg in entry.args[1:]])
                else:
                    carried[name].assign(code.stored(self.grid(entry, names), always=True))
                names[name] = carried[name].now()
            for name in (term.names[0], *term.names[1 + term.carried :]):
                value = names[name]
                if values.is_single(value) or (isinstance(value, Grid) and not value.axes):
                    words, cell = code.buffer(axis.most), self._as_grid(value).at()
                    code.write(words, step, cell)
                    columns[name] = code.view(words, [axis], cell.type)
        return Record(partial(indexing.field, columns), axis.length)


class _Carried:
    """The memory of a name that a loop carries."""

    def __init__(self, code: Code, first: Grid, kinds: dict[Any, Any], key: Any) -> None:
        if not all(axis.is_fixed for axis in first.axes):
            raise NotCompiled
        self.code, self.axes, self.kinds, self.key = code, first.axes, kinds, key
        self.kind = kinds[key] = widest(kind := code.kind(first), kinds.get(key, kind))
        self.words = code.buffer(math.prod(axis.most for axis in first.axes))
        self.assign(first)

    def now(self) -> Grid:
        return self.code.stored(self.code.view(self.words, self.axes, self.kind))

    def assign(self, new: Grid) -> None:
        if len(new.axes) != len(self.axes):
            raise NotCompiled
        with self.code.loops(list(map(self.code.same, self.axes, new.axes))) as place:
            self._write(place, new.at(*place))

    def replace(self, new: Scalar, *subscripts: Scalar) -> None:
        if len(subscripts) != len(self.axes):
            raise NotCompiled
        lengths = [axis.length for axis in self.axes]
        self._write(list(map(partial(lists.position, self.code), subscripts, lengths)), new)

    def _write(self, place: Any, value: Scalar) -> None:
        if (kind := widest(self.kind, value.type)) != self.kind:
            self.kinds[self.key] = kind
            raise Widened
        self.code.write(self.words, self.code.place(self.axes, place), self.code.cast(value, kind))


def _reads_only_its_own(body: Term, partition: str, variable: str) -> bool:
    """Whether the partition comes only as `partition[variable]`."""
    uses = own = 0
    for part, hidden in terms.scoped(body):
        named = [arg.name if isinstance(arg, terms.Local) else None for arg in (part, *part.args)]
        uses += named[0] == partition
        own += (
            isinstance(part, terms.Index)
            and named[1:] == [partition, variable]
            and variable not in hidden
        )
    return uses == own
