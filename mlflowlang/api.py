"""The functions that embedders call."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypedDict, Unpack

from mlflowlang.diagnostics import Diagnostic, Problem, Source, WorkflowError, user_facing
from mlflowlang.engine import execution
from mlflowlang.engine.arguments import checked_keywords, checked_path, checked_source, request_from
from mlflowlang.engine.params import python_param
from mlflowlang.engine.run import Run, Status
from mlflowlang.sdk import stored
from mlflowlang.sdk.events import Subscriber
from mlflowlang.sdk.forking import works_after_fork
from mlflowlang.sdk.loading import load_registry
from mlflowlang.sdk.models import Fitted
from mlflowlang.syntax.files import read_source

PathLike = str | os.PathLike[str]


class Inputs(TypedDict, total=False):
    params: Mapping[str, Any] | None
    data: Mapping[str, Any] | None
    """Rows for the datasets of these names."""
    functions: Mapping[str, Callable[..., Any]] | None
    plugins: Sequence[Any] | None
    """Files, modules or objects with hooks."""
    seed: int
    max_memory: int | str | None
    """In bytes, or a size such as "4GB"; by default half the machine's."""


class Keywords(Inputs, total=False):
    on_event: Subscriber | None
    out: PathLike | None
    only: Sequence[str] | None
    explain: bool
    report: bool
    """Whether `out` also gets `report.html`."""
    cache: bool | PathLike
    """True for the cache that the command line uses, or a folder."""
    resume: bool
    """Continue from the checkpoints of an unfinished run with the same `out`."""
    jobs: int
    scheduler: str | None


@user_facing
def run(path: PathLike, **keywords: Unpack[Keywords]) -> Run:
    """Run a workflow file. It prints nothing, and writes nothing unless `out` is given.

    Raises `WorkflowError` if the workflow is invalid or a block fails. A failed `expect` only
    makes `ok` false.
    """
    file = checked_path("path", path)
    return _execute(read_source(file), file.parent, keywords)


def run_source(text: str, *, base: PathLike = ".", **keywords: Unpack[Keywords]) -> Run:
    """Run a workflow given as text, with paths relative to `base`."""
    return _execute(checked_source(text), checked_path("base", base), keywords)


def check(path: PathLike, **inputs: Unpack[Inputs]) -> list[Diagnostic]:
    """Every error and warning that can be found without training anything."""
    try:
        source = read_source(checked_path("path", path))
    except Problem as problem:
        return [problem.diagnostic(os.fspath(path))]
    return execution.check(request_from(source, Path(path).parent, inputs)).diagnostics


def check_source(text: str, *, base: PathLike = ".", **inputs: Unpack[Inputs]) -> list[Diagnostic]:
    """Like `check`, for text. Paths in it start from `base`."""
    request = request_from(checked_source(text), checked_path("base", base), inputs)
    return execution.check(request).diagnostics


@works_after_fork
@user_facing
def load(
    path: PathLike,
    *,
    plugins: Sequence[Any] = (),
    functions: Mapping[str, Callable[..., Any]] | None = None,
    params: Mapping[str, Any] | None = None,
) -> Fitted:
    """Open a `.mlwm` model. It holds data only, so opening one runs none of its author's code.

    `params` gives new values to the params that its formulas use.
    """
    given = checked_keywords({"plugins": plugins, "functions": functions, "params": params})
    settings = {n: partial(python_param, n, value) for n, value in given.pop("params", {}).items()}
    fitted: Fitted = stored.load(
        checked_path("path", path), "model", load_registry(**given), settings
    )
    return fitted


def _execute(source: Source, base: Path, keywords: Keywords) -> Run:
    finished = execution.execute(request_from(source, base, keywords), keywords.get("on_event"))
    if finished.status == Status.INTERRUPTED:
        raise KeyboardInterrupt
    if finished.status in (Status.INVALID, Status.FAILED):
        causes = finished.session.diagnostics.causes if finished.session else []
        raise WorkflowError(finished.diagnostics, finished) from next(iter(causes), None)
    return finished
