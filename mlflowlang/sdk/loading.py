"""Finds plugins and lets them register. One that fails is named, and the rest work."""

import hashlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

from mlflowlang.diagnostics import Problem, Report
from mlflowlang.expressions.functions import BUILT_IN, Function
from mlflowlang.sdk import hooks
from mlflowlang.sdk.events import STOP, Event, Subscriber
from mlflowlang.sdk.registry import FUNCTION, Plugin, Registry

imported_files: list[tuple[str, bytes]] = []
"""Each plugin file as it was imported, for another process that must know the same classes."""


def load_registry(
    plugins: Iterable[Any] = (), functions: Mapping[str, Callable[..., Any]] | None = None
) -> Registry:
    """The installed plugins, then `plugins` (paths, modules or objects), then `functions`."""
    registry = _installed().copy()
    if plugins := list(plugins):
        registry.hooks = hooks.manager()
        for number, plugin in enumerate(registry.plugins):
            if plugin.module is not None:
                registry.hooks.register(plugin.module, str(number))
    for given in plugins:
        if isinstance(given, str | os.PathLike):
            path = Path(given).resolve()
            plugin = Plugin(path.stem, os.fspath(given), file=str(path), is_imported=False)
            _add(registry, plugin, partial(import_file, path))
        else:
            name = getattr(given, "__name__", type(given).__name__)
            _add(registry, Plugin(name, "given in Python"), partial(_hashable, given))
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
        hooks.manager(),
        [Plugin("language", f"{hooks.PROJECT} {version()}", built_in=True, installed=True)],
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


def _hashable(plugin: Any) -> Any:
    """Pluggy keeps plugins in sets, which cannot hold a dataclass or a `SimpleNamespace`."""
    if isinstance(plugin, Hashable):
        return plugin
    holder = ModuleType(type(plugin).__name__)
    vars(holder).update({key: getattr(plugin, key) for key in dir(plugin) if key[:4] == "mlw_"})
    return holder


def _add(registry: Registry, plugin: Plugin, load: Callable[[], Any]) -> None:
    registry.plugins.append(plugin)
    before, manager, module = dict(registry.claims), registry.hooks, None
    try:
        if manager.is_registered(loaded := load()):
            registry.plugins.pop()
            return
        manager.register(module := loaded, str(len(registry.plugins)))
        manager.check_pending()
        if not manager.get_hookcallers(module):
            raise TypeError("it implements no hook; mark its functions with @mlw.hookimpl")
        # Called for this plugin alone, so that its fault spares the others and its names are known.
        others = manager.get_plugins() - {module}
        manager.subset_hook_caller("mlw_register", others)(registry=registry)
    except (Exception, SystemExit) as error:
        registry.claims, plugin.failure = before, f"{type(error).__name__}: {error}"
        registry.warnings.append(
            Problem(f"plugin `{plugin.name}` failed to load: {plugin.failure}")
        )
        if manager.is_registered(module):
            manager.unregister(module)
    else:
        plugin.module, plugin.file = module, plugin.file or getattr(module, "__file__", None)


def listeners_of(registry: Registry, warn: Report) -> Subscriber | None:
    """One subscriber for the `mlw_event` hooks of one run; None if there are none."""
    listening = [plugin for plugin in registry.plugins if plugin.implements("mlw_event")]
    dropped: set[Any] = set()

    def notify(event: Event) -> object:
        try:
            answers = registry.hooks.subset_hook_caller("mlw_event", dropped)(event=event)
        except Exception as error:
            codes = {frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)}
            plugin = next(
                (p for p in listening[::-1] if p.module.mlw_event.__code__ in codes), None
            )
            if plugin is None:
                raise
            dropped.add(plugin.module)
            cause = f"raised {type(error).__name__}: {error} on {event.name}"
            warn(Problem(f"the listener of plugin `{plugin.name}` {cause}, and was dropped"))
            return None
        return STOP if STOP in answers else None

    return notify if listening else None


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
