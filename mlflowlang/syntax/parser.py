"""Parses with Lark's LALR parser, building nodes as rules are reduced."""

import json
import math
import re
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

from lark import Lark, TextSlice, Token, Transformer, Tree, UnexpectedCharacters, UnexpectedToken

import mlw_grammar
from mlflowlang.diagnostics import Problem, Source, Span
from mlflowlang.limits import ERRORS_IN_DETAIL, SOURCE_CHARACTERS
from mlflowlang.syntax import nodes, syntax_errors
from mlflowlang.syntax.layout import Layout, parsing, span_of
from mlflowlang.syntax.nodes import Clause, Entry, Expression, Statement

_Parts = list[Any]
_AT_THE_MARGIN = re.compile(r"\n[^\s#})\]]")
STATEMENT_START = re.compile(
    r'^[^\S\n]*(?:(?:let|param|import[ \t]*".*"[ \t]*as)[ \t]+(?P<value>[^\W\d]\w*)'
    r"|expect\b(?![ \t]*=)"
    r"|(?!(?:if|then|else|and|or|not|in|for|with)\b)[^\W\d]\w*[ \t]+(?P<block>[^\W\d]\w*)[ \t]*\{)",
    re.MULTILINE,
)


def parse_workflow(source: Source) -> nodes.Workflow:
    """After a syntax error, parsing goes on at the next line that starts a statement."""
    text = source.text
    if len(text) > SOURCE_CHARACTERS:
        raise Problem(
            f"the workflow is longer than the limit of {SOURCE_CHARACTERS:,} characters",
            "keep data in a file, and read it with `dataset name { path = ... }`",
            span=Span(0, 1, source),
        )
    parts, sound = _sound_start(source)
    heads = {match.start(): match for match in STATEMENT_START.finditer(text, sound)}
    problems, has_every_name = list[Problem](), True
    for start, end in pairwise(sorted({sound, *heads, len(text)})):
        try:
            parts += _parse(source, "workflow", start, end)
        except Problem as problem:
            problems.append(problem)
            head, span = heads.get(start), Span(start, end, source)
            if head and head.lastgroup:
                name = nodes.Name(Span(*head.span(head.lastgroup), source), head[head.lastgroup])
                parts.append(Statement("let", name, nodes.Unparsed(span), None, span))
            # What else the stretch was meant to define cannot be known.
            is_one = head and problem.span and not _AT_THE_MARGIN.search(text, head.end(), end)
            has_every_name &= bool(is_one)
            if len(problems) == ERRORS_IN_DETAIL:
                return nodes.Workflow(source, [], [], problems, False)
    return _workflow(source, parts)._replace(problems=problems, has_every_name=has_every_name)


def _sound_start(source: Source) -> tuple[_Parts, int]:
    """The statements before any syntax error, and where the rest of the text starts."""
    token, parser = parsing.set(source), _lark().parse_interactive(source.text, start="workflow")
    try:
        with suppress(UnexpectedCharacters, UnexpectedToken, Problem):
            for found in Layout().filter(parser.lexer_thread.lex(parser.parser_state)):
                parser.feed_token(found)
            return parser.feed_eof(), len(source.text)
    finally:
        parsing.reset(token)
    # Lark holds the statements that it has finished in trees, at the bottom of its stack.
    trees = takewhile(lambda held: isinstance(held, Tree | Token), parser.parser_state.value_stack)
    parts = [part for tree in trees if isinstance(tree, Tree) for part in tree.children]
    last = max([part.span.start for part in parts if isinstance(part, Statement)], default=0)
    rest = source.text.rfind("\n", 0, last) + 1
    return [p for p in parts if isinstance(p, Statement | Expression) and p.span.end <= rest], rest


def parse_expression(source: Source) -> Expression:
    expression: Expression = _parse(source, "formula", 0, len(source.text))
    return expression


def tokens(text: str) -> Iterator[Token]:
    """Every piece of any text, with its spaces and comments. A stray character has type "ERROR"."""
    start = 0
    while start < len(text):
        try:
            yield from _lark().lex(TextSlice(text, start, len(text)), dont_ignore=True)
            return
        except UnexpectedCharacters as error:
            start = (error.pos_in_stream or 0) + 1
            yield Token("ERROR", text[start - 1], start - 1, end_pos=start)


def _workflow(source: Source, parts: _Parts) -> nodes.Workflow:
    return nodes.Workflow(
        source, [p for p in parts if isinstance(p, Statement)], _expressions(parts)
    )


def _parse(source: Source, rule: str, start: int, end: int) -> Any:
    token, text, layout = parsing.set(source), TextSlice(source.text, start, end), Layout()
    try:
        parser = _lark().parse_interactive(text, start=rule)
        for found in layout.filter(parser.lexer_thread.lex(parser.parser_state)):
            parser.feed_token(found)
        return parser.feed_eof()
    except UnexpectedCharacters as error:
        problem = syntax_errors.unexpected_character(source, error.pos_in_stream or 0)
    except UnexpectedToken as error:
        if error.token.type == "$END":
            problem = syntax_errors.unexpected_end(layout)
        else:
            problem = syntax_errors.unexpected_token(error.token, _accepted(text, rule), layout)
    except Problem as raised:
        problem = raised
    finally:
        parsing.reset(token)
    problem.code = "syntax"
    raise problem


def _accepted(text: TextSlice[str], rule: str) -> set[str]:
    """The token types that were possible where parsing fails.

    An LALR parser reduces before it notices an error, so this replays up to the token before.
    """
    parser = _lark().parse_interactive(text, start=rule)
    before = list(parser.parser_state.state_stack)
    try:
        for token in Layout().filter(parser.lexer_thread.lex(parser.parser_state)):
            before = list(parser.parser_state.state_stack)
            parser.feed_token(token)
    except UnexpectedToken:
        parser.parser_state.state_stack = before
        parser.parser_state.value_stack = [None] * len(before)
    return set(parser.accepts())


@cache
def _lark() -> Lark:
    grammar = Path(mlw_grammar.__file__).with_name("mlw.lark")
    # Building the tables is an eighth of a check. They are kept, and trusted, as bytecode is.
    tables = grammar.parent / "__pycache__" / f"tables.{sys.implementation.cache_tag}"
    return Lark(
        grammar.read_text("utf-8"),
        parser="lalr",
        lexer="basic",
        start=["workflow", "formula"],
        transformer=_Builder(),
        cache=str(tables),
    )


def _span(parts: _Parts) -> Span:
    first, last = (span_of(p) if isinstance(p, Token) else p.span for p in (parts[0], parts[-1]))
    return first._replace(end=last.end)


def _expressions(parts: _Parts) -> list[Expression]:
    return [part for part in parts if isinstance(part, Expression)]


def _entries(parts: _Parts) -> list[Entry]:
    return [part for part in parts if isinstance(part, Entry)]


def _name(token: Token) -> nodes.Name:
    return nodes.Name(span_of(token), unicodedata.normalize("NFC", token.value))


def _text(token: Token) -> str:
    try:
        text: str = json.loads(token, strict=False)
        text.encode()
    except ValueError:
        hint = "write a backslash as \\\\, or use / in a path"
        raise Problem("this text has an invalid escape", hint, span=span_of(token)) from None
    return unicodedata.normalize("NFC", text)


def _require_word(token: Token, word: str, hint: str) -> None:
    if token != word:
        raise Problem(f"expected `{word}`, not `{token}`", hint, span=span_of(token))


def _refuse_repeats(names: _Parts) -> None:
    seen = set()
    for name in names:
        if name.name in seen:
            raise Problem(f"`{name.name}` is named twice", span=name.span)
        seen.add(name.name)


class _Builder(Transformer[Token, Any]):
    """One method for each rule of the grammar."""

    def workflow(self, parts: _Parts) -> _Parts:
        return parts

    def formula(self, parts: _Parts) -> Any:
        return parts[0]

    expect = formula

    def definition(self, parts: _Parts) -> Statement:
        return Statement(parts[0].value, _name(parts[1]), parts[-1], None, _span(parts))

    def function(self, parts: _Parts) -> Statement:
        name, *parameters = [_name(p) for p in parts if isinstance(p, Token) and p.type == "NAME"]
        _refuse_repeats(parameters)
        span = _span(parts)
        return Statement("function", name, nodes.Function(span, parameters, parts[-1]), None, span)

    def import_file(self, parts: _Parts) -> Statement:
        for token, word in zip(parts[2::2], ("as", "with"), strict=False):
            _require_word(token, word, 'write `import "file.mlw" as name with { param = value }`')
        path, span = nodes.Literal(span_of(parts[1]), _text(parts[1])), _span(parts)
        value = nodes.Import(span, path, parts[5].entries if parts[4:] else [])
        return Statement("import", _name(parts[3]), value, None, span)

    def comprehension(self, parts: _Parts) -> Expression:
        return nodes.Comprehension(_span([parts[0], parts[-1].value]), parts[0], parts[1:])

    def generator(self, parts: _Parts) -> Clause:
        return Clause(_name(parts[0]), parts[1])

    def filter(self, parts: _Parts) -> Clause:
        return Clause(None, parts[0])

    def loop(self, parts: _Parts) -> Expression:
        over = Clause(_name(parts[1]), parts[3])
        carried = [] if isinstance(parts[4], Token) else parts[4]
        _refuse_repeats([clause.name for clause in (over, *carried)])
        return nodes.Loop(_span(parts), over, carried, [p for p in parts if isinstance(p, Clause)])

    def carried(self, parts: _Parts) -> _Parts:
        _require_word(parts[0], "with", "write `for x in list with total = 0 { ... }`")
        return [Clause(_name(n), value) for n, value in zip(parts[1::2], parts[2::2], strict=True)]

    def step(self, parts: _Parts) -> Clause:
        return Clause(_name(parts[0]), parts[-1], _expressions(parts[:-1]))

    def block(self, parts: _Parts) -> Statement:
        return Statement("block", _name(parts[1]), parts[2], _name(parts[0]), _span(parts))

    def conditional(self, parts: _Parts) -> Expression:
        return nodes.Conditional(_span(parts), *_expressions(parts))

    def binary(self, parts: _Parts) -> Expression:
        return nodes.Operation(_span(parts), parts[1].value, parts[0], parts[2])

    def unary(self, parts: _Parts) -> Expression:
        return nodes.Operation(_span(parts), parts[0].value, parts[1])

    def field(self, parts: _Parts) -> Expression:
        name = _name(parts[2])
        return nodes.Field(_span(parts), parts[0], name.name, name.span)

    def index(self, parts: _Parts) -> Expression:
        return nodes.Index(_span(parts), *_expressions(parts))

    def slice(self, parts: _Parts) -> Expression:
        span = _span(parts)
        bounds: list[Expression] = [nodes.Literal(span, None)] * 3
        position = 0
        for part in parts:
            if isinstance(part, Token):
                position += 1
            else:
                bounds[position] = part
        return nodes.Slice(span, *bounds)

    def number(self, parts: _Parts) -> Expression:
        digits = parts[0].replace("_", "")
        value = float(digits)
        if math.isinf(value):
            raise Problem("this number is too large", span=_span(parts))
        is_whole = digits.isdigit() and len(digits) < 100 and int(digits) < 2**63
        return nodes.Literal(_span(parts), int(digits) if is_whole else value)

    def text(self, parts: _Parts) -> Expression:
        return nodes.Literal(_span(parts), _text(parts[0]))

    def constant(self, parts: _Parts) -> Expression:
        return nodes.Literal(_span(parts), {"true": True, "false": False}.get(parts[0]))

    def name(self, parts: _Parts) -> Expression:
        return _name(parts[0])

    def member_call(self, parts: _Parts) -> Expression:
        call = self.call(parts[2:])
        return nodes.Call(_span(parts), call.callee, call.arguments, call.entries, parts[0])

    def call(self, parts: _Parts) -> nodes.Call:
        arguments, entries = _expressions(parts), _entries(parts)
        if arguments and entries and arguments[-1].span.start > entries[0].key_span.start:
            message = "a value without a name cannot follow a named one"
            raise Problem(message, span=arguments[-1].span)
        return nodes.Call(_span(parts), _name(parts[0]), arguments, entries)

    def list(self, parts: _Parts) -> Expression:
        return nodes.ListOf(_span(parts), *_expressions(parts))

    def group(self, parts: _Parts) -> Any:
        parts[1].span = _span(parts)
        return parts[1]

    def record(self, parts: _Parts) -> Expression:
        return nodes.Record(_span(parts), _entries(parts))

    def entry(self, parts: _Parts) -> Entry:
        key, value = parts
        return Entry(_text(key) if key.type == "TEXT" else _name(key).name, span_of(key), value)
