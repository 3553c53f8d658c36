"""Typed, immutable events, and the bus that carries those of one run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from mlflowlang.diagnostics import Problem


class _Stop:
    def __repr__(self) -> str:
        return "STOP"


STOP = _Stop()
"""A subscriber returns this to ask the emitting block to stop and keep its best result."""


@dataclass(frozen=True, kw_only=True)
class Event:
    """Subclass it as a frozen dataclass with a `name`, and fields that JSON can hold."""

    name: ClassVar[str]
    block: str | None = None
    """Filled in by `Context.emit`."""
    run_id: str = field(default="", compare=False, repr=False)
    """The id of the run, by which a listener keeps apart runs that go on at once."""

    def to_dict(self) -> dict[str, Any]:
        """Only the events of the run as a whole list its id, so that those of blocks repeat."""
        hidden = None if self.name.startswith("run.") else "run_id"
        return {"name": self.name} | {k: v for k, v in vars(self).items() if k != hidden}


@dataclass(frozen=True)
class RunStarted(Event):
    name = "run.started"
    file: str
    seed: int
    params: dict[str, Any]


@dataclass(frozen=True)
class RunFinished(Event):
    name = "run.finished"
    ok: bool
    seconds: float


@dataclass(frozen=True)
class RunSaved(Event):
    """The output folder is in place."""

    name = "run.saved"
    folder: str
    files: list[str]


@dataclass(frozen=True)
class BlockStarted(Event):
    name = "block.started"
    type: str


@dataclass(frozen=True)
class BlockFinished(Event):
    name = "block.finished"
    type: str
    seconds: float
    cached: bool = False
    outputs: dict[str, Any] = field(default_factory=dict)
    """Those that are one number, text or truth value."""


@dataclass(frozen=True)
class BlockFailed(Event):
    name = "block.failed"
    type: str
    message: str


@dataclass(frozen=True)
class Progress(Event):
    """Sent a few times a second at most, so it differs from run to run."""

    name = "block.progress"
    done: int
    total: int | None
    unit: str
    note: str = ""


@dataclass(frozen=True)
class Compiling(Event):
    """A kernel is being compiled, which happens once for each installation."""

    name = "kernel.compiling"
    kernel: str


Subscriber = Callable[[Event], object]


class Bus:
    def __init__(self, warn: Callable[[Problem], None]) -> None:
        self.subscribers: list[tuple[str, Subscriber]] = []
        self.run_id = ""
        self._warn = warn

    def subscribe(self, label: str, subscriber: Subscriber) -> None:
        self.subscribers.append((label, subscriber))

    def unsubscribe(self, subscriber: Subscriber) -> None:
        self.subscribers = [entry for entry in self.subscribers if entry[1] != subscriber]

    def emit(self, event: Event) -> bool:
        """Returns whether a subscriber asked for a stop. One that raises is dropped."""
        stop = False
        object.__setattr__(event, "run_id", self.run_id)
        for label, subscriber in self.subscribers:
            try:
                stop |= subscriber(event) is STOP
            except Exception as error:
                self.unsubscribe(subscriber)
                cause = f"{type(error).__name__}: {error}"
                self._warn(Problem(f"{label} raised {cause} on {event.name}, and was dropped"))
        return stop
