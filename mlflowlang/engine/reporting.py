"""Describes a run as a `Report`, and has a plugin draw it."""

import os
import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mlflowlang.checking.node import Node
from mlflowlang.diagnostics import Problem
from mlflowlang.engine.display import duration, views_of
from mlflowlang.engine.outcome import Outcome
from mlflowlang.engine.provenance import file_digests, versions
from mlflowlang.engine.run import Run, Section
from mlflowlang.expressions.values import show
from mlflowlang.sdk.boundary import decision_boundary
from mlflowlang.sdk.registry import Registry
from mlflowlang.sdk.report import Chapter, Origin, Report
from mlflowlang.sdk.views import Lines
from mlflowlang.syntax.highlight import highlighted

if TYPE_CHECKING:
    from mlflowlang.engine.session import Session


def run_html(run: Run, whole_page: bool) -> str:
    session = run.session
    assert session
    with session.active():
        report = Report(
            Path(run.request.source.file).name,
            [_chapter(section, run.request.explain) for section in run.sections],
            run.verdict,
            run.ok,
            run.values,
            [expectation.to_dict() for expectation in run.expectations],
            run.diagnostics,
            _origin(run, session) if whole_page else None,
        )
    return _drawn(report, session.plan.registry)


def block_html(node: Node) -> str:
    section = Section(node.title, node.type, node.block, Outcome(node.result(), 0.0))
    return _drawn(Report(node.title, [_chapter(section, node.plan.trace)]), node.plan.registry)


def _drawn(report: Report, registry: Registry) -> str:
    for plugin in reversed(registry.plugins):
        if plugin.draw and (html := plugin.draw(report=report)):
            return html
    raise Problem("no plugin draws reports", "`mlw plugins` shows what failed to load")


def _chapter(section: Section, explain: bool) -> Chapter:
    block, result = section.block, section.result
    drawn = views_of(block.figures, result) + views_of(partial(decision_boundary, block), result)
    is_traced = explain or getattr(block, "trace", False)
    return Chapter(
        section.name,
        section.type,
        section.summary() + [fault for fault in drawn if isinstance(fault, Lines)],
        [figure for figure in drawn if not isinstance(figure, Lines)],
        views_of(block.explanation, result) if is_traced else [],
        section.outcome.notes,
        _effort(section.outcome),
        section.unmet,
        block.eager and not section.is_answer,
    )


def _effort(outcome: Outcome) -> str:
    if outcome.cached:
        return outcome.provenance
    return duration(outcome.seconds) if outcome.seconds else ""


def _origin(run: Run, session: "Session") -> Origin:
    plan, request = session.plan, run.request
    statements = {name: plan.statements[name] for name in plan.order()}
    params = [name for name in run.values if statements[name].keyword == "param"]
    return Origin(
        highlighted(request.source.text.rstrip()),
        {name: s.type.name if s.type else s.keyword for name, s in statements.items()},
        {name: sorted(plan.references.get(name, ())) for name in statements},
        _command(run),
        {"seed": str(run.seed)} | {name: show(run.values[name]) for name in params},
        versions(plan.registry),
        file_digests(session.host),
    )


def _command(run: Run) -> str:
    """Empty if Python code supplied something that a command cannot."""
    request = run.request
    files = [Path(given).name for given in request.plugins if isinstance(given, str | os.PathLike)]
    if request.params or request.data or request.functions or len(files) < len(request.plugins):
        return ""
    words = ["mlw", "run", Path(request.source.file).name, "--seed", str(run.seed)]
    settings = [f"{name}={value}" for name, value in request.settings.items()]
    for option, values in [("--set", settings), ("--only", request.only), ("--plugin", files)]:
        words += [word for value in values for word in (option, value)]
    return shlex.join([*words, *["--explain"] * request.explain, "--report"])
