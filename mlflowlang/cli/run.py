"""`mlw run`."""

import sys
import traceback
from pathlib import Path
from typing import Any

import click

from mlflowlang.cli import common
from mlflowlang.limits import JOBS


@click.command("run", cls=common.JsonAwareCommand)
@click.argument("file", type=common.path_type)
@common.set_option
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="The run's seed (0)."
)
@click.option(
    "--out", type=common.path_type, metavar="DIR", help="The output folder (runs/<file stem>)."
)
@click.option("--only", multiple=True, metavar="NAME", help="Compute only this, and what it needs.")
@common.plugin_option
@click.option("--json", "as_json", is_flag=True, help="Print results.json instead of a summary.")
@click.option("--explain", is_flag=True, help="Show each step of the blocks that learn in steps.")
@click.option("--report", is_flag=True, help="Write report.html, with every figure.")
@click.option(
    "--jobs", type=click.IntRange(1, JOBS), default=1, metavar="N", help="Use N worker processes."
)
@click.option("--scheduler", metavar="ADDRESS", help="Use the workers of a Dask cluster.")
@click.option("--cache/--no-cache", default=True, help="Reuse the results of unchanged blocks.")
@click.option("--resume", is_flag=True, help="Continue a run that was interrupted or killed.")
@common.memory_option
@click.option("--quiet", is_flag=True, help="Print only problems.")
@click.option("--debug", is_flag=True, help="Show the Python traceback behind a failure.")
def command(
    file: Path, out: Path | None, as_json: bool, quiet: bool, debug: bool, **options: Any
) -> None:
    """Run a workflow and print a summary."""
    with common.reporting_problems():
        from mlflowlang.cli.progress import progress_display
        from mlflowlang.engine.execution import execute

        with progress_display(quiet) as display:
            folder = out or Path("runs", file.stem)
            run = common.on_file(
                lambda request: execute(request, display=display), file, out=folder, **options
            )
    if as_json:
        common.print_json(run.to_dict())
    else:
        from mlflowlang.cli.summary import print_summary

        print_summary(run, quiet)
        common.print_diagnostics(run.diagnostics)
    for cause in run.session.diagnostics.causes if debug and run.session else []:
        traceback.print_exception(cause)
    sys.exit(run.status)
