"""`mlw predict`."""

import shlex
from functools import partial
from pathlib import Path

import click

from mlflowlang.cli import common
from mlflowlang.cli.data_files import read_data, read_option


@click.command("predict")
@click.argument("model", type=common.path_type)
@click.argument("data", type=common.path_type)
@read_option
@click.option(
    "--set",
    "settings",
    multiple=True,
    callback=common.assignments,
    metavar="NAME=VALUE",
    help="Give a new value to a param that the model's formulas use.",
)
@click.option(
    "--already-derived",
    multiple=True,
    metavar="COLUMN",
    help="Use this column as it is, without the model's formula for it.",
)
@click.option("--raw", multiple=True, metavar="COLUMN", help="Apply the model's formula for it.")
@common.plugin_option
def command(
    model: Path,
    data: Path,
    read: dict[str, str],
    settings: dict[str, str],
    already_derived: tuple[str, ...],
    raw: tuple[str, ...],
    plugins: tuple[str, ...],
) -> None:
    """Apply a saved model to a raw data file, and print CSV."""
    from mlflowlang.diagnostics import Diagnostic
    from mlflowlang.engine.params import typed_param
    from mlflowlang.sdk import stored
    from mlflowlang.sdk.carried_lineage import with_file_lineage
    from mlflowlang.sdk.deriving import declared
    from mlflowlang.sdk.loading import load_registry
    from mlflowlang.sdk.preparing import UnclearColumn

    with common.reporting_problems():
        registry = load_registry(plugins)
        params = {name: partial(typed_param, name, text) for name, text in settings.items()}
        fitted = stored.load(model, "model", registry, params)
        table = read_data(data, fitted.reading(), read, plugins).labelled(data.name)
        table = declared(with_file_lineage(table, data), raw=raw, already_derived=already_derived)
        try:
            rows = fitted.rows_of(table)
        except UnclearColumn as unclear:
            name = shlex.quote(unclear.column)
            unclear.hint = unclear.choice(f"--already-derived {name}", f"--raw {name}")
            raise
        doubts = [*fitted.doubts(rows, table), *fitted.drift(rows)]
        common.print_diagnostics(Diagnostic("warning", doubt) for doubt in doubts)
        common.print_csv(fitted.predicted_table(table, rows).frame)
