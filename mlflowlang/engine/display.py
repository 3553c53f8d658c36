"""How values are worded for people, in the terminal and in the report alike."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from mlflowlang.diagnostics import counted
from mlflowlang.expressions.values import describe_shape, show
from mlflowlang.sdk.blocks import Result
from mlflowlang.sdk.views import Lines
from mlflowlang.tables.table import Table

V = TypeVar("V")


def brief(value: Any, room: int = 12) -> str:
    """A value at reading precision, with text unquoted and long lists cut."""
    value = value.item() if isinstance(value, np.generic) else value
    match value:
        case None:
            return "missing"
        case bool():
            return show(value)
        case int():
            return f"{value:,}" if abs(value) >= 10_000 else str(value)
        case float():
            return _number(value)
        case str():
            return value
        case np.ndarray() if value.size > 1000 and value.ndim > 1:
            return describe_shape(value.shape)
        case np.ndarray() | list() | tuple():
            more = [f"… {len(value) - room:,} more"] if len(value) > room else []
            return f"[{', '.join([brief(item, room) for item in value[:room]] + more)}]"
        case Mapping():
            return ", ".join(f"{key} = {brief(item, room)}" for key, item in value.items())
        case Table():
            return f"{counted(len(value), 'row')} of {counted(len(value.columns), 'column')}"
    return show(value)


def _number(value: float) -> str:
    if math.isnan(value):
        return "missing"
    if math.isfinite(value) and 1000 <= abs(value) < 1e15:
        text = f"{value:,.2f}" if abs(value) >= 10_000 else f"{value:.2f}"
        return text.rstrip("0").removesuffix(".")
    return f"{value:.4g}"


def duration(seconds: float) -> str:
    if seconds < 0.0995:
        return f"{max(1, round(1000 * seconds))} ms"
    if seconds < 60:
        return f"{seconds:.2f} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def views_of(describe: Callable[[Result], Iterable[V]], result: Result) -> list[V | Lines]:
    """A fault in a plugin's view must not cost the user the results."""
    try:
        return list(describe(result))
    except Exception as error:
        return [Lines([f"cannot be shown: {type(error).__name__}: {error}"])]
