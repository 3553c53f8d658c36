"""A block that finished, as the summary and the report show it."""

from dataclasses import dataclass
from functools import partial

from mlflowlang.checking.instance import Instance
from mlflowlang.diagnostics import Problem
from mlflowlang.engine.display import duration, views_of
from mlflowlang.sdk.blocks import Block, Outcome, Result
from mlflowlang.sdk.boundary import decision_boundary
from mlflowlang.sdk.registry import Registry
from mlflowlang.sdk.report import Chapter, Report
from mlflowlang.sdk.views import Lines, Listing, View


@dataclass(frozen=True)
class Section:
    name: str
    type: str
    block: Block
    outcome: Outcome
    is_answer: bool = False
    """Whether it is a table made from what other blocks computed, and so no copy of an input."""

    @property
    def result(self) -> Result:
        return self.outcome.result

    @property
    def unmet(self) -> str | None:
        return self.result.unmet

    def summary(self) -> list[View]:
        views, table = views_of(self.block.summary, self.result), self.result.table
        is_listed = any(isinstance(view, Listing) for view in views)
        if self.is_answer and table is not None and not is_listed:
            views.append(Listing(table))
        return views

    def explanation(self, explain: bool) -> list[View]:
        is_traced = explain or getattr(self.block, self.block.trace_option, False)
        return views_of(self.block.explanation, self.result) if is_traced else []

    def chapter(self, explain: bool) -> Chapter:
        block, result, outcome = self.block, self.result, self.outcome
        drawn = views_of(block.figures, result) + views_of(
            partial(decision_boundary, block), result
        )
        return Chapter(
            self.name,
            self.type,
            self.summary() + [fault for fault in drawn if isinstance(fault, Lines)],
            [figure for figure in drawn if not isinstance(figure, Lines)],
            self.explanation(explain),
            outcome.notes,
            outcome.provenance
            if outcome.cached
            else duration(outcome.seconds) * bool(outcome.seconds),
            self.unmet,
            block.eager and not self.is_answer,
        )


def block_html(block: Instance) -> str:
    section = Section(block.title, block.type, block.block, Outcome(block.result(), 0.0))
    report = Report(block.title, [section.chapter(block.environment.explains)])
    return html_of(report, block.environment.registry)


def html_of(report: Report, registry: Registry) -> str:
    html: str | None = registry.hooks.hook.mlw_draw(report=report)
    if not html:
        raise Problem("no plugin draws reports", "`mlw plugins` shows what failed to load")
    return html
