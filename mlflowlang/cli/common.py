"""Options and error handling that several commands share."""

import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from mlflowlang.diagnostics import Diagnostic, Problem
    from mlflowlang.engine.request import Request
    from mlflowlang.engine.run import Run
    from mlflowlang.sdk.blocks import Result

INVALID, INTERRUPTED = 2, 130


def assignments(
    context: click.Context, option: click.Parameter, given: Iterable[str]
) -> dict[str, str]:
    settings = {}
    for setting in given:
        name, equals, value = setting.partition("=")
        if not equals:
            raise click.BadParameter(f'write NAME=VALUE, not "{setting}"')
        settings[name.strip()] = value
    return settings


def _size(context: click.Context, option: click.Parameter, given: str | None) -> int | None:
    from mlflowlang.limits import parse_size

    try:
        return None if given is None else parse_size(given)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


path_type = click.Path(path_type=Path)
"""The Click type of an argument that is a `Path`."""
plugin_option = click.option(
    "--plugin",
    "plugins",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False),
    metavar="FILE.py",
    help="Load a plugin file.",
)
"""Adds `--plugin` to a command."""
set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    callback=assignments,
    metavar="NAME=VALUE",
    help="Give a param a value.",
)
"""Adds `--set` to a command."""
memory_option = click.option(
    "--max-memory",
    callback=_size,
    metavar="SIZE",
    help="Refuse work that needs more, such as 4GB. By default, half the machine's memory.",
)


class JsonAwareCommand(click.Command):
    """With `--json`, even a mistake on the command line is answered in JSON."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        as_json = "--json" in args
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if as_json:
                from mlflowlang.diagnostics import Problem

                print_json(refused(Path(), Problem(error.format_message())).to_dict())
            raise


def refused(file: Path, problem: "Problem") -> "Run":
    from mlflowlang.diagnostics import Source
    from mlflowlang.engine.request import Request
    from mlflowlang.engine.run import Run

    return Run.refused(Request(Source("", str(file)), file.parent), problem)


def on_file(action: "Callable[[Request], Run]", file: Path, **options: Any) -> "Run":
    """Read a workflow, and check or run it."""
    from mlflowlang.diagnostics import Problem
    from mlflowlang.engine.request import Request
    from mlflowlang.syntax.files import read_source

    try:
        source = read_source(file)
    except Problem as problem:
        return refused(file, problem)
    return action(Request(source, file.parent.absolute(), **options))


def run_block(file: Path, name: str, type: str, noun: str, **options: Any) -> "Result":
    """Run one block of a workflow, which must be of this type. `noun` is what messages call it."""
    from mlflowlang.diagnostics import Problem, WorkflowError, suggest
    from mlflowlang.engine.execution import execute
    from mlflowlang.syntax.parser import parse_workflow

    def run_it(request: "Request") -> "Run":
        workflow = parse_workflow(request.source)
        known = [s.name.name for s in workflow.statements if s.type and s.type.name == type]
        if name not in known and not workflow.problems:
            raise Problem(f'"{file}" has no {noun} `{name}`', suggest(name, known))
        return execute(request)

    run = on_file(run_it, file, only=[name], **options)
    if any(found.severity == "error" for found in run.diagnostics):
        raise WorkflowError(run.diagnostics)
    print_diagnostics(run.diagnostics)
    return next(section.result for section in run.sections if section.name == name)


def print_csv(frame: Any) -> None:
    """Print a polars frame as CSV that is safe to open in a spreadsheet."""
    from mlflowlang.tables.writing import write_csv

    # Written by Python, a closed pipe is an error that Click ends quietly on.
    write_csv(frame, text := io.BytesIO())
    sys.stdout.buffer.write(text.getbuffer())


def print_json(document: Any) -> None:
    click.echo(json.dumps(document, indent=1, allow_nan=False))


def print_diagnostics(diagnostics: "Iterable[Diagnostic]") -> None:
    """Print errors and warnings to standard error, each with its line."""
    for diagnostic in diagnostics:
        severity, _, rest = str(diagnostic).partition(":")
        colour = "red" if diagnostic.severity == "error" else "yellow"
        styled = click.style(severity, fg=colour, bold=True)
        click.echo(
            f"{styled}:{rest}\n", err=True, color=False if os.environ.get("NO_COLOR") else None
        )


@contextmanager
def reporting_problems() -> Iterator[None]:
    """For a command that is not a run: a problem ends it with a message and status 2."""
    from mlflowlang.diagnostics import Problem, WorkflowError

    try:
        yield
    except Problem as problem:
        print_diagnostics([problem.diagnostic()])
        sys.exit(INVALID)
    except WorkflowError as error:
        print_diagnostics(error.diagnostics)
        sys.exit(INVALID)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
