"""One run, from start to end: check the workflow, compute its statements, and save the results."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from mlflowlang.checking.instance import Instance
from mlflowlang.diagnostics import Problem, Unavailable
from mlflowlang.engine.cache import Cache, default_folder
from mlflowlang.engine.checkpoints import Checkpoints
from mlflowlang.engine.expectations import evaluate_expectation
from mlflowlang.engine.interrupts import stopping_gently
from mlflowlang.engine.output import OutputFolder
from mlflowlang.engine.provenance import params_of
from mlflowlang.engine.request import Request
from mlflowlang.engine.run import Run, Status
from mlflowlang.engine.session import Session
from mlflowlang.sdk.events import RunFinished, RunSaved, RunStarted, Subscriber
from mlflowlang.sdk.loading import listeners_of


def check(request: Request) -> Run:
    """Whatever goes wrong is in the run's status and diagnostics."""
    try:
        session = Session(request)
    except Problem as problem:
        return Run.refused(request, problem)
    session.check()
    return Run(request, session).ended(
        Status.INVALID if session.diagnostics.errors else Status.DONE
    )


def execute(
    request: Request, watcher: Subscriber | None = None, display: Subscriber | None = None
) -> Run:
    """`watcher` is the embedder's subscriber, and `display` one that never stops a block."""
    started, run = time.perf_counter(), check(request)
    if run.session is None or not run.ok:
        return run
    session, bus = run.session, run.session.host.bus
    bus.run_id = uuid.uuid4().hex
    if listeners := listeners_of(session.registry, session.diagnostics.warn):
        bus.subscribe("a plugin's listener", listeners)
    if watcher:
        bus.subscribe("`on_event`", watcher)
    session.host.watched = bool(bus.subscribers)
    if display:
        bus.subscribe("the progress display", display)
    try:
        with session.active(), _stores(session) as folder:
            prepared = session.evaluation.blocks()
            bus.emit(RunStarted(request.source.file, request.seed, params_of(session)))
            session.runner.announce(prepared)
            run.ended(_work(run, session))
            run.seconds = time.perf_counter() - started
            bus.emit(RunFinished(run.ok, run.seconds))
            # An interrupted run that has nothing to show leaves the last results in place.
            has_news = len(session.evaluation.blocks()) > len(prepared)
            if folder and (has_news or run.status != Status.INTERRUPTED):
                folder.publish(run, session)
                bus.emit(RunSaved(str(folder.path), run.files))
            if session.runner.checkpoints and run.status in (Status.DONE, Status.UNMET):
                session.runner.checkpoints.finish()
    except Problem as problem:
        run.fail(problem)
    return run


@contextmanager
def _stores(session: Session) -> Iterator[OutputFolder | None]:
    """Opens the output folder, the cache and the checkpoints, as far as the request has them."""
    request, runner = session.request, session.runner
    with OutputFolder.opened(request, session.host) as folder:
        if request.cache:
            place = default_folder() if request.cache is True else request.cache
            workflow = str(request.base / Path(request.source.file).name)
            runner.cache = Cache(place, workflow, session.registry, session.diagnostics.warn)
        if folder:
            runner.checkpoints = Checkpoints(folder.path, request, runner.keys, session.evaluation)
        try:
            yield folder
        finally:
            runner.checkpoints = None


def _work(run: Run, session: Session) -> Status:
    module, host, only = session.module, session.host, session.request.only
    wanted = module.needed_by(only or module.statements)
    run.names = [name for name in module.statements if name in wanted]
    try:
        with _computing(session, [name for name in module.uses if name in wanted]):
            for expectation in module.workflow.expectations:
                needs = module.uses_of(expectation)
                if (not only or (needs and needs <= wanted)) and not host.interrupted:
                    run.expectations.append(evaluate_expectation(session.evaluation, expectation))
    except KeyboardInterrupt:
        host.interrupted = True
    if host.interrupted or session.diagnostics.errors:
        return Status.INTERRUPTED if host.interrupted else Status.FAILED
    is_met = all(e.passed for e in run.expectations) and not any(s.unmet for s in run.sections)
    return Status.DONE if is_met else Status.UNMET


@contextmanager
def _computing(session: Session, names: list[str]) -> Iterator[None]:
    """Computes these statements, and keeps any workers for what follows."""
    request, compute = session.request, partial(_compute, session)
    if request.jobs == 1 and not request.scheduler:
        with stopping_gently(session.host):
            for name in names:
                if not session.host.interrupted:
                    compute(name)
            yield
        return
    from mlflowlang.engine.workers.scheduler import Scheduler
    from mlflowlang.engine.workers.sending import connected

    with connected(session) as sender, stopping_gently(session.host):
        Scheduler(sender, session, compute).run(names, set(request.only or names))
        yield


def _compute(session: Session, name: str) -> None:
    cell, value = session.evaluation.cells[name], None
    try:
        value = cell.value()
        if isinstance(value, Instance) and value.named and name in (session.request.only or [name]):
            value.result()
    except Unavailable:
        if not (cell.failed or (isinstance(value, Instance) and value.failed)):
            message = f"`{name}` was not computed, because something that it needs failed"
            session.diagnostics.warn(Problem(message, span=cell.statement.name.span))
