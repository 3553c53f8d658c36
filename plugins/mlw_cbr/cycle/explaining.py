"""Why a query got its answer: each attribute's share of each score, and every step."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlw_cbr.columns import is_given
from mlw_cbr.cycle.method import Cycle
from mlw_cbr.cycle.retain import Admission
from mlw_cbr.cycle.reuse import adapted
from mlw_cbr.cycle.revise import INCOMPLETE, PASSED
from mlw_cbr.retrieval.segment import Segment

_QUERIES_AT_ONCE = 128
_SHARES = {"query": pl.Int64, "rank": pl.Int64, "case": pl.String, "attribute": pl.String}
_SHARES |= {"asked": pl.String, "found": pl.String}
_SHARES |= dict.fromkeys(["similarity", "weight", "share"], pl.Float64)


class TraceLine(NamedTuple):
    query: int
    step: str
    what: str
    before: str | None
    after: str | None


def steps_frame(steps: list[TraceLine]) -> pl.DataFrame:
    """In the order of the queries."""
    schema = {"query": pl.Int64} | dict.fromkeys(TraceLine._fields[1:], pl.String)
    return pl.DataFrame(sorted(steps, key=lambda step: step.query), schema, orient="row")


def shares(cycle: Cycle, count: int, first: int) -> pl.DataFrame:
    """For the first `count` queries, numbered from `first`. A case's shares add up to its score."""
    library, records = cycle.library, []
    for start in range(0, count, _QUERIES_AT_ONCE):
        batch = np.s_[start : min(count, start + _QUERIES_AT_ONCE)]
        queries, positions = cycle.queries[batch], cycle.retrieved.positions[batch]
        owners, ranks = np.nonzero(positions >= 0)
        cases = Segment(library.attributes, library.table(positions[owners, ranks]))
        ids, totals = library.ids(positions[owners, ranks]), queries.weights(library.attributes)
        for attribute in library.attributes:
            name, weight = attribute.name, attribute.measure.weight
            values, found = queries.values(name), cases.table.series(name).to_list()
            for query in np.intersect1d(owners, np.flatnonzero(is_given(values))).tolist():
                scores = cases.scores(attribute, values[query])
                asked = mlw.text.brief(queries.table.series(name)[int(queries.positions[query])])
                for row in np.flatnonzero(owners == query).tolist():
                    where = first + start + query, int(ranks[row]) + 1, str(ids[row]), name
                    numbers = scores[row], weight, scores[row] * weight / totals[query]
                    records.append(
                        (*where, asked, mlw.text.brief(found[row]), *map(float, numbers))
                    )
    frame = pl.DataFrame(sorted(records, key=lambda record: record[:2]), _SHARES, orient="row")
    return frame.cast({"case": library.ids(np.empty(0, np.int64)).dtype})


def steps(cycle: Cycle, count: int, first: int) -> list[TraceLine]:
    """Retrieve, reuse and revise for the first `count` queries, numbered from `first`."""
    found = [
        TraceLine(first + query, *step) for query in range(count) for step in _steps(cycle, query)
    ]
    return found + list(_revisions(cycle, count, first))


def retention(query: int, admission: Admission, solution: Mapping[str, Any]) -> TraceLine:
    if not admission.retained:
        return TraceLine(query, "retain", f"already known as case {admission.case}", None, None)
    flag = ", in conflict with a known case" * admission.conflict
    what = f"learned as case {admission.case}{flag}"
    return TraceLine(query, "retain", what, None, mlw.text.brief(solution))


def _steps(cycle: Cycle, query: int) -> Iterator[tuple[str, str, str | None, str | None]]:
    positions, names = cycle.retrieved.positions[query], cycle.method.target_names
    ids = cycle.library.ids(positions[positions >= 0]).to_list()
    if not ids:
        best = mlw.text.brief(cycle.nearest.similarities[query, 0])
        yield "retrieve", f"no match; the best similarity is {best}", None, None
        return
    method, cases = cycle.method, cycle.library.table(positions[positions >= 0])
    rows = np.arange(len(ids))
    originals = [_solution(cases, names, row) for row in rows]
    for rank, (case, original) in enumerate(zip(ids, originals, strict=True)):
        similarity = mlw.text.brief(cycle.retrieved.similarities[query, rank])
        yield "retrieve", f"case {case}, similarity {similarity}", None, original
    if method.reuse.adapt:
        rows = rows[: 1 if method.reuse.combine == "best" and not method.revise else None]
        table, _ = adapted(method.reuse.adapt, names, cases, rows, cycle.queries[rows * 0 + query])
        for case, original, row in zip(ids, originals, rows, strict=False):
            yield "reuse", f"adapt case {case}", original, _solution(table, names, row)
    used = int(cycle.proposal.counts[query])
    if not used:
        yield "reuse", "adapting gives no solution", None, None
    elif used > 1:
        ways = {"vote" if target.categorical else "mean" for target in method.targets}
        ties = ", as the last place is tied" * (used > len(ids))
        what = f"{' and '.join(sorted(ways))} of {used:,} cases{ties}"
        yield "reuse", what, None, _solution(cycle.proposed, names, query)
    elif len(ids) > 1 or not method.reuse.adapt:
        only = cycle.library.ids(cycle.proposal.only_cases()[[query]])[0]
        yield "reuse", f"take case {only}", None, _solution(cycle.proposed, names, query)


def _revisions(cycle: Cycle, count: int, first: int) -> Iterator[TraceLine]:
    if not (cycle.revision and cycle.method.revise):
        return
    statuses, names, latest = cycle.statuses, cycle.method.target_names, dict[int, str]()
    findings = {PASSED: "passes", INCOMPLETE: "has a gap"}
    findings |= {n: f"fails {test.text}" for n, test in enumerate(cycle.method.revise.require)}
    for attempt in cycle.revision.attempts:
        for row, query in enumerate(attempt.queries.tolist()):
            action = f"repair {attempt.repairs}" if attempt.repairs else "test"
            if attempt.alone is not None and not attempt.repairs:
                case = cycle.library.ids(attempt.alone[[query]])[0]
                action = f"case {case} alone"
            before, after = latest.get(query), _solution(attempt.solutions, names, row)
            latest[query] = after
            what = f"{action}: {findings[attempt.verdicts[row]]}"
            yield TraceLine(
                first + query, "revise", what, before if attempt.repairs else None, after
            )
    for query in np.flatnonzero(statuses[:count] == "rejected").tolist():
        yield TraceLine(first + query, "revise", "give up", latest.get(query), None)


def _solution(table: mlw.Table, names: list[str], row: int | np.integer) -> str:
    return mlw.text.brief({name: table.series(name)[int(row)] for name in names})
