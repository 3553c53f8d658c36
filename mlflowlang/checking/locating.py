"""The way back from an option to the place where it is written."""

from collections.abc import Sequence

from mlflowlang.diagnostics import OptionPath, Span
from mlflowlang.syntax import nodes
from mlflowlang.syntax.nodes import Entry


def locate(layers: Sequence[Sequence[Entry]], path: OptionPath, key: bool, whole: Span) -> Span:
    """The narrowest span on a path through the options. Earlier layers override later ones."""
    best: tuple[int, Span] = (0, whole)
    for entries in layers:
        depth, span = _descend(nodes.Record(whole, list(entries)), path, key)
        if depth > best[0]:
            best = (depth, span)
    return best[1]


def _descend(node: nodes.Expression, path: OptionPath, key: bool) -> tuple[int, Span]:
    for depth, part in enumerate(path):
        if isinstance(node, nodes.Record | nodes.Call):
            entry = next(
                (e for e in node.entries if e.key.casefold() == str(part).casefold()), None
            )
            if entry is None:
                return depth, node.span
            if key and depth == len(path) - 1:
                return len(path), entry.key_span
            node = entry.value
        elif isinstance(node, nodes.ListOf) and isinstance(part, int) and part < len(node.children):
            node = node.children[part]
        else:
            return depth, node.span
    return len(path), node.span
