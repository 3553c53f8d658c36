"""Pygments finds this by its entry point. The roles are those that the report colours."""

from collections.abc import Iterator
from typing import Any

from pygments.lexer import Lexer
from pygments.token import Comment, Keyword, Name, Number, String, Text

from mlflowlang.syntax.highlight import highlighted

_TOKEN_TYPES = {
    "comment": Comment.Single,
    "keyword": Keyword,
    "type": Keyword.Type,
    "call": Name.Function,
    "text": String.Double,
    "number": Number,
    "": Text,
}


class WorkflowLexer(Lexer):  # type: ignore[misc]
    name = "mlflowlang"
    aliases = ("mlw", "mlflowlang")
    filenames = ("*.mlw",)

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, Any, str]]:
        offset = 0
        for number, line in enumerate(highlighted(text)):
            for role, piece in [("", "\n"), *line] if number else line:
                yield offset, _TOKEN_TYPES[role], piece
                offset += len(piece)
