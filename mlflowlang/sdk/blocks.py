"""The block contract: options in, a result out."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from mlflowlang.diagnostics import Problem, refuse_after_fork
from mlflowlang.expressions.values import BlockValue
from mlflowlang.sdk.checker import Checker
from mlflowlang.sdk.context import Context
from mlflowlang.sdk.models import Fitted
from mlflowlang.sdk.options import Declarations
from mlflowlang.sdk.views import Facts, Figure, Listing, View
from mlflowlang.tables.table import Table


@dataclass
class Result:
    """What a block computed. It holds plain data only, so that it can be cached."""

    outputs: dict[str, Any] = field(default_factory=dict)
    """Numbers, text, lists, arrays, dicts and tables. A function of no arguments is called when
    its output is first needed. Keys that the block does not declare are for its own views."""
    table: Table | None = None
    """The rows of a block that is a table."""
    fitted: Fitted | None = None
    files: dict[str, str | bytes] = field(default_factory=dict)
    """Text or bytes for the output folder, by suffix: `{"sql": ...}` becomes `<block>.sql`."""
    unmet: str | None = None
    """Why this is not an acceptable answer, as when nothing is feasible. The run exits with 1."""

    def __getitem__(self, name: str) -> Any:
        if callable(self.outputs[name]):
            refuse_after_fork(f"computing `{name}`")
            self.outputs[name] = self.outputs[name]()
        return self.outputs[name]

    def __contains__(self, name: str) -> bool:
        return name in self.outputs

    def complete(self) -> None:
        """Compute every output that is still a function."""
        for name in self.outputs:
            self[name]


@dataclass
class Outcome:
    """A result, with what its block said on the way."""

    result: Result
    seconds: float
    notes: list[str] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    unrepeatable: str | None = None
    """What happened while it ran that another run might not repeat."""
    cached: bool = False
    was_in_check: bool = False
    provenance: str = ""
    """For the summary: that it was reused, or why it was not."""


class Block(Declarations):
    """A type of block. The fields are its options, and the docstring its reference entry."""

    seed: int | None = Field(
        None, ge=0, description="By default derived from the run's seed and the block's name."
    )

    @abstractmethod
    def run(self, context: Context) -> Result:
        """Compute the result. Import kernels here, so that checking stays quick."""

    def check(self, checker: Checker) -> None:
        """Report what is wrong between options, and try formulas, without doing the work."""

    def lacks(self, output: str) -> str | None:
        """Why these options do not give a declared output, if they do not."""
        return None

    def output(self, name: str, result: Result) -> Any:
        """An output as formulas see it. Results are plain data, so only this can give a block."""
        return result[name]

    def columns(self) -> list[str] | None:
        """The columns of a block that is a table, if they are known before it runs."""
        return None

    def writes_table(self) -> bool:
        """False for a table that would only be a copy of an input in the output folder."""
        return True

    def is_repeatable(self) -> bool:
        """False if the result depends on more than options and seed; it is then never cached."""
        return True

    def spreads_work(self) -> bool:
        """True if it gives most of its work to `Context.map`, so it is not sent to one worker."""
        return False

    def summary(self, result: Result) -> Iterable[View]:
        """What the terminal and the report show first."""
        if result.table is not None:
            return [Listing(result.table)]
        outputs = {name: result[name] for name in self.outputs if name in result}
        return [Facts({k: v for k, v in outputs.items() if isinstance(v, int | float | str)})]

    def explanation(self, result: Result) -> Iterable[View]:
        """What `--explain` adds."""
        return [Listing(result["steps"], "Steps", rows=200)] if "steps" in result else []

    def figures(self, result: Result) -> Iterable[Figure]:
        """What the report and notebooks draw. One replaces any view with the same title."""
        return []


class BlockRef(BlockValue):
    """Another block, given as an option. Nothing of it is computed until `result` is called."""

    type: str
    title: str
    """Its name, or the call that made it."""
    named: bool
    """Whether it is a block of the file itself, not a variant or an unnamed block."""

    @property
    @abstractmethod
    def block(self) -> Block:
        """Its validated options."""

    @property
    @abstractmethod
    def seed(self) -> int: ...

    @abstractmethod
    def result(self) -> Result: ...

    @abstractmethod
    def blamed(self) -> AbstractContextManager[None]:
        """Enter it to call the block's methods, so that a failure points at its source."""

    @abstractmethod
    def variant(self, overrides: Mapping[str, Any]) -> "BlockRef":
        """The block with some options changed. Raises a `Problem` if they are not valid."""
