"""Runs blocks that do not depend on each other side by side."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from typing import Any

from mlflowlang.checking.instance import Instance
from mlflowlang.diagnostics import Problem, Unavailable
from mlflowlang.engine.runner import Job
from mlflowlang.engine.session import Session
from mlflowlang.engine.workers import serving
from mlflowlang.engine.workers.sending import Refused, Sender

_TURN_SECONDS = 2.0


class Scheduler:
    """`finish` computes a statement here, taking over whatever a worker has done of it."""

    def __init__(self, sender: Sender, session: Session, finish: Callable[[str], None]) -> None:
        self.sender = sender
        self.session = session
        self.finish = finish
        self.away: dict[Future[Any], Job] = {}

    def run(self, names: list[str], asked_for: set[str]) -> None:
        waiting = dict.fromkeys(names)
        try:
            while waiting or self.away:
                self._step(waiting, asked_for)
        except KeyboardInterrupt:
            self.sender.host.interrupted = True
            raise
        finally:
            # After Ctrl-C, a block that is resumed here stops at once with its best so far.
            for job in self.away.values() if self.sender.host.interrupted else []:
                if job.checkpoint.from_worker is not None:
                    self.finish(job.node.title)

    def _step(self, waiting: dict[str, None], asked_for: set[str]) -> None:
        if self.sender.host.interrupted:
            raise KeyboardInterrupt
        unfinished = {*waiting, *[job.node.title for job in self.away.values()]}
        ready = [name for name in waiting if unfinished.isdisjoint(self.session.module.uses[name])]
        blocks = {name: node for name in ready if name in asked_for and (node := self._block(name))}
        here = [name for name in ready if name not in blocks]
        if not here:
            for name, node in blocks.items():
                is_alone = len(blocks) + len(self.away) == 1
                if is_alone or node.block.spreads_work() or self.session.runner.start(node).outcome:
                    here.append(name)
                else:
                    del waiting[name]
                    self._send(self.session.runner.start(node))
        for name in here[:1] if self.away else here:
            del waiting[name]
            self.finish(name)
        for future in wait(self.away, 0 if here else None, FIRST_COMPLETED).done:
            self._take_in(future)

    def _block(self, name: str) -> Instance | None:
        """The statement's block, if it has real work to do."""
        with suppress(Unavailable):
            cell = self.session.evaluation.cells[name]
            node = cell.value() if cell.block_type else None
            if isinstance(node, Instance) and not (
                node.outcome or node.block.eager or node.block.reads_files
            ):
                return node
        return None

    def _send(self, job: Job) -> None:
        listening = bool(self.sender.host.bus.subscribers)
        turn = (job.node, job.checkpoint.load(), _TURN_SECONDS, listening)
        self.away[self.sender.submit(serving.take_turn, *turn)] = job

    def _take_in(self, future: Future[Any]) -> None:
        job = self.away.pop(future)
        try:
            reached = self.sender.receive(future)
        except Refused as refusal:
            self.finish(job.node.title)
            if not job.node.failed:
                self.sender.warn(refusal)
            return
        except Problem as problem:
            reached = problem.located(job.node.span)
        if isinstance(reached, serving.Paused):
            state = job.checkpoint.from_worker = reached.args[0]
            job.checkpoint.save(lambda: state, force=False)
            self._send(job)
        else:
            job.outcome = reached
            self.finish(job.node.title)
