"""One run: check the workflow, then compute its statements in dependency order."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from mlflowlang.checking.node import Node
from mlflowlang.checking.plan import Plan
from mlflowlang.diagnostics import Problem, Unavailable, suggest
from mlflowlang.engine.computing import Computer
from mlflowlang.engine.expectations import evaluate_expectation
from mlflowlang.engine.output import OutputFolder
from mlflowlang.engine.params import given_params
from mlflowlang.engine.request import Request
from mlflowlang.engine.run import Run, Status
from mlflowlang.limits import default_memory, memory_limit
from mlflowlang.sdk.context import Host, running
from mlflowlang.sdk.events import Bus, RunFinished, RunStarted, Subscriber
from mlflowlang.sdk.loading import load_registry
from mlflowlang.syntax.parser import parse_workflow


class Session:
    """Making one parses the source, and raises a `Problem` if that is impossible."""

    def __init__(self, request: Request) -> None:
        self.request = request
        workflow = parse_workflow(request.source.text)
        registry = load_registry(request.plugins, request.functions)
        bus = Bus(lambda problem: self.plan.report(problem, "warning"))
        self.host = Host(registry, bus, request.base, request.data)
        self.computer = Computer(self.host, complete=request.out is not None)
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
            plan.report(warning, "warning")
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

    def execute(self, subscribers: Sequence[tuple[str, Subscriber]] = ()) -> Run:
        started = time.perf_counter()
        run = Run(self.request, self)
        self.check()
        if self.plan.has_errors:
            return run.ended(Status.INVALID)
        bus = self.host.bus
        for plugin in self.plan.registry.plugins:
            if plugin.listener:
                bus.subscribe(f"the listener of plugin `{plugin.name}`", plugin.listener)
        for label, subscriber in subscribers:
            bus.subscribe(label, subscriber)
        try:
            with self.active(), OutputFolder.opened(self.request, self.host) as folder:
                bus.emit(RunStarted(self.request.source.file, self.request.seed))
                run.ended(self._work(run))
                run.seconds = time.perf_counter() - started
                bus.emit(RunFinished(run.ok, run.seconds))
                if folder:
                    folder.publish(run)
        except Problem as problem:
            self.plan.report(problem)
            run.ended(Status.FAILED if run.names else Status.INVALID)
        return run

    def _work(self, run: Run) -> Status:
        plan, wanted = self.plan, self._wanted()
        self.computer.announce_prepared()
        for name in plan.order():
            if name in wanted:
                self._compute(name)
        run.names = [name for name in plan.statements if name in wanted]
        for number, expectation in enumerate(plan.workflow.expectations):
            needs = plan.references.get(f"expect {number}", set())
            if not self.request.only or (needs and needs <= wanted):
                run.expectations.append(evaluate_expectation(plan, expectation))
        if plan.has_errors:
            return Status.FAILED
        is_met = all(e.passed for e in run.expectations) and not any(s.unmet for s in run.sections)
        return Status.DONE if is_met else Status.UNMET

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


def execute(request: Request, subscribers: Sequence[tuple[str, Subscriber]] = ()) -> Run:
    """Whatever goes wrong is in the run's status and diagnostics."""
    try:
        session = Session(request)
    except Problem as problem:
        return Run.refused(request, problem)
    return session.execute(subscribers)


def check(request: Request) -> Run:
    try:
        session = Session(request)
    except Problem as problem:
        return Run.refused(request, problem)
    session.check()
    return Run(request, session).ended(Status.INVALID if session.plan.has_errors else Status.DONE)
