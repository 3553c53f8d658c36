"""The two places where workers live, each behind `concurrent.futures.Executor`."""

import gc
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from mlflowlang.diagnostics import Problem
from mlflowlang.engine.interrupts import ignoring_ctrl_c
from mlflowlang.engine.workers import serving
from mlflowlang.process import collect_garbage_sparingly
from mlflowlang.sdk.context import usable_cores

CONNECT_SECONDS = 10
_THREAD_SETTINGS = ("OMP", "OPENBLAS", "MKL", "NUMBA")
_frozen_modules = [0]


class Cluster(NamedTuple):
    executor: Executor
    size: int
    threads: int
    """How many cores one task may use."""
    share: Callable[[bytes], Any]
    """Gives a handle. As a task's argument it arrives as the bytes, or as the path to them."""
    deaths: tuple[type[BaseException], ...]
    """What a task raises when workers die under it."""


@contextmanager
def process_pool(jobs: int) -> Iterator[Cluster]:
    """Loky's pool, unlike the standard one, does not run an embedder's script again."""
    import loky

    threads = max(1, usable_cores() // jobs)
    limits = {f"{library}_NUM_THREADS": str(threads) for library in _THREAD_SETTINGS}
    with tempfile.TemporaryDirectory(prefix="mlw-") as folder:

        def share(content: bytes) -> Path:
            path = Path(folder, uuid.uuid4().hex)
            path.write_bytes(content)
            return path

        pool = loky.ProcessPoolExecutor(
            jobs,
            initializer=_follow_parent,
            initargs=(os.getpid(), folder),
            # Loky would take a worker's copy of a large table for a leak, and restart it.
            env={**limits, "POLARS_MAX_THREADS": str(threads), "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"},
        )
        try:
            # Workers that start now inherit this, so Ctrl-C cannot catch them importing.
            with ignoring_ctrl_c():
                pool.submit(serving.forget, "")
            yield Cluster(pool, jobs, threads, share, (loky.BrokenProcessPool,))
        finally:
            pool.shutdown(kill_workers=True)


def _freeze_imports(phase: str, info: dict[str, int]) -> None:
    """Loky collects all garbage every second, and searching Numba's objects would cost 8%."""
    if phase == "stop" and info["generation"] == 2 and len(sys.modules) > _frozen_modules[-1]:
        _frozen_modules.append(len(sys.modules))
        gc.freeze()


def _follow_parent(parent: int, folder: str) -> None:
    """Leave Ctrl-C to the parent, and end with it if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_garbage_sparingly()
    gc.callbacks.append(_freeze_imports)

    def watch() -> None:
        _wait_for_end(parent)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _wait_for_end(parent: int) -> None:
    if sys.platform == "win32":
        # There, an orphan keeps the id of its parent.
        import psutil

        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
    else:
        while os.getppid() == parent:
            time.sleep(0.5)


@contextmanager
def dask_cluster(address: str, run: str) -> Iterator[Cluster]:
    try:
        import dask
        import distributed
    except ImportError:
        raise Problem("--scheduler needs Dask", "install mlflowlang's `dask` extra") from None
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        hint = "start one with `dask scheduler`, and give the address that it prints"
        raise Problem(f'cannot reach a Dask scheduler at "{address}"', hint) from error

    def share(content: bytes) -> Any:
        # As a task, unlike with `scatter`, the scheduler can make it again if workers die.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
            return client.submit(bytes, content, pure=False)

    try:
        try:
            client.wait_for_workers(1, CONNECT_SECONDS)
        except TimeoutError:
            message = f'the Dask scheduler at "{address}" has no workers'
            raise Problem(message, f"start some with `dask worker {address}`") from None
        size = sum(client.nthreads().values())
        deaths = (distributed.KilledWorker,)
        yield Cluster(client.get_executor(pure=False), size, 1, share, deaths)
        with suppress(Exception):
            client.run(serving.forget, run)
    finally:
        client.close()
