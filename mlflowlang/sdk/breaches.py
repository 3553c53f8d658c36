"""Names the plugin whose model or operator has broken its contract."""

from mlflowlang.diagnostics import OptionPath, Problem
from mlflowlang.sdk.context import current_context


def breach(culprit: object, fault: str, at: str | OptionPath = ()) -> Problem:
    """The problem to raise when a learner, model or operator gives what it must not."""
    kind, who = type(culprit), type(culprit).__name__
    for (_, name), (claim, *_) in current_context().registry.claims.items():
        if claim.item is kind or getattr(claim.item, "model", None) is kind:
            who = f"`{name}` of plugin `{claim.plugin.name}`"
    contract = getattr(kind, "kind", "learner")
    return Problem(f"{who} breaks the {contract} contract: {fault}", at=at)
