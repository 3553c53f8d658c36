"""One run: check the workflow, then compute its statements in dependency order."""

import dataclasses
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mlflowlang.checking.node import Node
from mlflowlang.checking.plan import Plan
from mlflowlang.diagnostics import Problem, Unavailable, refuse_after_fork, suggest
from mlflowlang.engine.cache import Cache, default_folder
from mlflowlang.engine.checkpoints import Checkpoints
from mlflowlang.engine.computing import Computer
from mlflowlang.engine.expectations import evaluate_expectation
from mlflowlang.engine.interrupts import stopping_gently
from mlflowlang.engine.keys import Keys
from mlflowlang.engine.output import OutputFolder
from mlflowlang.engine.params import given_params
from mlflowlang.engine.request import Request
from mlflowlang.engine.run import Run, Status
from mlflowlang.limits import default_memory, memory_limit
from mlflowlang.sdk.context import Host, running
from mlflowlang.sdk.events import Bus, RunFinished, RunStarted, Subscriber
from mlflowlang.sdk.loading import load_registry
from mlflowlang.syntax.parser import parse_workflow

if TYPE_CHECKING:
    from mlflowlang.engine.workers.sending import Sender


class Session:
    """Making one parses the source, and raises a `Problem` if that is impossible."""

    def __init__(self, request: Request) -> None:
        refuse_after_fork("a workflow")
        self.request = request
        workflow = parse_workflow(request.source.text)
        registry = load_registry(request.plugins, request.functions)
        bus = Bus(self._warn)
        self.host = Host(registry, bus, request.base, request.data, digests=bool(request.out))
        self.computer = Computer(self.host, complete=bool(request.out or request.cache))
        self.plan = Plan(
            request.source,
            workflow,
            registry,
            self.computer.compute,
            params=given_params(request, workflow),
            seed=request.seed,
            base=request.base,
            trace=request.explain,
        )
        self.computer.keys = Keys(self.plan)

    @contextmanager
    def active(self) -> Iterator[None]:
        """The settings of this run, for the current thread only."""
        limit = memory_limit.set(self.request.max_memory or default_memory())
        outer = running.set(None)
        try:
            with np.errstate(all="ignore"):
                yield
        finally:
            running.reset(outer)
            memory_limit.reset(limit)

    def check(self) -> None:
        plan = self.plan
        for warning in plan.registry.warnings:
            name = plan.registry.contested.get(warning)
            span = plan.workflow.first_use(name) if name else None
            plan.report(Problem(warning.message, warning.hint, span=span), "warning")
        tables = [
            name for name, s in plan.statements.items() if s.type and s.type.name == "dataset"
        ]
        for name in self.request.data.keys() - set(tables):
            message = f"`data` gives rows for `{name}`, but the workflow has no such dataset"
            plan.report(Problem(message, suggest(name, tables)))
        for name in set(self.request.only) - plan.statements.keys():
            plan.report(
                Problem(f"--only: nothing is called `{name}`", suggest(name, plan.statements))
            )
        with self.active():
            plan.check()

    def execute(self, watcher: Subscriber | None, display: Subscriber | None) -> Run:
        """`watcher` is the embedder's subscriber, and `display` one that never stops a block."""
        started = time.perf_counter()
        run = Run(self.request, self)
        self.check()
        if self.plan.has_errors:
            return run.ended(Status.INVALID)
        bus = self.host.bus
        self._subscribe(watcher, display)
        try:
            with self.active(), OutputFolder.opened(self.request, self.host) as folder:
                self._open_stores(folder)
                with self._workers() as workers:
                    bus.emit(RunStarted(self.request.source.file, self.request.seed))
                    run.ended(self._work(run, workers))
                run.seconds = time.perf_counter() - started
                bus.emit(RunFinished(run.ok, run.seconds))
                # An interrupted run that has nothing to show leaves the last results in place.
                has_news = len(self.computer.outcomes) > len(self.computer.prepared)
                if folder and (has_news or run.status != Status.INTERRUPTED):
                    folder.publish(run)
                if self.computer.checkpoints and run.status in (Status.DONE, Status.UNMET):
                    self.computer.checkpoints.finish()
        except Problem as problem:
            run.fail(problem)
        return run

    def release(self) -> None:
        """Let go of the tables and results.

        A plan and its blocks refer to each other, so these would otherwise wait for the garbage
        collector, which counts objects and not their size.
        """
        self.plan.forget()
        self.request = dataclasses.replace(self.request, data={})
        self.host.files, self.host.supplied = {}, {}
        computer = self.computer
        computer.outcomes, computer.prepared, computer.checkpoints = {}, [], None
        computer.keys = Keys(self.plan)

    def _warn(self, problem: Problem) -> None:
        self.plan.report(problem, "warning")

    def _subscribe(self, watcher: Subscriber | None, display: Subscriber | None) -> None:
        bus = self.host.bus
        for plugin in self.plan.registry.plugins:
            if plugin.listener:
                bus.subscribe(f"the listener of plugin `{plugin.name}`", plugin.listener)
        if watcher:
            bus.subscribe("`on_event`", watcher)
        self.host.watched = bool(bus.subscribers)
        if display:
            bus.subscribe("the progress display", display)

    def _open_stores(self, folder: OutputFolder | None) -> None:
        request, computer = self.request, self.computer
        if request.cache:
            place = default_folder() if request.cache is True else request.cache
            workflow = str(request.base / Path(request.source.file).name)
            computer.cache = Cache(place, workflow, self.plan.registry, self._warn)
        if folder:
            data = computer.prepared
            computer.checkpoints = Checkpoints(folder.path, request, computer.keys, data)

    def _workers(self) -> "AbstractContextManager[Sender | None]":
        if self.request.jobs == 1 and not self.request.scheduler:
            return nullcontext()
        from mlflowlang.engine.workers.sending import connected

        return connected(self.request, self.plan, self.host)

    def _work(self, run: Run, workers: "Sender | None") -> Status:
        plan, wanted = self.plan, self._wanted()
        self.computer.announce_prepared()
        run.names = [name for name in plan.statements if name in wanted]
        try:
            with stopping_gently(self.host):
                self._compute_all([name for name in plan.order() if name in wanted], workers)
                for number, expectation in enumerate(plan.workflow.expectations):
                    needs = plan.references.get(f"expect {number}", set())
                    is_wanted = not self.request.only or (needs and needs <= wanted)
                    if is_wanted and not self.host.interrupted:
                        run.expectations.append(evaluate_expectation(plan, expectation))
        except KeyboardInterrupt:
            self.host.interrupted = True
        if self.host.interrupted:
            return Status.INTERRUPTED
        if plan.has_errors:
            return Status.FAILED
        is_met = all(e.passed for e in run.expectations) and not any(s.unmet for s in run.sections)
        return Status.DONE if is_met else Status.UNMET

    def _compute_all(self, names: list[str], workers: "Sender | None") -> None:
        if workers:
            from mlflowlang.engine.workers.blocks import SideBySide

            asked_for = set(self.request.only or names)
            SideBySide(workers, self.computer, self._compute).run(names, asked_for)
            return
        for name in names:
            if not self.host.interrupted:
                self._compute(name)

    def _wanted(self) -> set[str]:
        """`--only` keeps the statements named, and those that they use."""
        wanted = set(self.request.only or self.plan.statements)
        for name in reversed(self.plan.order()):
            if name in wanted:
                wanted |= self.plan.references.get(name, set())
        return wanted

    def _compute(self, name: str) -> None:
        plan, value = self.plan, None
        span = plan.statements[name].name.span
        try:
            value = plan.value(name)
            is_asked_for = name in (self.request.only or [name])
            if isinstance(value, Node) and value.named and is_asked_for:
                value.result()
        except Unavailable:
            if name not in plan.failed and not (isinstance(value, Node) and value.failed):
                message = f"`{name}` was not computed, because something that it needs failed"
                plan.report(Problem(message, span=span), "warning")


def execute(
    request: Request, watcher: Subscriber | None = None, display: Subscriber | None = None
) -> Run:
    """Whatever goes wrong is in the run's status and diagnostics."""
    try:
        session = Session(request)
    except Problem as problem:
        return Run.refused(request, problem)
    return session.execute(watcher, display)


def check(request: Request) -> Run:
    try:
        session = Session(request)
    except Problem as problem:
        return Run.refused(request, problem)
    session.check()
    return Run(request, session).ended(Status.INVALID if session.plan.has_errors else Status.DONE)
