"""Evaluates a formula on `row`, `rows` and `before` for each row of ordered groups.

Written out, `before` is a table for every row, which takes time in the square of a group's size.
So the usual parts of a formula are worked out on stretches of the ordered rows instead, and the
evaluator gets their values by name. Only what is left over is evaluated on the tables themselves.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import NoReturn

import numpy as np

from mlflowlang.diagnostics import Problem, Unavailable
from mlflowlang.expressions import values as v
from mlflowlang.expressions.evaluator import Evaluator
from mlflowlang.expressions.formula import Formula, per_item
from mlflowlang.expressions.indexing import Range
from mlflowlang.expressions.masking import Tables
from mlflowlang.expressions.scope import Scope, gather, in_chunks
from mlflowlang.expressions.stretches import Stretches
from mlflowlang.expressions.terms import Apply, Field, If, Index, Local, Term, operator_of
from mlflowlang.expressions.values import UNKNOWN, Batch, EachRow, Value
from mlflowlang.limits import WINDOW_STEPS, chunk_elements
from mlflowlang.tables.coding import stable_order
from mlflowlang.tables.columns import Array
from mlflowlang.tables.table import Table

_TABLES = frozenset(["rows", "before"])
_SUMMARIES = ("len", "sum", "mean", "min", "max", "any", "all")
_DIRECTIONS = {"<": -1, "<=": -1, ">": 1, ">=": 1}


class Windows:
    """`order` lists the table's rows group by group, and the groups have these `sizes`."""

    def __init__(self, table: Table, order: Array, sizes: Array) -> None:
        self.table, self.order, self.sizes = table, order, sizes
        self.firsts = sizes.cumsum() - sizes
        start = np.repeat(self.firsts, sizes)
        self.whole = {
            "rows": Stretches(start, start + np.repeat(sizes, sizes)),
            "before": Stretches(start, np.arange(len(order))),
        }
        self.names: dict[str, Value] = {}

    def evaluate(self, formula: Formula) -> Array:
        """A value for each row, in the table's own order."""
        self.names = {"row": EachRow(self.table, self.order)}
        term = formula.bound(["row", *_TABLES])
        if not len(self.order):
            return np.empty(0)
        rest = Formula(self._replaced(term), {})
        if rest.term.free & _TABLES:
            value = self._on_tables(rest)
        else:
            value = rest.value(self.names, len(self.order))
        ordered = per_item(value, len(self.order))
        result = np.empty_like(ordered)
        result[self.order] = ordered
        return result

    def _replaced(self, term: Term) -> Term:
        if not (term.free & _TABLES and isinstance(term, Apply | Index | Field | If)):
            return term
        # The evaluator reports any mistake, unless it is in a branch that no row takes.
        with suppress(Problem):
            if term.is_pure and (values := self._single(term)) is not None:
                self.names[name := f"#{len(self.names)}"] = Batch(values)
                return Local(term.span, name=name)
        # `violation` measures the comparisons inside it, so it needs them as they are written.
        return term if operator_of(term) == "violation" else term.map(self._replaced)

    def _single(self, term: Term) -> Array | None:
        """One value for each row, if there is a quick way to it."""
        name, found = operator_of(term), None
        if term.free <= {"row", *self.names}:
            value = _value(term, self.names, len(self.order))
            is_single = v.is_single(value) or (type(value) is Batch and value.array.ndim == 1)
            return per_item(value, len(self.order)) if is_single else None
        if name in _SUMMARIES and len(term.args) == 1:
            found = self._summary(name, term.args[0])
        elif isinstance(term, Field) and isinstance(pick := term.args[0], Index):
            found = self._picked(Field(term.span, pick.args[:1], **_naming(term)), pick)
        elif isinstance(term, Index):
            found = self._picked(term.args[0], term)
        if found is None and term.free == {"rows"}:
            parts = self._for_groups(term)
            if all(v.is_single(x) or (type(x) is Batch and x.array.ndim == 1) for _, x in parts):
                return np.repeat(gather(len(self.sizes), parts).array, self.sizes)
        return found

    def _each_row(self, term: Term) -> Array | None:
        term = self._replaced(term)
        return None if term.free & _TABLES else self._single(term)

    def _summary(self, name: str, term: Term) -> Array | None:
        if (found := self._stretches(term)) is not None:
            is_table = found.values is None
            return None if is_table and name != "len" else found.summary(name)
        if name in ("sum", "mean") and (compared := self._compared(term)):
            whole, kept, gaps = compared
            count = v.with_gaps(kept.summary("len"), gaps)
            return count if name == "sum" else count / whole.summary("len")
        if name == "len" and isinstance(term, Index) and len(term.args) == 2:
            owner, compared = self._stretches(term.args[0]), self._compared(term.args[1])
            if owner and compared and owner.is_like(compared[0]):
                return compared[1].summary("len")
        return None

    def _picked(self, owner: Term, index: Term) -> Array | None:
        if len(index.args) != 2 or operator_of(index.args[1]) == ":":
            return None
        found = self._stretches(owner)
        at = None if found is None or found.values is None else self._each_row(index.args[1])
        return None if found is None or at is None or at.dtype.kind != "i" else found.picked(at)

    def _stretches(self, term: Term) -> Stretches | None:
        """The rows that a table or a list has for each row, where those lie side by side."""
        if isinstance(term, Local):
            return self.whole.get(term.name)
        found = None
        if isinstance(term, Field) or (isinstance(term, Index) and len(term.args) == 2):
            owner = self._stretches(term.args[0])
            found = owner and self._part(owner, term)
        elif operator_of(term) == "present" and (owner := self._stretches(term.args[0])):
            found = None if owner.values is None else owner.only(~v.missing(owner.values))
        elif isinstance(term, Apply) and term.function.elementwise and "row" not in term.free:
            found = self._elementwise(term)
        return self._lists_of_groups(term) if found is None and term.free == {"rows"} else found

    def _part(self, owner: Stretches, term: Term) -> Stretches | None:
        if isinstance(term, Field) or not term.args[1].varies:
            key = term.name if isinstance(term, Field) else _value(term.args[1], {}, None)
            if isinstance(key, str) and owner.values is None and self.table.kind(key) != "list":
                return owner.holding(self.table.values(key)[self.order])
            return owner.sliced(key) if isinstance(key, Range) and key.step in (None, 1) else None
        conditions, tests = [term.args[1]], []
        while conditions:
            condition = conditions.pop()
            if operator_of(condition) == "and":
                conditions += condition.args
            else:
                tests.append(condition)
        kept, masks = owner, []
        for test in tests:
            if (found := self._stretches(test)) and found.is_like(owner) and found.is_truth():
                masks.append(found.cells == 1)
            elif (compared := self._compared(test, in_place=True)) and compared[0].is_like(owner):
                kept = kept.within(compared[1])
            else:
                return None
        return kept.only(np.logical_and.reduce(masks)) if masks else kept

    def _elementwise(self, term: Term) -> Stretches | None:
        found = {at: self._stretches(arg) for at, arg in enumerate(term.args) if arg.varies}
        parts = [part for part in found.values() if part and part.values is not None]
        constants = [_value(arg, {}, None) for arg in term.args if not arg.varies]
        if not 0 < len(parts) == len(found) or not all(map(v.is_single, constants)):
            return None
        if not all(part.is_like(parts[0]) for part in parts):
            return None
        names = {f"#{at}": Batch(part.cells) for at, part in zip(found, parts, strict=True)}
        places = {term.args[at]: Local(term.span, name=f"#{at}") for at in found}
        value = _value(term.map(lambda arg: places.get(arg, arg)), names, len(parts[0].cells))
        return parts[0]._replace(values=value.array)

    def _compared(
        self, test: Term, in_place: bool = False
    ) -> tuple[Stretches, Stretches, Array] | None:
        """For a list compared with a value of the row: the list, what passes, and any gaps.

        What passes lies at one end of a rising list, so it is found by bisection. Unless it is
        needed `in_place`, a whole group may be sorted first.
        """
        if (direction := _DIRECTIONS.get(operator_of(test) or "")) is None:
            return None
        names, lists = dict[str, Array](), list[tuple[Stretches, int]]()

        def opened(term: Term, sign: int) -> Term:
            if (values := self._each_row(term)) is not None:
                names[name := f"#{len(names)}"] = values
                return Local(term.span, name=name)
            if (found := self._stretches(term)) and found.values is not None:
                lists.append((found, sign))
                return Local(term.span, name="#item")
            if (symbol := operator_of(term)) not in ("+", "-", *_DIRECTIONS):
                raise Problem("this need not rise or fall with the list")
            signs = iter([sign, sign if symbol == "+" else -sign])
            return term.map(lambda arg: opened(arg, next(signs)))

        sides = iter([direction, -direction])
        simple = test.map(lambda side: opened(side, next(sides)))
        if len(lists) != 1 or lists[0][0].cells.dtype.kind not in "ifM":
            return None
        (whole, sign), groups = lists[0], self.whole["rows"]
        if not whole.is_rising(self.firsts):
            if in_place or not whole.is_like(groups):
                return None
            whole = whole.sorted()

        def passes(items: Array, rows: Array) -> Array:
            given = {name: Batch(values[rows]) for name, values in names.items()}
            return np.asarray(_value(simple, given | {"#item": Batch(items)}, len(rows)).array == 1)

        gaps = whole._replace(values=v.missing(whole.cells)).summary("any")
        for values in names.values():
            gaps |= v.missing(values) & (whole.stop > whole.start)
        return whole, whole.passing(passes, at_end=sign > 0), gaps

    def _for_groups(self, term: Term) -> list[tuple[Array, Value]]:
        """Its value for the groups of each size."""
        parts = []
        for groups in _alike(self.sizes):
            rows = self._tables(self.firsts[groups], self.sizes[groups[0]])
            parts.append((groups, _value(term, {"rows": rows}, len(groups))))
        return parts

    def _lists_of_groups(self, term: Term) -> Stretches | None:
        """Such as `rank(rows.x)`, which has an item for each row of a group."""
        parts = []
        for groups, value in self._for_groups(term):
            size = self.sizes[groups[0]]
            if type(value) is not Batch or value.array.shape != (len(groups), size):
                return None
            places = self.firsts[groups, None] + np.arange(size)
            parts.append((places.ravel(), Batch(value.array.ravel())))
        return self.whole["rows"]._replace(values=gather(len(self.order), parts).array)

    def _tables(self, starts: Array, length: int) -> Tables:
        return Tables(self.table, Batch(self.order[starts[:, None] + np.arange(length)]))

    def _on_tables(self, formula: Formula) -> Value:
        """Rows whose tables have equal lengths are evaluated together."""
        used = {name: self.whole[name] for name in formula.term.free & _TABLES}
        lengths = [stretches.stop - stretches.start for stretches in used.values()]
        if (steps := sum(int(each.sum()) for each in lengths)) > WINDOW_STEPS:
            raise Problem(
                f"this formula would look at {steps:,} rows; the limit is {WINDOW_STEPS:,}",
                "make the groups smaller with `by`, or use a form that `mlw doc window` lists",
            )
        parts = []
        for alike in _alike(np.unique(np.stack(lengths), axis=1, return_inverse=True)[1]):
            cells = len(alike) * sum(int(each[alike[0]]) for each in lengths)
            for rows in np.array_split(alike, min(len(alike), 1 + cells // chunk_elements())):
                names = {name: v.subset(value, rows) for name, value in self.names.items()}
                for (name, stretches), length in zip(used.items(), lengths, strict=True):
                    names[name] = self._tables(stretches.start[rows], length[rows[0]])
                parts.append((rows, value := formula.value(names, len(rows))))
                if type(value) is Batch and value.array.ndim > 1:
                    hint = "pick the row's own item with `[len(before)]`, or sum the list up"
                    raise Problem(f"`{formula.text}` would give a whole list to every row", hint)
        return gather(len(self.order), parts)


def _alike(numbers: Array) -> list[Array]:
    """The positions that have each number."""
    order = stable_order(numbers)
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)


def _naming(field: Field) -> dict[str, Value]:
    return {"name": field.name, "name_span": field.name_span}


def _value(term: Term, names: Mapping[str, Value], size: int | None) -> Value:
    """Raises its problems, even while checking."""
    with np.errstate(all="ignore"):
        value = in_chunks(Evaluator(_fail).compile(term), Scope(names, size))
    if value is UNKNOWN:
        raise Unavailable
    return value


def _fail(problem: Problem) -> NoReturn:
    raise problem
