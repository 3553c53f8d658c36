"""The `%%mlw` cell of IPython and Jupyter."""

import sys
from typing import Any

from mlflowlang.api import run_source
from mlflowlang.diagnostics import WorkflowError, as_workflow_error
from mlflowlang.engine.run import Run
from mlflowlang.syntax.files import source_of
from mlflowlang.syntax.nodes import Record
from mlflowlang.syntax.parser import parse_workflow

_SOURCES = {"path", "database", "from", "rows", "columns"}


def register(shell: Any) -> None:
    from IPython.core.error import UsageError

    def mlw(line: str, cell: str) -> Run:
        """Run the cell as a workflow. `%%mlw name` also keeps the run in that variable.

        A dataset with no source takes the frame of its own name from the notebook.
        """
        if (name := line.strip()) and not name.isidentifier():
            raise UsageError("write `%%mlw`, or `%%mlw name` to keep the run in a variable")
        try:
            frames = {n: shell.user_ns[n] for n in _without_source(cell) if n in shell.user_ns}
            run = run_source(cell, data=frames)
        except WorkflowError as error:
            # This stops "run all" without a traceback, which would only hide the messages.
            print(error, file=sys.stderr)
            raise UsageError("the workflow did not run to its end") from None
        if name:
            shell.user_ns[name] = run
        return run

    shell.register_magic_function(mlw, "cell")


def _without_source(text: str) -> list[str]:
    with as_workflow_error():
        statements = parse_workflow(source_of(text)).statements
    return [
        name.name
        for _, name, value, kind, _ in statements
        if kind and kind.name == "dataset" and isinstance(value, Record)
        if not _SOURCES & {entry.key for entry in value.entries}
    ]
