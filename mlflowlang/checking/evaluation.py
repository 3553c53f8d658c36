"""The values of a module's statements, each computed when it is first needed.

A cell refers only to the cells that it uses, and nothing refers back. So the results of a run are
freed as soon as it is dropped, and a model keeps only what its own formulas name.
"""

from collections.abc import Mapping
from typing import Any

from mlflowlang.checking.imports import imported_module
from mlflowlang.checking.instance import Environment, Instance
from mlflowlang.checking.module import Module
from mlflowlang.checking.option_compiler import WorkflowResolver
from mlflowlang.checking.option_types import OptionType
from mlflowlang.diagnostics import Diagnostics, Problem, Unavailable, checking, suggest, wants_hints
from mlflowlang.expressions.evaluator import Evaluator
from mlflowlang.expressions.passes.folding import folded_inside
from mlflowlang.expressions.resolver import distinct
from mlflowlang.expressions.scope import TOP, Scope
from mlflowlang.expressions.terms import Term
from mlflowlang.expressions.values import UNKNOWN, Value, is_known, is_true, lift
from mlflowlang.limits import ERRORS_IN_DETAIL, ERRORS_REPORTED
from mlflowlang.sdk.registry import BLOCK
from mlflowlang.syntax import nodes

_NOT_YET: Any = object()


class Cell:
    """One statement and, once it is known, its value."""

    def __init__(self, statement: nodes.Statement, environment: Environment, given: Any) -> None:
        self.statement = statement
        self.environment = environment
        self.name = statement.name.name
        self.keyword: str = statement.keyword
        self.is_param = statement.keyword == "param"
        self.block_type = statement.type and statement.type.name
        self.given = given
        """What a param is set to (by an import, a term), or defaults for a block's options."""
        self.bindings: Mapping[str, Cell] = {}
        self.definition: Term | None = None
        self.known: Value = _NOT_YET
        self.failed = False

    def __getstate__(self) -> dict[str, Any]:
        """A worker that has the value needs nothing that it was made from."""
        state = {key: value for key, value in vars(self).items() if value is not _NOT_YET}
        return state | ({"bindings": {}, "definition": None} if self.is_known else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"given": _NOT_YET, "known": _NOT_YET} | state)

    @property
    def is_known(self) -> bool:
        return self.known is not _NOT_YET

    def value(self) -> Value:
        if self.failed:
            raise Unavailable
        if self.known is _NOT_YET:
            if isinstance(check := checking.get(), _Check):
                return check.value_of(self)
            self.known = self.evaluate()
        return self.known

    def evaluate(self) -> Value:
        """What goes wrong is reported here, so that it is said once."""
        try:
            return self._block() if self.statement.type else self._formula()
        except (Problem, RecursionError) as error:
            too_deep = Problem(f"`{self.name}` is built from too many layers of other names")
            problem = error if isinstance(error, Problem) else too_deep
            return self._fail([problem.located(self.statement.name.span)], UNKNOWN)

    def stand_in(self) -> "Cell":
        """A member of an import that failed, whose uses are to draw no more errors."""
        statement = self.statement._replace(
            keyword="let", value=nodes.Unparsed(self.statement.span)
        )
        return Cell(statement, self.environment, _NOT_YET)

    def _formula(self) -> Value:
        node, evaluator = self.statement.value, Evaluator(checking.get())
        resolver = WorkflowResolver(self.bindings, self.environment)
        if isinstance(node, nodes.Unparsed):
            return UNKNOWN
        if isinstance(node, nodes.Import):
            return self._import(node, resolver)
        if isinstance(node, nodes.Function):
            function = resolver.function(node)
            if checking.get():
                evaluator.compile(function.body)(Scope(dict.fromkeys(function.names, UNKNOWN)))
            return function
        term = resolver.complete(resolver.resolve(node))
        if self.given is not _NOT_YET:
            evaluator.compile(term)  # A mistake in the default is reported all the same.
            if not isinstance(term := self.given, Term):
                return term
        self.definition = term
        return evaluator.compile(folded_inside(term))(TOP)

    def _import(self, node: nodes.Import, resolver: WorkflowResolver) -> Value:
        module, environment = imported_module(node, self.name, self.environment)
        for problem in module.problems:
            environment.diagnostics.report(problem)
        if not module.workflow.has_every_name:
            return UNKNOWN
        declared = [name for name, found in module.statements.items() if found.keyword == "param"]
        params = {}
        for key, span, value in distinct(node.settings):
            if key not in declared:
                message = f"{node.path.span.text} has no param `{key}`"
                raise Problem(message, suggest(key, declared), span=span, code="unknown-name")
            params[key] = resolver.complete(resolver.resolve(value))
            Evaluator(checking.get()).compile(params[key])
        imported = Evaluation(module, environment, params, {})
        for cell in imported.cells.values():
            if cell.keyword == "import":
                cell.value()
        return imported

    def _block(self) -> Value:
        (_, name, record, kind, _), environment = self.statement, self.environment
        assert kind
        assert isinstance(record, nodes.Record)
        try:
            block_class = environment.registry.require(BLOCK, kind.name)
        except Problem as problem:
            raise problem.located(kind.span, "unknown-block") from None
        resolver = WorkflowResolver(self.bindings, environment)
        term = resolver.options(record.span, record.entries, OptionType(options=block_class))
        options = {} if self.given is _NOT_YET else dict(self.given)
        options |= Evaluator(checking.get()).compile(resolver.complete(term))(TOP)
        if environment.explains and block_class.trace_option in block_class.model_fields:
            options[block_class.trace_option] = True
        title = environment.prefix + self.name
        block = Instance(environment, kind.name, options, [record.entries], name.span, title)
        block.named = True
        if problems := block.validate():
            return self._fail(problems, block)
        if checking.get():
            block.result_if_known()
        return block

    def _fail(self, problems: list[Problem], while_checking: Value) -> Value:
        for problem in problems:
            self.environment.diagnostics.report(problem)
        if checking.get():
            return while_checking
        self.failed = True
        raise Unavailable from None


class Evaluation:
    """`check` evaluates all that is known beforehand; after it, `value` computes the rest.

    `params` are the values of those that are set, and `defaults` options for some of the blocks.
    """

    def __init__(
        self,
        module: Module,
        environment: Environment,
        params: Mapping[str, Value],
        defaults: Mapping[str, Mapping[str, Value]],
    ) -> None:
        self.module = module
        self.environment = environment
        self.params = params
        self.cells: dict[str, Cell] = {}
        for name, statement in module.statements.items():
            given = params if statement.keyword == "param" else defaults
            self.cells[name] = Cell(statement, environment, given.get(name, _NOT_YET))
        for cell in self.cells.values():
            cell.bindings = self._bindings(cell.statement.value)

    def value(self, name: str) -> Value:
        return self.cells[name].value()

    def blocks(self) -> list[Instance]:
        """The named blocks that have been computed, each after those that it uses."""
        found = [self.cells[name].known for name in self.module.uses if self.cells[name].block_type]
        return [block for block in found if isinstance(block, Instance) and block.outcome]

    def term_of(self, expression: nodes.Expression) -> Term:
        resolver = WorkflowResolver(self._bindings(expression), self.environment)
        return resolver.complete(resolver.resolve(expression))

    def check(self) -> None:
        """Evaluates every statement, with UNKNOWN for each result that would take training."""
        diagnostics = self.environment.diagnostics
        declared = [name for name, cell in self.cells.items() if cell.is_param]
        for name in self.params.keys() - set(declared):
            message = f"this workflow has no param `{name}`"
            diagnostics.report(Problem(message, suggest(name, declared), code="unknown-name"))
        check = _Check(diagnostics)
        tokens = checking.set(check), wants_hints.set(lambda: diagnostics.errors < ERRORS_IN_DETAIL)
        try:
            self._check(check)
        finally:
            checking.reset(tokens[0])
            wants_hints.reset(tokens[1])

    def _check(self, check: "_Check") -> None:
        for name in self.module.uses:
            if check.diagnostics.errors >= ERRORS_REPORTED:
                message = f"the check stopped after {ERRORS_REPORTED:,} errors"
                return check(Problem(message, span=self.cells[name].statement.name.span))
            self.value(name)
        evaluator = Evaluator(check)
        for expectation in self.module.workflow.expectations:
            if check.diagnostics.errors < ERRORS_REPORTED:
                condition = evaluator.compile(self.term_of(expectation))
                evaluator.apply(expectation.span, lambda v: is_true(lift(v)), condition)(TOP)
        return None

    def _bindings(self, expression: nodes.Expression) -> dict[str, Cell]:
        return {name: self.cells[name] for name in self.module.uses_of(expression)}


class _Check:
    """What lasts only as long as a check. Calling it reports a problem."""

    def __init__(self, diagnostics: Diagnostics) -> None:
        self.diagnostics = diagnostics
        self._pending: dict[Cell, Value] = {}
        """The values that wait for a result, and so are evaluated again by the run."""
        self._open: list[Cell] = []

    def __call__(self, problem: Problem) -> None:
        self.diagnostics.report(problem)

    def value_of(self, cell: Cell) -> Value:
        if cell in self._open:
            cycle = " -> ".join(c.name for c in [*self._open[self._open.index(cell) :], cell])
            if cell.keyword == "function":
                hint = "a loop, `for x in list with total = 0 { ... }`, repeats a step"
                raise Problem(f"`{cell.name}` needs itself: {cycle}", hint, code="cycle")
            raise Problem(f"these names form a cycle: {cycle}", code="cycle")
        if cell not in self._pending:
            self._open.append(cell)
            try:
                value = cell.evaluate()
            finally:
                self._open.pop()
            if is_known(value):
                cell.known = value
                return value
            self._pending[cell] = value
        return self._pending[cell]
