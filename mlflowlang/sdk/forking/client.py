"""The forked process's side: it starts the helper, and sends it objects and calls."""

import itertools
import os
import pickle
import subprocess
import sys
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from multiprocessing import spawn
from multiprocessing.connection import Connection
from operator import attrgetter, methodcaller
from typing import Any

from mlflowlang.diagnostics import after_fork, as_workflow_error
from mlflowlang.sdk.forking.messages import Held, Reply, Request, packed
from mlflowlang.sdk.loading import imported_files

_START = (
    "import sys; sys.path[:] = sys.argv[3:]; from mlflowlang.sdk.forking.helper import serve; "
    "serve(int(sys.argv[1]), int(sys.argv[2]))"
)


def call_method(owner: Any, name: str, arguments: Sequence[Any], named: Mapping[str, Any]) -> Any:
    return _client.call(owner, methodcaller(name, *arguments, **named))


def call_function(function: Any, arguments: Sequence[Any], named: Mapping[str, Any]) -> Any:
    return _client.call(None, lambda nothing: function(*arguments, **named))


class Proxy:
    """Stands for an object that the helper made, such as a model that was loaded after the fork."""

    def __init__(self, held: Held) -> None:
        self._held = held

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._held.kind

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if callable(getattr(self._held.kind, name, None)):
            return partial(self._call, name)
        return _client.call(self, attrgetter(name))

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return Proxy, (self._held,)

    def _call(self, name: str, /, *arguments: Any, **named: Any) -> Any:
        return call_method(self, name, arguments, named)


class _Helper:
    """One helper process, and what it has been sent."""

    def __init__(self) -> None:
        (their_input, writing), (reading, their_output) = os.pipe(), os.pipe()
        self.requests = Connection(writing, readable=False)
        self.replies = Connection(reading, writable=False)
        self.held: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self.released: list[int] = []
        self.files_sent = 0
        pipes = (their_input, their_output)
        command = [spawn.get_executable(), "-c", _START, *map(str, [*pipes, *sys.path])]
        try:
            # In a session of its own, Ctrl-C does not reach it.
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, pass_fds=pipes, start_new_session=True
            )
        finally:
            os.close(their_input)
            os.close(their_output)

    def hold(self, owner: Any, number: int) -> None:
        self.held[owner] = number
        weakref.finalize(owner, self.released.append, number)

    def close(self) -> None:
        self.requests.close()
        self.replies.close()


class _Client:
    def __init__(self) -> None:
        self.helper: _Helper | None = None
        self._numbers = itertools.count(1)
        # One thread does all the talking, so a caller's timeout or Ctrl-C cannot cut a message.
        self._thread = ThreadPoolExecutor(1)

    def call(self, owner: Any, function: Callable[[Any], Any]) -> Any:
        with as_workflow_error():
            reply = self._thread.submit(self._ask, owner, _sendable(function)).result()
        for warning in reply.warnings:
            warnings.warn(warning, stacklevel=4)
        if reply.error:
            raise reply.error
        return reply.result

    def _ask(self, owner: Any, call: bytes) -> Reply:
        try:
            self.helper = self.helper or _Helper()
            return self._exchange(self.helper, owner, call)
        except (EOFError, OSError) as error:
            if self.helper:
                self.helper.close()
                self.helper.process.wait()
            self.helper = None
            message = "the helper that answers for this forked process died, or could not start"
            raise after_fork(message) from error

    def _exchange(self, helper: _Helper, owner: Any, call: bytes) -> Reply:
        number, held, copy = next(self._numbers), 0, None
        if owner is not None and not (held := helper.held.get(owner, 0)):
            held = next(self._numbers)
            copy = owner._held.copy if type(owner) is Proxy else _sendable(owner)
        released = [helper.released.pop() for _ in range(len(helper.released))]
        files = imported_files[helper.files_sent :]
        helper.requests.send(
            Request(number, call, held, copy, released, files, os.getcwd(), sys.path)
        )
        reply: Reply = pickle.loads(helper.replies.recv_bytes())
        # After an error the copy may not have arrived, so it is sent again next time.
        if not reply.error:
            helper.files_sent += len(files)
            if copy is not None:
                helper.hold(owner, held)
        elif copy is not None:
            helper.released.append(held)
        if isinstance(reply.result, Held):
            helper.hold(proxy := Proxy(reply.result), number)
            return reply._replace(result=proxy)
        return reply


def _sendable(value: Any) -> bytes:
    try:
        return packed(value)
    except Exception as error:
        message = "in a forked process a helper answers, and this cannot be sent to it"
        raise after_fork(f"{message}: {error}") from error


def _start_afresh() -> None:
    """A process that is forked from this one needs a helper, and a thread, of its own."""
    global _client
    if _client.helper:
        _client.helper.close()
    _client = _Client()


_client = _Client()
os.register_at_fork(after_in_child=_start_afresh)
