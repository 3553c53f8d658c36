"""The hooks that a plugin can implement. Mark each with `@mlw.hookimpl`."""

from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from mlflowlang.sdk.events import Event
    from mlflowlang.sdk.registry import Registry
    from mlflowlang.sdk.report import Report

PROJECT = "mlflowlang"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def mlw_register(registry: "Registry") -> None:
    """Add blocks, operators, functions and readers. Keep it cheap: every command calls it."""


@hookspec
def mlw_event(event: "Event") -> object:
    """Hear every event of every run. Return `mlw.STOP` to end the emitting block early."""


@hookspec(firstresult=True)
def mlw_draw(report: "Report") -> str | None:
    """Give the HTML of `--report` and of notebooks. The last plugin to answer is used."""
