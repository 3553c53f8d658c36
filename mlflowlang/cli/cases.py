"""`mlw cases`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mlflowlang.cli import common, reasoners
from mlflowlang.cli.data_files import read_data, read_option

if TYPE_CHECKING:
    import polars as pl

_ALLOWING_NEGATIVE_IDS = {"ignore_unknown_options": True}


@click.group("cases", invoke_without_command=True)
@click.argument("file", type=common.path_type)
@click.argument("block")
@click.pass_context
def command(context: click.Context, /, **options: Any) -> None:
    """List and edit the cases of a `cbr` block."""
    if context.invoked_subcommand is None:
        context.invoke(list_cases, learned=False, settings={}, plugins=())


@contextmanager
def _reasoner(options: dict[str, Any], to_change: bool = False) -> Iterator[Any]:
    from mlflowlang.diagnostics import Problem

    group = click.get_current_context().parent
    assert group
    with common.reporting_problems():
        reasoner = reasoners.opened(**group.params, **options)
        if to_change and reasoner.store is None:
            message = f"`{group.params['block']}` has no store, so the change would be lost"
            raise Problem(message, 'give it one: retain { store = "cases.db" }')
        yield reasoner


def _print(frame: "pl.DataFrame") -> None:
    from mlflowlang.tables.writing import write_csv

    write_csv(frame, sys.stdout.buffer)


@command.command("list")
@click.option("--learned", is_flag=True, help="Only the cases that the store adds or corrects.")
@common.set_option
@common.plugin_option
def list_cases(learned: bool, **options: Any) -> None:
    """Print the cases as CSV."""
    with _reasoner(options) as reasoner:
        _print(reasoner.cases(learned))


@command.command()
@common.set_option
@common.plugin_option
def conflicts(**options: Any) -> None:
    """Print the cases that contradict each other, as CSV."""
    with _reasoner(options) as reasoner:
        _print(reasoner.conflicts())


@command.command()
@common.set_option
@common.plugin_option
def log(**options: Any) -> None:
    """Print when each change was made, and by whom, as CSV."""
    with _reasoner(options) as reasoner:
        _print(reasoner.log())


@command.command()
@reasoners.by_option
@click.argument("source", nargs=-1, required=True, metavar="DATA | COLUMN=VALUE...")
@common.set_option
@common.plugin_option
@read_option
def add(source: tuple[str, ...], read: dict[str, str], by: str | None, **options: Any) -> None:
    """Retain the cases of a data file, or one that is typed."""
    from mlflowlang.diagnostics import Diagnostic
    from mlflowlang.sdk.loading import load_registry

    is_file = len(source) == 1 and ("=" not in source[0] or Path(source[0]).is_file())
    rows: Any = None if is_file else [reasoners.assignments(source)]
    with _reasoner(options, to_change=True) as reasoner:
        if is_file:
            registry = load_registry(options["plugins"])
            rows = read_data(Path(source[0]), reasoner.reading(), read, registry)
        table = reasoner.table_of(rows)
        for admission in reasoner.retain(table, changed_by=by).to_dicts():
            click.echo(reasoners.told(admission))
        foreign = [f'the cases have no column "{n}"' for n in reasoner.foreign(table.columns)]
        common.print_diagnostics(Diagnostic("warning", text, "it was left out") for text in foreign)


@command.command(context_settings=_ALLOWING_NEGATIVE_IDS)
@reasoners.by_option
@click.argument("case")
@click.argument("values", nargs=-1, required=True, metavar="COLUMN=VALUE...")
@common.set_option
@common.plugin_option
def correct(case: str, values: tuple[str, ...], by: str | None, **options: Any) -> None:
    """Give some columns of a case new values."""
    new = reasoners.assignments(values)
    with _reasoner(options, to_change=True) as reasoner:
        reasoner.correct(case, new, changed_by=by)
    click.echo(f"corrected case {case}")


@command.command(context_settings=_ALLOWING_NEGATIVE_IDS)
@reasoners.by_option
@click.argument("cases", nargs=-1, required=True, metavar="CASE...")
@common.set_option
@common.plugin_option
def forget(cases: tuple[str, ...], by: str | None, **options: Any) -> None:
    """Remove cases."""
    with _reasoner(options, to_change=True) as reasoner:
        reasoner.forget(*cases, changed_by=by)
    click.echo("\n".join(f"forgot case {case}" for case in dict.fromkeys(cases)))
