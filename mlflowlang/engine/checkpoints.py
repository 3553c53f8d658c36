"""The states of long blocks, kept beside the output folder until the run has finished."""

import shutil
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from mlflowlang.checking.node import Node
from mlflowlang.diagnostics import Problem
from mlflowlang.engine.keys import SOFTWARE, Keys, digest
from mlflowlang.engine.request import Request
from mlflowlang.sdk import stored

SECONDS_BETWEEN = 2.0
_WORK_PER_SAVE = 100
"""A large state is saved less often, so that saving takes at most 1% of the time."""
_KIND = "checkpoint"
_RUN = "run"


class Checkpoints:
    """Those of one run. Making it raises a `Problem` if it is to resume a different run."""

    def __init__(self, folder: Path, request: Request, keys: Keys, data: list[Node]) -> None:
        self.folder = folder
        self.keys = keys
        self.plan = keys.plan
        self.resuming = request.resume
        self._request = request
        self._data = data
        self._is_ours = False
        """Until this run has a state to save, it leaves those of an earlier one alone."""
        if request.resume:
            self._adopt()

    @cached_property
    def _identity(self) -> dict[str, str]:
        request, keys = self._request, self.keys
        given = {name: self.plan.params[name] for name in sorted(self.plan.params)}
        return {
            "the workflow": digest(request.source.text, request.explain),
            "a param": keys.of_value(given),
            "the seed": str(request.seed),
            SOFTWARE: digest(keys.software, keys.of_plugins()),
            **{f"the data of `{node.title}`": keys.of_result(node) for node in self._data},
        }

    def load(self, name: str) -> Any:
        path = self.folder / name
        if not (self._is_ours and path.exists()):
            return None
        try:
            return stored.load(path, _KIND, self.plan.registry)
        except Problem:
            self.plan.report(Problem("a checkpoint is damaged, so its block restarts"), "warning")
            return None

    def save(self, name: str, state: Any) -> None:
        try:
            if not self._is_ours:
                self.discard()
                self.folder.mkdir()
                stored.save(self.folder / _RUN, _KIND, self._identity, self.plan.registry)
                self._is_ours = True
            stored.save(self.folder / name, _KIND, state, self.plan.registry)
        except (OSError, Problem) as error:
            cause = getattr(error, "strerror", None) or error
            self.plan.report(Problem(f"cannot write a checkpoint: {cause}"), "warning")

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _adopt(self) -> None:
        self._is_ours = True
        then = self.load(_RUN)
        if then is None:
            self._is_ours = False
            message = "there is no checkpoint to resume from, so this run starts at the beginning"
            self.plan.report(Problem(message), "warning")
            return
        for part, now in self._identity.items():
            if then.get(part) != now:
                message = f"cannot resume: {part} has changed since the checkpoint"
                raise Problem(message, "undo the change, or run without --resume to start again")


class BlockCheckpoint:
    """One block's side of `Context.checkpoint` and `Context.resumed`."""

    def __init__(self, checkpoints: Checkpoints | None, node: Node) -> None:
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
