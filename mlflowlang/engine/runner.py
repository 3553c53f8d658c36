"""Computes one block: its context, its events, the cache, and what becomes of a failure."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import numpy as np

from mlflowlang.checking.instance import Instance
from mlflowlang.diagnostics import Problem, Unavailable, checking, refuse_after_fork
from mlflowlang.engine.cache import Cache
from mlflowlang.engine.checkpoints import BlockCheckpoint, Checkpoints
from mlflowlang.engine.keys import Keys
from mlflowlang.engine.results import jsonable
from mlflowlang.sdk.blocks import Outcome, Result
from mlflowlang.sdk.context import Checkpoint, Context, Host, running
from mlflowlang.sdk.events import BlockFailed, BlockFinished, BlockStarted


@dataclass
class Job:
    """A block that has started."""

    node: Instance
    checkpoint: BlockCheckpoint
    outcome: Outcome | Problem | None
    """Set if the cache or a worker has settled it."""
    started: float


class BlockRunner:
    """It keeps no block or result: each block holds its own outcome."""

    def __init__(self, host: Host, seed: int, complete: bool) -> None:
        self.host = host
        self.keys = Keys(host.registry, seed)
        self.complete = complete
        """Whether lazy outputs are computed with their block, since all will be stored or sent."""
        self.cache: Cache | None = None
        self.checkpoints: Checkpoints | None = None
        self._jobs: dict[Instance, Job] = {}

    def compute(self, node: Instance) -> Outcome:
        refuse_after_fork(node.label)
        outer, diagnostics = running.get(), node.environment.diagnostics
        if not node.named and (node.inner or (outer is not None and outer.inner)):
            return self.run(node, inner=True)
        job = self.start(node)
        del self._jobs[node]
        try:
            if isinstance(job.outcome, Problem):
                raise job.outcome
            outcome = job.outcome or self.run(node, checkpoint=job.checkpoint)
        except Problem as problem:
            self.host.bus.emit(BlockFailed(node.type, problem.message, block=node.title))
            if not checking.get():
                problem.message = f"{node.label} failed: {problem.message}"
            diagnostics.report(problem)
            node.failed = True
            raise Unavailable from None
        outcome.seconds, outcome.was_in_check = (
            time.perf_counter() - job.started,
            bool(checking.get()),
        )
        if self.cache and not node.block.eager:
            self._keep(self.cache, node, outcome)
        for warning in outcome.warnings:
            diagnostics.warn(node.placed(warning))
        for error in outcome.errors:
            diagnostics.report(node.placed(error))
        if outer and not node.named and (outcome.warnings or outcome.errors):
            # The block that ran this one would, if it were reused, no longer report them.
            outer.effects.unrepeatable = f"`{node.title}` reported a problem"
        self._finished(node, outcome)
        return outcome

    def start(self, node: Instance) -> Job:
        """Announce a block and look for it in the cache, unless that is already done."""
        if node not in self._jobs:
            if self.host.interrupted:
                raise KeyboardInterrupt
            started = time.perf_counter()
            self.host.bus.emit(BlockStarted(node.type, block=node.title))
            found = None
            if self.cache and not node.block.eager:
                found = self.cache.get(self.keys.of_block(node))
            self._jobs[node] = Job(node, BlockCheckpoint(self.checkpoints, node), found, started)
        return self._jobs[node]

    def announce(self, prepared: list[Instance]) -> None:
        """Send the events of the blocks that ran during the check, when nobody listened yet."""
        for node in prepared:
            assert node.outcome
            self.host.bus.emit(BlockStarted(node.type, block=node.title))
            self._finished(node, node.outcome)

    def run(
        self, node: Instance, inner: bool = False, checkpoint: Checkpoint | None = None
    ) -> Outcome:
        context, outer = (
            Context(self.host, node.name if inner else node.title, node.seed, inner),
            running.get(),
        )
        context.named, context.label, context.base_name = node.named, node.label, node.name
        context.checkpoints, context.base = checkpoint, node.environment.base
        context.threads = outer.threads if inner and outer else context.threads
        started, effects = time.perf_counter(), context.effects
        effects.unrepeatable = f"`{node.title}` reads files" if node.block.reads_files else None
        with node.blamed(), context.entered(), nullcontext() if inner else self._current(context):
            result = _checked(node, node.block.run(context))
            if self.complete and not inner:
                result.complete()
        if inner and context.errors:
            raise node.placed(context.errors[0])
        if context.can_stop and context.stopping:
            context.note("stopped early, so this is the best result so far")
            effects.unrepeatable = f"`{node.title}` was stopped early"
        if outer and effects.unrepeatable:
            outer.effects.unrepeatable = effects.unrepeatable
        said = context.notes, context.warnings, context.errors
        return Outcome(result, time.perf_counter() - started, *said, effects.unrepeatable)

    def _finished(self, node: Instance, outcome: Outcome) -> None:
        result, outputs = outcome.result, {}
        if self.host.bus.subscribers and (self.complete or self.host.watched):
            given = {name: result[name] for name in node.block.outputs if name in result}
            outputs = {n: jsonable(v) for n, v in given.items() if np.isscalar(v)}
        finished = BlockFinished(
            node.type, outcome.seconds, outcome.cached, outputs, block=node.title
        )
        self.host.bus.emit(finished)

    @contextmanager
    def _current(self, context: Context) -> Iterator[None]:
        outer, self.host.current = self.host.current, context
        try:
            yield
        finally:
            self.host.current = outer

    def _keep(self, cache: Cache, node: Instance, outcome: Outcome) -> None:
        key = self.keys.of_block(node)
        failure = f"part of `{node.title}` failed" if outcome.errors else None
        key.unrepeatable = key.unrepeatable or outcome.unrepeatable or failure
        if key.unrepeatable:
            outcome.provenance = f"not cached: {key.unrepeatable}"
            return
        changes = cache.changes(node.title, key)
        if outcome.cached:
            outcome.provenance = "reused from the cache"
            return
        if changes is not None:
            why = f"{' and '.join(changes)} changed" if changes else "it was no longer cached"
            outcome.provenance = f"ran again: {why}"
        cache.put(key, outcome)


def _checked(node: Instance, result: object) -> Result:
    if not isinstance(result, Result):
        raise TypeError(f"`run` must return an mlw.Result, not {type(result).__name__}")
    if node.block.is_table and result.table is None:
        raise TypeError("a block that is a table must return a result with a `table`")
    return result
