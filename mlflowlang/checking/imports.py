"""Finds and parses the file of an `import`."""

import dataclasses
import os
from pathlib import Path

from mlflowlang.checking.instance import Environment
from mlflowlang.checking.module import Module
from mlflowlang.diagnostics import Problem, Source
from mlflowlang.limits import IMPORTS
from mlflowlang.syntax import nodes
from mlflowlang.syntax.files import read_source
from mlflowlang.syntax.parser import parse_workflow


def imported_module(
    node: nodes.Import, name: str, outer: Environment
) -> tuple[Module, Environment]:
    written, span = str(node.path.value), node.path.span
    if not written.endswith(".mlw") or "\0" in written:
        hint = "a table is read by `dataset name { path = ... }`"
        raise Problem("only a .mlw file can be imported", hint, span=span)
    path = outer.base / written
    if (real := path.resolve()) in outer.importers:
        circle = [*outer.importers[outer.importers.index(real) :], real]
        message = f"these files import each other: {' -> '.join(file.name for file in circle)}"
        raise Problem(message, "move what they share to a third file", span=span, code="cycle")
    if len(outer.imported) >= IMPORTS:
        raise Problem(f"a run may have at most {IMPORTS:,} imports", span=span, code="limit")
    try:
        text = read_source(path).text
    except Problem as problem:
        problem.message = problem.message.replace(str(path), written)
        raise problem.located(span) from None
    source = Source(text, os.path.normpath(Path(span.source.file).parent / written))
    outer.imported.append(source)
    module = Module.of(parse_workflow(source), outer.registry)
    return module, dataclasses.replace(
        outer,
        names={name: statement.keyword for name, statement in module.statements.items()},
        base=path.parent,
        prefix=f"{outer.prefix}{name}.",
        importers=(*outer.importers, real),
    )
