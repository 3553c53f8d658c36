"""`mlw cases`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import mlflowlang as mlw
from mlw_cbr.commands import reasoners

_ALLOWING_NEGATIVE_IDS = {"ignore_unknown_options": True}


@click.group("cases", invoke_without_command=True)
@click.argument("file", type=mlw.commands.path_type)
@click.argument("block")
@click.pass_context
def command(context: click.Context, /, **options: Any) -> None:
    """List and edit the cases of a `cbr` block."""
    if context.invoked_subcommand is None:
        context.invoke(list_cases, learned=False, settings={}, plugins=())


@contextmanager
def _reasoner(options: dict[str, Any], to_change: bool = False) -> Iterator[Any]:
    group = click.get_current_context().parent
    assert group
    with mlw.commands.reporting_problems():
        reasoner = reasoners.opened(**group.params, **options)
        if to_change and reasoner.store is None:
            message = f"`{group.params['block']}` has no store, so the change would be lost"
            raise mlw.Problem(message, 'give it one: retain { store = "cases.db" }')
        yield reasoner


@command.command("list")
@click.option("--learned", is_flag=True, help="Only the cases that the store adds or corrects.")
@mlw.commands.set_option
@mlw.commands.plugin_option
def list_cases(learned: bool, **options: Any) -> None:
    """Print the cases as CSV."""
    with _reasoner(options) as reasoner:
        mlw.commands.print_csv(reasoner.cases(learned))


@command.command()
@mlw.commands.set_option
@mlw.commands.plugin_option
def conflicts(**options: Any) -> None:
    """Print the cases that contradict each other, as CSV."""
    with _reasoner(options) as reasoner:
        mlw.commands.print_csv(reasoner.conflicts())


@command.command()
@mlw.commands.set_option
@mlw.commands.plugin_option
def log(**options: Any) -> None:
    """Print when each change was made, and by whom, as CSV."""
    with _reasoner(options) as reasoner:
        mlw.commands.print_csv(reasoner.log())


@command.command()
@reasoners.by_option
@click.argument("source", nargs=-1, required=True, metavar="DATA | COLUMN=VALUE...")
@mlw.commands.set_option
@mlw.commands.plugin_option
@mlw.commands.read_option
def add(source: tuple[str, ...], read: dict[str, str], by: str | None, **options: Any) -> None:
    """Retain the cases of a data file, or one that is typed."""
    is_file = len(source) == 1 and ("=" not in source[0] or Path(source[0]).is_file())
    rows: Any = None if is_file else [reasoners.assignments(source)]
    with _reasoner(options, to_change=True) as reasoner:
        if is_file:
            rows = mlw.commands.read_data(
                Path(source[0]), reasoner.reading(), read, options["plugins"]
            )
        table = reasoner.table_of(rows)
        for admission in reasoner.retain(table, changed_by=by).to_dicts():
            click.echo(reasoners.told(admission))
        foreign = [f'the cases have no column "{n}"' for n in reasoner.foreign(table.columns)]
        mlw.commands.print_diagnostics(
            mlw.Diagnostic("warning", text, "it was left out") for text in foreign
        )


@command.command(context_settings=_ALLOWING_NEGATIVE_IDS)
@reasoners.by_option
@click.argument("case")
@click.argument("values", nargs=-1, required=True, metavar="COLUMN=VALUE...")
@mlw.commands.set_option
@mlw.commands.plugin_option
def correct(case: str, values: tuple[str, ...], by: str | None, **options: Any) -> None:
    """Give some columns of a case new values."""
    new = reasoners.assignments(values)
    with _reasoner(options, to_change=True) as reasoner:
        reasoner.correct(case, new, changed_by=by)
    click.echo(f"corrected case {case}")


@command.command(context_settings=_ALLOWING_NEGATIVE_IDS)
@reasoners.by_option
@click.argument("cases", nargs=-1, required=True, metavar="CASE...")
@mlw.commands.set_option
@mlw.commands.plugin_option
def forget(cases: tuple[str, ...], by: str | None, **options: Any) -> None:
    """Remove cases."""
    with _reasoner(options, to_change=True) as reasoner:
        reasoner.forget(*cases, changed_by=by)
    click.echo("\n".join(f"forgot case {case}" for case in dict.fromkeys(cases)))
