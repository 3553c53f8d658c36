"""The functions that embedders call."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypedDict, Unpack

from mlflowlang.diagnostics import Diagnostic, Problem, Source, WorkflowError, user_facing
from mlflowlang.engine import session
from mlflowlang.engine.params import python_param
from mlflowlang.engine.request import Request, read_source, source_of
from mlflowlang.engine.run import Run, Status
from mlflowlang.sdk import stored
from mlflowlang.sdk.events import Subscriber
from mlflowlang.sdk.fitted import Fitted
from mlflowlang.sdk.loading import load_registry

PathLike = str | os.PathLike[str]


class Inputs(TypedDict, total=False):
    params: Mapping[str, Any] | None
    data: Mapping[str, Any] | None
    """Rows for the datasets of these names."""
    functions: Mapping[str, Callable[..., Any]] | None
    plugins: Sequence[Any] | None
    """Files, modules or objects with hooks."""
    seed: int
    max_memory: int | None
    """In bytes; by default half the machine's."""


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
    return _execute(read_source(Path(path)), Path(path).parent, keywords)


def run_source(text: str, *, base: PathLike = ".", **keywords: Unpack[Keywords]) -> Run:
    """Run a workflow given as text, with paths relative to `base`."""
    return _execute(source_of(text), Path(base), keywords)


def check(path: PathLike, **inputs: Unpack[Inputs]) -> list[Diagnostic]:
    """Every error and warning that can be found without training anything."""
    try:
        source = read_source(Path(path))
    except Problem as problem:
        return [Source("", os.fspath(path)).diagnose(problem)]
    return session.check(_request(source, Path(path).parent, inputs)).diagnostics


def check_source(text: str, *, base: PathLike = ".", **inputs: Unpack[Inputs]) -> list[Diagnostic]:
    return session.check(_request(source_of(text), Path(base), inputs)).diagnostics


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
    settings = {name: partial(python_param, name, value) for name, value in (params or {}).items()}
    fitted: Fitted = stored.load(Path(path), "model", load_registry(plugins, functions), settings)
    return fitted


def _execute(source: Source, base: Path, keywords: Keywords) -> Run:
    watcher = keywords.pop("on_event", None)
    finished = session.execute(_request(source, base, keywords), watcher)
    if finished.status == Status.INTERRUPTED:
        raise KeyboardInterrupt
    if finished.status in (Status.INVALID, Status.FAILED):
        causes = finished.session.plan.causes if finished.session else []
        raise WorkflowError(finished.diagnostics, finished) from next(iter(causes), None)
    return finished


def _request(source: Source, base: Path, keywords: Mapping[str, Any]) -> Request:
    for name in keywords.keys() - Keywords.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {name!r}")
    given = {name: value for name, value in keywords.items() if value is not None}
    for name in ("out", "cache"):
        if isinstance(given.get(name), str | os.PathLike):
            given[name] = Path(given[name])
    for name in ("report", "resume"):
        if given.get(name) and "out" not in given:
            raise ValueError(f"`{name}` needs `out`, the output folder")
    if given.get("jobs", 1) < 1:
        raise ValueError("`jobs` must be at least 1")
    for name in ("only", "plugins"):
        if isinstance(given.get(name), str | os.PathLike):
            given[name] = [given[name]]
    return Request(source, base.absolute(), **given)
