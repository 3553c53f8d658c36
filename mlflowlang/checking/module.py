"""A workflow as it is written: its statements by name, and which uses which. It never changes."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass

from mlflowlang.diagnostics import Problem
from mlflowlang.sdk.registry import BLOCK, Registry
from mlflowlang.syntax.nodes import Expression, Statement, Workflow


@dataclass(frozen=True)
class Module:
    workflow: Workflow
    statements: Mapping[str, Statement]
    uses: Mapping[str, Set[str]]
    """The names that each statement uses. Every statement comes after those."""
    problems: Sequence[Problem]
    """Its syntax errors, and names that are defined twice."""

    @classmethod
    def of(cls, workflow: Workflow, registry: Registry) -> "Module":
        statements: dict[str, Statement] = {}
        first_of, problems = dict[str, Statement](), list(workflow.problems)
        for statement in workflow.statements:
            name = statement.name.name
            if (first := first_of.setdefault(name.casefold(), statement)) is not statement:
                problems.append(_clash(statement, first))
            statements.setdefault(name, statement)
        used = {name: _used(found, statements, registry) for name, found in statements.items()}
        return cls(workflow, statements, _dependencies_first(used), problems)

    def uses_of(self, expression: Expression) -> set[str]:
        return {name for name in expression.names if name in self.statements}

    def needed_by(self, names: Iterable[str]) -> set[str]:
        """These statements, and all that they use."""
        needed = set(names)
        for name in reversed(list(self.uses)):
            needed |= self.uses[name] if name in needed else set()
        return needed

    def users_of_blocks(self) -> set[str]:
        """The statements that use a block, directly or through other names."""
        found: set[str] = set()
        for name, used in self.uses.items():
            found |= {name} if any(n in found or self.statements[n].type for n in used) else set()
        return found


def _used(
    statement: Statement, statements: Mapping[str, Statement], registry: Registry
) -> set[str]:
    """A name that the block supplies, such as `row`, is not the workflow's."""
    claims = registry.claims.get((BLOCK, statement.type.name)) if statement.type else None
    supplied = claims[0].item.formula_names if claims else ()
    return {name for name in statement.value.names if name in statements and name not in supplied}


def _clash(statement: Statement, first: Statement) -> Problem:
    name, earlier, line = statement.name.name, first.name.name, first.name.span.line
    message = f"`{name}` differs only in case from `{earlier}` on line {line}"
    message = f"`{name}` is already defined on line {line}" if name == earlier else message
    return Problem(message, "rename one of them", span=statement.name.span, code="duplicate-name")


def _dependencies_first(graph: Mapping[str, Set[str]]) -> dict[str, Set[str]]:
    """Depth first in the order of `graph`, without recursion. Cycles are cut."""
    position = {name: number for number, name in enumerate(graph)}
    ordered: dict[str, Set[str]] = {}
    seen: set[str] = set()
    pending = [(name, False) for name in reversed(list(graph))]
    while pending:
        name, expanded = pending.pop()
        if expanded:
            ordered[name] = {other for other in graph[name] if other in ordered}
        elif name not in seen:
            seen.add(name)
            needs = sorted(graph[name], key=position.__getitem__, reverse=True)
            pending += [(name, True), *[(other, False) for other in needs]]
    return ordered
