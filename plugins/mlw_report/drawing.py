"""What every kind of figure becomes before a template shows it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import mlflowlang as mlw

COLOURS = (
    *("#2f6fde", "#e8833a", "#1a9e77", "#c2459c", "#7a5fd0"),
    *("#c9a400", "#29a8c9", "#d1494e", "#6b8e23", "#8c5a3c"),
)
OTHERS = "#9aa3af"
"""For references, and for every group after the colours have run out."""


@dataclass
class Drawing:
    template: str
    title: str
    parts: Mapping[str, Any]
    legend: Mapping[str, str] = field(default_factory=dict)
    """Each label's colour."""
    note: str = ""
    """What was left out, or how to read it."""
    wide: bool = False


class Palette:
    """A colour for each group. Groups are sorted, so a class looks the same in every figure."""

    def __init__(self, groups: Iterable[Any], keep_order: bool = False) -> None:
        names = [label(group) for group in dict.fromkeys(groups) if group is not None]
        self._colours = dict(zip(names if keep_order else sorted(names), COLOURS, strict=False))
        others = len(set(names)) - len(self._colours)
        self.legend = self._colours | (
            {mlw.text.counted(others, "other"): OTHERS} if others else {}
        )

    def __getitem__(self, group: Any) -> str:
        return OTHERS if group is None else self._colours.get(label(group), OTHERS)


def label(value: Any, room: int = 120) -> str:
    """A value as short text. A long one keeps its end, where similar names tend to differ."""
    text = mlw.text.printable(mlw.text.brief(value))
    tail = room // 4
    return text if len(text) <= room else f"{text[: room - tail - 1]}…{text[-tail:]}"


def shown_of(shown: int, total: int, what: str) -> str:
    return f"Showing {shown:,} of {total:,} {what}." if shown < total else ""
