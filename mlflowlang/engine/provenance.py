"""What a run was made from, for its record and its report."""

import datetime
import hashlib
import os
import platform
import shlex
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from mlflowlang.engine.keys import digest
from mlflowlang.engine.records import Record
from mlflowlang.engine.request import Request
from mlflowlang.engine.results import jsonable
from mlflowlang.engine.session import Session
from mlflowlang.expressions.values import show
from mlflowlang.sdk.registry import Registry
from mlflowlang.sdk.report import Origin

_LIBRARIES = ("numpy", "numba", "polars")
"""Those whose version can change a result."""


def record_of(session: Session, status: str, number: int, output: Path) -> Record:
    request, keys = session.request, session.runner.keys
    supplied = [block for block in session.evaluation.blocks() if block.title in request.data]
    return Record(
        number,
        datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        _workflow_name(request, output.parent),
        status,
        list(request.only),
        request.seed,
        params_of(session),
        file_digests(session) | {block.title: keys.of_result(block) for block in supplied},
        {
            name: digest(found.type and found.type.name, found.value.span.text)
            for name, found in session.module.statements.items()
        },
        versions(session.registry),
    )


def params_of(session: Session) -> dict[str, Any]:
    cells = [cell for cell in session.evaluation.cells.values() if cell.is_param]
    return {c.name: jsonable(c.known, summarise=True) if c.is_known else None for c in cells}


def origin_of(session: Session, values: Mapping[str, Any]) -> Origin:
    from mlflowlang.syntax.highlight import highlighted  # Only a report needs Pygments.

    module, request = session.module, session.request
    statements = {name: module.statements[name] for name in module.uses}
    params = [name for name in values if statements[name].keyword == "param"]
    return Origin(
        highlighted(request.source.text.rstrip()),
        {name: s.type.name if s.type else s.keyword for name, s in statements.items()},
        {name: sorted(used) for name, used in module.uses.items()},
        _command(request),
        {"seed": str(request.seed)} | {name: show(values[name]) for name in params},
        versions(session.registry),
        file_digests(session),
    )


def _command(request: Request) -> str:
    """Empty if Python code supplied something that a command cannot."""
    files = [Path(given).name for given in request.plugins if isinstance(given, str | os.PathLike)]
    if request.params or request.data or request.functions or len(files) < len(request.plugins):
        return ""
    words = ["mlw", "run", Path(request.source.file).name, "--seed", str(request.seed)]
    settings = [f"{name}={value}" for name, value in request.settings.items()]
    for option, values in [("--set", settings), ("--only", request.only), ("--plugin", files)]:
        words += [word for value in values for word in (option, value)]
    return shlex.join([*words, *["--explain"] * request.explain, "--report"])


def versions(registry: Registry) -> dict[str, str]:
    found = {"Python": platform.python_version()}
    found |= {name: metadata.version(name) for name in ("mlflowlang", *_LIBRARIES)}
    return found | {
        f"plugin {plugin.name}": plugin.origin if plugin.installed else Path(plugin.origin).name
        for plugin in registry.plugins
        if not plugin.built_in
    }


def file_digests(session: Session) -> dict[str, str]:
    """Results are for sharing, so this names no folder above the workflow's."""
    base, found = session.request.base.resolve(), {}
    for path, file_digest in {
        p: loaded.digest for (p, _), loaded in session.host.files.items()
    }.items():
        name = path.relative_to(base).as_posix() if path.is_relative_to(base) else path.name
        while name in found:
            name = f"another {name}"
        found[name] = file_digest or ""
    for source in session.evaluation.environment.imported:
        found[f"import {Path(source.file).name}"] = hashlib.sha256(source.text.encode()).hexdigest()
    return found


def _workflow_name(request: Request, start: Path) -> str:
    """Relative, so that a workflow is still the same one after its project has moved."""
    file = request.source.file
    if file.startswith("<"):
        return file
    path = (request.base / Path(file).name).resolve()
    return Path(os.path.relpath(path, start) if path.drive == start.drive else path).as_posix()
