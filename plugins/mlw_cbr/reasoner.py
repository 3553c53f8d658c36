"""A fitted `cbr` block, as Python code and the `ask` and `cases` commands use it."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlw_cbr.checks import misspelt, require_a_question
from mlw_cbr.columns import Cells, cells_of, conformed, stacked
from mlw_cbr.cycle import explaining, retain
from mlw_cbr.cycle.method import Cycle
from mlw_cbr.cycle.options import fields_read
from mlw_cbr.cycle.solving import Solving, query_columns
from mlw_cbr.dialogue import Dialogue
from mlw_cbr.model import CaseBase
from mlw_cbr.retrieval.fingerprints import fingerprint
from mlw_cbr.retrieval.library import Change, Library
from mlw_cbr.retrieval.queries import Queries
from mlw_cbr.similarity.measures import Equal


class Explanation(NamedTuple):
    answers: pl.DataFrame
    shares: pl.DataFrame
    steps: pl.DataFrame


class Reasoner(mlw.Fitted):
    """Every method first takes in what others have written to the store.

    A case is named by its `id` or, without that option, by its number: from 0 in `data`, and
    -1, -2 and so on for those that were learned.
    """

    model: CaseBase
    _widened: tuple[Library | None, mlw.Schema]

    @property
    def schema(self) -> mlw.Schema:
        """Its classes are those of `data`, and any that were learned since."""
        library = self.model.memory.library if self.model.may_have_changes else None
        if library is None or len(library.layers) == 1:
            return self._schema
        if self._widened[0] is not library:
            learned = library.table(library.living(changed_only=True))
            targets = tuple(_with_classes(target, learned) for target in self._schema.targets)
            self._widened = library, mlw.Schema(self._schema.features, targets)
        return self._widened[1]

    @schema.setter
    def schema(self, schema: mlw.Schema) -> None:
        self._schema = schema
        self._widened = None, schema

    @property
    def store(self) -> str | None:
        """The file that changes go to; None if they last only as long as this object."""
        store = self.model.memory.store
        return str(store.path) if store else None

    @mlw.user_facing
    def retrieve(self, rows: Any) -> pl.DataFrame:
        """The cases for each query: `query` (from 0), `rank` (from 1), `case` and `similarity`."""
        queries, method = self._queries(self.table_of(rows)), self.model.method
        library = self.model.memory.library
        found = Cycle(method, method.search(library, queries)).retrieved
        held = query, rank = np.nonzero(found.positions >= 0)
        columns = {"query": query, "rank": rank + 1, "case": library.ids(found.positions[held])}
        return pl.DataFrame(columns | {"similarity": found.similarities[held]})

    @mlw.user_facing
    def solve(self, rows: Any, *, retain: bool = True) -> pl.DataFrame:
        """The full cycle, as a `solve` block gives it.

        With `retain=False`, what it retains serves only the later rows of this call.
        """
        return self._solved(rows, retain, explained=False)[0]

    @mlw.user_facing
    def explain(self, rows: Any) -> Explanation:
        """What `solve` would answer, with each attribute's share and each step. Keeps nothing."""
        answers, solving = self._solved(rows, False, explained=True)
        return Explanation(answers, solving.shares(), explaining.steps_frame(solving.steps))

    @mlw.user_facing
    def retain(self, rows: Any, *, changed_by: str | None = None) -> pl.DataFrame:
        """Learn cases whose outcome is confirmed: all of them or, if one is faulty, none.

        For each it gives `case`, `retained` (false if it only repeats that case) and `conflict`.
        """
        table = self.table_of(rows)
        data = self.model.data
        self._refuse_misspelt(table, data.columns)
        table = self.model.completed(self._derived(table))
        require_a_question(Queries(table), self.model.attributes)
        cases = cells_of(table, data)
        for number, cells in enumerate(cases):
            self._require_solution(cells, f"row {number + 1}")
        admissions: list[retain.Admission] = []

        def edit(library: Library) -> tuple[Library, list[Change]]:
            admitted = retain.admit(self.model.method, library, cases, told=True)
            admissions.extend(admitted.admissions)
            return admitted.library, admitted.changes

        self.model.memory.edit(edit, changed_by)
        return pl.DataFrame(admissions, list(retain.Admission._fields), orient="row")

    @mlw.user_facing
    def correct(
        self,
        case: Any,
        values: Mapping[str, Any] | None = None,
        /,
        *,
        changed_by: str | None = None,
        **more: Any,
    ) -> None:
        """Give some columns of a case new values."""
        given = self.table_of([{**(values or {}), **more}])
        data = self.model.data
        for name in given.columns:
            data.resolve(name)
        if not given.columns or (self.model.id and self.model.id in given):
            raise mlw.Problem("give a new value for one or more columns other than the id")
        given = conformed(given, data)

        def edit(library: Library) -> tuple[Library, list[Change]]:
            positions = self._positions(library, [case])
            new = library.table(positions).with_columns(given.frame.to_dict())
            new = new.with_columns(self.following(new, given.columns))
            (cells,) = cells_of(self.model.completed(new), data)
            self._require_solution(cells, "the corrected case")
            cells = (
                dict.fromkeys(name for name in data.columns if data.kind(name) != "list") | cells
            )
            changes = [change._replace(cells=cells) for change in _removals(library, positions)]
            return library.applied(changes), changes

        self.model.memory.edit(edit, changed_by)

    @mlw.user_facing
    def forget(self, *cases: Any, changed_by: str | None = None) -> None:
        """Remove cases, given one by one or as a list."""
        names = [name for given in cases for name in ([given] if _is_cell(given) else given)]

        def edit(library: Library) -> tuple[Library, list[Change]]:
            changes = _removals(library, self._positions(library, names))
            return library.applied(changes), changes

        self.model.memory.edit(edit, changed_by)

    @mlw.user_facing
    def log(self) -> pl.DataFrame:
        """Each change to the store, oldest first: `time` in UTC, `by`, `action` and `case`."""
        store, library = self.model.memory.store, self.model.memory.library
        schema = dict.fromkeys(["time", "by", "action"], pl.String)
        case = {"case": library.ids(np.empty(0, np.int64)).dtype}
        return pl.DataFrame(store.log() if store else [], schema | case, orient="row")

    @mlw.user_facing
    def conflicts(self) -> pl.DataFrame:
        """Pairs of cases with the same problem but not the same solution, until one is changed."""
        return retain.conflicts(self.model.method, self.model.memory.refresh())

    @mlw.user_facing
    def cases(self, learned: bool = False) -> pl.DataFrame:
        """Every case, or only those learned or corrected. Without `id`, `case` is its number."""
        library = self.model.memory.refresh()
        positions = library.living(changed_only=learned)
        frame = library.table(positions).frame
        if self.model.id:
            return frame
        frame.columns = query_columns(frame.columns, ["case"])
        return frame.insert_column(0, library.ids(positions))

    @mlw.user_facing
    def dialogue(self, known: Mapping[str, Any] | None = None) -> Dialogue:
        """A conversation that asks the most informative question next."""
        return Dialogue(self, known or {})

    def following(self, row: mlw.Table, changed: Sequence[str]) -> dict[str, pl.Series]:
        """The new values of the columns that `derive` computes from the changed ones."""
        moved, columns = set(map(row.resolve, changed)), {}
        for name, formula in self.recipe.derive:
            inputs = formula.fields_of("row") or set()
            is_due = name in self.model.data and name not in moved and name not in inputs
            is_due &= "row_number" not in formula.uses
            if is_due and all(i in row for i in inputs) and moved & set(map(row.resolve, inputs)):
                row = row.with_columns({name: formula.evaluate({"row": mlw.EachRow(row)}, 1)})
                columns[name] = row.series(name)
                moved.add(name)
        return columns

    def foreign(self, columns: Sequence[str]) -> list[str]:
        """Those of the columns that `retain` neither keeps nor derives anything from."""
        inputs = [f for _, formula in self.recipe.derive for f in formula.fields_of("row") or ()]
        used = {name.casefold() for name in inputs}
        return [n for n in columns if n not in self.model.data and n.casefold() not in used]

    def reading(self) -> mlw.Reading:
        reading, data = super().reading(), self.model.data
        derived = {name for name, _ in self.recipe.derive}
        kinds = {n: k for n in data.columns if (k := data.kind(n)) != "list" and n not in derived}
        return dataclasses.replace(reading, expected={**kinds, **reading.expected})

    def rows_of(self, table: mlw.Table) -> mlw.Rows:
        return mlw.Rows(self.schema, self.model.queries(self._derived(table)).table)

    def _derived(self, table: mlw.Table) -> mlw.Table:
        names = [*self.model.data.columns, *[name for name, _ in self.recipe.derive]]
        return self.derived(table, names)

    def doubts(self, rows: mlw.Rows, given: mlw.Table) -> list[str]:
        """A measure other than `equal` has something to say about any value."""
        measures = self.model.measures
        return mlw.learning.doubts(
            rows, given, [n for n in measures if type(measures[n]) is not Equal]
        )

    def decoded(self, rows: mlw.Rows, encoded: list[mlw.Array]) -> list[pl.Series]:
        return self.model.cycle(rows).solutions.frame.get_columns()

    def table_of(self, data: Any) -> mlw.Table:
        """A dict of single values is one row."""
        self.model.memory.refresh()
        if isinstance(data, Mapping) and all(map(_is_cell, data.values())):
            data = [data]
        return super().table_of(data)

    def _queries(self, table: mlw.Table) -> Queries:
        self._refuse_misspelt(table, list(self.model.measures))
        queries = Queries(self.rows_of(table).whole)
        require_a_question(queries, self.model.attributes)
        return queries

    def _refuse_misspelt(self, table: mlw.Table, expected: Sequence[str]) -> None:
        """Columns may be left out, so a misspelt one would otherwise go unnoticed."""
        data, read = self.model.data, fields_read(self.model.method.formulas, "query")
        for name, meant in misspelt(table, data, expected, read):
            if self.foreign([name]):
                raise mlw.Problem(f'{data.label} has no column "{name}"', meant)

    def _solved(self, rows: Any, keeps: bool, explained: bool) -> tuple[pl.DataFrame, Solving]:
        table = self.table_of(rows)
        memory = self.model.memory if keeps else self.model.memory.fork(with_store=False)
        solving = Solving(self.model.method, memory, self._queries(table), len(table) * explained)
        with mlw.current_context().quietly() as context:
            solving.run(context)
            return solving.finish(context, table), solving

    def _require_solution(self, cells: Cells, label: str) -> None:
        for name in self.model.method.target_names:
            if name not in cells:
                raise mlw.Problem(f'{label} has no "{name}"', "a case needs its whole solution")
            if cells[name] in (np.inf, -np.inf):
                raise mlw.Problem(f'{label} has an infinite "{name}"')

    def _positions(self, library: Library, cases: Sequence[Any]) -> mlw.Array:
        """A case may be named as it would be typed: "12" for 12."""
        is_text = self.model.id is not None and library.data.kind(self.model.id) == "text"
        names = [str(case) if is_text else _whole(case) for case in cases]
        found = library.find([name for name in names if name is not None])
        for case, name in zip(cases, names, strict=True):
            if name not in found:
                raise mlw.Problem(f"there is no case {mlw.text.show(case)}")
        return np.unique(np.array([found[name] for name in names], np.int64))


class ReasonerModel(CaseBase):
    def bind(self, schema: mlw.Schema, recipe: mlw.Recipe) -> Reasoner:
        return Reasoner(self, schema, recipe)


def _is_cell(value: Any) -> bool:
    return isinstance(value, str) or not hasattr(value, "__len__")


def _whole(case: Any) -> int | None:
    text = str(case).removesuffix(".0")
    return int(text) if re.fullmatch(r"-?\d{1,19}", text) and abs(int(text)) < 2**63 else None


def _removals(library: Library, positions: mlw.Array) -> list[Change]:
    changes, first_learned = [], len(library.data)
    names, cases = (
        library.ids(positions).to_list(),
        cells_of(library.table(positions), library.data),
    )
    rows = library.fingerprints(names)
    for number, name, cells in zip(library.numbers(positions).tolist(), names, cases, strict=True):
        if number < first_learned and library.id is None:
            raise mlw.Problem(
                f"case {number} is a row of {library.data.label}, and changing one needs `id`",
                'name a key column, as in id = "number", or edit the data itself',
            )
        place = number - first_learned if number >= first_learned else None
        then = fingerprint(cells, library.data.columns) if library.id else None
        changes.append(
            Change(place, name if library.id else None, None, True, rows.get(name, then))
        )
    return changes


def _with_classes(target: mlw.Variable, cases: mlw.Table) -> mlw.Variable:
    if target.levels is None or not (target.encode(cases) == mlw.UNSEEN).any():
        return target
    both = stacked(
        [mlw.Table({target.name: column}) for column in (target.levels, cases.series(target.name))]
    )
    return mlw.Variable(target.name, target.kind, both.codes(target.name)[1])
