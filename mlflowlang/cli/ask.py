"""`mlw ask`."""

from pathlib import Path
from typing import Any

import click

from mlflowlang.cli import common, reasoners

_MOST_CHOICES = 12
_LONGEST_CHOICE = 40
_DO_NOT_KNOW = ("", "?", "don't know", "dont know")
_ENOUGH = "."


@click.command("ask")
@click.argument("file", type=common.path_type)
@click.argument("block")
@click.argument("known", nargs=-1, metavar="[COLUMN=VALUE]...")
@reasoners.by_option
@common.set_option
@common.plugin_option
def command(file: Path, block: str, known: tuple[str, ...], by: str | None, **options: Any) -> None:
    """Find a solution in the cases of a `cbr` block, by answering its questions."""
    given = reasoners.assignments(known)
    with common.reporting_problems():
        reasoner = reasoners.opened(file, block, **options)
        dialogue = reasoner.dialogue(given)
        click.echo(f"Press Enter if you don't know, or type {_ENOUGH} to stop the questions.")
        try:
            while dialogue.question and _ask(dialogue):
                pass
            solution = _conclude(dialogue)
            if reasoner.store and any(value is not None for value in dialogue.answers.values()):
                _settle(dialogue, solution, [target.name for target in reasoner.schema.targets], by)
        except click.Abort:
            click.echo("\nNothing was retained.")
            raise KeyboardInterrupt from None


def _prompt(text: str, default: str = "") -> str:
    from mlflowlang.diagnostics import printable

    typed: str = click.prompt(printable(text), default, show_default=False, prompt_suffix=" ")
    return typed.strip()


def _ask(dialogue: Any) -> bool:
    """Put the open question once. False if the user has had enough."""
    from mlflowlang.diagnostics import WorkflowError, did_you_mean
    from mlflowlang.engine.display import brief

    question = dialogue.question
    choices = [brief(choice) for choice in question.choices]
    is_short = choices and max(map(len, choices)) <= _LONGEST_CHOICE
    shown = ", ".join(choices[:_MOST_CHOICES] + ["…"] * (len(choices) > _MOST_CHOICES))
    typed = _prompt(f"{question.attribute}? ({shown if is_short else question.kind})")
    if typed == _ENOUGH:
        return False
    if typed not in choices:
        if typed.casefold() in _DO_NOT_KNOW:
            dialogue.answer(None)
            return True
        alike = [choice for choice in choices if choice.casefold() == typed.casefold()]
        near = did_you_mean(typed, choices, '"') if is_short and question.kind == "text" else None
        if alike:
            typed = alike[0]
        elif near:
            typed = _prompt(f"No case has that; {near} Retype it, or Enter to keep yours:", typed)
    try:
        dialogue.answer(typed)
    except WorkflowError as error:
        common.print_diagnostics(error.diagnostics)
    return True


def _conclude(dialogue: Any) -> dict[str, Any] | None:
    from mlflowlang.cli.summary import print_view, terminal
    from mlflowlang.sdk.views import Facts, Lines, Listing
    from mlflowlang.tables.table import Table

    console, candidates = terminal(), dialogue.candidates()
    solution: dict[str, Any] | None = dialogue.solution()
    console.print()
    print_view(console, Facts(solution, "Solution") if solution else Lines(["No solution fits."]))
    if len(candidates):
        print_view(console, Listing(Table(candidates), "Nearest cases"))
    console.print()
    return solution


def _settle(
    dialogue: Any, solution: dict[str, Any] | None, targets: list[str], by: str | None
) -> None:
    """Nothing is learned unless the user says so."""
    from mlflowlang.diagnostics import WorkflowError

    verdicts = ["accept", "correct", "discard"] if solution else ["correct", "discard"]
    while True:
        typed = _prompt(f"{', '.join(verdicts[:-1])} or discard?".capitalize(), "discard").lower()
        verdict = next((word for word in verdicts if word.startswith(typed or "d")), None)
        if verdict == "discard":
            click.echo("Nothing was retained.")
            return
        right = {name: _prompt(f"The right {name}?") for name in targets if verdict == "correct"}
        try:
            if verdict:
                given = {name: text for name, text in right.items() if text}
                admission = dialogue.correct(given, changed_by=by)
                click.echo(reasoners.told(admission))
                return
        except WorkflowError as error:
            common.print_diagnostics(error.diagnostics)
