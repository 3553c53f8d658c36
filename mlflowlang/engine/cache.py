"""Results of earlier runs, one file for each, under the key of what produced it."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlflowlang.diagnostics import Problem
from mlflowlang.engine.keys import SOFTWARE, Key, digest
from mlflowlang.limits import size_setting
from mlflowlang.sdk import stored
from mlflowlang.sdk.blocks import Outcome, Result
from mlflowlang.sdk.registry import Registry

_KIND = "cache entry"
_OURS = re.compile(r"\.?[0-9a-f]{32}\.mlwc(\..+\.draft)?")
"""The folder may be one that the user chose, so no other file in it is ever removed."""
_FILL_AFTER_TRIM = 0.9
"""Room is left for more entries, so that a full cache is not searched on every save."""


def default_folder() -> Path:
    if chosen := os.environ.get("MLW_CACHE"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("mlflowlang")


def size_bound() -> int:
    return size_setting("MLW_CACHE_SIZE", "1GB")


def entries(folder: Path) -> dict[Path, int]:
    """Each file's size, the most recently used first."""
    found = {}
    for path in folder.glob("*.mlwc*"):
        # Another run may be trimming the cache too.
        with suppress(FileNotFoundError):
            if _OURS.fullmatch(path.name):
                found[path] = path.stat()
    return {path: found[path].st_size for path in sorted(found, key=lambda p: -found[p].st_mtime)}


def trim(sizes: dict[Path, int], room: int) -> int:
    """Remove those of the `entries` that do not fit in `room` bytes. Gives the size of the rest."""
    kept = 0
    for path, size in sizes.items():
        if kept + size > room:
            path.unlink(missing_ok=True)
        else:
            kept += size
    return kept


class Cache:
    """Nothing that goes wrong in it can fail a run: the block is computed instead."""

    def __init__(
        self, folder: Path, workflow: str, registry: Registry, warn: Callable[[Problem], None]
    ) -> None:
        self.folder = folder
        self.workflow = workflow
        self.registry = registry
        self.bound = size_bound()
        self._warn = warn
        self._size: int | None = None
        """The folder's size when it was last measured, and what this run has added since."""

    def get(self, key: Key) -> Outcome | None:
        entry = None if key.unrepeatable else self._load(key.digest)
        if entry is None:
            return None
        result = Result(**entry["result"])
        warnings = [Problem(message, hint, at=at) for message, hint, at in entry["warnings"]]
        return Outcome(result, 0.0, entry["notes"], warnings, cached=True)

    def put(self, key: Key, outcome: Outcome) -> None:
        warnings = [(found.message, found.hint, found.at) for found in outcome.warnings]
        entry = {"result": vars(outcome.result), "notes": outcome.notes, "warnings": warnings}
        try:
            self._save(key.digest, entry)
        except Problem as problem:
            outcome.provenance = f"not cached: {problem.message}"

    def changes(self, title: str, key: Key) -> list[str] | None:
        """What differs from this block's last run; None if it has had none. Notes this one."""
        name = digest(self.workflow, title)
        last = self._load(name)
        if last != key.parts:
            self._save(name, key.parts)
        if last is None:
            return None
        changed = [part for part in key.parts | last if key.parts.get(part) != last.get(part)]
        # New software changes every part that uses it, which is no news.
        return [SOFTWARE] if SOFTWARE in changed else changed

    def _load(self, name: str) -> Any:
        path = self.folder / f"{name}.mlwc"
        try:
            content = stored.load(path, _KIND, self.registry)
        except Exception:
            return None
        with suppress(OSError):
            os.utime(path)
        return content

    def _keep_to_bound(self, added: int) -> None:
        if self._size is not None and self._size + added <= self.bound:
            self._size += added
            return
        sizes = entries(self.folder)
        self._size = sum(sizes.values())
        if self._size > self.bound:
            self._size = trim(sizes, int(_FILL_AFTER_TRIM * self.bound))

    def _save(self, name: str, content: Any) -> None:
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            stored.save(path := self.folder / f"{name}.mlwc", _KIND, content, self.registry)
            # Another run may have removed it already.
            with suppress(FileNotFoundError):
                self._keep_to_bound(path.stat().st_size)
        except OSError as error:
            message = f'cannot write the cache in "{self.folder}": {error.strerror or error}'
            self._warn(Problem(message, "set MLW_CACHE to another folder, or give --no-cache"))
