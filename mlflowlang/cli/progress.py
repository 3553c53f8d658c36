"""Progress on standard error, as a subscriber: live in a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import click

from mlflowlang.diagnostics import printable
from mlflowlang.engine.display import duration
from mlflowlang.sdk import events

if TYPE_CHECKING:
    from rich.console import RenderableType

SHOWN_AFTER = 0.3
"""Seconds. Quicker work would only flicker."""
FIRST_LINE_AFTER = 2.0
_LONGEST_SILENCE = 60.0
_COMPILING = "compiling kernels for this machine; later runs start at once"


@dataclass
class _Work:
    """A running block."""

    title: str
    started: float
    next_line: float
    latest: events.Progress | None = None
    since: tuple[float, int] | None = None
    """The time and count from which its pace is measured."""
    seconds_left: float | None = None
    compiling: bool = False

    def advance(self, progress: events.Progress, now: float) -> None:
        last = self.latest
        is_new_stage = last is None or last.unit != progress.unit or progress.done < last.done
        if self.since is None or is_new_stage or self.compiling:
            self.since = now, progress.done
        then, done = self.since
        self.latest, self.compiling, self.seconds_left = progress, False, None
        if progress.total and progress.done > done:
            pace = (now - then) / (progress.done - done)
            self.seconds_left = pace * (progress.total - progress.done)

    def status(self, now: float) -> str:
        if self.compiling:
            return _COMPILING
        if self.latest is None:
            return duration(now - self.started)
        total = f" of {self.latest.total:,}" if self.latest.total else ""
        left = self.seconds_left
        timing = duration(now - self.started) if left is None else f"{duration(left)} left"
        parts = [f"{self.latest.done:,}{total} {self.latest.unit}", self.latest.note, timing]
        return printable(", ".join(filter(None, parts)))


class _Display:
    def __init__(self, in_lines: bool) -> None:
        self.in_lines = in_lines
        self.running: dict[str | None, _Work] = {}
        self._said_compiling = False

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.BlockStarted():
                title = event.type if event.block == event.type else f"{event.type} {event.block}"
                now = time.monotonic()
                self.running[event.block] = _Work(printable(title), now, now + FIRST_LINE_AFTER)
            case events.BlockFinished() | events.BlockFailed():
                self.running.pop(event.block, None)
            case events.Compiling():
                self._compiling(self.running.get(event.block))
            case events.Progress() if event.block in self.running:
                self._advance(self.running[event.block], event)

    def _compiling(self, work: _Work | None) -> None:
        if work:
            work.compiling = True
        if self.in_lines and not self._said_compiling:
            self._said_compiling = True
            click.echo(_COMPILING, err=True)

    def _advance(self, work: _Work, progress: events.Progress) -> None:
        now = time.monotonic()
        work.advance(progress, now)
        if self.in_lines and now >= work.next_line:
            click.echo(f"{work.title}: {work.status(now)}", err=True)
            work.next_line = now + min(now - work.started, _LONGEST_SILENCE)

    def bars(self) -> "RenderableType":
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        grid, now = Table.grid(padding=(0, 2)), time.monotonic()
        for work in [w for w in list(self.running.values()) if now - w.started > SHOWN_AFTER]:
            latest = None if work.compiling else work.latest
            done, total = (latest.done, latest.total) if latest else (0, None)
            bar = ProgressBar(total, done, width=20, animation_time=now)
            grid.add_row(Text(work.title[:40], "cyan"), bar, Text(work.status(now)))
        return grid


@contextmanager
def progress_display(quiet: bool) -> Iterator[events.Subscriber | None]:
    if quiet:
        yield None
        return
    from rich.console import Console
    from rich.live import Live

    console = Console(stderr=True)
    display = _Display(in_lines=not console.is_interactive)
    if display.in_lines:
        yield display
        return
    # What a plugin prints goes above the bars, but only if it is bound for the terminal too.
    shares_terminal = sys.stdout.isatty()
    with Live(
        console=console,
        get_renderable=display.bars,
        transient=True,
        redirect_stdout=shares_terminal,
    ):
        yield display
