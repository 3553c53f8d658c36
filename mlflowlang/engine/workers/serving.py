"""The worker's side. It gets values ready made, so it reads none of the workflow's files."""

import dataclasses
import pickle
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from mlflowlang.checking.instance import Instance
from mlflowlang.diagnostics import Diagnostic
from mlflowlang.engine.request import Request
from mlflowlang.engine.session import Session
from mlflowlang.engine.workers import serialization
from mlflowlang.engine.workers.serialization import Key
from mlflowlang.sdk.blocks import Outcome
from mlflowlang.sdk.context import Context, NeedsMainProcess, current_context
from mlflowlang.sdk.events import Event
from mlflowlang.sdk.loading import version

_RUNS_KEPT = 3
_runs: dict[str, dict[int, "_Worker"]] = {}
"""By run and thread. A Dask worker outlives runs, and may serve several at once."""
_serving: ContextVar["_Worker"] = ContextVar("serving")


class Setup(NamedTuple):
    request: Request
    plugin_files: Mapping[str, bytes]
    version: str
    threads: int
    watched: bool


class Reply(NamedTuple):
    value: Any
    events: list[Event]
    warnings: list[Diagnostic]
    unrepeatable: str | None


class Paused(BaseException):
    """A block's turn is over. It is no `Exception`, so that no plugin catches it."""


def serve(run: str, setup: Any, shared: dict[Key, Any], task: bytes) -> bytes | str | None:
    """A packed `Reply`; or None if the work must be done at home; or why it failed here."""
    try:
        workers = _runs.setdefault(run, {})
        for old in list(_runs)[:-_RUNS_KEPT]:
            forget(old)
        thread = threading.get_ident()
        if thread not in workers:
            workers[thread] = _Worker(pickle.loads(_content(setup)))
        _serving.set(workers[thread])
        return workers[thread].serve(shared, task)
    except (NeedsMainProcess, Exception) as error:
        return fault(error)


def fault(error: BaseException) -> str | None:
    return None if isinstance(error, NeedsMainProcess) else f"{type(error).__name__}: {error}"


def forget(run: str) -> None:
    _runs.pop(run, None)


def map_items(name: str | None, seed: int, function: Callable[[Any], Any], items: Any) -> list[Any]:
    context = Context(_serving.get().session.host, name, seed)
    context.effects = current_context().effects
    return list(context.map(function, items))


def take_turn(node: Instance, state: Any, seconds: float, listening: bool) -> Outcome | Paused:
    """Run a block until it ends, or has a checkpoint after `seconds`.

    Between turns the parent delivers events, saves the state and hears Ctrl-C, so the two need
    no other channel, and a dead worker loses one turn.
    """
    worker = _serving.get()
    worker.listen(listening)
    try:
        return worker.session.runner.run(node, checkpoint=_Turn(state, seconds))
    except Paused as paused:
        return paused


class _Turn:
    def __init__(self, state: Any, seconds: float) -> None:
        self.state = state
        self.seconds = seconds
        self.ends: float | None = None

    def load(self) -> Any:
        return self.state

    def save(self, state: Callable[[], Any], force: bool) -> None:
        self.ends = self.ends or time.monotonic() + self.seconds
        if time.monotonic() >= self.ends:
            raise Paused(state())


class _Worker:
    def __init__(self, setup: Setup) -> None:
        if setup.version != version():
            raise RuntimeError(f"it has mlflowlang {version()}, not {setup.version}")
        self._folder = tempfile.TemporaryDirectory(prefix="mlw-")
        plugins = [self._local(plugin, setup.plugin_files) for plugin in setup.request.plugins]
        self.session = Session(dataclasses.replace(setup.request, plugins=plugins))
        self.session.runner.complete = True
        host = self.session.host
        host.threads, host.watched, host.away = setup.threads, setup.watched, True
        self._events: list[Event] = []
        self._shared: dict[Key, Any] = {}
        self._opened = serialization.own_objects(self.session)

    def listen(self, listening: bool) -> None:
        self.session.host.bus.subscribers = [("the parent", self._events.append)] * listening

    def serve(self, shared: dict[Key, Any], task: bytes) -> bytes:
        context = Context(self.session.host, None, 0)
        self._shared = shared
        self._events.clear()
        self.listen(False)
        with self.session.active(), context.entered():
            for key in shared:
                self._open(key)
            function, arguments = serialization.unpack(task, self._open)
            value = function(*arguments)
            warnings = [d for d in self.session.diagnostics.sorted() if d.severity == "warning"]
            keys = {id(found): key for key, found in self._opened.items()}
            reply = Reply(value, self._events, warnings, context.effects.unrepeatable)
            return serialization.pack(reply, lambda found: keys.get(id(found)))

    def _open(self, key: Key) -> Any:
        if key not in self._opened:
            found = self._opened[key] = serialization.unpack(
                _content(self._shared[key]), self._open
            )
            if key[0] == serialization.FILES:
                self.session.host.files, self.session.host.supplied = found
        return self._opened[key]

    def _local(self, plugin: Any, files: Mapping[str, bytes]) -> Any:
        """A plugin file, copied if this machine does not have the same one at the same path."""
        if not isinstance(plugin, str):
            return plugin
        path = Path(plugin)
        if not (path.is_file() and path.read_bytes() == files[plugin]):
            path = Path(tempfile.mkdtemp(dir=self._folder.name), path.name)
            path.write_bytes(files[plugin])
        return path


def _content(shared: bytes | Path) -> bytes:
    return shared.read_bytes() if isinstance(shared, Path) else shared
