"""Retain: which new cases add something, and which contradict a known one."""

import dataclasses
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlflowlang import Array
from mlw_cbr.columns import Cells, raw, table_of
from mlw_cbr.cycle.method import Cycle, Method
from mlw_cbr.cycle.options import Reuse, fields_read
from mlw_cbr.cycle.reuse import adapted
from mlw_cbr.retrieval.fingerprints import fingerprint
from mlw_cbr.retrieval.library import ROUNDING, Change, Found, Layer, Library
from mlw_cbr.retrieval.queries import Queries
from mlw_cbr.retrieval.segment import Segment
from mlw_cbr.retrieval.voters import Search

_SAME_SOLUTION = 1e-9
FIRST_WINDOW, _LARGEST_WINDOW = 16, 1024


class Admission(NamedTuple):
    """What became of a case that was offered."""

    case: Any
    """Its id, or that of the known case that it repeats."""
    retained: bool
    conflict: bool


class Admitted(NamedTuple):
    library: Library
    changes: list[Change]
    admissions: list[Admission]


def independent(library: Library, queries: Queries, limits: Array) -> int:
    """How many of the first queries are each less similar than its limit to all before it.

    These can be worked on as one batch, since none would notice if the others were retained.
    """
    count = len(queries)
    if count == 1:
        return 1
    window = Segment(library.attributes, queries.table.take(queries.positions))
    later = np.column_stack([np.arange(count), np.full(count, count)])
    best = Library((Layer(window),), None).search(Queries(window.table), 1, barred=later)
    is_affected = (best.positions[:, 0] >= 0) & (best.similarities[:, 0] >= limits - ROUNDING)
    return int(is_affected.argmax()) if is_affected.any() else count


def next_window(taken: int) -> int:
    return min(max(FIRST_WINDOW, 2 * taken), _LARGEST_WINDOW)


def admit(method: Method, library: Library, cases: list[Cells], told: bool) -> Admitted:
    """Offer cases in order. If a person `told` them, an id in use is an error, and not replaced."""
    changes: list[Change] = []
    admissions: list[Admission] = []
    offered, size = Queries(table_of(cases, library.data)), FIRST_WINDOW
    while (done := len(admissions)) < len(cases):
        window = offered[done : done + size]
        taken = independent(library, window, np.array(method.merge_above))
        part = admit_batch(method, library, cases[done : done + taken], told)
        library, size = part.library, next_window(taken)
        changes += part.changes
        admissions += part.admissions
    return Admitted(library, changes, admissions)


def admit_batch(method: Method, library: Library, cases: list[Cells], told: bool) -> Admitted:
    """`admit` for cases of which no two are the same problem."""
    if not cases:
        return Admitted(library, [], [])
    twins, has_rival = np.full(len(cases), -1), np.zeros(len(cases), bool)
    offered = Queries(table_of(cases, library.data))
    for owners, found, agrees in _same_problems(method, library, offered, twins):
        has_twin = agrees.any(axis=1)
        twins[owners[has_twin]] = found.positions[has_twin, agrees[has_twin].argmax(axis=1)]
        has_rival[owners] = ((found.positions >= 0) & ~agrees).any(axis=1)
    if told and len(known := np.flatnonzero(twins >= 0)):
        # A case that agrees is no reason to drop a person's word, if others may outvote it.
        twins[known[~_are_settled(method, library, offered[known])]] = -1
    twin_ids, key = iter(library.ids(twins[twins >= 0]).to_list()), library.id
    in_use = set(library.find([c[key] for c in cases if key in c])) if key else set()
    changes: list[Change] = []
    admissions = []
    for cells, twin, conflict in zip(cases, twins.tolist(), has_rival.tolist(), strict=True):
        if twin >= 0:
            admissions.append(Admission(next(twin_ids), False, False))
            continue
        place, name = library.places + len(changes), None
        if key:
            name = cells.get(key)
            if isinstance(name, float) and not name.is_integer():
                raise mlw.Problem(f'"{key}" is the id, so it cannot be {mlw.text.show(name)}')
            if name in in_use and told:
                hint = "correct that case, or give this one another id"
                raise mlw.Problem(f"there is already a case {mlw.text.show(name)}", hint)
            if name is None or name in in_use:
                name = library.new_id(place, in_use)
            in_use.add(name)
            cells = cells | {key: name}
        then = fingerprint(cells, library.data.columns) if key else None
        changes.append(Change(place, name, cells, told, then))
        admissions.append(Admission(name if key else library.new_id(place), True, conflict))
    return Admitted(library.applied(changes), changes, admissions)


def _are_settled(method: Method, library: Library, cases: Queries) -> Array:
    """Whether the reasoner gives these cases their own solutions, and no equal case dissents."""
    reuse = Reuse(adapt=_adaptation(method, cases), combine=method.reuse.combine)
    cycle = Cycle(dataclasses.replace(method, reuse=reuse, revise=None), Search(library, cases))
    settled = _agree(method, cases, cycle.proposed, np.arange(len(cases)))
    for owners, found, agrees in _same_problems(method, library, cases, np.full(len(cases), -1)):
        is_disputed = ((found.positions >= 0) & ~agrees).any(axis=1)
        settled[owners] &= ~is_disputed | (cycle.proposal.counts[owners] == 1)
    return settled


def _adaptation(method: Method, cases: Queries) -> dict[str, mlw.Formula]:
    """The `adapt` formulas, unless they read a column that only queries have."""
    read = fields_read(list(method.reuse.adapt.values()), "query")
    return method.reuse.adapt if all(name in cases.table for name in read) else {}


def _agree(method: Method, cases: Queries, solutions: mlw.Table, rows: Array) -> Array:
    agrees = np.ones(len(cases), bool)
    for name in method.target_names:
        own, known = cases.values(name), raw(solutions, name)[rows]
        is_text = object in (own.dtype, known.dtype)
        agrees &= own == known if is_text else np.isclose(own, known, 1e-15, _SAME_SOLUTION)
    return agrees


def conflicts(method: Method, library: Library) -> pl.DataFrame:
    """Each learned or corrected case with each that has its problem but another solution."""
    changed, pairs = library.living(changed_only=True), {}
    cases = Queries(library.table(changed))
    for owners, found, agrees in _same_problems(method, library, cases, np.full(len(cases), -1)):
        for row, place in zip(*np.nonzero((found.positions >= 0) & ~agrees), strict=True):
            pair = int(changed[owners[row]]), int(found.positions[row, place])
            pairs[frozenset(pair)] = (*pair, found.similarities[row, place])
    own, other, similarity = np.array(sorted(pairs.values()), float).reshape(-1, 3).T
    sides = {"": own.astype(np.int64), "other_": other.astype(np.int64)}
    columns = [library.ids(side).alias(f"{prefix}case") for prefix, side in sides.items()]
    columns.append(pl.Series("similarity", similarity))
    for name in method.target_names:
        shown = f"solution_{name}" if name in ("case", "similarity") else name
        columns += [library.table(s).series(name).alias(p + shown) for p, s in sides.items()]
    return pl.DataFrame(columns)


def _same_problems(
    method: Method, library: Library, cases: Queries, twins: Array
) -> Iterator[tuple[Array, Found, Array]]:
    """The known cases within `merge_above` of some of these, and whether their solutions agree.

    They agree if they are equal, as they stand or once the known one is adapted.

    The search widens for each case until it has them all, or the caller has set its twin.
    """
    owners, k = np.arange(len(cases)), 4
    while len(owners):
        found = library.search(cases[owners], k, above=max(0, method.merge_above - ROUNDING))
        table, rows = library.locate(found.positions)
        pairs, agrees = np.nonzero(rows >= 0), np.zeros(rows.shape, bool)
        own, theirs = cases[owners[pairs[0]]], rows[pairs]
        agrees[pairs] = _agree(method, own, table, theirs)
        with suppress(mlw.Problem):  # A case that cannot be adapted to this one does not agree.
            fitted = adapted(_adaptation(method, cases), method.target_names, table, theirs, own)
            agrees[pairs] |= _agree(method, own, *fitted)
        yield owners, found, agrees
        is_full = (rows[:, -1] >= 0) & (k < library.starts[-1])
        owners, k = owners[is_full & (twins[owners] < 0)], 16 * k
