"""A block as a value: an immutable description, whose result is computed when first needed."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from mlflowlang.checking.validation import Validation
from mlflowlang.checking.written import locate, merged
from mlflowlang.diagnostics import Problem, Span, Unavailable, suggest
from mlflowlang.expressions import indexing
from mlflowlang.expressions.conversion import from_python
from mlflowlang.expressions.formula import Formula
from mlflowlang.expressions.values import UNKNOWN, Value
from mlflowlang.sdk.blocks import Block, BlockRef, Result
from mlflowlang.sdk.checker import Checker
from mlflowlang.sdk.context import running
from mlflowlang.sdk.registry import BLOCK
from mlflowlang.syntax.nodes import Entry
from mlflowlang.tables.columns import match_name

if TYPE_CHECKING:
    from mlflowlang.checking.plan import Plan


class Node(BlockRef):
    def __init__(
        self,
        plan: "Plan",
        type: str,
        values: Mapping[str, Any],
        layers: Sequence[Sequence[Entry]],
        span: Span,
        name: str | None = None,
        named: bool = False,
        title: str | None = None,
    ) -> None:
        self.plan = plan
        self.type = type
        self.block_class: Any = plan.registry.find(BLOCK, type)
        self.values = values
        self.layers = layers
        """The source of the options: a variant's own entries, then those of its base."""
        self.span = span
        self.name = name
        """The name of the block, or of the one that this is a variant of."""
        self.named = named
        self.title = title or name or type
        self.label = f"{type} `{name}`" if name else f"this {type}"
        self.inner = False
        """Whether it is one of many that another block makes, such as one for each individual."""
        self.validated: Block | None = None
        self.computed: Result | None = None
        self.failed = False

    @property
    def block(self) -> Block:
        if self.validated is None:
            raise Unavailable
        return self.validated

    @property
    def seed(self) -> int:
        if self.block.seed is not None:
            return self.block.seed
        digest = hashlib.sha256(f"{self.plan.seed}:{self.name or self.type}".encode()).digest()
        return int.from_bytes(digest[:7])

    def is_ready(self) -> bool:
        return self.validated is not None

    def result(self) -> Result:
        if self.failed:
            raise Unavailable
        if self.computed is None:
            self.computed = self.plan.compute(self)
        return self.computed

    def varied(
        self, overrides: Mapping[str, Any], entries: Sequence[Entry], span: Span, title: str
    ) -> "Node":
        values, layers = merged(self.values, overrides), [entries, *self.layers]
        return Node(self.plan, self.type, values, layers, span, self.name, title=title)

    def variant(self, overrides: Mapping[str, Any]) -> "Node":
        node = self.varied(overrides, [], self.span, self.title)
        node.inner = True
        for problem in node.validate():
            if not problem.at or problem.at[0] in overrides:
                problem.span = None
            raise problem
        return node

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except Problem as problem:
            raise self.placed(problem) from problem.__cause__
        except Unavailable:
            raise
        except Exception as error:
            raise self.crashed(error).located(self.span) from error

    def placed(self, problem: Problem) -> Problem:
        """The problem, pointing at the option that it names."""
        return problem.located(locate(self.layers, problem.at, problem.on_key) or self.span)

    def validate(self) -> list[Problem]:
        """Validate the options and run the block's own check, as far as they are known."""
        validation = Validation(self.plan.registry, f"`{self.type}`", self.layers, self.span)
        checker = Checker(self.name if self.named else None, self.plan.base, self.plan.statements)
        block = None
        try:
            block = validation.validate(self.block_class, self.values)
            self._check(block or validation.partial(self.block_class), checker, whole=bool(block))
        except Problem as problem:
            checker.errors.append(problem)
        except Unavailable:
            block = None
        except Exception as error:
            checker.errors.append(self.crashed(error))
        self._try_other_formulas(checker)
        for resource, clash in checker.claims if self.named else []:
            if self.plan.claimed.setdefault(resource, self.name) != self.name:
                checker.errors.append(clash)
        for warning in checker.warnings if self.plan.checking or self.named else []:
            self.plan.report(self.placed(warning), "warning")
        problems = validation.problems + [self.placed(p) for p in checker.errors]
        self.validated = None if problems else block
        if self.validated and (outer := running.get()) and not self.validated.is_repeatable():
            outer.host.unrepeatable.append(f"`{self.title}` depends on a store or the clock")
        return problems

    def crashed(self, error: BaseException) -> Problem:
        """An exception that is no `Problem` is a fault of the plugin, not of the workflow."""
        if isinstance(error, MemoryError):
            return Problem(f"{self.label} ran out of memory")
        plugin = self.plan.registry.blame(error) or self.plan.registry.owner(BLOCK, self.type)
        problem = Problem(
            f"plugin `{plugin.name}` raised {type(error).__name__}: {error}",
            "run with --debug to see where",
        )
        problem.__cause__ = error
        return problem

    @staticmethod
    def _check(block: Block | None, checker: Checker, whole: bool) -> None:
        try:
            if block:
                block.check(checker)
        except AttributeError:
            # The check has reached an option that is unusable, so it can say no more.
            if whole:
                raise

    def _try_other_formulas(self, checker: Checker) -> None:
        """Check the names, at least, in formulas that the block's own check did not reach."""
        tried = set(checker.tried)
        untried = [formula for formula in formulas_in(self.values) if formula not in tried]
        if untried:
            given = [
                key for value in self.values.values() if isinstance(value, dict) for key in value
            ]
            names = [key for key in given if key not in self.plan.statements]
            fixed, keys = self.block_class.formula_names, dict.fromkeys(names)
            for formula in untried:
                own = [name for name in formula.uses if name in keys]
                checker.formula(formula, dict.fromkeys([*fixed, *own], UNKNOWN))

    def result_if_known(self) -> Result | None:
        """While checking, only blocks that prepare data are computed."""
        if not self.plan.checking:
            return self.result()
        try:
            return self.result() if self.block_class.eager and self.is_ready() else None
        except Unavailable:
            return None

    def as_table(self) -> Value:
        if not self.block_class.is_table:
            outputs = ", ".join(f"`{name}`" for name in self.block_class.outputs)
            hint = f"its outputs are {outputs}" if outputs else None
            raise Problem(f"{self.label} is not a table", hint)
        result = self.result_if_known()
        return UNKNOWN if result is None else result.table

    def field(self, name: str) -> Value:
        if self.block_class.is_table:
            table = self.as_table()
            if table is not UNKNOWN:
                return indexing.field(table, name)
            columns = self.validated.columns() if self.validated else None
            if columns is not None and match_name(name, columns) is None:
                raise Problem(f'{self.label} has no column "{name}"', suggest(name, columns, '"'))
            return UNKNOWN
        if name not in self.block_class.outputs:
            hint = suggest(name, self.block_class.outputs)
            raise Problem(f"{self.label} has no output `{name}`", hint)
        if self.validated and (reason := self.validated.lacks(name)):
            raise Problem(f"{self.label} has no `{name}`", reason)
        result = self.result_if_known()
        if result is not None and name not in result:
            raise Problem(f"{self.label} gives no `{name}` with these options")
        return UNKNOWN if result is None else from_python(result[name])


def formulas_in(value: Any, *, unnamed_blocks: bool = False) -> Iterator[Formula]:
    if unnamed_blocks and isinstance(value, Node) and not value.named:
        value = value.values
    if isinstance(value, Formula):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from formulas_in(item, unnamed_blocks=unnamed_blocks)
