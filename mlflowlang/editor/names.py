"""Where each statement's name is defined and used, across imports."""

from collections.abc import Callable, Iterable, Iterator, Set
from functools import cache
from pathlib import Path
from typing import NamedTuple

from mlflowlang.diagnostics import Problem, Source, Span
from mlflowlang.sdk.registry import BLOCK, FUNCTION, Registry
from mlflowlang.syntax import nodes
from mlflowlang.syntax.layout import KEYWORDS
from mlflowlang.syntax.parser import parse_workflow, tokens


class Symbol(NamedTuple):
    file: Path
    name: str


Use = tuple[Span, Symbol]


class Names:
    """`read` gives a file as the editor has it, saved or not."""

    def __init__(self, read: Callable[[Path], Source], registry: Registry) -> None:
        self.registry = registry
        self.workflow = cache(lambda file: parse_workflow(read(file)))
        self.statements = cache(self._statements)

    def at(self, file: Path, offset: int) -> Symbol | None:
        return next((s for span, s in self._uses(file) if span.start <= offset <= span.end), None)

    def definition(self, symbol: Symbol) -> Span:
        return self.statements(symbol.file)[symbol.name].name.span

    def to_rename(self, symbol: Symbol, new: str, files: Iterable[Path]) -> list[Span]:
        """Raises a `Problem` where a use might be missed, or the meaning change."""
        if [token.type for token in tokens(new)] != ["NAME"] or new in KEYWORDS:
            raise Problem(f"`{new}` cannot be a name")
        spans = []
        for file in sorted({symbol.file, *files}):
            found = [s for s, other in self._uses(file) if other == symbol]
            if not self.statements(file):
                continue
            workflow = self.workflow(file)
            text = workflow.source.text
            if workflow.problems and (found or (symbol.file.name in text and symbol.name in text)):
                raise Problem(f'"{file.name}" has a syntax error, which may hide a use')
            spans += found
        words = set(map(str, tokens(self.workflow(symbol.file).source.text)))
        others = {name.casefold() for name in self.statements(symbol.file) if name != symbol.name}
        if new.casefold() in others or new in words:
            raise Problem(f'`{new}` is already used in "{symbol.file.name}"')
        return list(dict.fromkeys(spans))

    def _statements(self, file: Path) -> dict[str, nodes.Statement]:
        try:
            return {found.name.name: found for found in reversed(self.workflow(file).statements)}
        except Problem:
            return {}

    def _uses(self, file: Path) -> Iterator[Use]:
        if not self.statements(file):
            return
        for statement in self.workflow(file).statements:
            yield statement.name.span, Symbol(file, statement.name.name)
            claims = statement.type and self.registry.claims.get((BLOCK, statement.type.name))
            supplied = claims[0].item.formula_names if claims else ()
            yield from self._inside(file, statement.value, set(supplied))
        for expectation in self.workflow(file).expectations:
            yield from self._inside(file, expectation, set())

    def _inside(self, file: Path, node: nodes.Expression, bound: Set[str]) -> Iterator[Use]:
        children = list(node.children)
        match node:
            case nodes.Name() if node.name not in bound:
                yield from self._member(file, node.name, _without_brackets(node.span))
            case nodes.Field():
                owner = self._imported(file, node.owner, bound)
                yield from self._member(owner, node.name, node.name_span)
            case nodes.Call() if node.owner:
                owner = self._imported(file, node.owner, bound)
                yield from self._member(owner, node.callee.name, node.callee.span)
                children.append(node.owner)
            case nodes.Call() if self._is_called(file, node.callee.name):
                yield node.callee.span, Symbol(file, node.callee.name)
            case nodes.Import():
                for key, span, _ in node.settings:
                    yield from self._member(_target(file, node), key, span)
            case nodes.Function():
                bound = bound | {parameter.name for parameter in node.parameters}
            case nodes.Comprehension():
                yield from self._in_clauses(file, node.clauses, bound)
                return
            case nodes.Loop():
                yield from self._inside(file, node.over.value, bound)
                yield from self._in_clauses(file, node.carried, bound)
                names = {c.name.name for c in (node.over, *node.carried) if c.name}
                yield from self._in_clauses(file, node.body, bound | names)
                return
        for child in children:
            yield from self._inside(file, child, bound)

    def _in_clauses(
        self, file: Path, clauses: Iterable[nodes.Clause], bound: Set[str]
    ) -> Iterator[Use]:
        for name, value, subscripts in clauses:
            for part in (value, *subscripts):
                yield from self._inside(file, part, bound)
            bound = bound | name.names if name else bound

    def _member(self, file: Path | None, name: str, span: Span) -> Iterator[Use]:
        if file and name in self.statements(file):
            yield span, Symbol(file, name)

    def _is_called(self, file: Path, name: str) -> bool:
        """A `let` is the last thing that a call can mean."""
        if (statement := self.statements(file).get(name)) is None:
            return False
        kinds = [BLOCK, FUNCTION, *self.registry.operator_kinds()]
        is_registered = any((kind, name) in self.registry.claims for kind in kinds)
        return statement.keyword in ("block", "function") or not is_registered

    def _imported(self, file: Path, node: nodes.Expression, bound: Set[str]) -> Path | None:
        """The file that this names, if it names an import."""
        if isinstance(node, nodes.Field):
            home = self._imported(file, node.owner, bound)
        elif isinstance(node, nodes.Name) and node.name not in bound:
            home = file
        else:
            return None
        statement = self.statements(home).get(node.name) if home else None
        if home and statement and isinstance(statement.value, nodes.Import):
            return _target(home, statement.value)
        return None


def _target(file: Path, node: nodes.Import) -> Path | None:
    written = str(node.path.value)
    is_valid = written.endswith(".mlw") and "\0" not in written
    return (file.parent / written).resolve() if is_valid else None


def _without_brackets(span: Span) -> Span:
    """The span of `(x)` takes in its brackets."""
    name = next(token for token in tokens(span.text) if token.type == "NAME")
    start = span.start + (name.start_pos or 0)
    return Span(start, start + len(name), span.source)
