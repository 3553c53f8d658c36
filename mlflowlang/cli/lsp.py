"""`mlw lsp`."""

from importlib.util import find_spec

import click

from mlflowlang.cli import common


@click.command("lsp")
@common.plugin_option
def command(plugins: tuple[str, ...]) -> None:
    """Serve an editor, over standard input and output."""
    if find_spec("pygls") is None:
        raise click.ClickException('the language server needs: pip install "mlflowlang[lsp]"')
    from mlflowlang.editor.server import serve

    serve(plugins)
