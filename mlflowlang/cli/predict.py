"""`mlw predict`."""

import io
import sys
from pathlib import Path

import click

from mlflowlang.cli import common
from mlflowlang.cli.data_files import read_data, read_option


@click.command("predict")
@click.argument("model", type=common.path_type)
@click.argument("data", type=common.path_type)
@read_option
@common.plugin_option
def command(model: Path, data: Path, read: dict[str, str], plugins: tuple[str, ...]) -> None:
    """Apply a saved model to a raw data file, and print CSV."""
    from mlflowlang.sdk import stored
    from mlflowlang.sdk.loading import load_registry
    from mlflowlang.tables.table import Table
    from mlflowlang.tables.writing import write_csv

    with common.reporting_problems():
        registry = load_registry(plugins)
        fitted = stored.load(model, "model", registry)
        table = read_data(data, fitted.reading(), read, registry)
        predicted = fitted.predicted_table(Table(table.frame, data.name))
        # Written by Python, a closed pipe is an error that Click ends quietly on.
        write_csv(predicted.frame, text := io.BytesIO())
        sys.stdout.buffer.write(text.getbuffer())
