"""The Pygments lexer, found by its entry point, and the coloured source that the report shows."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pygments.lexer import Lexer
from pygments.token import Comment, Keyword, Name, Number, String, Text

from mlflowlang.syntax.parser import tokens

Piece = tuple[str, str]
"""A role and the text."""
_ROLES = {
    Comment.Single: "comment",
    Keyword: "keyword",
    Keyword.Type: "type",
    Name.Function: "call",
    String.Double: "text",
    Number: "number",
    Text: "",
}


class WorkflowLexer(Lexer):  # type: ignore[misc]
    name = "mlflowlang"
    aliases = ("mlw", "mlflowlang")
    filenames = ("*.mlw",)

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, Any, str]]:
        found = list(tokens(text))
        solid = [token for token in found if token.strip(" \t")]
        following = {token.start_pos: after for token, after in pairwise(solid)}
        is_first = True
        for token in found:
            kind = {"TEXT": String.Double, "NUMBER": Number}.get(token.type, Text)
            if token.startswith("#"):
                kind = Comment.Single
            elif token.type != "NAME" and token.isalpha():
                kind = Keyword
            elif token.type == "NAME" and (after := following.get(token.start_pos)):
                if token in ("with", "as") and after.type in ("NAME", "LBRACE"):
                    kind = Keyword
                elif is_first and after.type == "NAME":
                    kind = Keyword.Type
                elif after == "(":
                    kind = Name.Function
            yield token.start_pos or 0, kind, str(token)
            is_first = token == "\n" or (is_first and token.isspace())


def highlighted(text: str) -> list[list[Piece]]:
    """The pieces of each line."""
    lines: list[list[Piece]] = [[]]
    for _, kind, piece in WorkflowLexer().get_tokens_unprocessed(text):
        if piece == "\n":
            lines.append([])
        else:
            lines[-1].append((_ROLES[kind], piece))
    return lines
