"""The `mlw` command. A command imports the engine only when it runs, so `--help` is instant."""

from typing import Any

import click

from mlflowlang import __version__
from mlflowlang.cli import ask, cache, cases, check, diff, doc, new, plugins, predict, run, runs
from mlflowlang.cli.streams import spell_out_missing_characters


class _Commands(click.Group):
    def main(self, *arguments: Any, **keywords: Any) -> Any:
        spell_out_missing_characters()
        return super().main(*arguments, **keywords)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="mlw")
def main() -> None:
    """Check and run .mlw workflows. To start: mlw new demo, then mlw run demo/demo.mlw."""


for module in (ask, cache, cases, check, diff, doc, new, plugins, predict, run, runs):
    main.add_command(module.command)
