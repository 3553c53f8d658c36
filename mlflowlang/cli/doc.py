"""`mlw doc`."""

import sys

import click

from mlflowlang.cli import common


@click.command("doc")
@click.argument("name", required=False)
@click.option("--all", "everything", is_flag=True, help="Print the whole reference, as Markdown.")
@common.plugin_option
def command(name: str | None, everything: bool, plugins: tuple[str, ...]) -> None:
    """Show the reference of a block, operator or function."""
    from mlflowlang.cli import reference
    from mlflowlang.sdk.loading import load_registry

    with common.reporting_problems():
        registry = load_registry(plugins)
        if everything:
            page = reference.whole(registry)
        else:
            page = reference.entries(registry, name) if name else reference.contents(registry)
    if sys.stdout.isatty():
        from rich.console import Console
        from rich.markdown import Markdown

        Console().print(Markdown(page))
    else:
        click.echo(page)
