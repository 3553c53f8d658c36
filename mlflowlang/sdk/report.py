"""A run as plain data, for whichever plugin draws it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mlflowlang.diagnostics import Diagnostic
from mlflowlang.sdk.views import Figure, View


@dataclass(frozen=True)
class Chapter:
    """What one block shows."""

    name: str
    type: str
    summary: Sequence[View]
    figures: Sequence[Figure]
    explanation: Sequence[View] = ()
    notes: Sequence[str] = ()
    effort: str = ""
    """How long it took, or that it was reused."""
    unmet: str | None = None
    prepares_data: bool = False


@dataclass(frozen=True)
class Origin:
    """What is needed to understand and repeat a run."""

    source: Sequence[Sequence[tuple[str, str]]]
    """For each line, its pieces: a role such as "keyword" or "comment", and the text."""
    statements: Mapping[str, str]
    """The type or keyword of each name, with every name after those that it uses."""
    uses: Mapping[str, Sequence[str]]
    command: str
    settings: Mapping[str, str]
    """The seed and the params."""
    versions: Mapping[str, str]
    digests: Mapping[str, str]
    """The SHA-256 of each file that was read."""


@dataclass(frozen=True)
class Report:
    """For one block in a notebook, it has only that chapter, and no `verdict`."""

    title: str
    chapters: Sequence[Chapter]
    verdict: str = ""
    ok: bool = True
    values: Mapping[str, Any] = field(default_factory=dict)
    expectations: Sequence[Mapping[str, Any]] = ()
    """As in `results.json`."""
    diagnostics: Sequence[Diagnostic] = ()
    origin: Origin | None = None
    """Given for a file of its own, but not for a notebook's cell."""
