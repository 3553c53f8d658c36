"""Retain: which new cases add something, and which contradict a known one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlflowlang import Array
from mlw_cbr.columns import Cells, raw, table_of
from mlw_cbr.cycle import Method
from mlw_cbr.library import ROUNDING, Change, Found, Layer, Library
from mlw_cbr.queries import Queries
from mlw_cbr.segment import Segment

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


def admit(method: Method, library: Library, cases: list[Cells], keep_ids: bool) -> Admitted:
    """Offer cases in order. An id that is in use is an error if `keep_ids`, and else replaced."""
    changes: list[Change] = []
    admissions: list[Admission] = []
    offered, size = Queries(table_of(cases, library.data)), FIRST_WINDOW
    while (done := len(admissions)) < len(cases):
        window = offered[done : done + size]
        taken = independent(library, window, np.array(method.merge_above))
        part = admit_batch(method, library, cases[done : done + taken], keep_ids)
        library, size = part.library, next_window(taken)
        changes += part.changes
        admissions += part.admissions
    return Admitted(library, changes, admissions)


def admit_batch(method: Method, library: Library, cases: list[Cells], keep_ids: bool) -> Admitted:
    """`admit` for cases of which no two are the same problem."""
    if not cases:
        return Admitted(library, [], [])
    twins, has_rival = np.full(len(cases), -1), np.zeros(len(cases), bool)
    offered = Queries(table_of(cases, library.data))
    for owners, found, agrees in _same_problems(method, library, offered, twins):
        has_twin = agrees.any(axis=1)
        twins[owners[has_twin]] = found.positions[has_twin, agrees[has_twin].argmax(axis=1)]
        has_rival[owners] = found.positions[:, 0] >= 0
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
                raise mlw.Problem(f'"{key}" is the id, so it cannot be {mlw.show(name)}')
            if name in in_use and keep_ids:
                hint = "correct that case, or give this one another id"
                raise mlw.Problem(f"there is already a case {mlw.show(name)}", hint)
            if name is None or name in in_use:
                name = _new_id(library, key, place, in_use)
            in_use.add(name)
            cells = cells | {key: name}
        changes.append(Change(place, name, cells))
        admissions.append(Admission(name if key else len(library.data) + place, True, conflict))
    return Admitted(library.applied(changes), changes, admissions)


def _new_id(library: Library, key: str, place: int, in_use: set[Any]) -> Any:
    """One that `data` is unlikely ever to use: "learned-1", or -1."""
    number = place + 1
    while True:
        name = f"learned-{number}" if library.data.kind(key) == "text" else -number
        if name not in in_use and not library.find([name]):
            return name
        number += 1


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

    The search widens for each case until it has them all, or the caller has set its twin.
    """
    owners, k = np.arange(len(cases)), 4
    while len(owners):
        found = library.search(cases[owners], k, above=max(0, method.merge_above - ROUNDING))
        table, rows = library.locate(found.positions)
        agrees = rows >= 0
        for name in method.target_names:
            own, known = cases[owners].values(name)[:, None], raw(table, name)[rows]
            if own.dtype == object:
                agrees &= own == known
            else:
                agrees &= np.isclose(own, known, rtol=1e-15, atol=_SAME_SOLUTION)
        yield owners, found, agrees
        is_full = (rows[:, -1] >= 0) & (k < library.starts[-1])
        owners, k = owners[is_full & (twins[owners] < 0)], 16 * k
