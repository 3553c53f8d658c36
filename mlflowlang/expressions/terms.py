"""The form that formulas take between syntax and evaluation: a small tree of resolved terms.

Each name in it is a `Local` or a `Global`, and each operation an `Apply` of one `Function`. The
modules of `passes` analyse and rewrite terms, and `evaluator` runs them.
"""

import dataclasses
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Protocol, Self

from mlflowlang.diagnostics import Problem, Span
from mlflowlang.expressions.functions import Function
from mlflowlang.expressions.values import Value
from mlflowlang.limits import CALLS_IN_FORMULA, EXPRESSION_DEPTH, EXPRESSION_SIZE


@dataclass(eq=False)
class Term:
    """Terms are shared, so none is changed once it is made."""

    span: Span
    args: "tuple[Term, ...]" = ()

    def __post_init__(self) -> None:
        self.free: frozenset[str] = self._free()
        """The local names that it uses and does not bind itself."""
        self.is_pure: bool = all(arg.is_pure for arg in self.args)
        self.size: int = 1 + sum(arg.size for arg in self.args)
        self.depth: int = 1 + max([arg.depth for arg in self.args], default=0)
        self.calls: int = isinstance(self, Call) + sum(arg.calls for arg in self.args)
        is_too_large = self.size > EXPRESSION_SIZE or self.calls > CALLS_IN_FORMULA
        if self.depth > EXPRESSION_DEPTH + 20 or is_too_large:
            message = "with all that it names written out, this formula is too large"
            raise Problem(message, "compute its parts one by one", span=self.span)

    def _free(self) -> frozenset[str]:
        return frozenset().union(*[arg.free for arg in self.args])

    def binds(self, position: int) -> Collection[str]:
        """The names that it gives a meaning to inside this argument."""
        return ()

    @property
    def varies(self) -> bool:
        """Whether it may differ from one row or individual to the next."""
        return bool(self.free) or not self.is_pure

    def walk(self) -> "Iterator[Term]":
        pending: list[Term] = [self]
        while pending:
            yield (term := pending.pop())
            pending.extend(reversed(term.args))

    def map(self, change: "Callable[[Term], Term]") -> Self:
        """The same term, with each of its arguments changed."""
        args = tuple(map(change, self.args))
        is_same = all(new is old for new, old in zip(args, self.args, strict=True))
        return self if is_same else dataclasses.replace(self, args=args)


class Binding(Protocol):
    """A statement of a workflow, as terms see it."""

    name: str
    keyword: str
    is_param: bool
    definition: Term | None
    """The formula of a `let`, or of a `param` that has not been set."""

    def value(self) -> Value: ...


@dataclass(eq=False, kw_only=True)
class Constant(Term):
    value: Value
    params: tuple[str, ...] = ()
    """In a saved formula: those that went into it, and so can no longer be set."""


@dataclass(eq=False, kw_only=True)
class Local(Term):
    """A name that a block or a binder supplies, such as `row` or a gene."""

    name: str
    expected: str | None = None
    """A kind of operator, "text" or "carried". It shapes the hint for a wrong name."""

    def _free(self) -> frozenset[str]:
        return frozenset([self.name])


@dataclass(eq=False, kw_only=True)
class Global(Term):
    name: str
    """As written. If a block supplies a name that is written so, that one is meant."""
    binding: Binding
    expected: str | None = None


@dataclass(eq=False, kw_only=True)
class Parameter(Term):
    """A param in a saved formula. Its one argument gives its value."""

    name: str
    is_changed: bool = False


@dataclass(eq=False, kw_only=True)
class Apply(Term):
    function: Function
    names: tuple[str, ...] = ()
    """The parameter that each argument goes to; for a Python function, the keywords of the last."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.is_pure &= self.function.pure


@dataclass(eq=False, kw_only=True)
class Field(Term):
    name: str
    name_span: Span


class Index(Term):
    """The owner, and then the subscripts."""


class If(Term):
    """The condition and two branches. A branch is evaluated only for the items that take it."""


@dataclass(eq=False, kw_only=True)
class Binder(Term):
    names: tuple[str, ...]
    """The name that each argument sets, or "". By default the later arguments see it."""

    def binds(self, position: int) -> Collection[str]:
        return self.names[:position]

    def _free(self) -> frozenset[str]:
        free = [arg.free.difference(self.binds(n)) for n, arg in enumerate(self.args)]
        return frozenset().union(*free)


@dataclass(eq=False, kw_only=True)
class Call(Binder):
    """A call of a workflow's function. The last argument is its body, which sees only `names`."""

    callee: str

    def binds(self, position: int) -> Collection[str]:
        return self.names if position == len(self.names) else ()


class Comprehension(Binder):
    """The lists of its generators, its filters (which have no name), and last its body."""


@dataclass(eq=False, kw_only=True)
class Loop(Binder):
    """Its list, the first value of each carried name, and then its entries."""

    carried: int

    def binds(self, position: int) -> Collection[str]:
        return self.names[position <= self.carried : position]


@dataclass(eq=False, kw_only=True)
class Construct(Term):
    """Makes a block, an operator or their options, of values that may still be unknown."""

    make: Callable[..., Value]
    provider: tuple[str, str] | None = None
    """The kind and name of the block or operator. It is made once for each item of a batch."""


@dataclass(eq=False, kw_only=True)
class Quote(Term):
    """An option that stays a formula. Its arguments are the local names that it takes along."""

    body: Term
    names: tuple[str, ...] = ()
    make: Callable[[Term, dict[str, Value]], Value]


@dataclass(eq=False, kw_only=True)
class Folded(Term):
    """Its one argument is the same for every item, so it is computed once, when first needed."""

    known: list[Value] = field(default_factory=list)


@dataclass(eq=False, kw_only=True)
class Invalid(Term):
    """What could not be resolved. The rest of the formula can still be checked."""

    problem: Problem


def mentions(term: Term) -> Iterator[Term]:
    """Every term in it, and in the formulas that it gives to blocks."""
    for part in term.walk():
        yield part
        if isinstance(part, Quote):
            yield from mentions(part.body)


def scoped(
    term: Term, bound: frozenset[str] = frozenset()
) -> Iterator[tuple[Term, frozenset[str]]]:
    """Each term that is written in it, and the names that binders have given a meaning there."""
    pending = [(term, bound)]
    while pending:
        part, names = pending.pop()
        yield part, names
        written = list(enumerate(part.args[:-1] if isinstance(part, Call) else part.args))
        pending += [(arg, names.union(part.binds(n))) for n, arg in reversed(written)]
        pending += [(part.body, names)] if isinstance(part, Quote) else []


def calls_python(term: Term) -> bool:
    return isinstance(term, Apply) and term.function.takes == "python"


def operator_of(term: Term) -> str | None:
    """The symbol of an operator, or the name of a built-in function."""
    return term.function.name if isinstance(term, Apply) and not calls_python(term) else None
