"""The columns of other tables that a formula reads, directly or through `let`."""

from collections.abc import Iterator

from mlflowlang.diagnostics import Problem, Unavailable
from mlflowlang.expressions.compiler import Compiler
from mlflowlang.expressions.formula import Formula
from mlflowlang.expressions.functions import BUILT_IN
from mlflowlang.expressions.scope import TOP
from mlflowlang.expressions.values import table_of
from mlflowlang.syntax import nodes
from mlflowlang.tables.table import Table


def columns_read(formula: Formula) -> Iterator[tuple[Table, list[str]]]:
    """Each table, and the columns taken from it. A plugin's function may take any."""
    statements = formula.environment.statements
    pending, seen = [formula.node], set()
    while pending:
        for node in pending.pop().walk():
            match node:
                case nodes.Name(name=name) if name in statements and name not in seen:
                    seen.add(name)
                    pending += [statements[name].value] * (statements[name].keyword != "block")
                case (
                    nodes.Field(owner=owner, name=name)
                    | nodes.Index(children=(owner, nodes.Literal(value=str(name))))
                ):
                    if (table := _table(formula, owner)) is not None and name in table:
                        yield table, [table.resolve(name)]
                case nodes.Index(children=(owner, nodes.Name() as key)) if key.name in statements:
                    name = formula.environment.value(key.name)
                    table = _table(formula, owner) if isinstance(name, str) else None
                    if table is not None and name in table:
                        yield table, [table.resolve(name)]
                case nodes.Call():
                    for argument in node.children:
                        if (table := _table(formula, argument)) is not None:
                            yield table, [] if node.callee.name in BUILT_IN else table.columns


def _table(formula: Formula, node: nodes.Expression) -> Table | None:
    """The table that this is, or is some rows of."""
    while isinstance(node, nodes.Index) and not isinstance(node.children[1], nodes.Literal):
        node = node.children[0]
    if not isinstance(node, nodes.Name | nodes.Field | nodes.Call):
        return None
    if node.names & {*formula.local_names, *formula.captured, *formula.environment.impure}:
        return None
    if isinstance(node, nodes.Call) and node.callee.name in BUILT_IN:
        return None
    try:
        table = table_of(Compiler(formula.environment).compile(node)(TOP))
    except (Problem, Unavailable):
        return None
    return table if isinstance(table, Table) else None
