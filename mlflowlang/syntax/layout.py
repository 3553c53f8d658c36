"""Between lexer and parser: match brackets, and keep only the line breaks that end an entry."""

from collections.abc import Iterable, Iterator
from contextvars import ContextVar

from lark import Token

from mlflowlang.diagnostics import Problem, Source, Span
from mlflowlang.limits import BRACKET_DEPTH

CLOSERS = {"(": ")", "[": "]", "{": "}"}
OPERATORS = frozenset(
    ["+", "-", "*", "/", "//", "%", "^", "==", "!=", "<", "<=", ">", ">=", "in", "and", "or"]
)
KEYWORDS = frozenset(
    "param let expect import for if then else and or not in true false none".split()  # noqa: SIM905
)
_CONTINUES_AFTER = OPERATORS | {"=", ",", "{", "not", "if", "then", "else"}
_CONTINUES_BEFORE = OPERATORS | {",", "{", "}", ".", "then", "else"}


parsing: ContextVar[Source] = ContextVar("parsing")
"""The source that is being parsed, which Lark's tokens do not know."""


def span_of(token: Token) -> Span:
    return Span(token.start_pos or 0, token.end_pos or 0, parsing.get())


class Layout:
    """Filters one stream of tokens, and remembers enough of it to explain a syntax error."""

    def __init__(self) -> None:
        self.open: list[Token] = []
        self.passed: list[Token] = []
        """The last few tokens that the parser accepted."""

    def filter(self, tokens: Iterable[Token]) -> Iterator[Token]:
        line_break: Token | None = None
        for token, following in _with_next(tokens):
            if token.type == "_NL":
                line_break = line_break or token
                continue
            self._retag_keyword(token, following)
            if line_break and self._ends_entry(token) and not self._continues(token, following):
                yield line_break
                self._accept(line_break)
            line_break = None
            yield token
            self._accept(token)

    def _retag_keyword(self, token: Token, following: Token | None) -> None:
        """A keyword is an ordinary name where it is a field or a key, as in `row.in`."""
        is_label = self.passed[-1:] == ["."] or (following == "=" and bool(self.open))
        if is_label and token in KEYWORDS:
            token.type = "NAME"

    def _ends_entry(self, following: Token) -> bool:
        if not self.passed or (self.open and self.open[-1] != "{"):
            return False
        last = self.passed[-1]
        return not (
            (last.type != "NAME" and last in _CONTINUES_AFTER)
            or (following.type != "NAME" and following in _CONTINUES_BEFORE)
        )

    def _continues(self, token: Token, following: Token | None) -> bool:
        """Whether a line starts with the `with` of a loop or an import, and not with a key."""
        is_next = following is not None and following.type == "NAME"
        return token == "with" and (is_next or (following == "{" and not self.open))

    def _accept(self, token: Token) -> None:
        self.passed = [*self.passed[-3:], token]
        if token in CLOSERS:
            self.open.append(token)
            if len(self.open) > BRACKET_DEPTH:
                message = f"brackets are nested more than {BRACKET_DEPTH} deep"
                raise Problem(message, span=span_of(token))
        elif token in (")", "]", "}"):
            self.open.pop()


def _with_next(tokens: Iterable[Token]) -> Iterator[tuple[Token, Token | None]]:
    stream = iter(tokens)
    current = next(stream, None)
    while current is not None:
        following = next(stream, None)
        yield current, following
        current = following
