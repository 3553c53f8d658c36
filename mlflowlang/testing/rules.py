"""What the checks share: collecting broken rules, comparing, and building what is tested."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from pydantic import create_model

from mlflowlang.api import run_source
from mlflowlang.sdk import stored
from mlflowlang.sdk.blocks import Block, Result
from mlflowlang.sdk.context import Context
from mlflowlang.sdk.hooks import hookimpl
from mlflowlang.sdk.loading import load_registry
from mlflowlang.sdk.options import Operator
from mlflowlang.sdk.registry import Registry


class ConformanceError(AssertionError):
    """Lists the rules that were broken."""


class Audit:
    """Runs rules, so that one failure does not hide the others."""

    def __init__(self, subject: str) -> None:
        self.subject = subject
        self.broken: dict[str, str] = {}
        self.cause: Exception | None = None

    def apply(self, rules: Sequence[Callable[..., None]], where: str, *arguments: Any) -> None:
        """A rule is a function whose name says what must hold."""
        for rule in rules:
            with self.rule(rule.__name__.strip("_").replace("_", " "), where):
                rule(*arguments)

    @contextmanager
    def rule(self, name: str, where: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            is_ours = isinstance(error, ConformanceError)
            fault = str(error) if is_ours else f"it raised {type(error).__name__}: {error}"
            self.broken.setdefault(name, f"{fault} (on {where})")
            self.cause = self.cause or (None if is_ours else error)

    def close(self) -> None:
        if self.broken:
            lines = "".join(f"\n- {name}: {fault}" for name, fault in self.broken.items())
            raise ConformanceError(f"`{self.subject}` breaks these rules:{lines}") from self.cause


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise ConformanceError(fault)


def same(first: Any, second: Any, tolerance: float = 0.0) -> bool:
    """For None, arrays and lists of them. NaN is the same as NaN."""
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(
            same(mine, theirs, tolerance) for mine, theirs in zip(first, second, strict=True)
        )
    first, second = np.asarray(first), np.asarray(second)
    if first.dtype.kind == "f" and first.shape == second.shape:
        return bool(np.allclose(first, second, tolerance, tolerance, equal_nan=True))
    return bool(np.array_equal(first, second))


def reloaded(value: Any, kind: str, registry: Registry) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        stored.save(Path(folder, kind), kind, value, registry)
        return stored.load(Path(folder, kind), kind, registry)


def registry_of(plugins: Sequence[Any]) -> Registry:
    """A plugin given to the kit must load without a warning."""
    known, registry = len(load_registry().warnings), load_registry(plugins)
    for warning in registry.warnings[known:]:
        raise ConformanceError(warning.message)
    return registry


class _Holder(Block):
    def run(self, context: Context) -> Result:
        return Result()


def written_operator(call: str, contract: type[Operator], plugins: Sequence[Any]) -> Any:
    """The operator that a workflow would make of `call`, in an option of this contract."""
    holder = create_model("Holder", __base__=_Holder, operator=(contract, ...))
    kit = SimpleNamespace(mlw_register=hookimpl(lambda registry: registry.block("held", holder)))
    call = call if "(" in call else f"{call}()"
    run = run_source(f"held _held {{ operator = {call} }}", plugins=[*plugins, kit])
    return dict(run.sections[0].block)["operator"]
