"""Source text in pieces, each with its role, for colouring."""

from itertools import pairwise

from mlflowlang.syntax.parser import tokens

Piece = tuple[str, str]
"""A role ("comment", "keyword", "type", "call", "text", "number" or "") and the text."""


def highlighted(text: str) -> list[list[Piece]]:
    """The pieces of each line."""
    found = list(tokens(text))
    solid = [token for token in found if token.strip(" \t")]
    following = {token.start_pos: after for token, after in pairwise(solid)}
    lines: list[list[Piece]] = [[]]
    for token in found:
        if token == "\n":
            lines.append([])
            continue
        role = token.type.lower() if token.type in ("TEXT", "NUMBER") else ""
        if token.startswith("#"):
            role = "comment"
        elif token.type != "NAME" and token.isalpha():
            role = "keyword"
        elif token.type == "NAME" and (after := following.get(token.start_pos)):
            is_first = not any(piece.strip() for _, piece in lines[-1])
            role = "type" if is_first and after.type == "NAME" else "call" * (after == "(")
            is_keyword = token in ("with", "as") and after.type in ("NAME", "LBRACE")
            role = "keyword" if is_keyword else role
        lines[-1].append((role, str(token)))
    return lines
