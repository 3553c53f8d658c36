"""The hooks that a plugin can implement. Mark each with `@mlw.hookimpl`.

One manager holds every plugin, so pluggy's `tryfirst`, `trylast` and wrappers order them.
"""

import sys
from typing import Any

import pluggy

PROJECT = "mlflowlang"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)
"""Marks a plugin's function as a hook: `mlw_register`, `mlw_event`, `mlw_commands`, `mlw_draw`."""


@hookspec
def mlw_register(registry: Any) -> None:
    """Add blocks, operators, functions and readers to an `mlw.Registry`.

    It is called once for each plugin, by itself, when a process first checks or runs a workflow or
    opens a model. If it raises, that plugin is left out with a warning.
    """


@hookspec
def mlw_commands(group: Any) -> None:
    """Add commands to `mlw`, with Click's `group.add_command`.

    It is called, for installed plugins, when `mlw` lists its commands or does not know one.
    """


@hookspec
def mlw_event(event: Any) -> object:
    """Hear an `mlw.Event`. Return `mlw.STOP` to end the block that sent it early.

    It is called for every event of every run, in the run's own thread. A plugin that raises here
    hears no more of that run.
    """


@hookspec(firstresult=True)
def mlw_draw(report: Any) -> str | None:
    """Give the HTML of an `mlw.Report`, or None to leave it to another plugin.

    It is called for `--report` and when a notebook shows a run. Later plugins are asked first.
    """


def manager() -> pluggy.PluginManager:
    made = pluggy.PluginManager(PROJECT)
    made.add_hookspecs(sys.modules[__name__])
    return made
