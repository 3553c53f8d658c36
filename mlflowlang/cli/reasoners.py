"""What `mlw ask` and `mlw cases` share. They know a reasoner only by its Python methods."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from mlflowlang.cli import common

by_option = click.option("--by", metavar="NAME", help="Who makes the change, for the store's log.")


def opened(file: Path, block: str, **options: Any) -> Any:
    """Run only that `cbr` block of the workflow, and give its fitted model."""
    from mlflowlang.diagnostics import Problem, WorkflowError, suggest
    from mlflowlang.engine.run import Run
    from mlflowlang.engine.session import Session

    def run_block(request: Any) -> Any:
        try:
            session = Session(request)
        except Problem as problem:
            return Run.refused(request, problem)
        statements = session.plan.statements.items()
        reasoners = [name for name, s in statements if s.type and s.type.name == "cbr"]
        if block not in reasoners:
            raise Problem(f'"{file}" has no reasoner `{block}`', suggest(block, reasoners))
        return session.execute(None, None)

    run = common.on_file(run_block, file, only=[block], **options)
    if any(found.severity == "error" for found in run.diagnostics):
        raise WorkflowError(run.diagnostics)
    common.print_diagnostics(run.diagnostics)
    return next(section for section in run.sections if section.name == block).result.fitted


def assignments(words: Iterable[str]) -> dict[str, str]:
    values = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not equals or name.strip() in values:
            raise click.UsageError(f'write COLUMN=VALUE, once for each column, not "{word}"')
        values[name.strip()] = value
    return values


def told(admission: dict[str, Any]) -> str:
    """What became of a case that was offered."""
    from mlflowlang.diagnostics import printable

    case = printable(str(admission["case"]))
    if not admission["retained"]:
        return f"already known as case {case}"
    return f"retained as case {case}" + "; it conflicts with a known case" * bool(
        admission["conflict"]
    )
