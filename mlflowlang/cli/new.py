"""`mlw new`."""

import re
from pathlib import Path

import click

from mlflowlang.cli import common

_TEMPLATES = Path(__file__).with_name("templates")
_PLACEHOLDER = "NEW_NAME"
_SUFFIX = ".template"
"""Ends the names of Python files, which would otherwise be taken for part of this package."""


@click.command("new")
@click.argument("name", type=common.path_type)
@click.option(
    "--template",
    type=click.Choice(sorted(folder.name for folder in _TEMPLATES.iterdir())),
    default="tree",
    show_default=True,
    help="What to start from.",
)
def command(name: Path, template: str) -> None:
    """Write a working starter, with its data, in a new folder."""
    from mlflowlang.diagnostics import Problem

    stem = name.resolve().name
    stem = re.sub(r"[^a-z0-9]|^(?=\d)", "_", stem.lower()) if template == "plugin" else stem
    with common.reporting_problems():
        if name.exists() and (not name.is_dir() or any(name.iterdir())):
            raise Problem(f'"{name}" already exists', "choose another name")
        try:
            _copy(_TEMPLATES / template, name, stem)
        except OSError as error:
            raise Problem(f'cannot write "{name}": {error.strerror}') from error
    workflow = next(name.glob("*.mlw"))
    install = f'pip install -e "{name}[test]" && ' if template == "plugin" else ""
    click.echo(f"wrote {name}\nnext: {install}mlw run {workflow}")


def _copy(template: Path, folder: Path, stem: str) -> None:
    for file in sorted(path for path in template.rglob("*") if path.is_file()):
        relative = str(file.relative_to(template)).replace(_PLACEHOLDER, stem).removesuffix(_SUFFIX)
        (folder / relative).parent.mkdir(parents=True, exist_ok=True)
        (folder / relative).write_text(file.read_text("utf-8").replace(_PLACEHOLDER, stem), "utf-8")
