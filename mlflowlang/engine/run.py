"""A finished run, as embedders and views see it."""

import enum
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from mlflowlang.checking.node import Node
from mlflowlang.diagnostics import (
    Diagnostic,
    Problem,
    Unavailable,
    WorkflowError,
    as_workflow_error,
    refuse_after_fork,
    suggest,
)
from mlflowlang.engine.display import duration, views_of
from mlflowlang.engine.expectations import Expectation
from mlflowlang.engine.outcome import Outcome
from mlflowlang.engine.request import Request
from mlflowlang.engine.results import embedded, jsonable, result_json
from mlflowlang.expressions.values import Value
from mlflowlang.sdk.blocks import Block, Result
from mlflowlang.sdk.views import Listing, View

if TYPE_CHECKING:
    from mlflowlang.engine.session import Session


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


@dataclass(frozen=True)
class Section:
    """A block that finished, for the summary and the report."""

    name: str
    type: str
    block: Block
    outcome: Outcome
    is_answer: bool = False
    """Whether it is a table made from what other blocks computed, and so no copy of an input."""

    def summary(self) -> list[View]:
        views, table = views_of(self.block.summary, self.result), self.result.table
        is_listed = any(isinstance(view, Listing) for view in views)
        if self.is_answer and table is not None and not is_listed:
            views.append(Listing(table))
        return views

    @property
    def result(self) -> Result:
        return self.outcome.result

    @property
    def unmet(self) -> str | None:
        return self.result.unmet


class Run:
    """`run["name"]` gives a value, a table as a polars frame, or a block's outputs."""

    def __init__(self, request: Request, session: "Session | None") -> None:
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

    def __del__(self) -> None:
        if self.session:
            self.session.release()

    @classmethod
    def refused(cls, request: Request, problem: Problem) -> Self:
        run = cls(request, None)
        run._refusal = [request.source.diagnose(problem)]
        return run

    def ended(self, status: Status) -> Self:
        self.status = status
        return self

    def fail(self, problem: Problem) -> None:
        assert self.session
        self.session.plan.report(problem)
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
        return self.session.plan.diagnostics if self.session else self._refusal

    @cached_property
    def values(self) -> dict[str, Value]:
        """The params and lets that were computed."""
        if not self.session:
            return {}
        plan = self.session.plan
        names = [name for name in self.names if plan.statements[name].type is None]
        return {name: plan.values[name] for name in names if name in plan.values}

    @cached_property
    def sections(self) -> list[Section]:
        if not self.session:
            return []
        plan, outcomes = self.session.plan, self.session.computer.outcomes
        nodes = [plan.values[name] for name in self.names if name in outcomes]
        prepared, after_blocks = set(self.session.computer.prepared), plan.users_of_blocks()

        def is_answer(node: Node) -> bool:
            is_assembled = node.title in after_blocks and not node.block.writes_table()
            return node.block.eager and (node not in prepared or is_assembled)

        return [Section(n.title, n.type, n.block, outcomes[n.title], is_answer(n)) for n in nodes]

    def __contains__(self, name: str) -> bool:
        return self.session is not None and name in self.session.plan.statements

    @as_workflow_error()
    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise TypeError(f"a run is indexed by a name, not by {type(name).__name__}")
        if self.session is None or name not in self:
            known = self.session.plan.statements if self.session else []
            raise KeyError(f"nothing is called {name!r}; {suggest(name, known)}")
        try:
            if name not in self.session.plan.values:
                refuse_after_fork(f"computing `{name}`")
            with self.session.active():
                return embedded(self.session.plan.value(name))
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
        from mlflowlang.engine.reporting import run_html

        refuse_after_fork("drawing a run")
        return run_html(self, whole_page=False) if self.session else None
