"""Computes one block: its context, its events, the cache, and what becomes of a failure."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from mlflowlang.checking.node import Node
from mlflowlang.diagnostics import Problem, Unavailable, refuse_after_fork
from mlflowlang.engine.cache import Cache
from mlflowlang.engine.checkpoints import BlockCheckpoint, Checkpoints
from mlflowlang.engine.keys import Keys
from mlflowlang.engine.outcome import Outcome
from mlflowlang.sdk.blocks import Result
from mlflowlang.sdk.context import Checkpoint, Context, Host, running
from mlflowlang.sdk.events import BlockFailed, BlockFinished, BlockStarted


@dataclass
class Job:
    """A block that has started."""

    node: Node
    checkpoint: BlockCheckpoint
    outcome: Outcome | Problem | None
    """Set if the cache or a worker has settled it."""
    started: float


class Computer:
    keys: Keys

    def __init__(self, host: Host, complete: bool) -> None:
        self.host = host
        self.complete = complete
        """Whether lazy outputs are computed with their block, since all will be stored or sent."""
        self.cache: Cache | None = None
        self.checkpoints: Checkpoints | None = None
        self.outcomes: dict[str, Outcome] = {}
        self.prepared: list[Node] = []
        """The named blocks that ran during the check."""
        self._jobs: dict[Node, Job] = {}

    def compute(self, node: Node) -> Result:
        refuse_after_fork(node.label)
        outer = running.get()
        if not node.named and (node.inner or (outer is not None and outer.inner)):
            return self.run(node, inner=True).result
        job, emit = self.start(node), self.host.bus.emit
        del self._jobs[node]
        try:
            if isinstance(job.outcome, Problem):
                raise job.outcome
            outcome = job.outcome or self.run(node, checkpoint=job.checkpoint)
        except Problem as problem:
            emit(BlockFailed(node.type, problem.message, block=node.title))
            if not node.plan.checking:
                problem.message = f"{node.label} failed: {problem.message}"
            node.plan.report(problem)
            node.failed = True
            raise Unavailable from None
        outcome.seconds = time.perf_counter() - job.started
        if self.cache and not node.block.eager:
            self._keep(self.cache, node, outcome)
        self._record(node, outcome)
        emit(BlockFinished(node.type, outcome.seconds, outcome.cached, block=node.title))
        return outcome.result

    def start(self, node: Node) -> Job:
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

    def announce_prepared(self) -> None:
        """Send the events of the blocks that ran during the check, when nobody listened yet."""
        for node in self.prepared:
            self.host.bus.emit(BlockStarted(node.type, block=node.title))
            seconds = self.outcomes[node.title].seconds
            self.host.bus.emit(BlockFinished(node.type, seconds, block=node.title))

    def run(self, node: Node, inner: bool = False, checkpoint: Checkpoint | None = None) -> Outcome:
        context = Context(self.host, node.name if inner else node.title, node.seed, inner)
        context.named, context.label, context.base_name = node.named, node.label, node.name
        context.checkpoints = checkpoint
        if inner and (outer := running.get()):
            context.threads = outer.threads
        started, known = time.perf_counter(), len(self.host.unrepeatable)
        with node.blamed(), context.entered(), nullcontext() if inner else self._current(context):
            result = _checked(node, node.block.run(context))
            if self.complete and not inner:
                result.complete()
        if inner and context.errors:
            raise node.placed(context.errors[0])
        if context.can_stop and context.stopping:
            context.note("stopped early, so this is the best result so far")
            self.host.unrepeatable.append(f"`{node.title}` was stopped early")
        reason = self.host.unrepeatable[-1] if len(self.host.unrepeatable) > known else None
        seconds = time.perf_counter() - started
        return Outcome(result, seconds, context.notes, context.warnings, context.errors, reason)

    @contextmanager
    def _current(self, context: Context) -> Iterator[None]:
        outer, self.host.current = self.host.current, context
        try:
            yield
        finally:
            self.host.current = outer

    def _keep(self, cache: Cache, node: Node, outcome: Outcome) -> None:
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

    def _record(self, node: Node, outcome: Outcome) -> None:
        for warning in outcome.warnings:
            node.plan.report(node.placed(warning), "warning")
        for error in outcome.errors:
            node.plan.report(node.placed(error))
        if node.named:
            self.outcomes[node.title] = outcome
            self.prepared += [node] if node.plan.checking else []
        elif outcome.warnings or outcome.errors:
            # A block that this one ran inside would, if reused, no longer report them.
            self.host.unrepeatable.append(f"`{node.title}` reported a problem")


def _checked(node: Node, result: object) -> Result:
    if not isinstance(result, Result):
        raise TypeError(f"`run` must return an mlw.Result, not {type(result).__name__}")
    if node.block.is_table and result.table is None:
        raise TypeError("a block that is a table must return a result with a `table`")
    return result
