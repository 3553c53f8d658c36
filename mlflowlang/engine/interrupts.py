"""Ctrl-C."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from mlflowlang.sdk.context import Host


@contextmanager
def stopping_gently(host: Host) -> Iterator[None]:
    """The first Ctrl-C lets a block that can stop end its step and give its best so far.

    A host program's own handler is left alone.
    """

    def interrupt(number: int, frame: FrameType | None) -> None:
        is_gentle = not host.interrupted and host.current is not None and host.current.can_stop
        host.interrupted = True
        if not is_gentle:
            raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
