"""What a run was made from, for its record and its report."""

import datetime
import os
import platform
from importlib import metadata
from pathlib import Path

from mlflowlang.engine.keys import digest
from mlflowlang.engine.records import Record
from mlflowlang.engine.results import jsonable
from mlflowlang.engine.run import Run
from mlflowlang.sdk.context import Host
from mlflowlang.sdk.registry import Registry

_LIBRARIES = ("numpy", "numba", "polars")
"""Those whose version can change a result."""


def record_of(run: Run, number: int, output: Path) -> Record:
    session, request = run.session, run.request
    assert session
    plan, keys = session.plan, session.computer.keys
    params = [name for name, found in plan.statements.items() if found.keyword == "param"]
    supplied = [node for node in session.computer.prepared if node.title in request.data]
    return Record(
        number,
        datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        _workflow_name(run, output.parent),
        run.status.name.lower(),
        list(request.only),
        run.seed,
        {name: jsonable(plan.values.get(name), summarise=True) for name in params},
        file_digests(session.host) | {node.title: keys.of_result(node) for node in supplied},
        {
            name: digest(found.type and found.type.name, request.source[found.value.span])
            for name, found in plan.statements.items()
        },
        versions(plan.registry),
    )


def versions(registry: Registry) -> dict[str, str]:
    found = {"Python": platform.python_version()}
    found |= {name: metadata.version(name) for name in ("mlflowlang", *_LIBRARIES)}
    return found | {
        f"plugin {plugin.name}": plugin.origin if plugin.installed else Path(plugin.origin).name
        for plugin in registry.plugins
        if not plugin.built_in
    }


def file_digests(host: Host) -> dict[str, str]:
    """Results are for sharing, so this names no folder above the workflow's."""
    base, found = host.base.resolve(), {}
    for path, file_digest in {p: loaded.digest for (p, _), loaded in host.files.items()}.items():
        name = path.relative_to(base).as_posix() if path.is_relative_to(base) else path.name
        while name in found:
            name = f"another {name}"
        found[name] = file_digest or ""
    return found


def _workflow_name(run: Run, start: Path) -> str:
    """Relative, so that a workflow is still the same one after its project has moved."""
    file = run.request.source.file
    if file.startswith("<"):
        return file
    path = (run.request.base / Path(file).name).resolve()
    return Path(os.path.relpath(path, start) if path.drive == start.drive else path).as_posix()
