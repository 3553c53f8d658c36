"""Everything that says what to run and how."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlflowlang.diagnostics import Source


@dataclass(frozen=True)
class Request:
    source: Source
    base: Path
    """The folder that the workflow's paths are relative to."""
    params: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, str] = field(default_factory=dict)
    """Params as typed on the command line."""
    seed: int = 0
    data: Mapping[str, Any] = field(default_factory=dict)
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    plugins: Sequence[Any] = ()
    only: Sequence[str] = ()
    explain: bool = False
    max_memory: int | None = None
    out: Path | None = None
    report: bool = False
    cache: bool | Path = False
    """True for the user's own cache, or a folder."""
    resume: bool = False
    jobs: int = 1
    scheduler: str | None = None
