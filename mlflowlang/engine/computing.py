"""Computes one block: its context, its events, and what becomes of a failure."""

import time
from dataclasses import dataclass, field

from mlflowlang.checking.node import Node
from mlflowlang.diagnostics import Problem, Unavailable
from mlflowlang.sdk.blocks import Result
from mlflowlang.sdk.context import Context, Host, running
from mlflowlang.sdk.events import BlockFailed, BlockFinished, BlockStarted


@dataclass
class Outcome:
    """A result, with what its block said on the way."""

    result: Result
    seconds: float
    notes: list[str] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)


class Computer:
    def __init__(self, host: Host, complete: bool) -> None:
        self.host = host
        self.complete = complete
        """Whether a named block's lazy outputs are computed with it, since all will be written."""
        self.outcomes: dict[str, Outcome] = {}
        self._prepared: list[Node] = []

    def compute(self, node: Node) -> Result:
        outer = running.get()
        if not node.named and (node.inner or (outer is not None and outer.inner)):
            return self._run(node, inner=True).result
        emit = self.host.bus.emit
        emit(BlockStarted(node.type, block=node.title))
        try:
            outcome = self._run(node, inner=False)
        except Problem as problem:
            emit(BlockFailed(node.type, problem.message, block=node.title))
            if not node.plan.checking:
                problem.message = f"{node.label} failed: {problem.message}"
            node.plan.report(problem)
            node.failed = True
            raise Unavailable from None
        self._record(node, outcome)
        emit(BlockFinished(node.type, outcome.seconds, block=node.title))
        return outcome.result

    def announce_prepared(self) -> None:
        """Send the events of the blocks that ran during the check, when nobody listened yet."""
        for node in self._prepared:
            self.host.bus.emit(BlockStarted(node.type, block=node.title))
            seconds = self.outcomes[node.title].seconds
            self.host.bus.emit(BlockFinished(node.type, seconds, block=node.title))

    def _record(self, node: Node, outcome: Outcome) -> None:
        for warning in outcome.warnings:
            node.plan.report(warning.located(node.locate(warning.at)), "warning")
        for error in outcome.errors:
            node.plan.report(error.located(node.locate(error.at)))
        if node.named:
            self.outcomes[node.title] = outcome
            self._prepared += [node] if node.plan.checking else []

    def _run(self, node: Node, inner: bool) -> Outcome:
        context = Context(self.host, node.name if inner else node.title, node.seed, inner)
        context.named, context.label, context.base_name = node.named, node.label, node.name
        if inner and (outer := running.get()):
            context.threads = outer.threads
        started = time.perf_counter()
        with node.blamed(), context.entered():
            result = _checked(node, node.block.run(context))
            for name in result.outputs if self.complete and node.named else ():
                result[name]
        if inner and context.errors:
            raise context.errors[0].located(node.locate(context.errors[0].at))
        seconds = time.perf_counter() - started
        return Outcome(result, seconds, context.notes, context.warnings, context.errors)


def _checked(node: Node, result: object) -> Result:
    if not isinstance(result, Result):
        raise TypeError(f"`run` must return an mlw.Result, not {type(result).__name__}")
    if node.block.is_table and result.table is None:
        raise TypeError("a block that is a table must return a result with a `table`")
    return result
