"""The syntax tree. Every node knows its span, its depth and the names written inside it."""

from collections.abc import Iterator, Sequence
from typing import Literal as OneOf, NamedTuple

from mlflowlang.diagnostics import Problem, Source, Span
from mlflowlang.limits import EXPRESSION_DEPTH

_NO_NAMES: frozenset[str] = frozenset()


class Expression:
    def __init__(self, span: Span, *children: "Expression") -> None:
        self.span = span
        self.children = children
        self.names: frozenset[str] = _NO_NAMES.union(*[child.names for child in children])
        self.depth: int = 1 + max([child.depth for child in children], default=0)
        if self.depth > EXPRESSION_DEPTH:
            raise Problem(
                f"this expression is nested more than {EXPRESSION_DEPTH} levels deep",
                "name some of its parts with `let`, or use `sum` on a list",
                span=span,
            )

    def walk(self) -> Iterator["Expression"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.children))


class Entry(NamedTuple):
    """`key = value`, in a record or a call."""

    key: str
    key_span: Span
    value: Expression


class Literal(Expression):
    def __init__(self, span: Span, value: float | str | bool | None) -> None:
        super().__init__(span)
        self.value = value


class Name(Expression):
    def __init__(self, span: Span, name: str) -> None:
        super().__init__(span)
        self.name = name
        self.names = frozenset([name])


class ListOf(Expression):
    """`[a, b]`; the items are its children."""


class Record(Expression):
    def __init__(self, span: Span, entries: list[Entry]) -> None:
        super().__init__(span, *[entry.value for entry in entries])
        self.entries = entries


class Operation(Expression):
    """A unary or binary operator; the operands are its children."""

    def __init__(self, span: Span, symbol: str, *operands: Expression) -> None:
        super().__init__(span, *operands)
        self.symbol = symbol


class Conditional(Expression):
    """`if a then b else c`; the three parts are its children."""


class Call(Expression):
    def __init__(
        self,
        span: Span,
        callee: Name,
        arguments: list[Expression],
        entries: list[Entry],
        owner: Expression | None = None,
    ) -> None:
        super().__init__(span, *arguments, *[entry.value for entry in entries])
        self.callee = callee
        self.arguments = arguments
        self.entries = entries
        self.owner = owner
        """The import in `june.f(x)`."""
        self.names |= (owner or callee).names


class Field(Expression):
    def __init__(self, span: Span, owner: Expression, name: str, name_span: Span) -> None:
        super().__init__(span, owner)
        self.owner = owner
        self.name = name
        self.name_span = name_span


class Index(Expression):
    """`owner[a, b]`; the owner is the first child and the subscripts follow."""


class Slice(Expression):
    """`start:stop:step`; a part that is left out is a `none` literal."""


class Clause(NamedTuple):
    """`for name in value`, `if value` (with no name), or a loop's `name[subscripts] = value`."""

    name: Name | None
    value: Expression
    subscripts: Sequence[Expression] = ()


class Comprehension(Expression):
    def __init__(self, span: Span, body: Expression, clauses: list[Clause]) -> None:
        super().__init__(span, *[clause.value for clause in clauses], body)
        self.clauses = [*clauses, Clause(None, body)]
        """The body comes last, since it sees every name."""
        self.names = _unbound(self.clauses)


class Loop(Expression):
    def __init__(self, span: Span, over: Clause, carried: list[Clause], body: list[Clause]) -> None:
        clauses = [over, *carried, *body]
        super().__init__(span, *[part for c in clauses for part in (c.value, *c.subscripts)])
        self.over = over
        self.carried = carried
        self.body = body
        self.names = _unbound(carried) | _unbound(clauses)


def _unbound(clauses: Sequence[Clause]) -> frozenset[str]:
    """The names that they use, other than those that an earlier one sets."""
    used, bound = set[str](), set[str]()
    for name, value, subscripts in clauses:
        used |= value.names.union(*[subscript.names for subscript in subscripts]) - bound
        bound |= name.names if name else set()
    return frozenset(used)


class Function(Expression):
    """What `let name(parameters) = body` defines."""

    def __init__(self, span: Span, parameters: list[Name], body: Expression) -> None:
        super().__init__(span, body)
        self.parameters = parameters
        self.body = body
        self.names -= {parameter.name for parameter in parameters}


class Import(Expression):
    def __init__(self, span: Span, path: Literal, settings: list[Entry]) -> None:
        super().__init__(span, *[entry.value for entry in settings])
        self.path = path
        self.settings = settings


class Unparsed(Expression):
    """The value of a statement that has a syntax error."""


class Statement(NamedTuple):
    """A block has a `type`, and its value is a record."""

    keyword: OneOf["param", "let", "function", "import", "block"]
    name: Name
    value: Expression
    type: Name | None
    span: Span


class Workflow(NamedTuple):
    """Nothing of the source is lost: `parser.tokens` gives what lies between its nodes' spans."""

    source: Source
    statements: Sequence[Statement]
    expectations: Sequence[Expression]
    problems: Sequence[Problem] = ()
    """Its syntax errors, at most one for each statement."""
    has_every_name: bool = True
    """False if an error hides what a statement is called, so that its uses cannot be checked."""

    def first_use(self, name: str) -> Span | None:
        """Where a block type, an operator or a function is first written."""
        values = [*(statement.value for statement in self.statements), *self.expectations]
        called = [
            node.callee for value in values for node in value.walk() if isinstance(node, Call)
        ]
        types = [statement.type for statement in self.statements if statement.type]
        spans = [found.span for found in called + types if found.name == name]
        return min(spans, key=lambda span: span.start, default=None)
