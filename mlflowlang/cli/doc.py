"""`mlw doc`."""

import sys

import click

from mlflowlang.cli import common


@click.command("doc")
@click.argument("name", required=False)
@click.option("--all", "everything", is_flag=True, help="Print the whole reference, as Markdown.")
@click.option("--api", is_flag=True, help="Print that of the Python API.")
@common.plugin_option
def command(name: str | None, everything: bool, api: bool, plugins: tuple[str, ...]) -> None:
    """Show the reference of a block, operator, function or Python name."""
    from mlflowlang.cli import api_reference, reference
    from mlflowlang.sdk.loading import load_registry

    with common.reporting_problems():
        registry = load_registry(plugins)
        if api:
            page = api_reference.whole()
        elif everything:
            page = reference.whole(registry)
        else:
            page = reference.entries(registry, name) if name else reference.contents(registry)
    if sys.stdout.isatty():
        from rich.console import Console
        from rich.markdown import Markdown

        Console().print(Markdown(page))
    else:
        click.echo(page)
