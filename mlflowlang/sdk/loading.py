"""Finds plugins and lets them register. One that fails is named, and the rest work."""

import hashlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

import pluggy

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions.functions import BUILT_IN, Function
from mlflowlang.sdk import hooks
from mlflowlang.sdk.events import Event
from mlflowlang.sdk.registry import FUNCTION, Plugin, Registry

imported_files: list[tuple[str, bytes]] = []
"""Each plugin file as it was imported, for another process that must know the same classes."""


def load_registry(
    plugins: Iterable[Any] = (), functions: Mapping[str, Callable[..., Any]] | None = None
) -> Registry:
    """The installed plugins, then `plugins` (paths, modules or objects), then `functions`."""
    registry = _installed().copy()
    for given in plugins:
        if isinstance(given, str | os.PathLike):
            path = Path(given).resolve()
            plugin = Plugin(path.stem, os.fspath(given), file=str(path), is_imported=False)
            _add(registry, plugin, partial(import_file, path))
        else:
            name = getattr(given, "__name__", type(given).__name__)
            _add(registry, Plugin(name, "given in Python"), partial(lambda same: same, given))
    if functions:
        registry.plugins.append(Plugin("functions", "given in Python"))
    for name, call in (functions or {}).items():
        if registry.is_built_in(FUNCTION, name):
            raise Problem(f"a function cannot take the built-in name `{name}`")
        registry.add(FUNCTION, name, Function(name, call, pure=False))
    return registry


@cache
def _installed() -> Registry:
    """Scanned once for the process, and only ever copied."""
    points = [(point, point.dist) for point in metadata.entry_points(group=hooks.PROJECT)]
    packages = {dist: (dist.name, dist.version) for _, dist in points if dist}
    registry = Registry(
        [Plugin("language", f"{hooks.PROJECT} {version()}", built_in=True, installed=True)]
    )
    for name, function in BUILT_IN.items():
        registry.add(FUNCTION, name, function)
    found = [
        (Plugin(point.name, " ".join(packages[dist]), packages[dist][0] == hooks.PROJECT), point)
        for point, dist in points
        if dist
    ]
    for plugin, point in sorted(found, key=lambda pair: (not pair[0].built_in, pair[0].name)):
        plugin.installed = True
        _add(registry, plugin, point.load)
    return registry


def version() -> str:
    from mlflowlang import __version__

    return __version__


def _add(registry: Registry, plugin: Plugin, load: Callable[[], Any]) -> None:
    registry.plugins.append(plugin)
    before = dict(registry.claims)
    # A manager of its own keeps one plugin's fault from the others, and tells who registered what.
    manager = pluggy.PluginManager(hooks.PROJECT)
    manager.add_hookspecs(hooks)
    try:
        module = load()
        manager.register(module)
        manager.check_pending()
        if not manager.get_hookcallers(module):
            raise TypeError("it implements no hook; mark its functions with @mlw.hookimpl")
        manager.hook.mlw_register(registry=registry)
    except (Exception, SystemExit) as error:
        registry.claims = before
        plugin.failure = f"{type(error).__name__}: {error}"
        registry.warnings.append(
            Problem(f"plugin `{plugin.name}` failed to load: {plugin.failure}")
        )
        return
    plugin.file = plugin.file or getattr(module, "__file__", None)
    if manager.hook.mlw_event.get_hookimpls():
        plugin.listener = partial(_notify, manager)
    if manager.hook.mlw_draw.get_hookimpls():
        plugin.draw = manager.hook.mlw_draw


def _notify(manager: pluggy.PluginManager, event: Event) -> object:
    return next(iter(manager.hook.mlw_event(event=event)), None)


def import_file(path: Path) -> Any:
    """Import a plugin file under a name that follows its content, so that an edit is seen."""
    return import_source(path, path.read_bytes())


def import_source(path: Path, content: bytes) -> Any:
    name = f"mlw_plugin_{path.stem.replace('.', '_')}_{hashlib.sha256(content).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        if spec is None:
            raise ImportError("a plugin file must end in .py")
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            exec(compile(content, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
        imported_files.append((str(path), content))
    return sys.modules[name]
