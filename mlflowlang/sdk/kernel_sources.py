"""A digest of everything that goes into a kernel's machine code.

Numba compiles a kernel's callees into it and freezes the globals that they read. So the digest
follows those names, into whatever file defines them, and covers nothing else.
"""

import enum
import hashlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher

_LIBRARIES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy"}
"""Their code is known by their versions."""
_PLAIN = (type(None), bool, int, float, complex, str, bytes, np.generic, np.dtype, numba.types.Type)


def source_digest(*values: Any) -> str:
    """Of functions, or of any other values that a kernel can use."""
    found = hashlib.sha256(repr((sys.version, numba.__version__, np.__version__)).encode())
    for part in _Walk().parts(values):
        found.update(repr(part).encode(errors="backslashreplace"))
    return found.hexdigest()


class _Walk:
    def __init__(self) -> None:
        self._seen: dict[Any, int] = {}

    def parts(self, value: Any, names: tuple[str, ...] = ()) -> Iterator[Any]:
        """`names` are those in the code that reached `value`, which may be its attributes."""
        if isinstance(value, enum.Enum):
            yield from self.parts((type(value).__qualname__, value.name, value.value))
        elif isinstance(value, _PLAIN):
            yield value
        elif isinstance(value, np.ndarray):
            yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
        elif isinstance(value, set | frozenset):
            yield sorted(map(repr, value))
        elif isinstance(value, Mapping):
            yield from self.parts(list(value.items()), names)
        elif isinstance(value, tuple | list):
            yield len(value), getattr(value, "_fields", None)
            for item in value:
                yield from self.parts(item, names)
        elif isinstance(value, CodeType):
            yield value.co_code, value.co_names, value.co_varnames
            yield from self.parts(value.co_consts)
        elif isinstance(value, Dispatcher):
            yield from self.parts((value.py_func, value.targetoptions, value.locals))
        elif isinstance(value, FunctionType):
            yield from self._function(value)
        elif isinstance(value, ModuleType | type):
            yield from self._namespace(value, names)
        else:
            yield type(value).__qualname__, getattr(value, "__name__", None)
            # Numba's intrinsics, C callbacks and ufuncs keep the function that they were made of.
            yield from self.parts(getattr(value, "__wrapped__", None))

    def _function(self, function: FunctionType) -> Iterator[Any]:
        yield function.__module__, function.__qualname__, self._seen.get(function)
        if _is_library(function.__module__) or not self._is_new(function):
            return
        yield from self._file(function.__code__.co_filename)
        names = tuple(dict.fromkeys(_names_in(function.__code__)))
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        defaults = function.__defaults__, function.__kwdefaults__
        yield from self.parts((function.__code__, defaults, cells, used), names)

    def _namespace(self, owner: ModuleType | type, names: tuple[str, ...]) -> Iterator[Any]:
        module = owner.__module__ if isinstance(owner, type) else owner.__name__
        yield module, owner.__name__
        if _is_library(module) or not self._is_new((owner, names)):
            return
        if isinstance(owner, type):
            # The fields of a named tuple, and the methods of a `jitclass`.
            methods = getattr(getattr(owner, "class_type", None), "jit_methods", None)
            defaults = getattr(owner, "_field_defaults", None)
            yield from self.parts((getattr(owner, "_fields", None), defaults, methods))
            yield from self.parts(getattr(owner, "__members__", None))
        used = {name: getattr(owner, name, None) for name in names}
        yield from self.parts(used, names)

    def _file(self, file: str) -> Iterator[bytes]:
        """A function's file also holds the `@overload` that Numba compiles in its place."""
        if self._is_new(file):
            with suppress(OSError):
                yield hashlib.sha256(Path(file).read_bytes()).digest()

    def _is_new(self, item: Any) -> bool:
        if item in self._seen:
            return False
        self._seen[item] = len(self._seen)
        return True


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
