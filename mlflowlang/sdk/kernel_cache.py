"""Kernels' machine code on disk, in the folders that Numba chooses.

Numba's own cache stamps only a kernel's file, so a caller keeps its old callees, and it trusts
whatever it reads. Here an entry is one file that starts with a checksum of its source and its
content. An entry that is stale or damaged fails the checksum, and the kernel is compiled again.
"""

import hashlib
import os
import pickle
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import serialize, sigutils
from numba.core.caching import CompileResultCacheImpl, NullCache

from mlflowlang.sdk.kernel_sources import source_digest

_CHECKSUM_BYTES = 32


class KernelCache(NullCache):  # type: ignore[misc]
    """Making one raises `RuntimeError` if there is no folder that can be written to."""

    def __init__(self, function: Any, options: Mapping[str, Any]) -> None:
        self._function = function
        self._options = options
        self._format = CompileResultCacheImpl(function)

    @property
    def cache_path(self) -> str:
        return str(self._format.locator.get_cache_path())

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            entry = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, content = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
        if checksum != self._checksum(signature, content):
            return None
        try:
            arguments, compiled = pickle.loads(content)
        except (ImportError, AttributeError):
            # The class of an argument has moved.
            return None
        is_same = arguments == _arguments(signature)
        return self._format.rebuild(context, compiled) if is_same else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not self._format.check_cachable(compiled):
            return
        content = serialize.dumps((_arguments(signature), self._format.reduce(compiled)))
        path = self._path(signature, compiled.codegen)
        draft = path.with_suffix(f".{uuid.uuid4().hex[:8]}")
        # A full disk costs only the time to compile again.
        with suppress(OSError):
            try:
                self._format.locator.ensure_cache_path()
                draft.write_bytes(self._checksum(signature, content) + content)
                os.replace(draft, path)
            finally:
                draft.unlink(missing_ok=True)

    def _path(self, signature: Any, codegen: Any) -> Path:
        """Variants that can be in use together get a file each. New source overwrites the old."""
        cells = [cell.cell_contents for cell in self._function.__closure__ or ()]
        variant = source_digest(_arguments(signature), codegen.magic_tuple(), self._options, cells)
        return Path(self.cache_path, f"{self._format.filename_base}.{variant[:16]}.mlwk")

    def _checksum(self, signature: Any, content: bytes) -> bytes:
        source = source_digest(self._function, list(_classes(_arguments(signature))))
        return hashlib.sha256(source.encode() + content).digest()


def _arguments(signature: Any) -> tuple[Any, ...]:
    return tuple(sigutils.normalize_signature(signature)[0])


def _classes(arguments: Any) -> Iterator[type]:
    """Those of named tuples and enums, whose layout is compiled in though no code names them."""
    for argument in arguments:
        if hasattr(argument, "instance_class"):
            yield argument.instance_class
        if isinstance(argument, numba.types.BaseTuple):
            yield from _classes(argument.types)
