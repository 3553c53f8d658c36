"""Progress on standard error, as a subscriber."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from mlflowlang.sdk.events import Compiling, Event, Subscriber


class _Lines:
    def __init__(self) -> None:
        self.said_compiling = False

    def __call__(self, event: Event) -> None:
        if isinstance(event, Compiling) and not self.said_compiling:
            self.said_compiling = True
            click.echo("compiling kernels for this machine; later runs start at once", err=True)


@contextmanager
def progress_display(quiet: bool) -> Iterator[Subscriber | None]:
    yield None if quiet else _Lines()
