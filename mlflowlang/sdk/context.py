"""What a running block can ask of the run."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np

from mlflowlang.diagnostics import OptionPath, Problem
from mlflowlang.sdk.events import Bus, Event, Progress
from mlflowlang.sdk.loading import load_registry
from mlflowlang.sdk.registry import Registry
from mlflowlang.tables.options import Reading
from mlflowlang.tables.reading import Loaded, read_file

T = TypeVar("T")
R = TypeVar("R")
_SECONDS_BETWEEN_PROGRESS = 0.1


class StaysHome(BaseException):
    """Work that began on a worker has to be done by the run's own process."""


class Workers(Protocol):
    """The seam for running independent work elsewhere."""

    count: int

    def map(
        self, context: "Context", function: Callable[[T], R], items: list[T]
    ) -> Iterator[R]: ...


class Checkpoint(Protocol):
    def load(self) -> Any: ...

    def save(self, state: Callable[[], Any], force: bool) -> None: ...


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass
class Host:
    """What the blocks of one run share."""

    registry: Registry
    bus: Bus
    base: Path = Path()
    supplied: Mapping[str, Any] = field(default_factory=dict)
    threads: int = field(default_factory=usable_cores)
    workers: Workers | None = None
    digests: bool = False
    """Whether files are hashed as they are read."""
    files: dict[tuple[Path, str], Loaded] = field(default_factory=dict)
    interrupted: bool = False
    current: "Context | None" = None
    """The running block, inner work aside."""
    unrepeatable: list[str] = field(default_factory=list)
    """What has happened that no key covers. A block during which it grows is not cached."""
    watched: bool = False
    """Whether there is a subscriber that might ask for a stop."""
    away: bool = False
    """Whether this is a worker."""


class Context:
    """Given to `Block.run`. Learners and operators get it from `mlw.current_context()`."""

    def __init__(self, host: Host, name: str | None, seed: int, inner: bool = False) -> None:
        self.host = host
        self.name = name
        self.seed = seed
        self.inner = inner
        """Whether this is a small part of another block's work, such as a fold or one fitness
        call. Its events, notes and warnings are then dropped, so they need not be prepared."""
        self.named = False
        """Whether this is a block of the file itself, not a variant or an unnamed block."""
        self.label = "this block"
        """What messages call the block."""
        self.base_name = name
        """The name of the block, or of the one that this is a variant of."""
        self.threads = host.threads
        self.notes: list[str] = []
        self.warnings: list[Problem] = []
        self.errors: list[Problem] = []
        self.checkpoints: Checkpoint | None = None
        self.stop_asked = False
        self.can_stop = False
        self._next_progress = 0.0

    @cached_property
    def rng(self) -> np.random.Generator:
        """The block's only source of randomness."""
        return np.random.default_rng(self.seed)

    @property
    def registry(self) -> Registry:
        return self.host.registry

    @property
    def listening(self) -> bool:
        """Whether anyone would hear an event. Test it before making one in a loop."""
        return not self.inner and bool(self.host.bus.subscribers)

    @property
    def stopping(self) -> bool:
        """Whether a subscriber, or Ctrl-C, asks the block to return its best result now."""
        if self.inner:
            return False
        if self.host.away and self.host.watched:
            # From here, the subscriber's answer would not arrive at the same step on every run.
            raise StaysHome
        self.can_stop = True
        return self.stop_asked or self.host.interrupted

    def emit(self, event: Event) -> None:
        if self.listening:
            object.__setattr__(event, "block", self.name)
            self.stop_asked |= self.host.bus.emit(event)

    def progress(self, done: int, total: int | None, unit: str, note: str = "") -> None:
        """Say how far the work is, as in `progress(3, 10, "folds")`. Cheap to call often."""
        if self.listening and (now := time.monotonic()) >= self._next_progress:
            self._next_progress = now + _SECONDS_BETWEEN_PROGRESS
            self.emit(Progress(done, total, unit, note))

    def note(self, text: str) -> None:
        """Add a line to the block's summary, such as a choice that it made."""
        self.notes.append(text)

    def warn(self, message: str, hint: str | None = None, *, at: str | OptionPath = ()) -> None:
        self.warnings.append(Problem(message, hint, at=at))

    def fail(self, problem: Problem) -> None:
        """Report that a part failed. The block goes on to its result, and the run exits with 3."""
        self.errors.append(problem)

    def path(self, written: str) -> Path:
        """A path as written in the workflow, which is relative to its file."""
        if self.host.away:
            raise StaysHome
        self.host.unrepeatable.append(f'it reads "{written}" while running')
        return self.host.base / written

    def read_table(self, written: str, reading: Reading) -> Loaded:
        """Read and type a file, once for the run."""
        host = self.host
        host.unrepeatable.append(f'it reads "{written}" while running')
        key = ((host.base / written).resolve(), repr(reading))
        if key not in host.files:
            readers = self.registry.readers()
            host.files[key] = read_file(self.path(written), reading, readers, digest=host.digests)
        return host.files[key]

    def supplied_rows(self) -> Any:
        """What the embedder gave in `data` under this block's name, or None."""
        if self.host.away and not self.host.files and not self.host.supplied:
            raise StaysHome
        rows = self.host.supplied.get(self.base_name or "")
        self.host.unrepeatable += [] if rows is None else ["it reads `data` while running"]
        return rows

    @property
    def workers(self) -> int:
        """How many items of `map` can run at once."""
        return self.host.workers.count if self.host.workers and not self.inner else 1

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Do independent pieces of inner work, giving the results in order.

        They may run in other processes. So `function` is a module-level function or a `partial`
        of one, takes its randomness from its item, and changes nothing outside itself.
        """
        items = list(items)
        if self.host.workers and self.workers > 1 and len(items) > 1:
            return self.host.workers.map(self, function, items)
        return self.map_here(function, items)

    def map_here(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        for item in items:
            with self.quietly():
                result = function(item)
            yield result

    def in_threads(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Run kernels, or other inner work that releases the GIL, on this block's cores."""
        items = list(items)
        threads = min(self.threads, len(items))

        def work(item: T) -> R:
            with self.quietly() as inner:
                inner.threads = max(1, self.threads // max(1, threads))
                return function(item)

        if threads <= 1:
            return [work(item) for item in items]
        pool = ThreadPoolExecutor(threads)
        try:
            futures = [pool.submit(copy_context().run, work, item) for item in items]
            return [future.result() for future in futures]
        finally:
            pool.shutdown(cancel_futures=True)

    def resumed(self) -> Any:
        """The state last given to `checkpoint` by the run that this one resumes, or None."""
        return self.checkpoints.load() if self.checkpoints else None

    def checkpoint(self, state: Callable[[], Any]) -> None:
        """Call after each step, before testing `stopping`; `state` is called every few seconds.

        It returns all that is needed to continue exactly: plain data, arrays and generators.
        """
        if self.checkpoints:
            self.checkpoints.save(state, force=self.host.interrupted)

    @contextmanager
    def quietly(self) -> Iterator["Context"]:
        """Mark what runs inside as inner work."""
        inner = Context(self.host, self.name, self.seed, inner=True)
        inner.threads = self.threads
        with inner.entered():
            yield inner

    @contextmanager
    def entered(self) -> Iterator[None]:
        token = running.set(self)
        try:
            yield
        finally:
            running.reset(token)


running: ContextVar[Context | None] = ContextVar("running", default=None)


def current_context() -> Context:
    """The context of the running block. Outside a run, one that nobody listens to."""
    return running.get() or Context(Host(load_registry(), Bus(lambda problem: None)), None, 0)
