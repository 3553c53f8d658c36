"""Helpers that tests of every part share."""

import shutil
from pathlib import Path

import polars as pl

import mlflowlang as mlw

ROOT = Path(__file__).parent.parent
PENGUINS_CSV = ROOT / "workflows" / "data" / "penguins.csv"
PENGUINS = f'dataset penguins {{ path = "{PENGUINS_CSV.as_posix()}", missing = ["NA"] }}\n'
EXAMPLES = sorted(p.relative_to(ROOT).as_posix() for p in (ROOT / "workflows").rglob("*.mlw"))


def fresh_examples():
    """Copies them to the current folder, without the case stores of any earlier run."""
    shutil.rmtree("workflows", ignore_errors=True)
    shutil.copytree(ROOT / "workflows", "workflows", ignore=shutil.ignore_patterns("*.db*"))


def written(folder):
    """What a run wrote, apart from timings."""
    tables = {path.name: pl.read_csv(path, infer_schema=False) for path in folder.glob("*.csv")}
    found = {name: table.drop("seconds", strict=False).rows() for name, table in tables.items()}
    return found | {
        p.name: p.read_bytes() for p in [folder / "results.json", *folder.glob("*.mlwm")]
    }


def value_of(expression, prelude="", **keywords):
    """As plain Python, with None for every gap."""
    run = mlw.run_source(f"{prelude}\nlet answer = {expression}", **keywords)
    return mlw.values.to_python(run["answer"])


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
