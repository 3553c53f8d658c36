"""`mlw runs`."""

import dataclasses
import datetime
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mlflowlang.cli import common

if TYPE_CHECKING:
    from mlflowlang.engine.history import KeptRun

_WIDEST_VALUE = 60


@click.command("runs")
@click.argument("where", type=common.path_type, required=False)
@click.option("--json", "as_json", is_flag=True, help="Print each run's whole record.")
def command(where: Path | None, as_json: bool) -> None:
    """List the kept runs of a workflow file or an output folder; by default, of all in runs/."""
    with common.reporting_problems(), reading_runs():
        listed = {folder: kept_runs(folder) for folder in output_folders(where)}
    if as_json:
        common.print_json([as_dict(run) for runs in listed.values() for run in runs])
        return
    for number, (folder, runs) in enumerate(listed.items()):
        click.echo("\n" * bool(number), nl=False)
        _print_runs(folder, runs)


@contextmanager
def reading_runs() -> Iterator[None]:
    from mlflowlang.diagnostics import Problem

    try:
        yield
    except OSError as error:
        raise Problem(f'cannot read "{error.filename}": {error.strerror}') from error


def output_folders(where: Path | None) -> list[Path]:
    """The one that `where` means or, without it, all the default ones."""
    from mlflowlang.diagnostics import Problem
    from mlflowlang.engine.records import holds_run

    if where is not None:
        is_name = where.suffix == ".mlw" or (len(where.parts) == 1 and not holds_run(where))
        default = Path("runs", where.name.removesuffix(".mlw"))
        folder = default if is_name and (default.exists() or where.suffix == ".mlw") else where
        return [folder.resolve()]
    found = {path for path in Path("runs").glob("[!.]*") if holds_run(path)}
    found |= {path.with_name(path.stem[1:]) for path in Path("runs").glob(".*.history")}
    if not found:
        raise Problem('there are no runs in "runs"', "name the folder that was given to --out")
    return [path.resolve() for path in sorted(found)]


def kept_runs(folder: Path) -> "list[KeptRun]":
    from mlflowlang.diagnostics import Problem
    from mlflowlang.engine.history import History

    if runs := History(folder).runs():
        return runs
    hint = "name a workflow file that has been run from here, or the folder given to --out"
    raise Problem(f'there are no runs in "{shown(folder)}"', hint)


def as_dict(run: "KeptRun") -> dict[str, Any]:
    return dataclasses.asdict(run.record) | {"number": run.number, "folder": str(run.folder)}


def shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def local_time(run: "KeptRun") -> str:
    try:
        return f"{datetime.datetime.fromisoformat(run.record.finished).astimezone():%Y-%m-%d %H:%M}"
    except ValueError:
        return "unknown"


def short(value: Any) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
    text = "none" if value is None else text
    return text if len(text) <= _WIDEST_VALUE else f"{text[: _WIDEST_VALUE - 3]}..."


def _print_runs(folder: Path, runs: "list[KeptRun]") -> None:
    from mlflowlang.diagnostics import printable

    rows = [["run", "finished", "workflow", "status", "seed", "folder", "params that vary"]]
    for run in runs:
        record = run.record
        file = shown(Path(os.path.normpath(folder.parent / record.workflow)))
        workflow = file if record.workflow[:1] not in ("", "<") else record.workflow or "unknown"
        only = f", only {' '.join(record.only)}" if record.only else ""
        params = [
            f"{name}={short(value)}"
            for name, value in record.params.items()
            if any(other.record.params.get(name, value) != value for other in runs)
        ]
        cells = [run.number, local_time(run), workflow, record.status + only, short(record.seed)]
        rows.append([*map(str, cells), shown(run.folder), " ".join(params)])
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    for row in zip(*padded, strict=True):
        click.echo(printable("  ".join(row).rstrip()))
