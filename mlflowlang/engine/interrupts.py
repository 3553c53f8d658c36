"""Ctrl-C."""

import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType
from typing import Any

from mlflowlang.sdk.context import Host


@contextmanager
def stopping_gently(host: Host) -> Iterator[None]:
    """The first Ctrl-C lets a block that can stop end its step and give its best so far."""

    def interrupt(number: int, frame: FrameType | None) -> None:
        is_gentle = not host.interrupted and host.current is not None and host.current.can_stop
        host.interrupted = True
        if not is_gentle:
            raise KeyboardInterrupt

    with _handled_by(interrupt):
        yield


def ignoring_ctrl_c() -> AbstractContextManager[None]:
    return _handled_by(signal.SIG_IGN)


@contextmanager
def _handled_by(handler: Any) -> Iterator[None]:
    """A host program's own handler is left alone."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
