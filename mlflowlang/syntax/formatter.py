"""The one layout of a workflow. Only white space changes, and the author's line breaks stay."""

from itertools import groupby

from lark import Token

from mlflowlang.diagnostics import WorkflowError
from mlflowlang.syntax.files import source_of
from mlflowlang.syntax.layout import CLOSERS, KEYWORDS, OPERATORS
from mlflowlang.syntax.parser import parse_workflow, tokens

_INDENT = "  "
_CLOSING = frozenset(CLOSERS.values())
_UNFINISHED = OPERATORS | {"=", "not", "if", "then", "else"}
_CARRIES_ON = OPERATORS | {".", "then", "else"}
_LONGEST_ALIGNED = 60
"""A comment after longer code stays beside it, and does not push its neighbours out."""


def formatted(text: str, file: str = "<source>") -> str:
    """Raises `WorkflowError` for a syntax error. Windows line ends are kept."""
    source = source_of(text, file)
    if problems := parse_workflow(source).problems:
        raise WorkflowError([problem.diagnostic(file) for problem in problems])
    printer, line, comment = _Printer(), list[Token](), ""
    for token in tokens(source.text + "\n"):
        if token == "\n":
            printer.add(line, comment)
            line, comment = [], ""
        elif token.startswith("#"):
            comment = token.rstrip()
        elif not token.isspace():
            line.append(token)
    return printer.text("\r\n" if "\r\n" in text else "\n")


class _Printer:
    def __init__(self) -> None:
        self.lines: list[tuple[str, str]] = []
        """The code and the comment of each."""
        self.open: list[tuple[str, int]] = []
        """Each open bracket, and the depth of the line that it belongs to."""
        self.last = ""
        self.after_value = False
        self.after_sign = False

    def add(self, line: list[Token], comment: str) -> None:
        if not line and not comment:
            if self.lines and any(self.lines[-1]):
                self.lines.append(("", ""))
            return
        depth = self.open[-1][1] + 1 if self.open else 0
        starts_with = line[:1] == ["with"] and line[1:2] != ["="] and self.after_value
        if line and line[0] in _CLOSING:
            depth -= 1
        elif self._continues(line):
            depth += 1
        code = _INDENT * (depth + starts_with)
        for number, token in enumerate(line):
            code += " " * (number > 0 and self._is_spaced(token)) + token
            if token in CLOSERS:
                self.open.append((token, depth))
            elif token in _CLOSING:
                depth = min(depth, self.open.pop()[1])
            self._passed(token)
        self.lines.append((code, comment))

    def text(self, line_end: str) -> str:
        def is_aligned(line: tuple[str, str]) -> bool:
            return bool(line[0].strip() and line[1]) and len(line[0]) <= _LONGEST_ALIGNED

        written = []
        for aligned, group in groupby(self.lines, is_aligned):
            lines = list(group)
            width = max(len(code) for code, _ in lines) if aligned else 0
            for code, comment in lines:
                gap = "  " if code.strip() and comment else ""
                written.append(code.ljust(width) + gap + comment + line_end)
        return "".join(written[:-1] if written[-1:] == [line_end] else written)

    def _continues(self, line: list[Token]) -> bool:
        """Inside round or square brackets, the bracket's own indent is enough."""
        if self.open and self.open[-1][0] != "{":
            return False
        if not self.after_value:
            return self.last in _UNFINISHED
        return bool(line) and line[0] in _CARRIES_ON and line[1:2] != ["="]

    def _is_spaced(self, token: Token) -> bool:
        if self.after_sign or self.last in ("(", "[", ".") or token in (")", "]", ",", "."):
            return False
        if token == ":":
            return self.last == ","
        if token in ("(", "[") and self.after_value:
            return False
        return self.last != ":" and (self.last, token) != ("{", "}")

    def _passed(self, token: Token) -> None:
        self.after_sign = token == "-" and not self.after_value
        is_word = token.type == "NAME" or (token in KEYWORDS and self.last == ".")
        is_literal = token.type in ("NUMBER", "TEXT") or token in ("true", "false", "none")
        self.after_value = is_word or is_literal or token in _CLOSING
        self.last = token
