"""Digests of the code behind a result: versions for what is installed, and source for the rest."""

import ast
import hashlib
import importlib.machinery
import importlib.util
import os
import site
import sys
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import NamedTuple

_BY_NAME = {"__import__", "import_module"}
_BY_PATH = {"SourceFileLoader", "run_module", "run_path", "spec_from_file_location"}
_first_seen: dict[Path, str] = {}
"""Python imports a module once, so this process may be running the file as it was then."""


class Code(NamedTuple):
    digest: str
    doubt: str | None = None
    """Why the digest may not describe the code that runs, if it may not."""


def installed_versions() -> list[str]:
    """A package installed from a folder or a repository can change without a new version."""
    found = []
    for folder in filter(os.path.isdir, _site_folders()):
        for name in os.listdir(folder):
            if name.endswith(".dist-info"):
                is_direct = os.path.exists(f"{folder}/{name}/direct_url.json")
                found.append(
                    name + (_file_digest(Path(folder, name, "RECORD")) if is_direct else "")
                )
    return sorted(found)


@cache
def package_digest(file: str) -> str:
    """Of a module or a whole package, as this process first found it."""
    return _digest([_file_digest(path) for path in _package_files(Path(file))])


def plugin_code(file: str, is_imported: bool) -> Code:
    """A plugin's source, and that of all that it imports, even inside functions.

    `is_imported` is false for a `--plugin` file, which is loaded afresh whenever it changes.
    """
    if _is_installed(Path(file)):
        return Code(package_digest(file))
    pending = [(path, _package_of(path)) for path in _package_files(Path(file))]
    digests: dict[Path, str] = {}
    libraries: set[str] = set()
    doubt = None
    while pending:
        path, package = pending.pop()
        if path in digests:
            continue
        digests[path] = _file_digest(path)
        is_fresh = path == Path(file) and not is_imported
        if not is_fresh and _first_seen.setdefault(path, digests[path]) != digests[path]:
            doubt = f'"{path.name}" has changed since this program imported it'
        imports = _imports_in(path, package, digests[path])
        is_followed = not imports.has_computed_names
        for name in imports.names:
            top = name.partition(".")[0]
            if top == "mlflowlang" or top in sys.stdlib_module_names:
                continue
            specs = list(_specs_along(name))
            is_followed &= bool(specs) or not imports.edits_path
            files = [(Path(s.origin), s.parent or "") for s in specs if s.origin and s.has_location]
            if files and _is_installed(files[0][0]):
                continue
            versions = _versions_beside(files[0][0], top) if files else []
            libraries.update(versions)
            pending += [] if versions else files
        if not is_followed:
            doubt = f'"{path.name}" imports code that is only known when it runs'
    return Code(_digest([*sorted(digests.values()), *sorted(libraries)]), doubt)


class _Imports(NamedTuple):
    names: list[str]
    """Some may be attributes, since `from a import b` does not say whether `b` is a module."""
    edits_path: bool = False
    has_computed_names: bool = False


@lru_cache(maxsize=1024)
def _imports_in(path: Path, package: str, digest: str) -> _Imports:
    try:
        tree = ast.parse(path.read_bytes() if path.suffix == ".py" else "")
    except (OSError, SyntaxError, ValueError):
        return _Imports([])
    names, edits_path, has_computed_names = [], False, False
    for node in ast.walk(tree):
        match node:
            case ast.Import():
                names += [alias.name for alias in node.names]
            case ast.ImportFrom():
                above = package.rsplit(".", node.level - 1)[0] if node.level else None
                names += [".".join(filter(None, [above, node.module, a.name])) for a in node.names]
            case ast.Attribute(value=ast.Name("sys"), attr="path"):
                edits_path = True
            case ast.Call(func=ast.Name(called) | ast.Attribute(attr=called)):
                match node.args:
                    case [ast.Constant(str(name))] if called in _BY_NAME and name[:1] != ".":
                        names.append(name)
                    case _:
                        has_computed_names |= called in _BY_NAME | _BY_PATH
    return _Imports(names, edits_path, has_computed_names)


def _specs_along(name: str) -> Iterator[ModuleSpec]:
    """Where `a`, `a.b` and `a.b.c` come from, as far as they exist, without importing any."""
    top, *inner = name.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return
    while spec:
        yield spec
        if not (inner and spec.submodule_search_locations):
            return
        # By its last part alone, since finding a folder by its full name needs its parent loaded.
        part, folders = inner.pop(0), list(spec.submodule_search_locations)
        parent, spec = spec.name, importlib.machinery.PathFinder.find_spec(part, folders)
        if spec and spec.origin:
            spec.name = f"{parent}.{part}"
        elif spec:
            spec = ModuleSpec(f"{parent}.{part}", None)
            spec.submodule_search_locations = [os.path.join(folder, part) for folder in folders]


def _package_of(path: Path) -> str:
    names = []
    for folder in path.parents:
        if not (folder / "__init__.py").exists():
            break
        names.append(folder.name)
    return ".".join(reversed(names))


def _versions_beside(file: Path, name: str) -> list[str]:
    """For a library that `pip install --target` put outside the usual folders."""
    folder = file.parent.parent if file.stem == "__init__" else file.parent
    return [path.name for path in folder.glob(f"{name}-*.dist-info")]


def _site_folders() -> list[str]:
    """On Windows, `getsitepackages` also gives the environment's own folder."""
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    return [folder for folder in folders if folder != sys.prefix]


def _is_installed(file: Path) -> bool:
    return any(file.is_relative_to(folder) for folder in _site_folders())


def _package_files(file: Path) -> list[Path]:
    return sorted(file.parent.rglob("*.py")) if file.name == "__init__.py" else [file]


def _file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes() if path.is_file() else b"").hexdigest()


def _digest(parts: list[str]) -> str:
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()
