"""What a block's `check` method is given."""

from collections.abc import Collection, Container, Hashable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from mlflowlang.diagnostics import OptionPath, Problem
from mlflowlang.expressions.formula import Formula, Names
from mlflowlang.expressions.values import Value
from mlflowlang.sdk.registry import Registry

At = str | OptionPath


class Checker:
    """Collects a block's problems. `at` is the option to point at, as for `Problem`."""

    def __init__(
        self, name: str | None, base: Path, file_names: Container[str], registry: Registry
    ) -> None:
        self.registry = registry
        self.name = name
        """The block's name; None for a variant or an unnamed block."""
        self.base = base
        """The folder that paths are relative to."""
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        self.claims: list[tuple[Hashable, Problem]] = []
        self.tried: list[Formula] = []
        self._file_names = file_names

    def error(self, message: str, hint: str | None = None, *, at: At = ()) -> None:
        self.errors.append(Problem(message, hint, at=at))

    def warn(self, message: str, hint: str | None = None, *, at: At = ()) -> None:
        self.warnings.append(Problem(message, hint, at=at))

    @contextmanager
    def at(self, *path: str | int) -> Iterator[None]:
        """Report a `Problem` raised inside at this option, and carry on after the `with`."""
        try:
            yield
        except Problem as problem:
            problem.at = path
            self.errors.append(problem)

    def formula(
        self,
        formula: Formula,
        names: Names,
        gives: Literal["value", "number", "holds"] = "value",
        choices: Mapping[str, Collection[Value]] | None = None,
    ) -> Value:
        """Try a formula, and return a value to stand for it in the scope of another.

        Give each name as a batch of no items with the right shape and type, such as
        `EachRow(table.take([]))`, or as `UNKNOWN`. `choices` lists the values that some can take.
        """
        self.tried.append(formula)
        return formula.trial(names, gives, choices or {})

    def new_name(self, name: str, *, at: At) -> None:
        """The user has named something, such as a gene, that the block's formulas will see."""
        if name in self._file_names:
            message = f"`{name}` would hide the `{name}` of this file"
            self.errors.append(Problem(message, "rename one", at=at, on_key=True))

    def claim(self, resource: Hashable, message: str, *, at: At = ()) -> None:
        """It is an error, with this message, if another named block claims the same thing."""
        self.claims.append((resource, Problem(message, at=at)))
