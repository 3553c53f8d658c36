"""One learner, taken out of its workflow to be trained on the caller's rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mlflowlang.checking.node import Node
from mlflowlang.diagnostics import Problem, WorkflowError, suggest
from mlflowlang.engine.request import Request
from mlflowlang.engine.session import Session
from mlflowlang.expressions.conversion import from_python
from mlflowlang.sdk.context import Context
from mlflowlang.sdk.fitted import Fitted
from mlflowlang.sdk.learner import Trainable, learner_of
from mlflowlang.sdk.registry import BLOCK
from mlflowlang.syntax import nodes
from mlflowlang.tables.columns import Array
from mlflowlang.tables.schema import Task

_UPSTREAM = ("learner", "data", "from")
"""The options that lead from a learner to the dataset that it starts from."""


class Extracted:
    """Only the statements that the learner needs are checked, so other files need not exist."""

    def __init__(self, request: Request, name: str | None, task: Task) -> None:
        self.session = Session(request)
        self.plan, self.task = self.session.plan, task
        self.name = self._learner(name)
        self.chain = self._chain()
        owners = [entries for entries in map(self._entries, self.chain) if "target" in entries]
        if not owners:
            raise Problem(f"`{self.name}` has no `target` for `y` to fill")
        self.target = self._text(owners[0]["target"])
        self._set_task()
        self._drop_the_rest()

    def train(self, columns: Mapping[str, Any], y: Array, options: Mapping[str, Any]) -> Fitted:
        session, plan = self.session, self.plan
        session.host.supplied = {self.chain[-1]: {**columns, self.target: y}}
        session.check()
        if plan.has_errors:
            raise WorkflowError(plan.diagnostics)
        with session.active():
            try:
                return self._fitted(plan.value(self.name), options)
            except Problem as problem:
                plan.report(problem)
                raise WorkflowError(plan.diagnostics) from problem

    def _fitted(self, node: Node, options: Mapping[str, Any]) -> Fitted:
        node = node.variant(from_python(options)) if options else node
        learner = learner_of(node)
        rows = learner.rows
        if rows.schema.task != self.task:
            raise Problem(f'`{self.name}` does not {self.task} "{self.target}"', span=node.span)
        if any(name == rows.schema.target.name for name, _ in rows.whole.recipe.derive):
            message = f'"{self.target}" is derived in the workflow, so `y` cannot be it'
            raise Problem(message, span=node.span)
        # As in a fold, so that nothing but these rows, such as a case store, is learned from.
        with node.blamed(), Context(self.session.host, self.name, node.seed, inner=True).entered():
            return learner.train(rows, np.random.default_rng(node.seed))

    def _learner(self, name: str | None) -> str:
        found = self.plan.registry.find
        blocks = {n: found(BLOCK, s.type.name) for n, s in self.plan.statements.items() if s.type}
        # The check explains a type that no plugin provides.
        learners = [n for n, kind in blocks.items() if kind is None or issubclass(kind, Trainable)]
        if name is None and len(learners) == 1:
            return learners[0]
        if name is None:
            listed = ", ".join(f"`{other}`" for other in learners) or "none"
            raise Problem("`learner` must name one of the workflow's learners", f"it has {listed}")
        if name not in learners:
            raise Problem(f"the workflow has no learner `{name}`", suggest(name, learners))
        return name

    def _entries(self, name: str) -> dict[str, nodes.Expression]:
        statement = self.plan.statements[name]
        if statement.type and isinstance(statement.value, nodes.Record):
            return {entry.key: entry.value for entry in statement.value.entries}
        return {}

    def _chain(self) -> list[str]:
        """The learner, any that it wraps, and the datasets back to the first."""
        chain = [self.name]
        while True:
            entries, kind = self._entries(chain[-1]), self.plan.statements[chain[-1]].type
            link = next((entries[key] for key in _UPSTREAM if key in entries), None)
            if link is None and kind and kind.name == "dataset":
                return chain
            name = link.name if isinstance(link, nodes.Name) else None
            if name is None or name in chain or name not in self.plan.statements:
                raise Problem(
                    f"`{chain[-1]}` does not lead to one dataset for `X` to replace",
                    "its `learner`, `data` or `from` must name a learner or a dataset",
                )
            chain.append(name)

    def _text(self, node: nodes.Expression) -> str:
        if isinstance(node, nodes.Name) and node.name in self.plan.statements:
            given = self.plan.params.get(node.name)
            node = (
                nodes.Literal(node.span, given) if given else self.plan.statements[node.name].value
            )
        if not (isinstance(node, nodes.Literal) and isinstance(node.value, str)):
            raise Problem("`target` must be one column's name, or a param that holds it")
        return node.value

    def _set_task(self) -> None:
        """The kind of estimator decides it, and not how many values one fold's `y` has."""
        for name in self.chain:
            statement, entries = self.plan.statements[name], self._entries(name)
            if "target" in entries and "task" not in entries:
                assert isinstance(statement.value, nodes.Record)
                span = statement.name.span
                task = nodes.Entry("task", span, nodes.Literal(span, self.task))
                record = nodes.Record(statement.value.span, [*statement.value.entries, task])
                self.plan.statements[name] = statement._replace(value=record)

    def _drop_the_rest(self) -> None:
        plan = self.plan
        needed = [self.name, *(name for name in plan.params if name in plan.statements)]
        for name in needed:
            used = plan.statements[name].value.names & plan.statements.keys()
            needed += sorted(used.difference(needed))
        plan.statements = {name: s for name, s in plan.statements.items() if name in needed}
        plan.workflow = nodes.Workflow(list(plan.statements.values()), [])
