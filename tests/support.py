"""Helpers that tests of every part share."""

from pathlib import Path

import mlflowlang as mlw

ROOT = Path(__file__).parent.parent
PENGUINS_CSV = ROOT / "workflows" / "data" / "penguins.csv"
PENGUINS = f'dataset penguins {{ path = "{PENGUINS_CSV.as_posix()}", missing = ["NA"] }}\n'


def value_of(expression, prelude="", **keywords):
    """As plain Python, with None for every gap."""
    run = mlw.run_source(f"{prelude}\nlet answer = {expression}", **keywords)
    return mlw.to_python(run["answer"])


def errors_of(source, **keywords):
    """What checking finds or, if it finds nothing, what running does."""
    try:
        mlw.run_source(source, **keywords)
    except mlw.WorkflowError as error:
        return [found for found in error.diagnostics if found.severity == "error"]
    return []


def error_of(source, **keywords):
    """The message and hint of the one error."""
    (error,) = errors_of(source, **keywords)
    return f"{error.message} ({error.hint})" if error.hint else error.message
