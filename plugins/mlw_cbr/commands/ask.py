"""`mlw ask`."""

from pathlib import Path
from typing import Any

import click

import mlflowlang as mlw
from mlw_cbr.commands import reasoners

_MOST_CHOICES = 12
_LONGEST_CHOICE = 40
_DO_NOT_KNOW = ("", "?", "don't know", "dont know")
_ENOUGH = "."


@click.command("ask")
@click.argument("file", type=mlw.commands.path_type)
@click.argument("block")
@click.argument("known", nargs=-1, metavar="[COLUMN=VALUE]...")
@reasoners.by_option
@mlw.commands.set_option
@mlw.commands.plugin_option
def command(file: Path, block: str, known: tuple[str, ...], by: str | None, **options: Any) -> None:
    """Find a solution in the cases of a `cbr` block, by answering its questions."""
    given = reasoners.assignments(known)
    with mlw.commands.reporting_problems():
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
    typed: str = click.prompt(
        mlw.text.printable(text), default, show_default=False, prompt_suffix=" "
    )
    return typed.strip()


def _ask(dialogue: Any) -> bool:
    """Put the open question once. False if the user has had enough."""
    question = dialogue.question
    choices = [mlw.text.brief(choice) for choice in question.choices]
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
        near = (
            mlw.text.did_you_mean(typed, choices, '"')
            if is_short and question.kind == "text"
            else None
        )
        if alike:
            typed = alike[0]
        elif near:
            typed = _prompt(f"No case has that; {near} Retype it, or Enter to keep yours:", typed)
    try:
        dialogue.answer(typed)
    except mlw.WorkflowError as error:
        mlw.commands.print_diagnostics(error.diagnostics)
    return True


def _conclude(dialogue: Any) -> dict[str, Any] | None:
    candidates = dialogue.candidates()
    solution: dict[str, Any] | None = dialogue.solution()
    views: list[mlw.View] = [
        mlw.Facts(solution, "Solution") if solution else mlw.Lines(["No solution fits."])
    ]
    mlw.commands.print_views(
        views + [mlw.Listing(mlw.Table(candidates), "Nearest cases")] * bool(len(candidates))
    )
    return solution


def _settle(
    dialogue: Any, solution: dict[str, Any] | None, targets: list[str], by: str | None
) -> None:
    """Nothing is learned unless the user says so."""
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
        except mlw.WorkflowError as error:
            mlw.commands.print_diagnostics(error.diagnostics)
