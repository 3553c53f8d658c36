"""Data files that are named on the command line, where no `dataset` says how to read them."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mlflowlang.cli import common

if TYPE_CHECKING:
    from mlflowlang.sdk.registry import Registry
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
}
read_option = click.option(
    "--read",
    multiple=True,
    callback=common.assignments,
    metavar="OPTION=VALUE",
    help=f"Say how to read the file, as in a dataset: {', '.join(_VALUES)}.",
)


def read_data(
    path: Path, reading: "Reading", given: Mapping[str, str], registry: "Registry"
) -> "Table":
    from dataclasses import replace

    from mlflowlang.diagnostics import Problem, suggest
    from mlflowlang.tables.reading import read_file

    for name, text in given.items():
        if name not in _VALUES:
            raise Problem(f"--read has no option `{name}`", suggest(name, _VALUES))
        if not re.fullmatch(_VALUES[name], text):
            raise Problem(f'--read {name} cannot be "{text}"', "`mlw doc dataset` describes it")
    reading = replace(reading, **{name: _typed(name, text) for name, text in given.items()})
    try:
        return read_file(path, reading, registry.readers()).table
    except Problem as problem:
        if named := [name for name in _VALUES if f"{name} = " in (problem.hint or "")]:
            problem.hint = f"{problem.hint}; here that is --read {named[0]}=VALUE"
        raise


def _typed(name: str, text: str) -> Any:
    if name == "fold_case":
        return text == "true"
    return int(text) if name in ("header_row", "sheet") and text.isdecimal() else text
