"""Renames, stacks and rearranges tables, and records where each of their columns came from."""

import dataclasses
import json
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from mlflowlang.diagnostics import Problem, located
from mlflowlang.expressions.serialization import standalone
from mlflowlang.sdk.deriving import Draft, derived
from mlflowlang.tables.columns import Array, match_name, tidy_name
from mlflowlang.tables.lineage import Version, digest
from mlflowlang.tables.stacking import end_to_end, matched_names
from mlflowlang.tables.table import SourceRows, Table, frame_of


def selected(table: Table, names: Sequence[str]) -> Table:
    """These columns, in this order."""
    made = table.replaced(frame_of([table.frame.get_column(name) for name in names], len(table)))
    made.source_rows = table.source_rows
    made.share_codes(table, names)
    return made


def renamed(table: Table, names: Mapping[str, str]) -> Table:
    """`names` are by old name. Each counts as a `derive`, so that a saved model repeats it."""
    changes = {}
    for old, new in names.items():
        with located("rename", old):
            changes[table.resolve(old)] = tidy_name(new)
    order = [changes.get(name, name) for name in table.columns]
    for old, new in changes.items():
        if not new or [name.casefold() for name in order].count(new.casefold()) > 1:
            fault = f'there would be two columns "{new}"' if new else "a name cannot be empty"
            raise Problem(fault, at="rename")
        if old.casefold() == new.casefold():
            table = _respelled(table, old, new)
    steps = [{old: new for old, new in changes.items() if old.casefold() != new.casefold()}]
    if any(new in table for new in steps[0].values()):  # As when two columns swap names.
        passing = {old: f"{old}, to be {new}" for old, new in steps[0].items()}
        steps = [passing, {passing[old]: new for old, new in steps[0].items()}]
    counters = tuple(changes.get(name, name) for name in table.recipe.counters)
    for step in steps:
        fields = {new: f"row[{json.dumps(old, ensure_ascii=False)}]" for old, new in step.items()}
        table = derived(table, {new: standalone(text, {}) for new, text in fields.items()})
        table = table.without(list(step))
    table = table.labelled(table.label, dataclasses.replace(table.recipe, counters=counters))
    return selected(table, [table.resolve(name) for name in order])


def _respelled(table: Table, old: str, new: str) -> Table:
    draft = Draft(table)
    draft.ids[new] = draft.id_of(old)
    columns = [column.alias(new) if column.name == old else column for column in table.frame]
    return Table(pl.DataFrame(columns), table.label, draft.recipe(), table.source_rows)


def chosen(table: Table, rows: Array, keys: Iterable[str], other: Table | None = None) -> Table:
    """The rows that were picked by their `keys`, perhaps for being among those of another table."""
    draft = Draft(table)
    reads = [*map(draft.id_of, keys), *(draft.adopt(other, []) if other is not None else [])]
    draft.filters += (draft.selection(reads, other.label if other is not None else ""),)
    return table.labelled(table.label, draft.recipe()).take(rows)


def stacked(tables: Sequence[Table]) -> Table:
    """One under another. A model repeats a column's formula only if all the tables share it."""
    first = tables[0]
    spellings = matched_names([(table.label, table.columns) for table in tables])
    columns = [
        end_to_end(name, [(t.label, t.series(own)) for t, own in zip(tables, names, strict=True)])
        for name, names in spellings.items()
    ]
    draft = Draft(first)
    ids = {name: [draft.id_of(name)] for name in spellings}
    for at, other in enumerate(tables[1:], 1):
        theirs = _merge(draft, other)
        for name, names in spellings.items():
            ids[name].append(theirs[names[at]])
    for column in columns:
        id, *others = dict.fromkeys(ids[column.name])
        if others:
            inputs = {str(at): each for at, each in enumerate([id, *others])}
            draft.ids[column.name] = draft.record(Version(column.name, None, inputs=inputs))
        kind = Table(column.to_frame()).kind(column.name)
        draft.amend(column.name, kind=kind)
    recipe = dataclasses.replace(
        draft.recipe(),
        counters=tuple(n for n in first.recipe.counters if n in spellings),
        filters=tuple(f for f in draft.filters if all(f in t.recipe.filters for t in tables)),
    )
    return Table(frame_of(columns, sum(map(len, tables))), first.label, recipe, _rows_of(tables))


def _merge(draft: Draft, other: Table) -> dict[str, str]:
    """Take in another table's lineage, sharing the versions that took the same steps."""
    theirs = Draft(other)
    ids = {name: theirs.id_of(name) for name in other.columns}
    own, recipe = draft.recipe(), theirs.recipe()
    ours = own.signatures(own.row_wise(own.columns.values()))
    signed = recipe.signatures(recipe.row_wise(ids.values()))
    known = {(own.versions[id].name.casefold(), mark): id for id, mark in ours.items()}
    same: dict[str, str] = {}
    for id, version in recipe.versions.items():
        same[id] = known.get((version.name.casefold(), signed.get(id, "")), id)
        moved = dataclasses.replace(
            version,
            inputs={name: same.get(each, each) for name, each in version.inputs.items()},
            reads=tuple(same.get(each, each) for each in version.reads),
            replaces=same.get(version.replaces or ""),
        )
        draft.versions.setdefault(same[id], moved)
    return {name: same[id] for name, id in ids.items()}


def _rows_of(tables: Sequence[Table]) -> SourceRows:
    known = [table.source_rows for table in tables if table.source_rows]
    sources = [rows.source for rows in known]
    if len(known) < len(tables) or len(set(sources)) > 1:
        return SourceRows(digest(sources, [(table.label, len(table)) for table in tables]))
    positions = [
        np.arange(len(table)) if rows.positions is None else rows.positions
        for table, rows in zip(tables, known, strict=True)
    ]
    return SourceRows(sources[0], np.concatenate(positions))


def rearranged(data: Table, table: Table, keys: Sequence[str], read: Collection[str]) -> Table:
    """`table` has the `keys` of `data`. Its other columns hold cells of those that were `read`."""
    draft = Draft(data)
    ids = {key: draft.id_of(key) for key in keys}
    reads = (*map(draft.id_of, read), draft.selection([*ids.values(), *draft.filters], data.label))
    for name in table.columns:
        if match_name(name, keys) != name:
            ids[name] = draft.record(Version(name, table.kind(name), reads=reads))
    counters = tuple(key for key in keys if key in draft.counters)
    recipe = dataclasses.replace(draft.recipe(), columns=ids, counters=counters)
    return table.labelled(table.label, recipe)
