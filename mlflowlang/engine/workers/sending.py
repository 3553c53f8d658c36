"""The parent's side: it packs work for the workers, and takes in what they send back.

Whatever a worker cannot do is done here instead. So errors are raised in this process, exactly
as in a run without workers.
"""

import os
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

from mlflowlang.checking.node import Node
from mlflowlang.checking.plan import Plan
from mlflowlang.diagnostics import Problem
from mlflowlang.engine.request import Request
from mlflowlang.engine.workers import executors, parcels, serving
from mlflowlang.engine.workers.parcels import Key
from mlflowlang.expressions.formula import Formula
from mlflowlang.sdk.context import Context, Host, StaysHome
from mlflowlang.sdk.loading import version
from mlflowlang.sdk.registry import BLOCK
from mlflowlang.syntax import nodes
from mlflowlang.tables.table import Table

T = TypeVar("T")
R = TypeVar("R")
_CHUNKS_PER_WORKER = 8
_LARGEST_REPEATED = 100_000
"""A function of more bytes than this is sent once, not with every task."""


class Refused(Exception):
    """The work must be done here. It carries the worker's fault, if there was one."""


@contextmanager
def connected(request: Request, plan: Plan, host: Host) -> Iterator["Sender"]:
    run = uuid.uuid4().hex
    with (
        executors.dask_cluster(request.scheduler, run)
        if request.scheduler
        else executors.process_pool(request.jobs)
    ) as cluster:
        host.workers = sender = Sender(cluster, run, request, plan, host)
        try:
            yield sender
        finally:
            host.workers = None


class Sender:
    def __init__(
        self, cluster: executors.Cluster, run: str, request: Request, plan: Plan, host: Host
    ) -> None:
        self.cluster = cluster
        self.count = cluster.size
        self.run = run
        self.request = request
        self.plan = plan
        self.host = host
        self._objects: dict[Key, Any] = {(parcels.PLAN, ""): plan}
        self._shared: dict[Key, tuple[Any, set[Key]]] = {}
        """Each parcel's handle, and the keys that it refers to."""

    def map(self, context: Context, function: Callable[[T], R], items: list[T]) -> Iterator[R]:
        size = max(1, len(items) // (_CHUNKS_PER_WORKER * self.count))
        chunks = [items[start : start + size] for start in range(0, len(items), size)]
        futures = [
            self.submit(
                serving.map_items, context.name, context.seed, function, chunk, once=function
            )
            for chunk in chunks
        ]
        try:
            for chunk, future in zip(chunks, futures, strict=True):
                try:
                    results = self.receive(future)
                except Refused as refusal:
                    yield from context.map_here(function, chunk)
                    self.warn(refusal)
                else:
                    yield from results
        finally:
            for future in futures:
                future.cancel()

    def submit(
        self, function: Callable[..., Any], *arguments: Any, once: Any = None
    ) -> Future[Any]:
        """`once` is an argument that the next tasks have too."""
        try:
            needs: set[Key] = set()
            task = self._pack((function, arguments), needs)
            if len(task) > _LARGEST_REPEATED and once is not None:
                self._share((parcels.OTHER, str(id(once))), once)
                task = self._pack((function, arguments), needs)
            shared = self._handles(needs)
            return self.cluster.executor.submit(serving.serve, self.run, self._setup, shared, task)
        except (StaysHome, Exception) as error:
            refused: Future[Any] = Future()
            refused.set_result(serving.fault(error))
            return refused

    def receive(self, future: Future[Any]) -> Any:
        """The task's value, once its events and warnings are delivered. May raise `Refused`."""
        try:
            content = future.result()
        except self.cluster.deaths as error:
            hint = "it may have run out of memory; try fewer workers"
            raise Problem("a worker process died", hint) from error
        except Exception as error:
            content = serving.fault(error)
        if not isinstance(content, bytes):
            raise Refused(content)
        reply: serving.Reply = parcels.unpack(content, self._objects.__getitem__)
        for event in reply.events:
            self.host.bus.emit(event)
        self.plan.adopt(reply.warnings)
        self.host.unrepeatable += reply.unrepeatable
        return reply.value

    def warn(self, refusal: Refused) -> None:
        """Call it when refused work has succeeded here, so that the fault lay with the worker."""
        if fault := refusal.args[0]:
            message = f"some work could not run on the workers, so it ran here: {fault}"
            self.plan.report(Problem(message), "warning")

    @cached_property
    def _setup(self) -> Any:
        request = self.request
        plugins = [
            str(Path(given).resolve()) if isinstance(given, str | os.PathLike) else given
            for given in request.plugins
        ]
        files = {given: Path(given).read_bytes() for given in plugins if isinstance(given, str)}
        there = Request(
            request.source,
            request.base,
            seed=request.seed,
            functions=request.functions,
            plugins=plugins,
            max_memory=request.max_memory,
        )
        setup = serving.Setup(there, files, version(), self.cluster.threads, self.host.watched)
        return self.cluster.share(cloudpickle.dumps(setup))

    def _pack(self, value: Any, needs: set[Key]) -> bytes:
        def key_of(found: Any) -> Key | None:
            key = None
            if isinstance(found, Node) and found.is_ready() and not found.block.is_repeatable():
                raise StaysHome
            if isinstance(found, Formula):
                needs.update(self._used_by(found))
            elif found is value:
                return None
            elif isinstance(found, Table):
                key = self._share((parcels.TABLE, str(id(found))), found)
            elif isinstance(found, Node) and found.named:
                key = self._named(found.title)
            elif callable(found) and (parcels.OTHER, str(id(found))) in self._shared:
                key = (parcels.OTHER, str(id(found)))
            needs.update([key] if key else [])
            return key

        return parcels.pack(value, key_of)

    def _used_by(self, formula: Formula) -> Iterator[Key]:
        plan = self.plan
        for name in (formula.uses - formula.local_names) & plan.values.keys():
            yield self._named(name)
        for called in {n.callee.name for n in formula.node.walk() if isinstance(n, nodes.Call)}:
            base = plan.values.get(called)
            block = (
                base.block_class if isinstance(base, Node) else plan.registry.find(BLOCK, called)
            )
            if block and block.eager:
                # A variant of a dataset starts again from what was read.
                yield self._share((parcels.FILES, ""), (self.host.files, self.host.supplied))

    def _named(self, name: str) -> Key:
        value = self.plan.values[name]
        is_computed = isinstance(value, Node) and value.computed is not None
        return self._share((parcels.VALUE, f"{name} {is_computed}"), value)

    def _share(self, key: Key, value: Any) -> Key:
        if key not in self._objects:
            self._objects[key] = value
            needs: set[Key] = set()
            try:
                self._shared[key] = self.cluster.share(self._pack(value, needs)), needs
            except BaseException:
                del self._objects[key]
                raise
        return key

    def _handles(self, needs: set[Key]) -> dict[Key, Any]:
        handles, pending = {}, list(needs)
        while pending:
            if (key := pending.pop()) not in handles:
                handles[key], further = self._shared[key]
                pending += further
        return handles
