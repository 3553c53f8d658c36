"""Whether polars can work in this process.

A fork copies no threads, and polars never starts its own again. In the child of a process that has
used polars, a sort or a search then waits for ever. This module imports nothing heavy, so that the
package can watch for forks from the moment that it is imported.
"""

import os
import sys
import time
from functools import cache

_THREADS = "/proc/self/task"
_FORKED_WITHOUT_EXEC = 0x40
"""A flag in the ninth field of Linux's /proc/self/stat."""
_SECONDS_TO_NAME_THREADS = 2.0
_polars_came_first = "polars" in sys.modules
_forked_with_polars = False


@cache
def polars_is_stalled() -> bool:
    if not os.path.isdir(_THREADS):
        # There is no telling whether the parent had used polars, or only imported it.
        return _forked_with_polars
    is_suspect = _forked_with_polars or (_polars_came_first and _is_forked())
    return is_suspect and not _polars_has_threads()


def _note_fork() -> None:
    global _forked_with_polars
    _forked_with_polars = "polars" in sys.modules
    polars_is_stalled.cache_clear()


def _is_forked() -> bool:
    with open("/proc/self/stat", "rb") as file:
        flags = file.read().rpartition(b")")[2].split()[6]
    return bool(int(flags) & _FORKED_WITHOUT_EXEC)


def _polars_has_threads() -> bool:
    before = set(os.listdir(_THREADS))
    # This starts the threads, unless polars believes that it has them already.
    sys.modules["polars"].thread_pool_size()
    # A new thread takes a moment to name itself.
    started_any = bool(set(os.listdir(_THREADS)) - before)
    deadline = time.monotonic() + _SECONDS_TO_NAME_THREADS * started_any
    name = f"{os.environ.get('POLARS_THREAD_NAME', 'polars')}-0"[:15]
    while name not in map(_thread_name, os.listdir(_THREADS)):
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.001)
    return True


def _thread_name(thread: str) -> str | None:
    try:
        with open(f"{_THREADS}/{thread}/comm", errors="replace") as file:
            return file.read().strip()
    except OSError:
        return None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
