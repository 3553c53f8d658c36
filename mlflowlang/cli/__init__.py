"""The `mlw` command. A command imports the engine only when it runs, so `--help` is instant."""

import click

from mlflowlang import __version__
from mlflowlang.cli import ask, cache, cases, check, doc, new, plugins, predict, run


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="mlw")
def main() -> None:
    """Check and run .mlw workflows. To start: mlw new demo, then mlw run demo/demo.mlw."""


for module in (ask, cache, cases, check, doc, new, plugins, predict, run):
    main.add_command(module.command)
