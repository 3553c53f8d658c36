"""The arguments of the Python API. A wrong one is a `TypeError` or `ValueError` that names it."""

import os
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from mlflowlang.diagnostics import Problem, Source, did_you_mean
from mlflowlang.engine.request import Request
from mlflowlang.limits import JOBS, parse_size
from mlflowlang.syntax.files import source_of


def request_from(source: Source, base: Path, keywords: Mapping[str, Any]) -> Request:
    given = checked_keywords(keywords)
    given.pop("on_event", None)
    for name in ("report", "resume"):
        if given.get(name) and "out" not in given:
            raise ValueError(f"`{name}` needs `out`, the output folder")
    return Request(source, base.absolute(), **given)


def checked_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """In the form that the engine takes, without those that are None."""
    for name in keywords.keys() - _CHECKS.keys():
        hint = did_you_mean(name, _CHECKS)
        raise TypeError(f"unexpected keyword argument {name!r}" + (f"; {hint}" if hint else ""))
    return {key: _CHECKS[key](key, value) for key, value in keywords.items() if value is not None}


def checked_path(name: str, value: Any) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise _wrong_type(name, "a path", value)
    if "\0" in str(path := Path(value)):
        raise ValueError(f"`{name}` cannot be a path with a NUL character in it")
    return path


def checked_source(text: Any) -> Source:
    if not isinstance(text, str):
        raise _wrong_type("text", "the workflow itself, as a str", text)
    return source_of(text)


def _wrong_type(name: str, wanted: str, value: Any) -> TypeError:
    return TypeError(f"`{name}` must be {wanted}, not {type(value).__name__}")


def _whole(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise _wrong_type(name, "an int", value)
    return int(value)


def _jobs(name: str, value: Any) -> int:
    if not 1 <= (jobs := _whole(name, value)) <= JOBS:
        raise ValueError(f"`{name}` must be at least 1 and at most {JOBS:,}")
    return jobs


def _size(name: str, value: Any) -> int:
    if isinstance(value, str):
        try:
            return parse_size(value)
        except Problem as problem:
            raise ValueError(f"`{name}`: {problem.message}") from None
    if isinstance(value, bool) or not isinstance(value, Real):
        raise _wrong_type(name, 'a number of bytes, or a size such as "4GB"', value)
    size: Any = value
    if not size >= 1:
        raise ValueError(f"`{name}` must be at least 1 byte")
    return int(min(size, 2**63))


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, Integral | np.bool):
        raise _wrong_type(name, "True or False", value)
    return bool(value)


def _cache(name: str, value: Any) -> bool | Path:
    if isinstance(value, Integral | np.bool):
        return bool(value)
    if not isinstance(value, str | os.PathLike):
        raise _wrong_type(name, "True, False or a folder", value)
    return checked_path(name, value)


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise _wrong_type(name, "a str", value)
    return value


def _callable(name: str, value: Any) -> Any:
    if not callable(value):
        raise _wrong_type(name, "a function", value)
    return value


def _by_name(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise _wrong_type(name, "a dict whose keys are names in the workflow", value)
    for key in value:
        if not isinstance(key, str):
            raise TypeError(f"the keys of `{name}` must be str, not {type(key).__name__}")
    return dict(value)


def _functions(name: str, value: Any) -> dict[str, Any]:
    return {k: _callable(f"{name}[{k!r}]", item) for k, item in _by_name(name, value).items()}


def _listed(value: Any) -> list[Any]:
    """One item may be given without a list around it."""
    is_list = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return list(value) if is_list else [value]


def _names(name: str, value: Any) -> list[str]:
    for item in (names := _listed(value)):
        if not isinstance(item, str):
            raise _wrong_type(name, "a name or a list of names", item)
    return names


def _plugins(name: str, value: Any) -> list[Any]:
    for item in (plugins := _listed(value)):
        if isinstance(item, str | os.PathLike):
            checked_path(name, item)
        elif item is None or isinstance(item, Real | bytes | Mapping | list | tuple):
            raise _wrong_type(name, "files, modules or objects with hooks", item)
    return plugins


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "params": _by_name,
    "data": _by_name,
    "functions": _functions,
    "plugins": _plugins,
    "seed": _whole,
    "max_memory": _size,
    "on_event": _callable,
    "out": checked_path,
    "only": _names,
    "explain": _flag,
    "report": _flag,
    "cache": _cache,
    "resume": _flag,
    "jobs": _jobs,
    "scheduler": _text,
}
