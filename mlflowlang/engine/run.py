"""A finished run, as embedders and views see it."""

import enum
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from mlflowlang.diagnostics import (
    Diagnostic,
    Problem,
    Unavailable,
    WorkflowError,
    as_workflow_error,
    refuse_after_fork,
    suggest,
)
from mlflowlang.engine.display import duration
from mlflowlang.engine.embedding import embedded
from mlflowlang.engine.expectations import Expectation
from mlflowlang.engine.provenance import origin_of
from mlflowlang.engine.reporting import Section, html_of
from mlflowlang.engine.request import Request
from mlflowlang.engine.results import jsonable, result_json
from mlflowlang.engine.session import Session
from mlflowlang.expressions.values import Value
from mlflowlang.sdk.report import Report


class Status(enum.IntEnum):
    """The exit status of `mlw run`."""

    DONE = 0
    UNMET = 1
    INVALID = 2
    FAILED = 3
    INTERRUPTED = 130


_VERDICTS = {
    Status.DONE: "done",
    Status.UNMET: "finished, but not as expected,",
    Status.INVALID: "refused",
    Status.FAILED: "failed",
    Status.INTERRUPTED: "interrupted",
}


class Run:
    """`run["name"]` gives a value, a table as a polars frame, or a block's outputs."""

    def __init__(self, request: Request, session: Session | None) -> None:
        self.request = request
        self.session = session
        self.status = Status.INVALID
        self.seconds = 0.0
        self.names: list[str] = []
        """The statements that were run, in the order of the file."""
        self.expectations: list[Expectation] = []
        self.files: list[str] = []
        """What was written to the output folder."""
        self.last_complete: Path | None = None
        """If this run is not complete, where the workflow's last complete run now is."""
        self._refusal: list[Diagnostic] = []

    @classmethod
    def refused(cls, request: Request, problem: Problem) -> Self:
        run = cls(request, None)
        run._refusal = [problem.diagnostic(request.source.file)]
        return run

    def ended(self, status: Status) -> Self:
        self.status = status
        return self

    def fail(self, problem: Problem) -> None:
        assert self.session
        self.session.diagnostics.report(problem)
        self.status = Status.FAILED if self.names else Status.INVALID

    @property
    def ok(self) -> bool:
        """Whether every block finished with an acceptable answer, and every `expect` held."""
        return self.status == Status.DONE

    @property
    def verdict(self) -> str:
        return f"{_VERDICTS[self.status]} after {duration(self.seconds)}"

    @property
    def seed(self) -> int:
        return self.request.seed

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return self.session.diagnostics.sorted() if self.session else self._refusal

    @cached_property
    def values(self) -> dict[str, Value]:
        """The params and lets that were computed."""
        if not self.session:
            return {}
        cells = [self.session.evaluation.cells[name] for name in self.names]
        return {
            cell.name: cell.known
            for cell in cells
            if cell.is_known and cell.keyword in ("param", "let")
        }

    @cached_property
    def sections(self) -> list[Section]:
        if not self.session:
            return []
        done = {block.title: block for block in self.session.evaluation.blocks()}
        after_blocks, sections = self.session.module.users_of_blocks(), []
        for name in filter(done.__contains__, self.names):
            block, outcome = done[name].block, done[name].outcome
            assert outcome
            is_assembled = name in after_blocks and not block.writes_table()
            is_answer = block.eager and (is_assembled or not outcome.was_in_check)
            sections.append(Section(name, done[name].type, block, outcome, is_answer))
        return sections

    def __contains__(self, name: str) -> bool:
        return self.session is not None and name in self.session.module.statements

    @as_workflow_error()
    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise TypeError(f"a run is indexed by a name, not by {type(name).__name__}")
        if self.session is None or name not in self:
            known = self.session.module.statements if self.session else []
            raise KeyError(f"nothing is called {name!r}; {suggest(name, known)}")
        if (keyword := self.session.module.statements[name].keyword) in ("function", "import"):
            raise KeyError(f"the {keyword} {name!r} is no value; name what you need with `let`")
        try:
            if not self.session.evaluation.cells[name].is_known:
                refuse_after_fork(f"computing `{name}`")
            with self.session.active():
                return embedded(self.session.evaluation.value(name))
        except Unavailable:
            raise WorkflowError(self.diagnostics, self) from None

    def to_dict(self) -> dict[str, Any]:
        """What `results.json` holds."""
        found = {name: jsonable(value, summarise=True) for name, value in self.values.items()}
        found |= {
            section.name: result_json(section.block, section.result) for section in self.sections
        }
        return {
            "ok": self.ok,
            "seed": self.seed,
            "values": {name: found[name] for name in self.names if name in found},
            "expectations": [expectation.to_dict() for expectation in self.expectations],
            "diagnostics": [diagnostic.to_dict() for diagnostic in self.diagnostics],
        }

    def __repr__(self) -> str:
        state = self.status.name.lower()
        return f"<Run of {self.request.source.file}: {state}; {', '.join(self.names)}>"

    def _repr_html_(self) -> str | None:
        refuse_after_fork("drawing a run")
        return self.html(whole_page=False) if self.session else None

    def html(self, whole_page: bool) -> str:
        """The report: as a file of its own, or for a notebook's cell."""
        session, request = self.session, self.request
        assert session
        with session.active():
            report = Report(
                Path(request.source.file).name,
                [section.chapter(request.explain) for section in self.sections],
                self.verdict,
                self.ok,
                self.values,
                [expectation.to_dict() for expectation in self.expectations],
                self.diagnostics,
                origin_of(session, self.values) if whole_page else None,
            )
        return html_of(report, session.registry)
