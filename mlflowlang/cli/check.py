"""`mlw check`."""

import sys
from pathlib import Path
from typing import Any

import click

from mlflowlang.cli import common


@click.command("check", cls=common.JsonAwareCommand)
@click.argument("files", nargs=-1, required=True, type=common.path_type)
@common.set_option
@common.plugin_option
@common.memory_option
@click.option("--json", "as_json", is_flag=True, help="Print the diagnostics as JSON.")
def command(files: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Report every problem that can be found without running."""
    from mlflowlang.diagnostics import counted
    from mlflowlang.engine.execution import check

    with common.reporting_problems():
        found = [d for file in files for d in common.on_file(check, file, **options).diagnostics]
    errors = sum(diagnostic.severity == "error" for diagnostic in found)
    if as_json:
        common.print_json({"ok": not errors, "diagnostics": [d.to_dict() for d in found]})
    else:
        common.print_diagnostics(found)
        tally = f"{counted(errors, 'error')}, {counted(len(found) - errors, 'warning')}"
        click.echo(f"{counted(len(files), 'file')} checked: {tally if found else 'no problems'}")
    sys.exit(common.INVALID if errors else 0)
