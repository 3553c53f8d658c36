"""Data files that are named on the command line, where no `dataset` says how to read them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mlflowlang.cli import common

if TYPE_CHECKING:
    from mlflowlang.tables.options import Reading
    from mlflowlang.tables.table import Table

_VALUES = {
    "separator": r"[\t !#-~]",
    "decimal": "[.,]",
    "encoding": r"[\w-]+",
    "header_row": r"[0-9]{1,6}",
    "sheet": ".+",
    "date_format": ".+",
    "fold_case": "true|false",
    "odd_rows": "skip|keep",
    "skip_rows": r"[0-9]{1,6}",
    "quotes": "true|false",
    "first_year": r"[12][0-9]{3}",
}
read_option = click.option(
    "--read",
    multiple=True,
    callback=common.assignments,
    metavar="OPTION=VALUE",
    help=f"Say how to read the file, as in a dataset: {', '.join(_VALUES)}.",
)
"""Adds `--read` to a command, for `read_data`."""


def read_data(
    path: Path, reading: "Reading", given: Mapping[str, str], plugins: Sequence[str]
) -> "Table":
    """Read a file, with the options that `read_option` gave laid over those of `reading`."""
    from dataclasses import replace

    from mlflowlang.diagnostics import Problem, printable, suggest
    from mlflowlang.sdk.loading import load_registry
    from mlflowlang.tables.columns import cell_text
    from mlflowlang.tables.questions import Question
    from mlflowlang.tables.reading import read_file

    for name, text in given.items():
        if name not in _VALUES:
            raise Problem(f"--read has no option `{name}`", suggest(name, _VALUES))
        if not re.fullmatch(_VALUES[name], text):
            raise Problem(f'--read {name} cannot be "{text}"', "`mlw doc dataset` describes it")
    reading = replace(reading, **{name: _typed(name, text) for name, text in given.items()})
    try:
        loaded = read_file(path, reading, load_registry(plugins).readers())
    except Question as question:
        if answers := {name: v for name, v in question.options.items() if name in _VALUES}:
            flags = (f"--read {name}={cell_text(value)}" for name, value in answers.items())
            form = f"--read {next(iter(answers))}=VALUE"
            question.hint = f"{question.hint}\nhere an option is {form}, as in: {' '.join(flags)}"
        raise
    for note in loaded.notes:
        click.echo(printable(f"note: {path.name}: {note}"), err=True)
    return loaded.table


def _typed(name: str, text: str) -> Any:
    if _VALUES[name] == "true|false":
        return text == "true"
    return int(text) if text.isdecimal() and name not in ("separator", "encoding") else text
