"""`mlw diff`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlflowlang.cli import common, runs

if TYPE_CHECKING:
    from mlflowlang.engine.differences import Change
    from mlflowlang.engine.history import KeptRun

_LINES_SHOWN = 10
_DIGEST_SHOWN = 12


@click.command("diff")
@click.argument("given", nargs=-1, metavar="[WHERE] [RUN] [RUN]")
@click.option("--json", "as_json", is_flag=True, help="Print every difference in full.")
def command(given: tuple[str, ...], as_json: bool) -> None:
    """Compare two runs: their params, data, scores and rules.

    WHERE is a workflow file or an output folder, and a RUN is a number from `mlw runs`. With one
    RUN, the other is the newest; with none, they are the last two. Or give two folders.
    """
    from mlflowlang.diagnostics import printable
    from mlflowlang.engine.differences import differences

    with common.reporting_problems(), runs.reading_runs():
        first, second = _chosen(given)
        found = differences(first.folder, second.folder)
    if as_json:
        common.print_json({"before": runs.as_dict(first), "after": runs.as_dict(second), **found})
        return
    lines = [
        f"{sign} run {run.number}, {runs.local_time(run)}, in {runs.shown(run.folder)}"
        for sign, run in [("-", first), ("+", second)]
    ]
    for topic, changes in found.items():
        lines += ["", topic, *(f"  {line}" for c in changes for line in _lines(topic, c))]
    click.echo(printable("\n".join(lines if found else [*lines, "", "no differences"])))


def _chosen(given: tuple[str, ...]) -> "tuple[KeptRun, KeptRun]":
    from mlflowlang.diagnostics import Problem

    numbers = [int(word) for word in given if word.isdecimal()]
    places = [Path(word) for word in given if not word.isdecimal()]
    if len(places) == 2 and not numbers:
        return _run_in(places[0]), _run_in(places[1])
    if len(places) > 1 or len(numbers) > 2:
        raise Problem("give two folders, or one workflow and at most two of its runs")
    folder, *others = runs.output_folders(places[0] if places else None)
    if others:
        raise Problem("several workflows have runs", f"name one, as in `mlw diff {folder.name}`")
    kept = {run.number: run for run in runs.kept_runs(folder)}
    for number in set(numbers) - kept.keys():
        hint = f"the kept runs are {', '.join(map(str, sorted(kept)))}"
        raise Problem(f'"{runs.shown(folder)}" has no run {number}', hint)
    newest = [number for number in kept if number not in numbers][: 2 - len(numbers)]
    pair = numbers if len(numbers) == 2 else sorted(numbers + newest)
    if len(pair) < 2:
        raise Problem(f'"{runs.shown(folder)}" has only one run', "run it again, then compare")
    return kept[pair[0]], kept[pair[1]]


def _run_in(place: Path) -> "KeptRun":
    (folder,) = runs.output_folders(place)
    kept = runs.kept_runs(folder)
    return next((run for run in kept if run.folder == folder), kept[0])


def _lines(topic: str, change: "Change") -> Iterator[str]:
    name = change["name"]
    if "change" in change:
        yield f"{name}: {change['change']}"
    elif topic == "files":
        yield f"{name}: lines removed {len(change['removed']):,}, added {len(change['added']):,}"
    elif "added" in change:
        yield f"{name}:"
        for sign, lines in [("-", change["removed"]), ("+", change["added"])]:
            yield from (f"  {sign} {line}" for line in lines[:_LINES_SHOWN])
            if len(lines) > _LINES_SHOWN:
                yield f"  {sign} and {len(lines) - _LINES_SHOWN:,} more"
    else:
        before, after = values = change["before"], change["after"]
        if topic == "data":
            yield f"{name}: " + " -> ".join((digest or "none")[:_DIGEST_SHOWN] for digest in values)
        elif {type(before), type(after)} <= {int, float} and topic == "results":
            yield f"{name}: {runs.short(before)} -> {runs.short(after)} ({after - before:+.4g})"
        elif runs.short(before) == runs.short(after):
            yield f"{name}: changed"
        else:
            yield f"{name}: {runs.short(before)} -> {runs.short(after)}"
