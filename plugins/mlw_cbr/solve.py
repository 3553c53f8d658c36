"""The `solve` block."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl
from pydantic import Field

import mlflowlang as mlw
from mlw_cbr import checks, views
from mlw_cbr.cbr import Cbr
from mlw_cbr.columns import conformed
from mlw_cbr.cycle import explaining
from mlw_cbr.cycle.options import fields_read
from mlw_cbr.cycle.solving import FINDINGS, Solving, answer_columns, query_columns, solution_column
from mlw_cbr.model import CaseBase
from mlw_cbr.retrieval.queries import Queries

_MOST_TRACED = 1000
_NEAREST_SHOWN = 8


class Solve(mlw.Block):
    """Runs the full cycle on each query in order; later queries see what earlier ones retained.

    It is a table: the query's columns, the solution, `similarity` (the best seen), `cases`,
    `similarities`, `retained`, and `status`: "proposed" (not tested), "confirmed", "repaired",
    "rejected" or "no_match". A reasoner that learns adds `conflict`.
    """

    is_table = True
    outputs = {
        "steps": "With `trace`, the solution before and after each step, in the output folder.",
        "shares": "With `trace`, each attribute's share of each score, in the output folder.",
    }

    reasoner: mlw.BlockRef = Field(description="A `cbr` block.")
    queries: mlw.Table = Field(description="One problem in each row; it may omit attributes.")
    trace: bool = Field(False, description="Record `steps` and `shares` for up to 1,000 queries.")

    @property
    def _cbr(self) -> Cbr:
        if not isinstance(block := self.reasoner.block, Cbr):
            message = f"expected a `cbr` block, but this is {self.reasoner.label}"
            raise mlw.Problem(message, at="reasoner")
        return block

    def check(self, checker: mlw.Checker) -> None:
        cbr = self._cbr
        if cbr.retain and cbr.retain.store and cbr.learns and self.reasoner.named:
            message = f'another `solve` already writes to the store "{cbr.retain.store}"'
            checker.claim((checker.base / cbr.retain.store).resolve(), message, at="reasoner")
        with checker.at("queries"):
            self._check_queries(checker, cbr)

    def _check_queries(self, checker: mlw.Checker, cbr: Cbr) -> None:
        recipe, read = cbr.data.recipe, fields_read(cbr.formulas, "query")
        used = cbr.data.columns if cbr.learns else [*cbr.measures, *read]
        shared = [name for name in used if name in self.queries and name in cbr.data]
        asked = conformed(self.queries, cbr.data, [n for n in shared if n not in cbr.target_names])
        derived = [name for name, _ in recipe.derive]
        if not any(name in asked or name in derived for name in cbr.measures):
            near = checks.misspelt(asked, cbr.data, list(cbr.measures))
            hint = next((meant for _, meant in near), mlw.text.suggest("", cbr.measures, '"'))
            raise mlw.Problem(f"{asked.label} has none of the columns that are compared", hint)
        for name in read:
            if name not in cbr.data:
                asked.resolve(name)
        if not len(asked):
            checker.warn(f"{asked.label} has no rows, so there is nothing to solve", at="queries")
        underived = [name for name in read if name not in derived]
        for message, hint in checks.doubts(asked, cbr.data, cbr.measures, underived):
            checker.warn(message, hint, at="queries")

    def columns(self) -> list[str]:
        answers = answer_columns(self._cbr.target_names, self._cbr.learns)
        return [*query_columns(self.queries.columns, answers), *answers]

    def spreads_work(self) -> bool:
        return not self._cbr.learns

    def run(self, context: mlw.Context) -> mlw.Result:
        fitted, is_traced = self.reasoner.result().fitted, self.trace or self._cbr.trace
        assert fitted
        base = fitted.model
        assert isinstance(base, CaseBase)
        with mlw.located("queries"):
            queries = Queries(fitted.rows_of(self.queries).whole)
        memory = base.memory.fork(with_store=context.named)
        solving = Solving(base.method, memory, queries, _MOST_TRACED if is_traced else 1)
        solving.run(context)
        with self.reasoner.blamed():
            answers = solving.finish(context, self.queries)
        self._remark(context, base, queries, answers, is_stored=memory.store is not None)
        trace = {"steps": explaining.steps_frame(solving.steps), "shares": solving.shares()}
        outputs = {f"first {name}": mlw.Table(part.filter(query=0)) for name, part in trace.items()}
        if is_traced:
            outputs |= {name: mlw.Table(part) for name, part in trace.items()}
        if len(answers):
            outputs["nearest"] = _nearest(base, answers["cases"][0], answers["similarities"][0])
        return mlw.Result(outputs, table=mlw.Table(answers, context.label))

    def _remark(
        self,
        context: mlw.Context,
        base: CaseBase,
        queries: Queries,
        answers: pl.DataFrame,
        is_stored: bool,
    ) -> None:
        method = base.method
        if len(empty := np.flatnonzero(queries.weights(base.attributes) == 0)):
            rows = f"{mlw.text.counted(len(empty), 'row')}, from row {empty[0] + 1}"
            context.warn(f"no compared column has a value in {rows}", at="queries")
        if not method.revise and (unfit := answers["status"].eq("rejected").sum()):
            count = mlw.text.counted(int(unfit), "query", "queries")
            hint = "a value that it reads is missing, or it is undefined there"
            context.warn(f"`adapt` gives no solution for {count}", hint, at="queries")
        if method.retain and not method.revise:
            context.note("nothing is retained: only solutions that pass `revise` are learned")
        elif method.retain and (learned := int(answers["retained"].sum())):
            place = f'in "{method.retain.store}"' if is_stored else "for its later queries only"
            context.note(f"retained {mlw.text.counted(learned, 'case')} {place}")
            if clashes := int(answers["conflict"].sum()):
                context.note(f"{clashes:,} of them in conflict with a known case")
        if (self.trace or self._cbr.trace) and len(answers) > _MOST_TRACED:
            context.note(f"the trace has the first {_MOST_TRACED:,} queries")

    def summary(self, result: mlw.Result) -> Iterable[mlw.View]:
        assert result.table is not None
        frame = result.table.frame
        solutions = list(map(solution_column, self._cbr.target_names))
        if len(frame) == 1:
            shown = [*solutions, "status", "similarity"]
            yield mlw.Facts(frame.select(shown).row(0, named=True))
        else:
            own = [name for name in frame.columns if name not in (*solutions, *FINDINGS)]
            yield mlw.Listing(mlw.Table(frame.select(*solutions, "status", "similarity", *own)))
        if len(frame) > _NEAREST_SHOWN:
            yield mlw.Facts(dict(Counter(frame["status"]).most_common()), "Statuses")
        if "nearest" in result and len(result["nearest"]):
            title = "Nearest cases" + " to the first query" * (len(frame) > 1)
            yield mlw.Listing(result["nearest"], title, _NEAREST_SHOWN)

    def explanation(self, result: mlw.Result) -> Iterable[mlw.View]:
        return (
            views.story(result["steps"].frame, result["shares"].frame) if "steps" in result else []
        )

    def figures(self, result: mlw.Result) -> Iterable[mlw.Figure]:
        if result.table is not None and len(result.table):
            yield from views.share_bars(result["first shares"].frame)
            yield views.path_diagram(result["first steps"].frame, result.table.frame["status"][0])


def _nearest(base: CaseBase, ids: pl.Series, similarities: pl.Series) -> mlw.Table:
    library = base.memory.library
    found = library.find(ids.to_list())
    cases = library.table(np.array([found[name] for name in ids], np.int64))
    names = [name for name in (*base.method.target_names, *base.measures) if name != base.id]
    shown = dict(zip(query_columns(names, ["case", "similarity"]), names, strict=True))
    own = {key: cases.series(name) for key, name in shown.items()}
    return mlw.Table({"case": ids, "similarity": similarities} | own)
