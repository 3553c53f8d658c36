"""Turns the place where parsing stopped into the mistake that the writer most likely made."""

import re
from collections.abc import Set

from lark import Token

from mlflowlang.diagnostics import Problem, Source, Span
from mlflowlang.syntax.layout import CLOSERS, KEYWORDS, OPERATORS, Layout, parsing, span_of

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in")
_STARTS_VALUE = ("NAME", "NUMBER", "TEXT", "TRUE", "FALSE", "NONE", "LSQB", "LBRACE", "LPAR")
_STATEMENTS = "a statement is `param name = ...`, `let name = ...`, `expect ...` or `type name { }`"
_CHARACTER_HINTS = {
    "'‘’“”«»`": 'text goes in straight double quotes: "like this"',
    "&": "write `and`",
    "|": "write `or`",
    "!~": "write `not`",
    ";": "separate entries with a comma or a new line",
    "?": "write `if condition then a else b`",
    "−–—": "write a plain minus sign: `-`",
    "×": "write `*`",
    "≤": "write `<=`",
    "≥": "write `>=`",
}
_CHARACTER_FIXES = {"−": "-", "–": "-", "—": "-", "×": "*", "≤": "<=", "≥": ">=", ";": ","}


def unexpected_character(source: Source, position: int) -> Problem:
    text, character = source.text, source.text[position]
    if character == '"':
        line = text[position:].partition("\n")[0]
        span = Span(position, position + len(line), source)
        return Problem("this text has no closing quote", 'end it with " on this line', span=span)
    hint = next((hint for group, hint in _CHARACTER_HINTS.items() if character in group), None)
    span, fix = Span(position, position + 1, source), _CHARACTER_FIXES.get(character)
    return Problem(f"unexpected character `{character}`", hint, span=span, fix=fix)


def unexpected_end(layout: Layout) -> Problem:
    if layout.open:
        return _unclosed(layout.open[-1])
    if not layout.passed:
        return Problem("expected a value", span=Span(0, 0, parsing.get()))
    last = layout.passed[-1]
    if len(layout.passed) > 1 and layout.passed[-2].type == "IMPORT":
        return Problem("this import needs a name", "add `as name`", span=span_of(last))
    if last.type == "NAME" or (last.type not in _STARTS_VALUE and last not in (")", "]", "}")):
        hint = _STATEMENTS if last.type == "NAME" else None
        return Problem(f"something is missing after `{last}`", hint, span=span_of(last))
    return Problem("this `if` is not complete", "write `if a then b else c`", span=span_of(last))


def unexpected_token(token: Token, accepted: Set[str], layout: Layout) -> Problem:
    """`accepted` holds the types of token that could have stood in its place."""
    here = span_of(token)
    if token == "//" and "SLASH" not in accepted:
        return Problem("`//` is whole-number division", "comments start with `#`", span=here)
    if not layout.passed:
        return _bad_statement(token)
    last = layout.passed[-1]
    if last == "*" and token == "*":
        span = here._replace(start=here.start - 1)
        return Problem("`**` is not an operator", "write `^` for a power", span=span, fix="^")
    if token == ":" and "EQUAL" in accepted:
        return Problem("expected `=`, not `:`", "write `name = value`", span=here, fix=" =")
    if token == "." and "NUMBER" in accepted:
        return Problem("a number cannot start with a dot", "write 0.5, not .5", span=here, fix="0.")
    if problem := _from_other_languages(token, layout):
        return problem
    if token == "," and layout.open[-1:] == ["("] and "RPAR" in accepted:
        return Problem("unexpected `,`", "a list goes in square brackets: `[1, 2]`", span=here)
    return (
        _bracket_error(token, layout)
        or _statement_error(token, accepted, layout)
        or _expression_error(token, accepted, layout)
    )


def _from_other_languages(token: Token, layout: Layout) -> Problem | None:
    here, last = span_of(token), layout.passed[-1]
    text = here.source.text
    if "NUMBER" in (token.type, last.type) and "," in (token, last):
        comma = span_of(token if token == "," else last)
        whole = re.search(r"\d+$", text[max(0, comma.start - 30) : comma.start])
        if whole and (rest := re.match(r"\d+", text[comma.end : comma.end + 30])):
            hint = f"write {whole[0]}.{rest[0]}"
            hint += f", or {whole[0]}_{rest[0]} for thousands" * (len(rest[0]) == 3)
            fix = None if len(rest[0]) == 3 else "."
            return Problem("a number cannot have a comma in it", hint, span=comma, fix=fix)
    if len(layout.passed) > 1 and layout.passed[-2] in ("def", "function", "fn") and token == "(":
        hint, span = f"write `let {last}(x) = ...`", span_of(layout.passed[-2])
        return Problem("a function is defined with `let`", hint, span=span)
    if last.type == "IMPORT":
        hint = 'write `import "file.mlw" as name`; a workflow cannot import Python'
        return Problem("`import` takes a file's path in quotes", hint, span=here)
    return None


def _bracket_error(token: Token, layout: Layout) -> Problem | None:
    last = layout.passed[-1]
    if token in (")", "]", "}"):
        if not layout.open:
            return Problem(f"this `{token}` closes nothing", span=span_of(token))
        if CLOSERS[layout.open[-1]] != token:
            return _unclosed(layout.open[-1])
    if not layout.open:
        return None
    # A statement that starts at the margin shows that the bracket above was left open.
    starts_statement = token.type in ("PARAM", "LET", "EXPECT", "IMPORT") or (
        token.type == last.type == "NAME" and last.column == 1 and last.line == token.line
    )
    starts_entry = layout.open[-1] == "[" and token == "=" and last.line != layout.open[-1].line
    leaves_bracket = layout.open[-1] != "{" and token.column == 1 and token.type == "NAME"
    if starts_statement or starts_entry or leaves_bracket:
        return _unclosed(layout.open[-1])
    return None


def _statement_error(token: Token, accepted: Set[str], layout: Layout) -> Problem | None:
    if layout.open:
        return None
    last = layout.passed[-1]
    if last.type == "_NL":
        return _bad_statement(token)
    if accepted == {"NAME"} and token in KEYWORDS:
        return Problem(f"`{token}` is a keyword, so it cannot be a name", span=span_of(token))
    if accepted == {"NAME"} and last.type == "NAME":
        if token == "{":
            hint = f"write `{last} name {{ ... }}`"
            return Problem("this block needs a name", hint, span=span_of(last))
        if token == "=":
            hint = f"write `let {last} = ...`"
            return Problem("a value is named with `let` or `param`", hint, span=span_of(last))
        if token.type == "TEXT":
            return Problem("the name of a block takes no quotes", span=span_of(token))
        return _bad_statement(last)
    if accepted == {"LBRACE"}:
        return Problem(f"expected `{{` after `{last}`", _STATEMENTS, span=span_of(last))
    return None


def _expression_error(token: Token, accepted: Set[str], layout: Layout) -> Problem:
    here, last = span_of(token), layout.passed[-1]
    if "NUMBER" in accepted and (last == "=" or last in OPERATORS):
        return _missing_value(last)
    if token == "=" and len(layout.passed) > 1:
        before = layout.passed[-2]
        if before.line != last.line and (before == "=" or before in OPERATORS):
            return _missing_value(before)
        return Problem("`=` names a value", "to compare, write `==`", span=here, fix="==")
    if "EQUAL" in accepted and "PLUS" not in accepted:
        hint = "a key with spaces or signs goes in quotes" if token.type != "_NL" else None
        return Problem(f"expected `=` after `{last}`", hint, span=span_of(last))
    if token in _COMPARISONS and "PLUS" in accepted:
        hint = "write `a < b and b < c`"
        return Problem("comparisons cannot be chained", hint, span=here)
    if token == "not" and "IN" in accepted:
        return Problem("unexpected `not`", "write `not x in list`", span=here)
    for word in ("then", "else"):
        if word.upper() in accepted:
            hint = "write `if a then b else c`"
            return Problem(f"expected `{word}` after `{last}`", hint, span=span_of(last))
    if token == "for" and "COMMA" in accepted:
        hint = "put it in square brackets: `[x for x in list]`"
        return Problem("a comprehension beside other values needs brackets", hint, span=here)
    if "COMMA" in accepted and token.type in _STARTS_VALUE:
        gap = Span(span_of(last).end, span_of(last).end + 1, here.source)
        return Problem(f"a comma is missing after `{_short(last)}`", span=gap, fix=f",{gap.text}")
    if token.type == "_NL":
        return Problem(f"something is missing after `{last}`", span=span_of(last))
    if accepted <= {"NAME", "TEXT", "RBRACE"} and last in ("{", ",", "\n"):
        return Problem(f"expected a key, not `{_short(token)}`", "write `key = value`", span=here)
    return Problem(f"unexpected `{_short(token)}`", span=here)


def _missing_value(after: Token) -> Problem:
    return Problem(f"a value is missing after `{after}`", span=span_of(after))


def _unclosed(bracket: Token) -> Problem:
    hint = f"add the matching `{CLOSERS[bracket]}`"
    return Problem(f"this `{bracket}` is never closed", hint, span=span_of(bracket))


def _bad_statement(token: Token) -> Problem:
    if token == "for":
        hint = "write `let name = for x in list { ... }`"
        return Problem("a loop is a value, so it needs a name", hint, span=span_of(token))
    return Problem(
        f"`{_short(token)}` does not start a statement", _STATEMENTS, span=span_of(token)
    )


def _short(token: str) -> str:
    return token if len(token) <= 40 else f"{token[:37]}..."
