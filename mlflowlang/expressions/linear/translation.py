"""Runs terms on symbols in place of numbers, which leaves a linear model behind."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from mlflowlang.diagnostics import Problem, Unavailable
from mlflowlang.expressions import indexing, operators, terms, values
from mlflowlang.expressions.evaluator import Evaluator
from mlflowlang.expressions.formulation import (
    Formulation,
    Unknown,
    Unsupported,
    in_order,
    unsupported,
)
from mlflowlang.expressions.functions import BUILT_IN
from mlflowlang.expressions.linear.algebra import SYMBOLIC, Algebra, Junction, Sign
from mlflowlang.expressions.linear.cases import Cases
from mlflowlang.expressions.linear.model import Affine, LinearModel, NotLinear, weighted
from mlflowlang.expressions.scope import Scope
from mlflowlang.expressions.terms import Term
from mlflowlang.expressions.values import Value
from mlflowlang.tables.columns import Array

Names = dict[str, Any]
_MOST_VALUES = 1024
"""A whole number with more values than this is only ever an amount."""
_REARRANGING = {"transpose": 1, "reverse": 1, "roll": 1, "reshape": 1, "new axis": 1, "[]=": 2}
"""Functions that only move elements about, and how many of their first arguments hold them."""
_MOST_FOR_EQUALITIES = 10**8
"""The most operations that moving one candidate onto the equalities may take."""
_TIGHT = 1e-6
"""`near` with no more tolerance than this is an equality."""
_SELECT = operators.on_values(lambda c, a, b: operators.select(values.is_true(c), a, b))


@dataclass(eq=False)
class _Symbols:
    """A list or a single value that depends on the genes."""

    cells: Array


class _Record(dict[str, Any]):
    """A record, or a loop's table, that depends on the genes."""


def linear_model(problem: Formulation, allowance: int) -> LinearModel:
    """Raises `Unsupported` at a part that is not linear, or once `allowance` steps are spent."""
    problem.require_unknowns()
    translator, term = _Translator(allowance), problem.term(problem.objective)
    algebra = translator.algebra
    try:
        with np.errstate(all="ignore"):
            names = {name: translator.unknown(name, u) for name, u in problem.unknowns.items()}
            for name, formula in problem.definitions.items():
                names[name] = translator.attempt(problem.term(formula), names)
            cost = algebra.scaled(problem.sign, _cells(translator.value(term, names)).item())
            for condition in problem.violations():
                algebra.require(_cells(translator.holds(condition, names)).item())
            return algebra.rows.finished(cost, translator.columns)
    except NotLinear as reason:
        raise unsupported(term, str(reason)) from None


def linear_equalities(problem: Formulation) -> tuple[Array, Array]:
    """The matrix and the targets of the constraints that fix a weighted sum of real unknowns."""
    translator = _Translator(2_000_000)
    reals = {name: u for name, u in problem.unknowns.items() if u.form == "real"}
    conditions = [c for c in problem.violations() if any(map(_is_equality, c.walk()))]
    found: list[Affine] = []
    names: Names = dict.fromkeys(problem.genes, Unsupported("this gene is not a real number"))
    with np.errstate(all="ignore"), suppress(Unavailable, NotLinear):
        for name, unknown in reals.items() if conditions else ():
            names[name] = translator.unknown(name, unknown)
        for name, formula in problem.definitions.items() if conditions else ():
            names[name] = translator.attempt(problem.term(formula), names)
        for part in [part for condition in conditions for part in _conjuncts(condition)]:
            with suppress(Unsupported):
                found += _equalities(_cells(translator.holds(part, names)).ravel())
    count = sum(len(unknown.low) for unknown in reals.values())
    found = [x for x in found if any(x.weights.values()) and max(x.weights) < count]
    found = found if len(found) ** 2 * count <= _MOST_FOR_EQUALITIES else []
    matrix = np.zeros((len(found), count))
    for row, x in zip(matrix, found, strict=True):
        row[list(x.weights)] = list(x.weights.values())
    sizes = abs(matrix).max(axis=1, initial=0)
    return matrix / sizes[:, None], np.array([-x.constant for x in found]) / sizes


def _is_equality(term: Term) -> bool:
    return terms.operator_of(term) in ("distance ==", "near <=")


def _conjuncts(term: Term) -> list[Term]:
    if terms.operator_of(term) in ("total", "both", "[]"):
        return [part for arg in term.args for part in _conjuncts(arg)]
    return [term] if any(map(_is_equality, term.walk())) else []


def _equalities(conditions: Any) -> Iterator[Affine]:
    for x in conditions:
        if not (isinstance(x, Junction) and x.is_all):
            continue
        if len(x.parts) == 2 and all(isinstance(part, Sign) for part in x.parts):
            both = weighted((1, part.of) for part in x.parts)
            if not any(both.weights.values()) and -2 * _TIGHT <= both.constant <= 0:
                yield weighted([(1, x.parts[0].of)], -both.constant / 2)
        yield from _equalities(x.parts)


def _cells(value: Any) -> Array:
    if isinstance(value, _Symbols):
        return value.cells
    if not (values.is_single(value) or isinstance(value, np.ndarray)):
        raise NotLinear("is not a number or a list of numbers")
    return values.as_objects(values.lift(value)).reshape(np.shape(value))


def _each(function: Callable[..., Any], *given: Any) -> _Symbols:
    arrays = list(map(_cells, given))
    try:
        np.broadcast_shapes(*[array.shape for array in arrays])
    except ValueError:
        raise NotLinear("has lists of different lengths") from None
    return _Symbols(np.asarray(np.frompyfunc(function, len(given), 1)(*arrays), object))


def _stacked(items: Sequence[Any]) -> _Symbols:
    arrays = list(map(_cells, items))
    if len({array.shape for array in arrays}) > 1:
        raise NotLinear("has lists of different lengths")
    return _Symbols(np.stack(arrays) if arrays else np.empty(0, object))


def _varies(value: Any) -> bool:
    return isinstance(value, _Symbols | _Record | Unsupported)


def _plain(value: Any) -> Any:
    """A single element that turns out to be a constant becomes one again."""
    is_single = isinstance(value, _Symbols) and not value.cells.ndim
    return (
        value.cells.item() if is_single and not isinstance(value.cells.item(), SYMBOLIC) else value
    )


class _Translator:
    def __init__(self, allowance: int) -> None:
        self.algebra = Algebra(allowance)
        self.columns: dict[str, list[int]] = {}
        self._compiled = cache(Evaluator().compile)
        self._constant = cache(lambda term: self._compiled(term)(Scope({})))

    def unknown(self, name: str, unknown: Unknown) -> _Symbols:
        if unknown.form in ("partition", "subset"):
            raise Unsupported(f"the gene `{name}` is a {unknown.form}")
        algebra, is_whole, pool = self.algebra, unknown.form != "real", unknown.pool
        bounds = list(zip(unknown.low.tolist(), unknown.high.tolist(), strict=True))
        variables = self.columns[name] = [algebra.rows.variable(*b, is_whole) for b in bounds]

        @cache
        def domain(low: float, high: float) -> Array:
            numbers = np.arange(int(low), int(high) + 1)
            return numbers == 1 if unknown.form == "truth" else numbers if pool is None else pool

        cells = [
            Cases((variable,), domain(low, high))
            if is_whole and (high - low < _MOST_VALUES or pool is not None)
            else Affine({variable: 1.0})
            for variable, (low, high) in zip(variables, bounds, strict=True)
        ]
        if unknown.form == "order":
            algebra.rows.spend(len(variables) ** 2)
            for places in zip(*map(algebra.cases.indicators, variables), strict=True):
                algebra.rows.add(algebra.total(places), 1, 1)
        return _Symbols(np.fromiter(cells, object).reshape(unknown.shape))

    def attempt(self, term: Term, names: Names) -> Any:
        """Its value, or the reason why it has none, which matters only if it is used."""
        try:
            return self.value(term, names)
        except Unsupported as reason:
            return reason

    def value(self, term: Term, names: Names) -> Any:
        return self._guarded(self._value, term, names)

    def holds(self, term: Term, names: Names) -> Any:
        """For a term of the violation pass: whether each of its amounts is 0."""
        return self._guarded(self._holds, term, names)

    def _guarded(self, run: Callable[[Term, Names], Any], term: Term, names: Names) -> Any:
        try:
            self.algebra.rows.spend(2)
            return _plain(run(term, names))
        except Unsupported:
            raise
        except NotLinear as reason:
            raise unsupported(term, str(reason)) from None
        except Problem as problem:
            raise unsupported(term, f"can fail: {problem.message}") from None

    def _holds(self, term: Term, names: Names) -> Any:
        name, algebra = terms.operator_of(term), self.algebra
        if name in ("total", "nearest", "[]") or isinstance(term, terms.Comprehension):
            parts = (
                list(self._items(term, names, self.holds))
                if isinstance(term, terms.Comprehension)
                else [self.holds(arg, names) for arg in term.args]
            )
            if name not in ("total", "nearest") and len({_cells(p).shape for p in parts}) <= 1:
                return _stacked(parts)
            cells = [cell for part in parts for cell in _cells(part).flat]
            if name in ("total", "nearest"):
                return _Symbols(np.array(Junction(name == "total", cells), object))
            return _Symbols(np.fromiter(cells, object))
        if name in ("both", "either"):
            symbol = "and" if name == "both" else "or"
            join = partial(algebra.apply, symbol, symbol, operators.SYMBOLS[symbol])
            return _each(join, *[self.holds(arg, names) for arg in term.args])
        if isinstance(term, terms.If):
            return self._conditional(term, names, self.holds, "if holds")
        if isinstance(term, terms.Call):
            return self.holds(term.args[-1], self._arguments(term, names))
        assert isinstance(term, terms.Apply)
        name, call = term.function.name, term.function.call
        test = partial(algebra.apply, name, name, lambda *x: operators.SYMBOLS["=="](call(*x), 0))
        return _each(test, *[self.value(arg, names) for arg in term.args])

    def _value(self, term: Term, names: Names) -> Any:
        if not term.is_pure or (term.varies and isinstance(term, terms.Construct)):
            raise NotLinear("calls a block or a Python function")
        if not term.free:
            return self._constant(term)
        if not any(_varies(names[name]) for name in term.free):
            return self._compiled(term)(Scope(names))
        match term:
            case terms.Local(name=name):
                if isinstance(names[name], Unsupported):
                    raise names[name]
                return names[name]
            case terms.Call():
                return self.value(term.args[-1], self._arguments(term, names))
            case terms.Comprehension():
                return _stacked(list(self._items(term, names, self.value)))
            case terms.Loop():
                return self._loop(term, names)
            case terms.If():
                return self._conditional(term, names, self.value, "if")
            case terms.Field(name=name):
                if isinstance(owner := self.value(term.args[0], names), _Symbols):
                    raise NotLinear("is not linear in the genes")
                return indexing.field(owner, name)
            case terms.Index():
                return self._index(*[self.value(arg, names) for arg in term.args])
            case terms.Apply() if terms.operator_of(term) not in (None, "violation"):
                term = in_order(term)
                return self._apply(term, [self.value(arg, names) for arg in term.args])
        raise NotLinear("is not linear in the genes")

    def _arguments(self, term: terms.Call, names: Names) -> Names:
        return {n: self.value(arg, names) for n, arg in zip(term.names, term.args, strict=False)}

    def _conditional(self, term: Term, names: Names, run: Callable[..., Any], name: str) -> Any:
        test = self.value(term.args[0], names)
        if values.is_single(test):
            return run(term.args[1 if test else 2], names)
        choose = partial(self.algebra.apply, name, "if", _SELECT)
        return _each(choose, test, *[run(branch, names) for branch in term.args[1:]])

    def _elements(self, term: Term, names: Names) -> list[Any]:
        if isinstance(over := self.value(term, names), _Symbols) and over.cells.ndim:
            return [_plain(_Symbols(over.cells[at, ...])) for at in range(len(over.cells))]
        if _varies(over):
            raise NotLinear("is not linear in the genes")
        return [indexing.index(over, [at]) for at in range(BUILT_IN["len"].call(over))]

    def _items(
        self, term: terms.Binder, names: Names, run: Callable[..., Any], clause: int = 0
    ) -> Iterator[Any]:
        arg = term.args[clause]
        if clause == len(term.args) - 1:
            yield run(arg, names)
        elif name := term.names[clause]:
            for item in self._elements(arg, names):
                yield from self._items(term, {**names, name: item}, run, clause + 1)
        elif _varies(test := self.value(arg, names)):
            raise unsupported(arg, "filters by the genes; multiply by the condition instead")
        elif test:
            yield from self._items(term, names, run, clause + 1)

    def _loop(self, term: terms.Loop, names: Names) -> _Record:
        items, names = self._elements(term.args[0], names), dict(names)
        entries = list(zip(term.names[1:], term.args[1:], strict=True))
        for name, start in entries[: term.carried]:
            names[name] = self.value(start, names)
        columns: dict[str, list[Any]] = {name: [] for name in term.names}
        for names[term.names[0]] in items:
            for name, entry in entries[term.carried :]:
                names[name] = self.value(entry, names)
            for name, column in columns.items():
                column.append(names[name])
        table = _Record()
        for name, column in columns.items():
            with suppress(NotLinear):
                table[name] = _stacked(column)
        return table

    def _index(self, owner: Any, *subscripts: Any) -> Any:
        if not any(map(_varies, subscripts)):
            if not isinstance(owner, _Symbols):
                return indexing.index(owner, subscripts)
            return self._moved(lambda places: indexing.index(places, subscripts), [owner])
        if not isinstance(owner, np.ndarray):
            raise NotLinear("picks by the genes from what depends on them, or is no list")
        kept = [s for s in subscripts if not isinstance(s, indexing.Range)]
        if any(
            isinstance(x, Cases) and x.cells.dtype == bool for s in kept for x in _cells(s).flat
        ):
            raise NotLinear("masks by the genes; multiply by the condition instead")
        if len(kept) != len(subscripts) or len(kept) != owner.ndim:
            raise NotLinear("picks a whole row or column by the genes")
        look_up = partial(self.algebra.apply, "index", object(), partial(_look_up, owner))
        return _each(look_up, *subscripts)

    def _moved(self, rearrange: Callable[..., Value], given: Sequence[Any]) -> _Symbols:
        """Let the evaluator rearrange the positions of the elements."""
        arrays, places, start = list(map(_cells, given)), [], 0
        for array in arrays:
            places.append(
                start + np.arange(array.size).reshape(array.shape) if array.ndim else start
            )
            start += array.size
        found = np.asarray(rearrange(*places))
        if found.dtype.kind != "i":
            raise NotLinear("has missing positions, or lists of different lengths")
        self.algebra.rows.spend(start // 500)
        return _Symbols(np.concatenate([array.ravel() for array in arrays])[found, ...])

    def _apply(self, term: terms.Apply, given: list[Any]) -> Any:
        name, call = term.function.name, term.function.on_values(term.names)
        named = dict(zip(term.names, given, strict=False))
        if not any(map(_varies, given)):
            return call(*given)
        if name == "{}":
            return _Record(named)
        if name in ("[]", "concat"):
            return self._moved(call, given)
        if (count := _REARRANGING.get(name)) and not any(map(_varies, given[count:])):
            return self._moved(lambda *places: call(*places, *given[count:]), given[:count])
        if term.function.elementwise or "other" in named:
            return _each(partial(self.algebra.apply, name, (name, term.names), call), *given)
        if name == "in" and not _varies(pool := given[1]):
            return _each(
                partial(self.algebra.apply, name, object(), lambda x: call(x, pool)), given[0]
            )
        if any(_varies(named.get(setting)) for setting in term.function.settings):
            raise NotLinear("is not linear in the genes")
        return self._of_lists(name, _cells(given[0]), named)

    def _of_lists(self, name: str, x: Array, named: Names) -> Any:
        algebra, axis = self.algebra, named.get("axis")
        times = partial(algebra.apply, "*", "*", operators.SYMBOLS["*"])
        reductions: dict[str, Callable[[Any], Any]] = {
            "sum": algebra.total,
            "mean": lambda line: algebra.scaled(
                1 / len(line) if len(line) else math.nan, algebra.total(line)
            ),
            "max": partial(algebra.extreme, "max"),
            "min": partial(algebra.extreme, "min"),
            "all": lambda line: Junction(True, list(line)),
            "any": lambda line: Junction(False, list(line)),
        }
        if name in reductions:
            return _along(reductions[name], x.ravel() if axis is None else np.moveaxis(x, axis, -1))
        if name == "len":
            return len(x)
        if name in ("cumsum", "rolling_sum", "diff"):
            x = np.moveaxis(x, axis := -1 if axis is None else axis, -1)
            width = named.get("window", 2 if name == "diff" else 1)
            join = (
                algebra.total
                if name != "diff"
                else lambda pair: algebra.total([pair[1], algebra.scaled(-1, pair[0])])
            )
            runs = [
                _along(join, x[..., 0 if name == "cumsum" else end - width : end])
                for end in range(width, x.shape[-1] + 1)
            ]
            return _Symbols(np.moveaxis(_stacked(runs).cells, 0, axis))
        if name == "dot":
            y = _cells(named["b"])
            pairs = (x[..., None, :], y.T) if y.ndim == 2 else (x, y)
            return _along(algebra.total, _each(times, *map(_Symbols, pairs)).cells)
        if name == "bincount" and "size" in named:
            equal = partial(algebra.apply, "==", "==", operators.SYMBOLS["=="])
            hits = [_each(equal, _Symbols(x), label) for label in range(named["size"])]
            sums = [_each(times, hit, named.get("weights", 1)).cells.ravel() for hit in hits]
            return _Symbols(np.fromiter(map(algebra.total, sums), object))
        raise NotLinear("is not linear in the genes")


def _look_up(owner: Array, *subscripts: Value) -> Value:
    return indexing.index(owner, subscripts)


def _along(reduce: Callable[[Array], Any], x: Array) -> _Symbols:
    """One result for each line along the last axis."""
    lines = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    return _Symbols(np.fromiter(map(reduce, lines), object).reshape(x.shape[:-1]))
