"""What `mlw ask` and `mlw cases` share. They know a reasoner only by its Python methods."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

import mlflowlang as mlw

by_option = click.option("--by", metavar="NAME", help="Who makes the change, for the store's log.")


def opened(file: Path, block: str, **options: Any) -> Any:
    """Run only that `cbr` block of the workflow, and give its fitted model."""
    return mlw.commands.run_block(file, block, "cbr", "reasoner", **options).fitted


def assignments(words: Iterable[str]) -> dict[str, str]:
    values = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not equals or name.strip() in values:
            raise click.UsageError(f'write COLUMN=VALUE, once for each column, not "{word}"')
        values[name.strip()] = value
    return values


def told(admission: dict[str, Any]) -> str:
    """What became of a case that was offered."""
    case = mlw.text.printable(str(admission["case"]))
    if not admission["retained"]:
        return f"already known as case {case}"
    return f"retained as case {case}" + "; it conflicts with a known case" * bool(
        admission["conflict"]
    )
