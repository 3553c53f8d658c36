"""The `mlw` command. A command imports the engine only when it runs, so `--help` is instant."""

from contextlib import suppress
from typing import Any

import click

from mlflowlang import __version__
from mlflowlang.cli import cache, check, diff, doc, fmt, lsp, new, plugins, predict, run, runs
from mlflowlang.cli.streams import spell_out_missing_characters


class _Commands(click.Group):
    def main(self, *arguments: Any, **keywords: Any) -> Any:
        spell_out_missing_characters()
        return super().main(*arguments, **keywords)

    def list_commands(self, ctx: click.Context) -> list[str]:
        from importlib.metadata import entry_points

        # Only plugins that ask to be listed are imported, which keeps `--help` quick.
        for point in entry_points(group="mlflowlang.commands"):
            with suppress(Exception):  # `mlw plugins` says what is wrong with it.
                point.load().mlw_commands(self)
        return super().list_commands(ctx)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands:
            from mlflowlang.sdk.loading import load_registry

            load_registry().hooks.hook.mlw_commands(group=self)
        return super().get_command(ctx, cmd_name)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="mlw")
def main() -> None:
    """Check and run .mlw workflows. To start: mlw new demo, then mlw run demo/demo.mlw."""


for module in (cache, check, diff, doc, fmt, lsp, new, plugins, predict, run, runs):
    main.add_command(module.command)
