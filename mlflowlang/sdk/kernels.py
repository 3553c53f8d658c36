"""Numba, for loops that NumPy cannot express. Importing this module loads it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, overload

import numba
from numba.core import event, sigutils
from numba.core.ccallback import CFunc

from mlflowlang.sdk.context import running
from mlflowlang.sdk.events import Compiling
from mlflowlang.sdk.kernel_cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(**options: Any) -> Callable[[F], F]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """`numba.njit`, cached on disk, releasing the GIL and dividing as NumPy does.

    Keep kernels in a module that is imported only when they are needed. With `c_signature`, it
    is `numba.cfunc` instead.
    """
    if function is None:
        return lambda function: _compile(function, options)
    return _compile(function, options)


def _compile(function: Any, options: dict[str, Any]) -> Any:
    options = {"error_model": "numpy", **options}
    if signature := options.pop("c_signature", None):
        callback = CFunc(function, sigutils.normalize_signature(signature), {}, dict(options))
        _cache_on_disk(callback, function, options)
        callback.compile()
        return callback
    compiled = numba.njit(**{"nogil": True, **options})(function)
    _cache_on_disk(compiled, function, options)
    return compiled


def _cache_on_disk(compiled: Any, function: Any, options: dict[str, Any]) -> None:
    # It fails where neither the installation nor the user's cache folder can be written to.
    with suppress(RuntimeError):
        compiled._cache = KernelCache(function, options)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        function, context = started.data["dispatcher"].py_func, running.get()
        if context and not function.__module__.startswith("numba"):
            context.announce(Compiling(function.__name__, block=context.name))

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
