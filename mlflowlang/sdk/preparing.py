"""Brings new rows to the state of a model's training rows, by the steps that they still lack."""

import contextlib
import dataclasses
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from mlflowlang.diagnostics import Problem, counted, did_you_mean
from mlflowlang.expressions.serialization import params_of
from mlflowlang.expressions.values import show
from mlflowlang.sdk.deriving import row_names
from mlflowlang.tables import spellings
from mlflowlang.tables.coding import MISSING
from mlflowlang.tables.column_types import convert
from mlflowlang.tables.columns import Kind, kind_of, to_series
from mlflowlang.tables.lineage import Recipe, Version
from mlflowlang.tables.rows import Rows
from mlflowlang.tables.schema import UNSEEN, Variable
from mlflowlang.tables.sketch import recognise
from mlflowlang.tables.table import Table, frame_of

_MOST_NAMED = 5


class UnclearColumn(Problem):
    """It cannot be known whether a model's `derive` has been applied to a column."""

    def __init__(self, name: str, message: str) -> None:
        self.column = name
        super().__init__(
            message, self.choice(f'`already_derived = ["{name}"]`', f'`raw = ["{name}"]`')
        )

    @staticmethod
    def choice(derived: str, raw: str) -> str:
        return f"give {derived} to use it as it is, or {raw} to have the model derive it"


class _Lacking(NamedTuple):
    """In place of a column that cannot be had."""

    name: str
    is_replaced: bool = False


def prepared(
    table: Table,
    recipe: Recipe,
    wanted: Mapping[str, Variable | None],
    required: Collection[str] = (),
) -> Table:
    """The table with these columns as training had them, by name, and by variable if they have one.

    One that can be neither found nor derived is left out, or is an error if it is `required`.
    """
    ids = [id for id in map(recipe.id_of, wanted) if id in recipe.versions]
    columns = _Preparation(table, recipe, ids).columns() if ids else {}
    changed, missing = {}, recipe.reading.missing if recipe.reading else ()
    for name, variable in wanted.items():
        given = table.series(name) if name in table else None
        column = columns.get(recipe.id_of(name))
        if column is None:
            column = _Lacking(name) if given is None else _without(given, missing)
        if isinstance(column, _Lacking):
            if name in required or (given is not None and given.count()):
                raise _lack(table, name, column)
            continue
        if variable and not (column is given and _is_known(table, variable)):
            known = variable.categories if variable.kind == "text" else ()
            column = _conformed(column, variable.kind, known)
        if column is not given:
            changed[name] = column
    if not changed:
        return table
    made = {table.resolve(n) if n in table else n: recipe.id_of(n) for n in changed}
    made = {name: id for name, id in made.items() if id in recipe.versions}
    # The result says what it now is, so that preparing it again changes nothing.
    done = dataclasses.replace(
        table.recipe,
        columns={**table.recipe.columns, **made},
        versions={**table.recipe.versions, **recipe.versions},
    )
    return table.with_columns(changed).labelled(table.label, done)


def doubts(rows: Rows, given: Table, open_ended: Collection[str] = ()) -> list[str]:
    """What the user should know about new rows. Any value of an `open_ended` feature is fine."""
    found, features = [], rows.schema.features
    names = {feature.name for feature in features}
    unused = [name for name in given.columns if name not in names]
    for feature in features if len(rows) else ():
        name, encoded = feature.name, rows.column(feature)
        if (encoded == MISSING if feature.categorical else np.isnan(encoded)).all():
            if name in given:
                found.append(f'"{name}" is blank in all of {counted(len(rows), "row")}')
            elif meant := next((n for n in unused if did_you_mean(n, [name])), None):
                every = counted(len(rows), "row")
                found.append(f'"{name}" is missing in all of {every}; is "{meant}" meant to be it?')
        elif feature.categorical and name not in open_ended and encoded.min() == UNSEEN:
            new = rows.table.series(name).filter(encoded == UNSEEN)
            counts = (
                new.alias("value").value_counts().sort("count", "value", descending=[True, False])
            )
            named = [f"{show(value)} ({n:,})" for value, n in counts.head(_MOST_NAMED).rows()]
            named += [f"{len(counts) - _MOST_NAMED:,} more"] * (len(counts) > _MOST_NAMED)
            share = f"{len(new):,} of {counted(len(rows), 'row')}"
            found.append(
                f'"{name}" has values that training never saw in {share}: {", ".join(named)}'
            )
    return found


class _Preparation:
    def __init__(self, table: Table, recipe: Recipe, wanted: Collection[str]) -> None:
        self.table, self.recipe, self.wanted = table, recipe, wanted
        self.versions = recipe.row_wise(wanted)
        self.chains: dict[str, list[str]] = {}
        """The versions that a column of each name went through, oldest first."""
        self.changed: set[str] = set()
        """The versions that depend on a param which has been set to another value."""
        for id, version in recipe.row_wise(recipe.columns.values()).items():
            self.chains.setdefault(version.name, []).append(id)
            follows = not self.changed.isdisjoint(version.inputs.values())
            if version.formula and (
                follows or any(p.is_changed for p in params_of(version.formula))
            ):
                self.changed.add(id)
        self._held: dict[str, str | None] = {}

    def columns(self) -> dict[str, pl.Series | _Lacking]:
        needed = set(self.wanted)
        for id, version in reversed(self.versions.items()):
            if id in needed and version.formula and not self._has(id):
                needed.update(version.inputs.values())
        made: dict[str, pl.Series | _Lacking] = {}
        for id, version in self.versions.items():
            if id not in needed:
                continue
            if self._has(id):
                made[id] = self._tidied(self.table.series(version.name), version)
            elif version.formula is None:
                made[id] = _Lacking(version.name, version.name in self.table)
            else:
                made[id] = self._checked(id, self._computed(version, made))
        return made

    def _has(self, id: str) -> bool:
        name = self.versions[id].name
        if name not in self._held:
            self._held[name] = self._version_held(name) if name in self.table else None
        held = self._held[name]
        # A join can give one name two raw versions: the key of each side.
        both_raw = held and not (self.recipe.versions[held].formula or self.versions[id].formula)
        return held == id or bool(both_raw)

    def _version_held(self, name: str) -> str | None:
        """Which version the table's column is; None if it is to be checked against the formula."""
        chain, own = self.chains[name], self._own(name)
        first = chain[0] if self.recipe.versions[chain[0]].formula is None else None
        if own and own.declared:
            return chain[-1] if own.declared == "already_derived" else first
        if chain == [first]:
            return first
        held = self.table.recipe.id_of(self.table.resolve(name))
        if held not in chain:
            if history := self._histories.get(self.table.resolve(name)):
                held = self._by_history(name, history)
            elif first is None:
                return None
            else:
                held = self._by_values(name)
        if held in self.changed:
            message = f'"{name}" in {self.table.label} was derived before a param was changed'
            raise UnclearColumn(name, message)
        return held

    @cached_property
    def _histories(self) -> dict[str, list[str]]:
        return self.table.recipe.histories(self.table.columns)

    @cached_property
    def _signatures(self) -> dict[str, str]:
        return self.recipe.signatures(id for chain in self.chains.values() for id in chain)

    def _own(self, name: str) -> Version | None:
        recipe = self.table.recipe
        return recipe.versions.get(recipe.id_of(self.table.resolve(name)))

    def _by_history(self, name: str, history: Sequence[str]) -> str:
        chain, signed = self.chains[name], self._signatures
        for id in reversed(chain):
            if signed[id] == history[0] or (id == chain[-1] and signed[id] in history):
                return id
        if len(chain) == 1 or self._is_fixed_point(name):
            return chain[-1]
        raise self._unclear(name, "has a formula of its own")

    def _by_values(self, name: str) -> str:
        first, *later = self.chains[name]
        column, raw = self.table.series(name), self.recipe.versions[first]
        column = _without(column, raw.missing)
        kind = kind_of(column.dtype) if column.count() else raw.kind
        if kind != raw.kind and self._fits_kind(column, raw):
            kind = raw.kind
        alike = [id for id in later if self.recipe.versions[id].kind == kind]
        if kind != raw.kind and len(alike) == 1:
            return alike[0]
        verdicts = {id: self._verdict(column, raw, self.recipe.versions[id]) for id in alike}
        sure = [id for id, verdict in verdicts.items() if verdict == "derived"]
        if set(verdicts.values()) <= {"raw"} and (kind == raw.kind or not alike):
            return first
        if len(sure) == 1:
            return sure[0]
        if self._is_fixed_point(name):
            return first
        raise self._unclear(name, "looks as if it has been derived already")

    def _fits_kind(self, column: pl.Series, raw: Version) -> bool:
        """Whether it has the raw type after all, and was only read in another way."""
        if column.dtype == pl.String and raw.kind in ("number", "date", "boolean"):
            with contextlib.suppress(Problem):
                return convert(column, raw.kind).count() > 0
        known = raw.sketch.summary.categories if raw.sketch and column.dtype.is_numeric() else []
        return bool(known) and column.drop_nulls().is_in([*spellings.texts_by_number(known)]).all()

    def _verdict(self, column: pl.Series, raw: Version, derived: Version) -> str:
        if not (raw.sketch and derived.sketch and column.count()):
            return "raw"
        name = derived.sketch.summary.witness
        witness = self.table.series(name) if name and name in self.table else None
        summaries = raw.sketch.summary, derived.sketch.summary
        return recognise(column, witness, *summaries, self._has_new_columns)

    @cached_property
    def _has_new_columns(self) -> bool:
        """Whether the table has a column that only `derive` made, as no raw file would."""
        firsts = (self.recipe.versions[chain[0]] for chain in self.chains.values())
        made = [first.name for first in firsts if first.formula and first.name in self.table]
        unsaid = [name for name in made if not self._own(name)]
        return any(self.table.series(name).count() for name in unsaid)

    def _is_fixed_point(self, name: str) -> bool:
        """Whether the column's formulas would leave it as it is, so that nothing is at stake."""
        column = self.table.series(name)
        for id in self.chains[name][1:]:
            version = self.recipe.versions[id]
            inputs = {i: self.recipe.versions[i].name for i in version.inputs.values()}
            if any(n != name and (len(self.chains[n]) > 1) for n in inputs.values()):
                return False
            given = {
                i: self.table.series(n) if n in self.table else _Lacking(n)
                for i, n in inputs.items()
            }
            try:
                result = self._computed(version, given)
            except Problem:
                return False
            if isinstance(result, _Lacking) or _differences(column, result, gaps_count=True).any():
                return False
        return True

    def _computed(
        self, version: Version, made: dict[str, pl.Series | _Lacking]
    ) -> pl.Series | _Lacking:
        assert version.formula
        inputs = {name: made[id] for name, id in version.inputs.items()}
        takes_row = version.formula.fields_of("row") is None
        columns = [c.alias(name) for name, c in inputs.items() if isinstance(c, pl.Series)]
        for column in inputs.values():
            # A function that is given the whole row need not read all of it.
            if isinstance(column, _Lacking) and (column.is_replaced or not takes_row):
                return column
        rows = Table(frame_of(columns, len(self.table)), self.table.label)
        values = version.formula.evaluate(row_names(version.formula, rows), len(rows))
        return _without(to_series(version.name, values), version.missing)

    def _checked(self, id: str, computed: pl.Series | _Lacking) -> pl.Series | _Lacking:
        """Values that the table supplies for a column which `derive` adds must not be ignored."""
        version = self.versions[id]
        name, chain = version.name, self.chains[version.name]
        if name not in self.table or self._held[name] or id != chain[-1]:
            return computed
        own, supplied = self._own(name), self.table.series(name)
        if (own and own.declared) or not supplied.count():
            return computed
        if isinstance(computed, _Lacking):
            return self._tidied(supplied, version)
        wrong = _differences(supplied, computed, gaps_count=False)
        if wrong.any():
            at = int(wrong.arg_true()[0])
            sums = f"is {show(supplied[at])} in row {at + 1}, where its formula gives"
            raise self._unclear(name, f"{sums} {show(computed[at])}")
        return computed

    def _tidied(self, column: pl.Series, version: Version) -> pl.Series:
        column = _without(column, version.missing)
        known = (
            version.sketch.summary.categories if version.sketch and version.kind == "text" else ()
        )
        return _conformed(column, version.kind, known)

    def _unclear(self, name: str, finding: str) -> UnclearColumn:
        formula = self.recipe.versions[self.chains[name][-1]].formula
        message = (
            f'the model derives "{name}" as `{formula}`, but in {self.table.label} it {finding}'
        )
        return UnclearColumn(name, message)


def _lack(table: Table, name: str, lacking: _Lacking) -> Problem:
    if lacking.is_replaced:
        message = f'"{name}" is derived from the raw "{lacking.name}", which {table.label} replaced'
        return Problem(message, f'give a table that has "{name}", or the raw rows')
    if lacking.name == name:
        hint = did_you_mean(name, table.columns, '"')
        return Problem(f'{table.label} has no column "{name}", which the model needs', hint)
    message = f'{table.label} has no column "{lacking.name}", from which "{name}" is derived'
    if name in table:
        return UnclearColumn(name, message)
    return Problem(message, did_you_mean(lacking.name, table.columns, '"'))


def _is_known(table: Table, variable: Variable) -> bool:
    """Whether the column needs no change. Its codes are kept, so this costs the model nothing."""
    if table.kind(variable.name) != variable.kind:
        return False
    return variable.levels is None or variable.encode(table).min(initial=0) != UNSEEN


def _without(column: pl.Series, missing: Collection[str]) -> pl.Series:
    """With gaps for the cells that mean missing."""
    if not missing or not (column.dtype == pl.String or column.dtype.is_numeric()):
        return column
    markers = pl.Series(list(missing))
    if column.dtype == pl.String:
        found = column.is_in(markers.to_list())
    else:
        numbers = markers.cast(pl.Float64, strict=False).drop_nulls()
        found = column.cast(pl.Float64).is_in(numbers.to_list())
    return column.set(found.fill_null(False), None) if found.any() else column


def _conformed(column: pl.Series, kind: Kind | None, known: Sequence[str]) -> pl.Series:
    """In the type that training had, and with its spelling of the `known` categories."""
    if kind is None or kind == "list" or kind_of(column.dtype) == "list":
        return column
    if kind == "text" and column.dtype.is_numeric() and (texts := spellings.texts_by_number(known)):
        numbers = column.cast(pl.Float64)
        found = numbers.replace_strict(texts, default=None, return_dtype=pl.String)
        return found.fill_null(convert(column, kind))
    column = convert(column, kind)
    return spellings.respelled(column, known) if known else column


def _differences(given: pl.Series, computed: pl.Series, gaps_count: bool) -> pl.Series:
    """Numbers may differ by what a spreadsheet rounds away."""
    if "list" not in (kinds := (kind_of(given.dtype), kind_of(computed.dtype))):
        try:
            given = convert(given, kinds[1])  # type: ignore[arg-type]
        except Problem:
            return given.is_not_null()
    elif kinds[0] != kinds[1]:
        return pl.repeat(False, len(given), eager=True)
    if kinds[1] == "number":
        same = given.cast(pl.Float64).is_close(
            computed.cast(pl.Float64), rel_tol=1e-6, abs_tol=1e-12
        )
    else:
        same = given == computed.cast(given.dtype, strict=False)
    return ~same.fill_null(given.is_null() & (computed.is_null() | (not gaps_count)))
