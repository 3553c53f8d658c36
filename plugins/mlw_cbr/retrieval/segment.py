"""A fixed set of cases, prepared for retrieval."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_cbr.columns import Attribute, code_by_value, distinct, is_given, raw
from mlw_cbr.retrieval.queries import Queries
from mlw_cbr.similarity.measures import Equal

if TYPE_CHECKING:
    from mlw_cbr.retrieval.grid import Grid

_MOST_LOOKED_UP = 1 << 20
"""The scores that a batch of queries may hold at once, unless one query needs more."""
_MOST_QUERIES = 1024
_FEWEST_CASES_FOR_GRID = 8192
_FEWEST_QUERIES_FOR_GRID = 6
"""Building the grid costs about as much as this many scans."""
_MOST_TESTED_AHEAD = 2048
_PASS_OR_FAIL = np.array([[0.0, -np.inf]])


class _Part(NamedTuple):
    """An attribute or a filter, as `scan.ATTRIBUTE` describes it."""

    kind: int
    column: Array
    weight: float
    most: float
    ask: Callable[[Queries], tuple[Array, Array | None]]
    """What each query asks, and the look-up table if there is one."""
    width: int = 0
    below: float = 0.0
    above: float = 0.0


class Segment:
    """The cases at `rows` of a table (None: all), whose `numbers` ascend."""

    def __init__(
        self,
        attributes: Sequence[Attribute],
        table: mlw.Table,
        rows: Array | None = None,
        numbers: Array | None = None,
    ) -> None:
        self.attributes = attributes
        self.table = table
        self._rows = rows
        self._numbers = numbers
        self._scorers: dict[str, Callable[[Array], Array]] = {}
        self._filters: dict[mlw.Formula, _Part] = {}
        self._grids: dict[tuple[mlw.Formula, ...], Grid] = {}
        self._searches = 0
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self.table if self._rows is None else self._rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return Segment, (self.attributes, self.table, self._rows, self._numbers)

    @cached_property
    def rows(self) -> Array:
        return self.rows_at(np.arange(len(self)))

    @property
    def numbers(self) -> Array:
        return self.rows if self._numbers is None else self._numbers

    def rows_at(self, positions: Array) -> Array:
        return positions if self._rows is None else self._rows[positions]

    def numbers_at(self, positions: Array) -> Array:
        return self.rows_at(positions) if self._numbers is None else self._numbers[positions]

    def positions_of(self, rows: Array) -> Array:
        """Where these rows of the table are; -1 for one that is not here."""
        if self._rows is None:
            return np.where((rows >= 0) & (rows < len(self)), rows, -1)
        return _places(self._rows, rows)

    def numbered(self, numbers: Array) -> Array:
        """Where the cases of these numbers are; -1 for one that is not here."""
        return (
            self.positions_of(numbers) if self._numbers is None else _places(self._numbers, numbers)
        )

    def subset(self, chosen: Array) -> "Segment":
        part = Segment(self.attributes, self.table, self.rows[chosen], self.numbers[chosen])
        part._scorers = self._scorers
        return part

    def search(
        self,
        queries: Queries,
        k: int,
        floors: Array,
        filters: Sequence[mlw.Formula] = (),
        gone: Array | None = None,
        barred: Array | None = None,
    ) -> tuple[Array, Array]:
        """For each query, the k highest weighted totals over its floor, and their positions.

        They are in no order, and -1 marks an empty place. Cases that are `gone` (1 in an int32
        array) are left out, as is the range of positions that each query has `barred`.
        """
        from mlw_cbr.retrieval import scan

        count = len(queries)
        best, cases = np.repeat(floors[:, None], k, axis=1), np.full((count, k), -1)
        if not (count and len(self) and self.attributes):
            return best, cases
        ranges = np.zeros((count, 2), np.int64) if barred is None else barred
        parts = [*self._parts, *map(self._filter, filters)]
        grid = self._grid(parts, tuple(filters), count)
        if gone is not None:
            parts.append(_Part(scan.LOOKED_UP, gone, 1, 0, _ask_if_present, 2))
        layout = _records(parts)

        def work(batch: slice) -> None:
            asking, records = queries[batch], layout.copy()
            asked, tables = np.empty((len(asking), len(parts))), []
            for number, part in enumerate(parts):
                asked[:, number], table = part.ask(asking)
                if table is not None:
                    tables.append(table)
                    records["table"][number] = table.ctypes.data
            arguments = records, asked, ranges[batch], best[batch], cases[batch]
            left = grid.search(*arguments) if grid else np.arange(len(asking))
            if len(left):
                scan.scan(*arguments, len(self), left)

        looked_up = sum(part.width for part in parts if part.kind == scan.LOOKED_UP)
        size = min(max(1, _MOST_LOOKED_UP // max(1, looked_up)), _MOST_QUERIES)
        context, scores = mlw.current_context(), count * len(self) * len(parts)
        size = min(size, -(-count // context.threads_for(scores / 2)))
        context.in_threads(work, [slice(at, at + size) for at in range(0, count, size)], scores / 2)
        return best, cases

    def scores(self, attribute: Attribute, value: Any) -> Array:
        """Each case's similarity to a `raw` value on one attribute."""
        from mlw_cbr.retrieval.scan import falloff_scores

        if attribute.is_numeric and (falloff := attribute.measure.falloff()):
            return falloff_scores(falloff, value, self._own(raw(self.table, attribute.name)))
        asked = np.array([value], float if attribute.is_numeric else object)
        row = np.append(self._look_up(attribute, asked)[0], 0.0)
        return np.asarray(row[self._own(self.table.codes(attribute.name)[0])])

    def passes(self, condition: mlw.Formula, query: Queries) -> Array:
        """Whether each case meets a condition for one query."""
        part = self._filter(condition)
        table = part.ask(query)[1]
        assert table is not None
        return np.asarray(table[0, part.column] == 0)

    def is_costly(self, condition: mlw.Formula) -> bool:
        """Whether each query would have to test the condition on very many values."""
        return len(self) > _MOST_TESTED_AHEAD and self._filter(condition).width > _MOST_TESTED_AHEAD

    def _own(self, column: Array) -> Array:
        return column if self._rows is None else column[self._rows]

    def _codes(self, codes: Array) -> Array:
        return np.ascontiguousarray(self._own(codes), np.int32)

    @cached_property
    def _parts(self) -> list[_Part]:
        return list(map(self._part, self.attributes))

    def _part(self, attribute: Attribute) -> _Part:
        from mlw_cbr.retrieval import scan

        name, table, weight = attribute.name, self.table, attribute.measure.weight
        # Numbers that only name categories are indexed far better as codes.
        is_coded = type(attribute.measure) is Equal and _repeats(table, name)
        if attribute.is_numeric and not is_coded and (falloff := attribute.measure.falloff()):
            shape, values = scan.SHAPES[falloff.shape], self._own(raw(table, name))
            return _Part(
                shape, values, weight, weight, lambda q: (q.values(name), None), 0, *falloff[1:]
            )
        codes, levels = table.codes(name)

        def ask_code(queries: Queries) -> tuple[Array, None]:
            if queries.table is table:
                own = codes[queries.positions]
                return np.where(own < 0, np.nan, own), None
            known = code_by_value(table, name)
            return np.array([known.get(v, mlw.UNSEEN) for v in queries.values(name).tolist()]), None

        def ask_row(queries: Queries) -> tuple[Array, Array]:
            values, rows = queries.values(name), np.full(len(queries), np.nan)
            present = is_given(values)
            different: dict[Any, int] = {}
            rows[present] = [
                different.setdefault(v, len(different)) for v in values[present].tolist()
            ]
            return rows, self._look_up(attribute, np.array(list(different), values.dtype))

        if type(attribute.measure) is Equal:
            return _Part(scan.SAME_CODE, self._codes(codes), weight, weight, ask_code, len(levels))
        if len(levels):
            self._scorer(attribute)  # Here, so that threads do not each build it.
        return _Part(scan.LOOKED_UP, self._codes(codes), weight, weight, ask_row, len(levels))

    def _scorer(self, attribute: Attribute) -> Callable[[Array], Array]:
        name, _, measure = attribute
        if name not in self._scorers:
            self._scorers[name] = measure.scorer(distinct(self.table, name))
        return self._scorers[name]

    def _look_up(self, attribute: Attribute, asked: Array) -> Array:
        """A row for each value asked, of the scores of the column's distinct values."""
        shape = len(asked), len(distinct(self.table, attribute.name))
        if 0 in shape:
            return np.zeros(shape)
        scores = np.ascontiguousarray(self._scorer(attribute)(asked), np.float64)
        if scores.shape != shape or not 0 <= scores.min() <= scores.max() <= 1:
            fault = f'it must give a score from 0 to 1 for each value of "{attribute.name}"'
            raise mlw.breach(attribute.measure, fault)
        return scores

    def _filter(self, condition: mlw.Formula) -> _Part:
        """A condition as a look-up that adds nothing, or minus infinity.

        If it reads one column of the case, it is tested on that column's distinct values only.
        """
        from mlw_cbr.retrieval import scan

        if condition in self._filters:
            return self._filters[condition]
        table, fields = self.table, list(condition.fields_of("case") or ())
        if len(fields) == 1 and _repeats(table, fields[0]):
            codes, levels = table.codes(fields[0])
            examples = mlw.Table({fields[0]: levels.extend_constant(None, 1)})
            column = self._codes(np.where(codes < 0, len(levels), codes))
        else:
            examples = table if self._rows is None else table.take(self._rows)
            column = np.arange(len(self), dtype=np.int32)
        read = condition.fields_of("query")

        def test(query: dict[str, Any]) -> Array:
            holds = condition.holds({"case": mlw.EachRow(examples), "query": query}, len(examples))
            return np.where(holds, 0.0, -np.inf)

        def ask(queries: Queries) -> tuple[Array, Array]:
            names = queries.table.columns if read is None else list(read)
            cells = [mlw.values.to_python(queries.each()[name].array) for name in names]
            different: dict[str, tuple[int, Any]] = {}
            rows = [
                different.setdefault(repr(query), (len(different), query))[0]
                for query in zip(*cells, strict=True)
            ]
            asked = [dict(zip(names, query, strict=True)) for _, query in different.values()]
            return np.array(rows), np.array(
                [test(mlw.values.from_python(query)) for query in asked]
            )

        if read == set():
            column = (test({})[column] < 0).astype(np.int32)
            part = _Part(scan.LOOKED_UP, column, 1, 0, _ask_if_present, 2)
        else:
            part = _Part(scan.LOOKED_UP, column, 1, 0, ask, len(examples))
        return self._filters.setdefault(condition, part)

    def _grid(self, parts: list[_Part], key: tuple[mlw.Formula, ...], count: int) -> "Grid | None":
        self._searches += count
        if len(self) < _FEWEST_CASES_FOR_GRID or self._searches < _FEWEST_QUERIES_FOR_GRID:
            return None
        from mlw_cbr.retrieval.grid import Grid

        with self._lock:
            if key not in self._grids:
                self._grids[key] = Grid(_records(parts), [part.column for part in parts])
        return self._grids[key]


def _places(ascending: Array, wanted: Array) -> Array:
    """Where each wanted value is; -1 if it is not there."""
    if not len(ascending):
        return np.full(len(wanted), -1)
    places = np.minimum(np.searchsorted(ascending, wanted), len(ascending) - 1)
    return np.where(ascending[places] == wanted, places, -1)


def _records(parts: list[_Part]) -> Array:
    from mlw_cbr.retrieval.scan import ATTRIBUTE

    return np.array(
        [
            (p.kind, p.column.ctypes.data, p.weight, p.most, p.below, p.above, 0, p.width)
            for p in parts
        ],
        ATTRIBUTE,
    )


def _ask_if_present(queries: Queries) -> tuple[Array, Array]:
    return np.zeros(len(queries)), _PASS_OR_FAIL


def _repeats(table: mlw.Table, name: str) -> bool:
    """Whether a column has few enough values that coding it pays."""
    if table.kind(name) in ("text", "list"):
        return table.kind(name) == "text"
    sample = table.series(name).gather_every(1 + len(table) // 4096)
    return sample.n_unique() <= len(sample) // 2
