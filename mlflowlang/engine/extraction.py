"""One learner, taken out of its workflow to be trained on the caller's rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mlflowlang.checking.instance import Instance
from mlflowlang.checking.module import Module
from mlflowlang.diagnostics import Problem, WorkflowError, suggest
from mlflowlang.engine.request import Request
from mlflowlang.engine.session import Session
from mlflowlang.expressions.conversion import from_python
from mlflowlang.sdk.context import Context
from mlflowlang.sdk.learner import Learner, Trainable, learner_of
from mlflowlang.sdk.models import Fitted
from mlflowlang.sdk.registry import BLOCK, Registry
from mlflowlang.syntax import nodes
from mlflowlang.tables.columns import Array
from mlflowlang.tables.schema import Task


class Extracted:
    """Only the statements that the learner needs are checked, so other files need not exist."""

    def __init__(self, request: Request, name: str | None, task: Task) -> None:
        self.request, self.name, self.task = request, name or "", task
        self.source = self.target = ""
        """The dataset that the learner starts from, and the column that it predicts."""
        self.session = Session(request, self._excerpt)

    def train(self, columns: Mapping[str, Any], y: Array, options: Mapping[str, Any]) -> Fitted:
        session = self.session
        session.host.supplied = {self.source: {**columns, self.target: y}}
        session.check()
        with session.active():
            try:
                if not session.diagnostics.errors:
                    return self._fitted(session.evaluation.value(self.name), options)
            except Problem as problem:
                session.diagnostics.report(problem)
        raise WorkflowError(session.diagnostics.sorted())

    def _fitted(self, block: Instance, options: Mapping[str, Any]) -> Fitted:
        block = block.variant(from_python(options)) if options else block
        learner = learner_of(block)
        rows = learner.rows
        if rows.schema.task != self.task:
            raise Problem(f'`{self.name}` does not {self.task} "{self.target}"', span=block.span)
        if any(name == rows.schema.target.name for name, _ in rows.whole.recipe.derive):
            message = f'"{self.target}" is derived in the workflow, so `y` cannot be it'
            raise Problem(message, span=block.span)
        # As in a fold, so that nothing but these rows, such as a case store, is learned from.
        with (
            block.blamed(),
            Context(self.session.host, self.name, block.seed, inner=True).entered(),
        ):
            return learner.train(rows, np.random.default_rng(block.seed))

    def _excerpt(self, module: Module, registry: Registry) -> tuple[Module, dict[str, Any]]:
        if module.workflow.problems:
            raise WorkflowError([problem.diagnostic() for problem in module.workflow.problems])
        statements = module.statements
        kinds = {n: registry.find(BLOCK, s.type.name) for n, s in statements.items() if s.type}
        self.name = _learner(self.name, kinds)
        *_, self.source = chain = _chain(self.name, module, kinds)
        owners = [name for name in chain if "target" in _entries(statements[name])]
        if not owners:
            raise Problem(f"`{self.name}` has no `target` for `y` to fill")
        self.target = self._text(_entries(statements[owners[0]])["target"], module)
        needed = module.needed_by([self.name, *self.request.params.keys() & statements.keys()])
        kept = [statement for name, statement in statements.items() if name in needed]
        part = Module.of(module.workflow._replace(statements=kept, expectations=[]), registry)
        # The kind of estimator decides the task, and not how many values one fold's `y` has.
        return part, {name: {"task": self.task} for name in owners}

    def _text(self, node: nodes.Expression, module: Module) -> str:
        given = None
        if isinstance(node, nodes.Name) and node.name in module.statements:
            given, node = self.request.params.get(node.name), module.statements[node.name].value
        if not isinstance(text := given or getattr(node, "value", None), str):
            raise Problem("`target` must be one column's name, or a param that holds it")
        return text


def _learner(name: str, kinds: Mapping[str, Any]) -> str:
    # The check explains a type that no plugin provides.
    learners = [n for n, kind in kinds.items() if kind is None or issubclass(kind, Trainable)]
    if not name and len(learners) != 1:
        listed = ", ".join(f"`{other}`" for other in learners) or "none"
        raise Problem("`learner` must name one of the workflow's learners", f"it has {listed}")
    if name and name not in learners:
        raise Problem(f"the workflow has no learner `{name}`", suggest(name, learners))
    return name or learners[0]


def _entries(statement: nodes.Statement) -> dict[str, nodes.Expression]:
    return {entry.key: entry.value for entry in getattr(statement.value, "entries", [])}


def _chain(learner: str, module: Module, kinds: Mapping[str, Any]) -> list[str]:
    """The learner, any that it wraps, and the datasets back to the first."""
    chain = [learner]
    while True:
        kind = kinds[chain[-1]] or Learner
        link = _entries(module.statements[chain[-1]]).get(kind.input_option)
        if link is None and kind.takes_rows:
            return chain
        if not isinstance(link, nodes.Name) or link.name in chain or link.name not in kinds:
            raise Problem(
                f"`{chain[-1]}` does not lead to one dataset for `X` to replace",
                "its `learner`, `data` or `from` must name a learner or a dataset",
            )
        chain.append(link.name)
