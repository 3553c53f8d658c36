"""`mlw cache`."""

import click

from mlflowlang.cli import common


@click.command("cache")
@click.argument("action", type=click.Choice(["clear"]), required=False)
def command(action: str | None) -> None:
    """Show where the cache is and how large, or clear it."""
    from mlflowlang.diagnostics import Problem
    from mlflowlang.engine import cache
    from mlflowlang.limits import size_text

    folder = cache.default_folder()
    with common.reporting_problems():
        try:
            if action:
                cache.trim(cache.entries(folder), room=-1)
            used = size_text(sum(cache.entries(folder).values()))
        except OSError as error:
            raise Problem(f'cannot use the cache in "{folder}": {error.strerror}') from error
        click.echo(f"{folder}: {used} of {size_text(cache.size_bound())}")
