"""What computing a block gives."""

from dataclasses import dataclass, field

from mlflowlang.diagnostics import Problem
from mlflowlang.sdk.blocks import Result


@dataclass
class Outcome:
    """A result, with what its block said on the way."""

    result: Result
    seconds: float
    notes: list[str] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    unrepeatable: str | None = None
    """What happened while it ran that another run might not repeat."""
    cached: bool = False
    provenance: str = ""
    """For the summary: that it was reused, or why it was not."""
