"""`mlw fmt`."""

import os
import shutil
import sys
from pathlib import Path

import click

from mlflowlang.cli import common


@click.command("fmt")
@click.argument("files", nargs=-1, required=True, type=common.path_type)
@click.option("--check", is_flag=True, help="Change nothing, and exit with 1 if a file would.")
def command(files: tuple[Path, ...], check: bool) -> None:
    """Give workflow files the standard layout."""
    from mlflowlang.diagnostics import Problem, WorkflowError, as_workflow_error
    from mlflowlang.syntax.files import read_source
    from mlflowlang.syntax.formatter import formatted

    status = 0
    for file in files:
        try:
            with as_workflow_error():
                read_source(file)  # It explains a file that is missing, too large or not UTF-8.
                before = file.read_bytes().decode()
                if (after := formatted(before, str(file))) == before:
                    continue
                if check:
                    status = max(status, 1)
                else:
                    try:
                        _replace(file.resolve(), after)
                    except OSError as error:
                        raise Problem(f'cannot write "{file}": {error.strerror}') from error
                click.echo(f"{'would format' if check else 'formatted'} {file}")
        except WorkflowError as error:
            common.print_diagnostics(error.diagnostics)
            status = common.INVALID
    sys.exit(status)


def _replace(file: Path, text: str) -> None:
    """A full disk must not cost the user their workflow."""
    file.open("ab").close()  # A rename alone would replace a read-only file.
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        draft.write_bytes(text.encode())
        shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
