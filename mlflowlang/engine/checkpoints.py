"""The states of long blocks, kept beside the output folder until the run has finished."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from mlflowlang.checking.evaluation import Evaluation
from mlflowlang.checking.instance import Instance
from mlflowlang.diagnostics import Problem
from mlflowlang.engine import disk
from mlflowlang.engine.history import beside
from mlflowlang.engine.keys import SOFTWARE, Keys, digest
from mlflowlang.engine.request import Request
from mlflowlang.sdk import stored

SECONDS_BETWEEN = 2.0
_WORK_PER_SAVE = 100
"""A large state is saved less often, so that saving takes at most 1% of the time."""
_OTHER_RUNS_KEPT = 4
_KIND = "checkpoint"
_RUN = "run"


class Checkpoints:
    """Those of one run. Making it raises a `Problem` if it is to resume a different run.

    Runs with other params, or of other workflows, share the folder. So each file's name starts
    with a digest of its run's identity, and ends with a block's key or, for the identity, "run".
    """

    def __init__(self, output: Path, request: Request, keys: Keys, evaluation: Evaluation) -> None:
        self.output = output
        self.folder = beside(output, "checkpoints")
        self.keys = keys
        self._params = evaluation.params
        self._warn = evaluation.environment.diagnostics.warn
        self.resuming = request.resume
        self._request = request
        self._imported = [source.text for source in evaluation.environment.imported]
        self._data = evaluation.blocks()
        self._has_saved = False
        """Until this run has a state to save, it leaves those of earlier ones alone."""
        self._used: set[Path] = set()
        if request.resume and not self._files_of(self._name):
            self._explain_absence()

    @cached_property
    def _identity(self) -> dict[str, str]:
        request, keys = self._request, self.keys
        given = {name: self._params[name] for name in sorted(self._params)}
        return {
            "the workflow": digest(request.source.text, request.explain, *self._imported),
            "a param": keys.of_value(given),
            "the seed": str(request.seed),
            SOFTWARE: digest(keys.software, keys.of_plugins()),
            **{f"the data of `{node.title}`": keys.of_result(node) for node in self._data},
        }

    @cached_property
    def _name(self) -> str:
        return digest(self._identity)

    def load(self, name: str) -> Any:
        return self._read(self._path(name))

    def save(self, name: str, state: Any) -> None:
        try:
            if not self._has_saved:
                self._prepare_folder()
                self._write(self._path(_RUN), self._identity)
                self._has_saved = True
            self._write(self._path(name), state)
        except (OSError, Problem) as error:
            cause = getattr(error, "strerror", None) or error
            self._warn(Problem(f"cannot write a checkpoint: {cause}"))

    def finish(self) -> None:
        """Remove the states of the blocks that this run has finished, and no others."""
        if not self.folder.exists():
            return
        own, identity = set(self._files_of(self._name)), self._path(_RUN)
        if not self._request.only:
            # Other runs can still be resumed, but are no longer a reason to refuse `--resume`.
            _remove([*own, *self.folder.glob(f"*.{_RUN}")])
        else:
            _remove(own if own <= self._used else self._used - {identity})
        with suppress(OSError):
            self.folder.rmdir()

    def _path(self, name: str) -> Path:
        path = self.folder / f"{self._name}.{name}"
        self._used.add(path)
        return path

    def _files_of(self, run: str) -> list[Path]:
        return list(self.folder.glob(f"{run}*"))

    def _newest_first(self, pattern: str) -> list[Path]:
        return sorted(self.folder.glob(pattern), key=lambda path: -path.stat().st_mtime_ns)

    def _prepare_folder(self) -> None:
        disk.make_folder_like(self.folder, self.output)
        disk.sync(self.folder.parent)
        _remove(self.folder.glob(".*"))
        if not (self.resuming or self._request.only):
            _remove(self._files_of(self._name))
        runs = dict.fromkeys(path.name.partition(".")[0] for path in self._newest_first("*"))
        for run in [run for run in runs if run != self._name][_OTHER_RUNS_KEPT:]:
            _remove(self._files_of(run))

    def _read(self, path: Path) -> Any:
        if not path.exists():
            return None
        try:
            return stored.load(path, _KIND, self.keys.registry)
        except Problem:
            self._warn(Problem("a checkpoint is damaged, so its block restarts"))
            return None

    def _write(self, path: Path, content: Any) -> None:
        """The new state is safely on disk before it replaces the old one."""
        draft = path.with_name(f".{path.name}")
        stored.save(draft, _KIND, content, self.keys.registry)
        disk.sync(draft)
        os.replace(draft, path)
        disk.sync(self.folder)

    def _explain_absence(self) -> None:
        for path in self._newest_first(f"[!.]*.{_RUN}"):
            then = self._read(path) or self._identity
            for part, now in self._identity.items():
                if then.get(part) != now:
                    message = f"cannot resume: {part} has changed since the checkpoint"
                    hint = "undo the change, or run without --resume to start again"
                    raise Problem(message, hint)
        message = "there is no checkpoint to resume from, so this run starts at the beginning"
        self._warn(Problem(message))


def _remove(paths: Iterable[Path]) -> None:
    for path in list(paths):
        with suppress(OSError):
            path.unlink()


class BlockCheckpoint:
    """One block's side of `Context.checkpoint` and `Context.resumed`."""

    def __init__(self, checkpoints: Checkpoints | None, node: Instance) -> None:
        self.checkpoints = checkpoints
        self.node = node
        self.from_worker: Any = None
        """The state that a worker reached, which is later than any on disk."""
        self._due = time.monotonic() + SECONDS_BETWEEN

    def load(self) -> Any:
        if self.from_worker is None and self.checkpoints and self.checkpoints.resuming:
            return self.checkpoints.load(self.checkpoints.keys.of_block(self.node).digest)
        return self.from_worker

    def save(self, state: Callable[[], Any], force: bool) -> None:
        started = time.monotonic()
        if self.checkpoints and (force or started >= self._due):
            self.checkpoints.save(self.checkpoints.keys.of_block(self.node).digest, state())
            now = time.monotonic()
            self._due = now + max(SECONDS_BETWEEN, _WORK_PER_SAVE * (now - started))
