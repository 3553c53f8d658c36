"""A block as a value: an immutable description, whose result is computed when first needed."""

import hashlib
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlflowlang.checking.locating import locate
from mlflowlang.checking.validation import Validation
from mlflowlang.diagnostics import (
    Diagnostics,
    Problem,
    Source,
    Span,
    Unavailable,
    checking,
    suggest,
)
from mlflowlang.expressions import indexing
from mlflowlang.expressions.conversion import from_python
from mlflowlang.expressions.formula import Formula
from mlflowlang.expressions.values import UNKNOWN, Value
from mlflowlang.sdk.blocks import Block, BlockRef, Outcome, Result
from mlflowlang.sdk.checker import Checker
from mlflowlang.sdk.context import running
from mlflowlang.sdk.registry import BLOCK, Registry
from mlflowlang.syntax.nodes import Entry
from mlflowlang.tables.columns import match_name


@dataclass(frozen=True, eq=False)
class Environment:
    """What the blocks of one workflow file share. It holds none of them."""

    registry: Registry
    diagnostics: Diagnostics
    compute: "Callable[[Instance], Outcome]"
    names: Mapping[str, str]
    """The keyword of each statement."""
    base: Path
    seed: int
    explains: bool
    claimed: dict[Hashable, str | None] = field(default_factory=dict)
    """For each thing that only one block may use, such as a store: that block's name."""
    prefix: str = ""
    """What the main file puts before the names of this one, such as "june."."""
    importers: tuple[Path, ...] = ()
    """The main file, and then each that the one before imports, down to this one."""
    imported: list[Source] = field(default_factory=list)
    """Every import of the run."""


class Instance(BlockRef):
    def __init__(
        self,
        environment: Environment,
        type: str,
        values: Mapping[str, Any],
        layers: Sequence[Sequence[Entry]],
        span: Span,
        name: str | None = None,
        title: str | None = None,
    ) -> None:
        self.environment = environment
        self.type = type
        self.block_class: Any = environment.registry.find(BLOCK, type)
        self.values = values
        self.layers = layers
        """The source of the options: a variant's own entries, then those of its base."""
        self.span = span
        self.name = name
        """The name of the block, or of the one that this is a variant of."""
        self.named = False
        self.title = title or name or type
        self.label = f"{type} `{name}`" if name else f"this {type}"
        self.inner = False
        """Whether it is one of many that another block makes, such as one for each individual."""
        self.validated: Block | None = None
        self.outcome: Outcome | None = None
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
        # An imported block has the seed that it has when its own file is run.
        name = (self.name or self.type).removeprefix(self.environment.prefix)
        digest = hashlib.sha256(f"{self.environment.seed}:{name}".encode()).digest()
        return int.from_bytes(digest[:7])

    def is_ready(self) -> bool:
        return self.validated is not None

    def result(self) -> Result:
        if self.failed:
            raise Unavailable
        self.outcome = self.outcome or self.environment.compute(self)
        return self.outcome.result

    def varied(
        self, overrides: Mapping[str, Any], entries: Sequence[Entry], span: Span, title: str
    ) -> "Instance":
        values, layers = _merged(self.values, overrides), [entries, *self.layers]
        return Instance(self.environment, self.type, values, layers, span, self.name, title=title)

    def variant(self, overrides: Mapping[str, Any]) -> "Instance":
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
        return problem.located(locate(self.layers, problem.at, problem.on_key, self.span), "block")

    def validate(self) -> list[Problem]:
        """Validate the options and run the block's own check, as far as they are known."""
        environment = self.environment
        validation = Validation(environment.registry, f"`{self.type}`", self.layers, self.span)
        checker = Checker(
            self.name if self.named else None,
            environment.base,
            environment.names,
            environment.registry,
        )
        block = None
        try:
            block = validation.validate(self.block_class, self.values)
            if usable := block or validation.partial(self.block_class):
                usable.check(checker)
        except Problem as problem:
            checker.errors.append(problem)
        except Unavailable:
            block = None
        except Exception as error:
            checker.errors.append(self.crashed(error))
        self._try_other_formulas(checker)
        for resource, clash in checker.claims if self.named else []:
            if environment.claimed.setdefault(resource, self.name) != self.name:
                checker.errors.append(clash)
        for warning in checker.warnings if checking.get() or self.named else []:
            environment.diagnostics.warn(self.placed(warning))
        problems = validation.problems + [self.placed(p) for p in checker.errors]
        self.validated = None if problems else block
        if self.validated and (outer := running.get()) and not self.validated.is_repeatable():
            outer.effects.unrepeatable = f"`{self.title}` depends on a store or the clock"
        return problems

    def crashed(self, error: BaseException) -> Problem:
        """An exception that is no `Problem` is a fault of the plugin, not of the workflow."""
        if isinstance(error, MemoryError):
            return Problem(f"{self.label} ran out of memory")
        registry = self.environment.registry
        plugin = registry.blame(error) or registry.owner(BLOCK, self.type)
        problem = Problem(
            f"plugin `{plugin.name}` raised {type(error).__name__}: {error}",
            "run with --debug to see where",
            code="plugin",
        )
        problem.__cause__ = error
        return problem

    def _try_other_formulas(self, checker: Checker) -> None:
        """Check the names, at least, in formulas that the block's own check did not reach."""
        tried = set(checker.tried)
        untried = [formula for formula in formulas_in(self.values) if formula not in tried]
        if untried:
            given = [
                key for value in self.values.values() if isinstance(value, dict) for key in value
            ]
            names = [key for key in given if key not in self.environment.names]
            names += [n for n in self.block_class.fallback_names if n not in self.environment.names]
            fixed, keys = self.block_class.formula_names, dict.fromkeys(names)
            for formula in untried:
                own = [name for name in formula.uses if name in keys]
                checker.formula(formula, dict.fromkeys([*fixed, *own], UNKNOWN))

    def result_if_known(self) -> Result | None:
        """While checking, only blocks that prepare data are computed."""
        if not checking.get():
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
        return UNKNOWN if result is None else from_python(self.block.output(name, result))


def formulas_in(value: Any) -> Iterator[Formula]:
    if isinstance(value, Formula):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from formulas_in(item)


def _merged(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A variant's options: records merge key by key."""
    result = dict(base)
    for key, value in overrides.items():
        both_records = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = _merged(base[key], value) if both_records else value
    return result
