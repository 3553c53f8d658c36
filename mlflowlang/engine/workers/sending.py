"""The parent's side: it packs work for the workers, and takes in what they send back.

Whatever a worker cannot do is done here instead. So errors are raised in this process, exactly
as in a run without workers.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

from mlflowlang.checking.evaluation import Cell
from mlflowlang.checking.instance import Environment, Instance
from mlflowlang.diagnostics import Problem, Source
from mlflowlang.engine.request import Request
from mlflowlang.engine.session import Session
from mlflowlang.engine.workers import executors, serialization, serving
from mlflowlang.engine.workers.serialization import FILES, OTHER, TABLE, VALUE, Key
from mlflowlang.expressions.terms import Construct
from mlflowlang.sdk.context import Context, NeedsMainProcess, running
from mlflowlang.sdk.loading import version
from mlflowlang.tables.table import Table

T = TypeVar("T")
R = TypeVar("R")
_CHUNKS_PER_WORKER = 8
_LARGEST_REPEATED = 100_000
"""A function of more bytes than this is sent once, not with every task."""


class Refused(Exception):
    """The work must be done here. It carries the worker's fault, if there was one."""


@contextmanager
def connected(session: Session) -> Iterator["Sender"]:
    request, host, run = session.request, session.host, session.host.bus.run_id
    with (
        executors.dask_cluster(request.scheduler, run)
        if request.scheduler
        else executors.process_pool(request.jobs)
    ) as cluster:
        host.workers = sender = Sender(cluster, run, session)
        try:
            yield sender
        finally:
            host.workers = None


class Sender:
    def __init__(self, cluster: executors.Cluster, run: str, session: Session) -> None:
        self.cluster = cluster
        self.count = cluster.size
        self.run = run
        self.session = session
        self.host = session.host
        self._objects = serialization.own_objects(session)
        self._shared: dict[Key, tuple[Any, set[Key]]] = {}
        """Each shared value's handle, and the keys that it refers to."""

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
                self._share((OTHER, str(id(once))), once)
                task = self._pack((function, arguments), needs)
            shared = self._handles(needs)
            return self.cluster.executor.submit(serving.serve, self.run, self._setup, shared, task)
        except (NeedsMainProcess, Exception) as error:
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
        reply: serving.Reply = serialization.unpack(content, self._objects.__getitem__)
        for event in reply.events:
            self.host.bus.emit(event)
        for warning in reply.warnings:
            self.session.diagnostics.add(warning)
        if reply.unrepeatable and (context := running.get()):
            context.effects.unrepeatable = reply.unrepeatable
        return reply.value

    def warn(self, refusal: Refused) -> None:
        """Call it when refused work has succeeded here, so that the fault lay with the worker."""
        if fault := refusal.args[0]:
            message = f"some work could not run on the workers, so it ran here: {fault}"
            self.session.diagnostics.warn(Problem(message))

    @cached_property
    def _setup(self) -> Any:
        request = self.session.request
        plugins = [
            str(Path(given).resolve()) if isinstance(given, str | os.PathLike) else given
            for given in request.plugins
        ]
        files = {given: Path(given).read_bytes() for given in plugins if isinstance(given, str)}
        there = Request(
            Source(""),
            request.base,
            seed=request.seed,
            functions=request.functions,
            plugins=plugins,
            max_memory=request.max_memory,
        )
        setup = serving.Setup(there, files, version(), self.cluster.threads, self.host.watched)
        return self.cluster.share(cloudpickle.dumps(setup))

    def _pack(self, value: Any, needs: set[Key]) -> bytes:
        own = {id(found): key for key, found in serialization.own_objects(self.session).items()}

        def key_of(found: Any) -> Key | None:
            key = None
            if isinstance(found, Instance) and found.is_ready() and not found.block.is_repeatable():
                raise NeedsMainProcess
            if (
                isinstance(found, Construct)
                and found.provider
                and self._reads_files(found.provider)
            ):
                # A variant of a dataset starts again from what was read.
                needs.add(self._share((FILES, ""), (self.host.files, self.host.supplied)))
            if found is value or id(found) in own:
                return own.get(id(found))
            if isinstance(found, Table | Source | Environment):
                key = self._share((TABLE, str(id(found))), found)
            elif isinstance(found, Instance) and found.named:
                key = self._share((VALUE, f"{id(found)} {bool(found.outcome)}"), found)
            elif (
                isinstance(found, Cell) and found.is_known and not isinstance(found.known, Instance)
            ):
                key = self._share((VALUE, str(id(found))), found)
            elif callable(found) and (OTHER, str(id(found))) in self._shared:
                key = (OTHER, str(id(found)))
            needs.update([key] if key else [])
            return key

        return serialization.pack(value, key_of)

    def _reads_files(self, provider: tuple[str, str]) -> bool:
        claims = self.session.registry.claims.get(provider)
        return bool(claims and claims[0].item.eager)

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
