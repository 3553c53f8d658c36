"""Between offsets in a source and the protocol's positions, which count code units."""

from lsprotocol import types

from mlflowlang.diagnostics import Source, Span

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Positions:
    def __init__(self, encoding: str) -> None:
        self.codec, self.unit = _CODECS[encoding]

    def offset(self, source: Source, position: types.Position) -> int:
        if position.line >= len(source.lines):
            return len(source.text)
        line = source.lines[position.line].encode(self.codec, "replace")
        before = line[: position.character * self.unit].decode(self.codec, "ignore")
        return sum(map(len, source.lines[: position.line])) + position.line + len(before)

    def position(self, source: Source, line: int, column: int) -> types.Position:
        """`line` and `column` count from 1."""
        before = source.lines[line - 1][: column - 1].encode(self.codec, "replace")
        return types.Position(line - 1, len(before) // self.unit)

    def range(self, span: Span) -> types.Range:
        start, end, source = span
        return types.Range(*(self.position(source, *source.position(at)) for at in (start, end)))
