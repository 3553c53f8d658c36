"""What a forked process and its helper send each other. None of it is ever stored."""

import io
from collections.abc import Mapping
from typing import Any, NamedTuple

import cloudpickle
import polars as pl

from mlflowlang.expressions import portable
from mlflowlang.expressions.formula import Formula
from mlflowlang.expressions.functions import BUILT_IN, Function
from mlflowlang.sdk.registry import FUNCTION
from mlflowlang.syntax.parser import parse_expression


class Request(NamedTuple):
    number: int
    """If the result stays in the helper, it is held under this number."""
    call: bytes
    """A function of one argument: the object, if there is one."""
    held: int
    """The number of the object; 0 for none."""
    copy: bytes | None
    """The object itself, if the helper does not have it yet."""
    released: list[int]
    plugin_files: list[tuple[str, bytes]]
    folder: str
    import_path: list[str]


class Held(NamedTuple):
    """A result that stays in the helper, because its methods need polars."""

    kind: type
    copy: bytes
    """For another helper, such as that of a process that is forked later."""


class Reply(NamedTuple):
    result: Any
    error: Exception | None
    warnings: list[Warning]


def packed(value: Any) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, pl.DataFrame):
            # Polars uses its threads to pickle a frame in several chunks, but not one column.
            return pl.DataFrame, ([column.rechunk() for column in value.get_columns()],)
        if isinstance(value, pl.Series) and value.n_chunks() > 1:
            return value.rechunk().__reduce_ex__(self.proto)
        if isinstance(value, pl.LazyFrame):
            raise TypeError("a LazyFrame cannot be collected")
        if isinstance(value, Formula):
            state = portable.detach(value)
            return _formula, (state, _own_functions(value, state))
        return super().reducer_override(value)


def _own_functions(formula: Formula, state: Mapping[str, Any]) -> dict[str, Function]:
    """Those that it calls and that the helper would not know: a plugin's or the embedder's."""
    environment: Any = formula.environment
    if hasattr(environment, "registry"):
        claims = environment.registry.claims.items()
        functions = {name: found[0].item for (kind, name), found in claims if kind == FUNCTION}
    else:
        functions = environment.functions
    lets = [parse_expression(found["text"]) for found in state.get("definitions", {}).values()]
    names = formula.uses.union(*[let.names for let in lets]) - BUILT_IN.keys()
    return {name: functions[name] for name in names & functions.keys()}


def _formula(state: Mapping[str, Any], functions: Mapping[str, Function]) -> Formula:
    return portable.attach(state, {**BUILT_IN, **functions})
