"""What a running block can ask of the run."""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np

from mlflowlang.diagnostics import OptionPath, Problem
from mlflowlang.sdk.events import Bus, Event, Progress
from mlflowlang.sdk.loading import load_registry
from mlflowlang.sdk.registry import Registry
from mlflowlang.tables.files import find_files
from mlflowlang.tables.options import Reading
from mlflowlang.tables.reading import Loaded, file_digest, read_files

T = TypeVar("T")
R = TypeVar("R")
_SECONDS_BETWEEN_PROGRESS = 0.1
_FEWEST_OPERATIONS_FOR_THREADS = 2_000_000


class NeedsMainProcess(BaseException):
    """A block on a worker needs what only the run's own process has, so it is run again there."""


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
    supplied: Mapping[str, Any] = field(default_factory=dict)
    digests: bool = False
    """Whether files are hashed as they are read."""
    base: Path = Path()
    """The folder of the main workflow."""
    threads: int = field(default_factory=usable_cores)
    workers: Workers | None = None
    files: dict[tuple[Path, str], Loaded] = field(default_factory=dict)
    interrupted: bool = False
    current: "Context | None" = None
    """The context of the block that Ctrl-C would stop. A fold inside it does not count."""
    watched: bool = False
    """Whether there is a subscriber that might ask for a stop."""
    away: bool = False
    """Whether this is a worker."""


@dataclass
class Effects:
    """What a block, or any work inside it, has done besides computing its result."""

    unrepeatable: str | None = None
    """Why another run might give another result, which keeps this one out of the cache."""


class Context:
    """Given to `Block.run`. Learners and operators get it from `mlw.current_context()`."""

    def __init__(self, host: Host, name: str | None, seed: int, inner: bool = False) -> None:
        self._host = host
        self.effects = Effects()
        self.base = Path()
        """The folder that the workflow's paths are relative to."""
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
        return self._host.registry

    @property
    def listening(self) -> bool:
        """Whether anyone would hear an event. Test it before making one in a loop."""
        return not self.inner and bool(self._host.bus.subscribers)

    @property
    def stopping(self) -> bool:
        """Whether a subscriber, or Ctrl-C, asks the block to return its best result now."""
        if self.inner:
            return False
        if self._host.away and self._host.watched:
            # From here, the subscriber's answer would not arrive at the same step on every run.
            raise NeedsMainProcess
        self.can_stop = True
        return self.stop_asked or self._host.interrupted

    def emit(self, event: Event) -> None:
        if self.listening:
            object.__setattr__(event, "block", self.name)
            self.stop_asked |= self._host.bus.emit(event)

    def announce(self, event: Event) -> None:
        """As `emit`, but from inner work too."""
        self._host.bus.emit(event)

    def progress(self, done: int, total: int | None, unit: str, note: str = "") -> None:
        """Say how far the work is, as in `progress(3, 10, "folds")`. Cheap to call often."""
        if self.listening and (now := time.monotonic()) >= self._next_progress:
            self._next_progress = now + _SECONDS_BETWEEN_PROGRESS
            self.emit(Progress(done, total, unit, note))

    def step(
        self,
        done: int,
        total: int | None,
        unit: str,
        note: str = "",
        *,
        state: Callable[[], Any] | None = None,
        last: bool = False,
    ) -> bool:
        """End one step of a long loop, and learn whether to leave it.

        It shows progress, and makes a checkpoint of `state`. It is true after the `last` step or
        step `total`, and when the block is asked to stop.
        """
        self.progress(done, total, unit, note)
        # Asked before the checkpoint, so that a Ctrl-C in between cannot stop it unsaved.
        is_over = last or done == total or self.stopping
        if state:
            self.checkpoint(state)
        return is_over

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
        if self._host.away:
            raise NeedsMainProcess
        self.effects.unrepeatable = f'it reads "{written}" while running'
        return self.base / written

    def file_name(self, written: str) -> str:
        """A path as the main workflow would write it, so that imports agree on a file's name."""
        is_own = self.base == self._host.base or os.path.isabs(written)
        folder = "" if is_own else os.path.relpath(self.base, self._host.base)
        return os.path.normpath(os.path.join(folder, written))

    def read_table(
        self, written: str | Sequence[str], reading: Reading, file_column: str | None = None
    ) -> Loaded:
        """Read and type a file, or all that some paths or patterns name, once for the run."""
        host, paths = self._host, [written] if isinstance(written, str) else list(written)
        self.effects.unrepeatable = f'it reads "{paths[0]}" while running'
        wanted = repr(([(self.base / path).resolve() for path in paths], reading, file_column))
        for (_, how), loaded in host.files.items():
            if how == wanted:
                return loaded
        if host.away:
            raise NeedsMainProcess
        files = find_files(self.base, paths)
        loaded = read_files(files, reading, self.registry.readers(), file_column)
        for file in files:
            digest = file_digest(file.path) if host.digests else None
            host.files[file.path.resolve(), wanted] = replace(loaded, digest=digest)
        return loaded

    def files_read(self) -> set[Path]:
        """The data files of the run, which a block must not write over."""
        return {path for path, _ in self._host.files}

    def supplied_rows(self) -> Any:
        """What the embedder gave in `data` under this block's name, or None."""
        host = self._host
        if host.away and not host.files and not host.supplied:
            raise NeedsMainProcess
        if (rows := host.supplied.get(self.base_name or "")) is not None:
            self.effects.unrepeatable = "it reads `data` while running"
        return rows

    @property
    def workers(self) -> int:
        """How many items of `map` can run at once."""
        return self._host.workers.count if self._host.workers and not self.inner else 1

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Do independent pieces of inner work, giving the results in order.

        They may run in other processes. So `function` is a module-level function or a `partial`
        of one, takes its randomness from its item, and changes nothing outside itself.
        """
        items = list(items)
        if self._host.workers and self.workers > 1 and len(items) > 1:
            return self._host.workers.map(self, function, items)
        return self.map_here(function, items)

    def map_here(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        for item in items:
            with self.quietly():
                result = function(item)
            yield result

    def threads_for(self, operations: float) -> int:
        """How many threads repay their start, for a job of about so many simple operations."""
        return self.threads if operations >= _FEWEST_OPERATIONS_FOR_THREADS else 1

    def in_threads(
        self, function: Callable[[T], R], items: Iterable[T], operations: float = math.inf
    ) -> list[R]:
        """Run kernels, or other inner work that releases the GIL, on as many cores as pay."""
        items = list(items)
        threads = min(self.threads_for(operations), len(items))

        def work(item: T) -> R:
            with self.quietly() as inner:
                inner.threads = max(1, self.threads // max(1, threads))
                return function(item)

        if threads <= 1:
            with self.quietly():
                return list(map(function, items))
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
            self.checkpoints.save(state, force=self._host.interrupted)

    @contextmanager
    def quietly(self) -> Iterator["Context"]:
        """Mark what runs inside as inner work."""
        inner = Context(self._host, self.name, self.seed, inner=True)
        inner.threads, inner.effects, inner.base = self.threads, self.effects, self.base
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
