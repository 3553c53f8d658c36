"""What surrounds the cursor. It is read from tokens, since half-typed text has no tree."""

import re
from dataclasses import dataclass
from typing import Any

from lark import Token

from mlflowlang.checking.evaluation import Evaluation
from mlflowlang.checking.instance import Instance
from mlflowlang.checking.option_types import ANY, OptionType
from mlflowlang.editor.analysis import Analysis
from mlflowlang.sdk.registry import BLOCK
from mlflowlang.syntax.layout import CLOSERS, OPERATORS
from mlflowlang.syntax.parser import STATEMENT_START, tokens
from mlflowlang.tables.table import Table

ROW_NAMES = ("row", "rows", "query", "case", "solution")


@dataclass
class Bracket:
    opener: str
    takes: OptionType
    key: str | None = None
    """That of the entry whose value is being written."""

    @property
    def expected(self) -> OptionType:
        if self.opener == "[":
            return self.takes.items or self.takes
        return self.takes.field(self.key) if self.key else ANY


class Place:
    def __init__(self, analysis: Analysis, offset: int) -> None:
        self.analysis, text = analysis, analysis.source.text
        starts = [match.start() for match in STATEMENT_START.finditer(text)]
        first = max((start for start in starts if start <= offset), default=0)
        last = min((start for start in starts if start > offset), default=len(text))
        self.statement = [token for token in tokens(text[first:last]) if token.type == "NAME"]
        self.start = offset
        """Where the word or the text at the cursor begins."""
        self.in_text = self.in_comment = False
        self.before: list[Token] = []
        for token in tokens(text[first:offset]):
            start = first + (token.start_pos or 0)
            if token == '"' and "\n" not in text[start:offset]:
                self.start, self.in_text = start + 1, True
                break
            if start + len(token) == offset and re.match(r"#|[^\W\d]", token):
                self.start, self.in_comment = start, token.startswith("#")
            elif token == "\n" or not (token.isspace() or token.startswith("#")):
                self.before.append(token)
        self.open: list[Bracket] = []
        for number in range(len(self.before)):
            self._pass(number)

    @property
    def expected(self) -> OptionType:
        return self.open[-1].expected if self.open else ANY

    @property
    def previous(self) -> str:
        return self.before[-1] if self.before else "\n"

    def owner(self, skip: int = 1) -> list[Any]:
        """What the dotted name stands for that ends `skip` tokens back. `row` may be several."""
        words, names = self.before[: len(self.before) - skip], list[str]()
        while words and words[-1].type == "NAME":
            names.insert(0, words.pop())
            if not words or words.pop() != ".":
                break
        if not names:
            return []
        if names[1:] == [] and names[0] in ROW_NAMES:
            return self.tables()
        value = self.analysis.values.get(names[0])
        for name in names[1:]:
            value = members(value).get(name)
        return [value if table_of(value) is None else table_of(value)]

    def tables(self) -> list[Table]:
        """Those that the statement names, itself or through a block that it names."""
        values = [self.analysis.values.get(name) for name in dict.fromkeys(self.statement)]
        values += [
            members(owner).get(name)
            for owner in values
            if members(owner)
            for name in dict.fromkeys(self.statement)
        ]
        for _ in range(3):
            if found := [table for table in map(table_of, values) if table is not None]:
                return found
            values = [v for b in values if isinstance(b, Instance) for v in b.values.values()]
        return []

    def _pass(self, number: int) -> None:
        token, previous = self.before[number], self.before[number - 1] if number else ""
        inner = self.open[-1] if self.open else None
        is_break = token == "\n" and previous not in {*OPERATORS, "="}
        if token in CLOSERS:
            if token == "{" and inner and inner.key is None:
                inner.key = previous.strip('"')
            self.open.append(Bracket(token, self._takes(token, previous, number)))
        elif inner and token in CLOSERS.values():
            self.open.pop()
        elif inner and token == "=":
            inner.key = previous.strip('"')
        elif inner and (token == "," or (is_break and inner.opener == "{")):
            inner.key = None

    def _takes(self, opener: str, previous: str, number: int) -> OptionType:
        registry = self.analysis.registry
        if opener == "{" and not self.open and number > 1:
            candidates = [(BLOCK, str(self.before[number - 2]))]
        elif opener == "(":
            if isinstance(block := self.analysis.values.get(previous), Instance):
                return OptionType(options=block.block_class)
            candidates = [(self.expected.kind or "", previous), (BLOCK, previous)]
        else:
            return self.expected
        claims = [registry.claims[key] for key in candidates if key in registry.claims]
        return OptionType(options=claims[0][0].item) if claims else ANY


def table_of(value: Any) -> Table | None:
    if isinstance(value, Instance) and value.block_class.is_table and value.outcome:
        return value.outcome.result.table
    return value if isinstance(value, Table) else None


def members(value: Any) -> dict[str, Any]:
    """What may follow its dot, other than columns, each with its value if that is at hand."""
    if isinstance(value, Evaluation):
        return {name: cell.known if cell.is_known else None for name, cell in value.cells.items()}
    if isinstance(value, Instance):
        outputs = value.outcome.result.outputs if value.outcome else {}
        return {name: outputs.get(name) for name in value.block_class.outputs}
    return value if isinstance(value, dict) else {}
