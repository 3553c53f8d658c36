"""`mlw plugins`."""

import textwrap

import click

from mlflowlang.cli import common

_HOOKS = {
    "mlw_event": "listens to events",
    "mlw_draw": "draws reports",
    "mlw_commands": "adds commands",
}


@click.command("plugins")
@common.plugin_option
def command(plugins: tuple[str, ...]) -> None:
    """List what is installed, by whom, and what failed to load."""
    from mlflowlang.diagnostics import Diagnostic, printable
    from mlflowlang.sdk.loading import load_registry

    registry = load_registry(plugins)
    for plugin in registry.plugins:
        click.echo(f"{click.style(plugin.name, bold=True)} ({plugin.origin})")
        provided: dict[str, list[str]] = {}
        for (kind, name), claims in registry.claims.items():
            if any(claim.plugin is plugin for claim in claims):
                provided.setdefault(kind, []).append(name + " (contested)" * (len(claims) > 1))
        lines = [f"{kind}: {', '.join(names)}" for kind, names in provided.items()]
        lines += [words for hook, words in _HOOKS.items() if plugin.implements(hook)]
        lines += [printable(f"failed to load: {plugin.failure}")] if plugin.failure else []
        for line in lines:
            click.echo(textwrap.fill(line, 100, initial_indent="  ", subsequent_indent="    "))
    common.print_diagnostics(Diagnostic("warning", w.message, w.hint) for w in registry.warnings)
