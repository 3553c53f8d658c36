"""Makes tables from tables, and records where each of their columns came from."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from mlflowlang.diagnostics import Problem, located
from mlflowlang.expressions.formula import Formula, per_item
from mlflowlang.expressions.passes.columns import column_of, with_columns_computed
from mlflowlang.expressions.passes.lineage import columns_read, fields_read
from mlflowlang.expressions.passes.types import type_of
from mlflowlang.expressions.values import Batch, EachRow, show
from mlflowlang.tables import identifiers
from mlflowlang.tables.columns import Array, kind_of, match_name, to_series
from mlflowlang.tables.lineage import SELECTION, Recipe, Version, digest
from mlflowlang.tables.options import Reading
from mlflowlang.tables.sketch import Sketch, categories_only
from mlflowlang.tables.spellings import bare
from mlflowlang.tables.table import SourceRows, Table, frame_of

_SAMPLED_ROWS = 200


class Draft:
    """A table whose columns and recipe are being changed. Each change takes constant time."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.columns = {column.name: column for column in table.frame.get_columns()}
        self.ids = dict(table.recipe.columns)
        self.versions = dict(table.recipe.versions)
        self.counters = dict.fromkeys(table.recipe.counters)
        self.filters = table.recipe.filters
        self._alike: dict[str, list[str]] = {}
        for name in self.columns:
            self._alike.setdefault(bare(name), []).append(name)

    def find(self, name: str) -> str | None:
        return match_name(name, self._alike.get(bare(name), []))

    def id_of(self, name: str) -> str:
        """The id of a column's latest version, which is recorded if it was not."""
        id = self.ids.setdefault(name, self.table.recipe.id_of(name))
        if id not in self.versions:
            reading, kind = self.table.recipe.reading or Reading(), self.columns[name].dtype
            self.versions[id] = Version(name, kind_of(kind), missing=tuple(reading.missing))
        return id

    def amend(self, name: str, **changes: object) -> None:
        id = self.id_of(name)
        self.versions[id] = dataclasses.replace(self.versions[id], **changes)  # type: ignore[arg-type]

    def record(self, version: Version, *marks: object) -> str:
        """`marks` tell it from other versions with the same name and parents."""
        id = digest(version.name, version.inputs, version.reads, *marks)
        self.versions.setdefault(id, version)
        return id

    def put(self, column: pl.Series, id: str) -> None:
        if column.name not in self.columns:
            self._alike.setdefault(bare(column.name), []).append(column.name)
        self.columns[column.name], self.ids[column.name] = column, id
        self.counters.pop(column.name, None)

    def adopt(self, other: Table, names: Iterable[str]) -> list[str]:
        """Take in the lineage of whole columns of another table, and of the choice of its rows."""
        source = Draft(other)
        ids = [*map(source.id_of, names), *source.filters]
        recipe = source.recipe()
        for id, version in recipe.closure(ids, _every_parent).items():
            self.versions.setdefault(id, version)
        return ids

    def reads_of(self, formula: Formula) -> tuple[str, ...]:
        read = [
            id for table, names in columns_read(formula.bound()) for id in self.adopt(table, names)
        ]
        return tuple(dict.fromkeys(read))

    def selection(self, reads: Iterable[str], *marks: object) -> str:
        return self.record(Version(SELECTION, "boolean", reads=tuple(reads)), *marks)

    def recipe(self) -> Recipe:
        return dataclasses.replace(
            self.table.recipe,
            counters=tuple(self.counters),
            columns=dict(self.ids),
            versions=dict(self.versions),
            filters=self.filters,
        )

    def finish(self) -> Table:
        earlier = self.table.recipe.id_of
        unchanged = [n for n in self.table.columns if self.ids.get(n) in (None, earlier(n))]
        frame = frame_of(list(self.columns.values()), len(self.table))
        made = Table(frame, self.table.label, self.recipe(), self.table.source_rows)
        made.share_codes(self.table, unchanged)
        return made


def sourced(table: Table, label: str, file: object = None) -> Table:
    """A table that was just read. Tables of one `file`, or of equal cells, have one source."""
    frame = table.frame
    ends = None if file else (frame.shape, frame.head(20).rows(), frame.tail(20).rows())
    source = digest(file, frame.height, ends)
    recipe = dataclasses.replace(table.recipe, source=source, counters=identifiers.counters(table))
    table = table.labelled(label, recipe)
    table.source_rows = SourceRows(source)
    return table


def retyped(source: Table, table: Table, reading: Reading, missing: Sequence[str]) -> Table:
    """`table` is `source` with other types or more `missing` cells; `reading` reads both."""
    draft = Draft(source)
    for name in source.recipe.columns.keys() & set(table.columns):
        earlier = draft.versions[draft.id_of(name)].missing
        draft.amend(name, kind=table.kind(name), missing=(*earlier, *missing))
    recipe = dataclasses.replace(draft.recipe(), reading=reading)
    return Table(table.frame, source.label, recipe, source.source_rows)


def row_names(formula: Formula, table: Table) -> dict[str, Any]:
    """What a formula on `row` sees. A workflow's own `row_number` is left to it."""
    names: dict[str, Any] = {"row": EachRow(table)}
    if "row_number" in formula.term.free:
        names["row_number"] = Batch(np.arange(len(table)))
    return names


def derived(table: Table, formulas: Mapping[str, Formula]) -> Table:
    """The table with a column for each formula on `row`. Each sees the earlier ones."""
    if not formulas:
        return table
    draft, witnesses = Draft(table), _Witnesses(table, formulas)
    for written, formula in formulas.items():
        with located("derive", written):
            formula = formula.given(rows=draft.finish()) if "rows" in formula.uses else formula
            values, inputs = _evaluate(draft, formula)
            column = to_series(draft.find(written) or written, values)
        name, replaces, sketch = column.name, None, None
        for text in [n for n in inputs if draft.columns[n].dtype == pl.String]:
            if not draft.versions[draft.id_of(text)].sketch:
                draft.amend(text, sketch=categories_only(draft.columns[text]))
        if name in draft.columns:
            replaces, sketch = draft.id_of(name), Sketch(column, witnesses.best())
            if not draft.versions[replaces].replaces:
                draft.amend(name, sketch=Sketch(draft.columns[name], witnesses.best()))
        ids = {input: draft.id_of(input) for input in inputs}
        reads = draft.reads_of(formula)
        version = Version(name, kind_of(column.dtype), formula, ids, reads, replaces, sketch=sketch)
        draft.put(column, draft.record(version, formula.text, show(formula.fixed), replaces))
    return draft.finish()


def filtered(table: Table, condition: Formula) -> Table:
    """The rows for which a condition on `row` holds."""
    watched, condition = _Watched(table.frame, table.label), condition.given(rows=table)
    rest, names = _on_rows(condition, watched)
    kept = rest.holds(names, len(table))
    draft = Draft(table)
    reads = [*map(draft.id_of, watched.read), *draft.reads_of(condition)]
    draft.filters += (draft.selection(reads, condition.text),)
    return table.labelled(table.label, draft.recipe()).take(kept)


def declared(table: Table, **stages: Sequence[str]) -> Table:
    """Record what the user says: the columns that are `raw`, and those `already_derived`."""
    if not any(stages.values()):
        return table
    draft, seen = Draft(table), dict[str, str]()
    for stage, names in stages.items():
        with located(stage):
            for name in map(table.resolve, [names] if isinstance(names, str) else names):
                if seen.setdefault(name, stage) != stage:
                    raise Problem(f'"{name}" cannot be both raw and already derived')
                draft.amend(name, declared=stage)
    return table.labelled(table.label, draft.recipe())


def with_histories(table: Table, histories: Mapping[str, Sequence[str]]) -> Table:
    """Mark columns as made by an earlier run, where `Recipe.history` gave these."""
    draft = Draft(table)
    for name in histories.keys() & draft.columns.keys():
        draft.amend(name, signatures=tuple(histories[name]))
    return table.labelled(table.label, draft.recipe())


def joined(
    left: Table, right: Table, keys: Mapping[str, str], added: Mapping[str, pl.Series]
) -> Table:
    """`keys` gives left's name for each key of `right`, and `added` the other columns of `right`.

    Those are lined up with the rows of `left`, and have the names that they are to have there.
    """
    draft, theirs = Draft(left), Draft(right)
    ids = {name: theirs.id_of(name) for name in added}
    chosen = draft.adopt(right, [*keys, *added])[len(keys) + len(added) :]
    by = (draft.selection([*map(draft.id_of, keys.values()), *chosen], right.label),)
    names = {**keys, **{name: column.name for name, column in added.items()}}
    copies: dict[str, str] = {}
    for id, version in theirs.recipe().row_wise(ids.values()).items():
        is_taken = draft.find(version.name) is not None
        copy = dataclasses.replace(
            version,
            name=names.get(version.name, version.name + "_right" * is_taken),
            inputs={n: copies[i] for n, i in version.inputs.items()}
            if version.formula
            else {"": id},
            reads=(*version.reads, *by) if version.formula else by,
            replaces=version.replaces and copies[version.replaces],
        )
        copies[id] = draft.record(copy, id)
    for name, column in added.items():
        draft.put(column, copies[ids[name]])
        draft.counters |= {column.name: None} if name in right.recipe.counters else {}
    return draft.finish()


def aggregated(
    data: Table, table: Table, keys: Sequence[str], formulas: Mapping[str, Formula]
) -> Table:
    """`table` has a column for each formula on the groups that `keys` make and order.

    Its other columns are those of `data`.
    """
    draft = Draft(data)
    ids = {name: draft.id_of(name) for name in table.columns if name not in formulas}
    by = draft.selection([*map(draft.id_of, keys), *draft.filters], data.label)
    counters = tuple(name for name in ids if name in draft.counters)
    for name, formula in formulas.items():
        grouped = {f for local in ("rows", "before") for f in fields_read(formula.term, local)[0]}
        names = [data.resolve(field) for field in sorted(grouped) if field in data]
        fields = [*sorted(fields_read(formula.term, "row")[0]), *sorted(grouped)]
        own = [ids[n] for field in fields if (n := match_name(field, ids))]
        reads = (*dict.fromkeys([*map(draft.id_of, names), *own]), *draft.reads_of(formula), by)
        ids[name] = draft.record(Version(name, table.kind(name), reads=reads), formula.text)
    recipe = dataclasses.replace(draft.recipe(), columns=ids, counters=counters)
    return table.labelled(table.label, recipe)


def answered(table: Table, answers: Table, model: Recipe, targets: Sequence[str]) -> Table:
    """The table with a model's answers, which depend on the targets that it learned from.

    A column that has the name of an answer is kept as `input_<name>`.
    """
    draft, reads = Draft(table), tuple(map(model.id_of, targets))
    for id, version in model.closure(reads, _every_parent).items():
        draft.versions.setdefault(id, version)
    for name, id in zip(targets, reads, strict=True):
        draft.versions.setdefault(id, Version(name, "text"))
    free = {}
    for name in draft.columns.keys() & set(answers.columns):
        free[name] = f"input_{name}"
        while free[name] in draft.columns:
            free[name] = f"input_{free[name]}"
        draft.ids[free[name]] = draft.id_of(name)
    draft.columns = {free.get(n, n): c.alias(free.get(n, n)) for n, c in draft.columns.items()}
    for column in answers.frame.get_columns():
        version = Version(column.name, kind_of(column.dtype), reads=reads)
        draft.put(column, draft.record(version, table.label))
    return draft.finish()


def _every_parent(version: Version) -> list[str]:
    return [*version.inputs.values(), *version.reads, *filter(None, [version.replaces])]


def _on_rows(formula: Formula, table: Table) -> tuple[Formula, dict[str, Any]]:
    """What is left of it once its text and date functions are computed, and the names for that."""
    names = row_names(formula, table)
    term, computed = with_columns_computed(formula.bound(names), table)
    return Formula(term, {}) if computed else formula, names | computed


def _evaluate(draft: Draft, formula: Formula) -> tuple[Array | pl.Series, list[str]]:
    """Its values, and the columns that it takes from the row."""
    fields = formula.fields_of("row")
    names = [draft.find(field) for field in sorted(fields or ())]
    needs_all = fields is None or None in names
    columns = [
        draft.columns[n] for n in (draft.columns if needs_all else dict.fromkeys(names)) if n
    ]
    table = _Watched(frame_of(columns, len(draft.table)), draft.table.label)
    values: Array | pl.Series | None = column_of(formula.bound(row_names(formula, table)), table)
    if values is None:
        rest, given = _on_rows(formula, table)
        value = rest.value(given, len(table))
        _refuse_whole_column(formula, value, len(table))
        values = per_item(value, len(table))
    named = map(draft.find, sorted(fields_read(formula.term, "row")[0]))
    return values, list(dict.fromkeys(filter(None, [*named, *table.read])))


def _refuse_whole_column(formula: Formula, value: Any, rows: int) -> None:
    found = type_of(value)
    is_list = found and found.shape and (not found.varies or found.shape[0] == rows > 3)
    if is_list and (read := [n for _, names in columns_read(formula.bound()) for n in names]):
        message = f"`{formula.text}` would give a whole column to every row"
        raise Problem(
            message, f"a row's own value is `row.{read[0]}`; `join` brings another table's"
        )


class _Watched(Table):
    """A table that notes which columns a formula asks for, since `row[name]` does not show it."""

    def __init__(self, frame: pl.DataFrame, label: str) -> None:
        super().__init__(frame, label)
        self.read: dict[str, None] = {}

    def series(self, name: str) -> pl.Series:
        self.read[self.resolve(name)] = None
        return super().series(name)


class _Witnesses:
    """Finds the column that best tells the rows apart, of those that no formula replaces."""

    def __init__(self, table: Table, formulas: Mapping[str, Formula]) -> None:
        self.table, self.formulas = table, formulas
        self._found: list[pl.Series | None] = []

    def best(self) -> pl.Series | None:
        if not self._found:
            replaced = set(map(bare, self.formulas))
            names = [n for n in self.table.columns if bare(n) not in replaced]
            columns = [self.table.series(n) for n in names if self.table.kind(n) != "list"]
            distinct = [column.head(_SAMPLED_ROWS).n_unique() for column in columns]
            is_fine = columns and 2 * max(distinct) > min(len(self.table), _SAMPLED_ROWS)
            self._found.append(columns[distinct.index(max(distinct))] if is_fine else None)
        return self._found[0]
