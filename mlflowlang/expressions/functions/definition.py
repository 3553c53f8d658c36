"""What a function is, and the decorators that define one."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, SupportsIndex, TypeVar

from mlflowlang.diagnostics import Problem
from mlflowlang.expressions import values
from mlflowlang.expressions.indexing import whole_number
from mlflowlang.expressions.masking import Masked, unevenly
from mlflowlang.expressions.values import Batch, Value
from mlflowlang.tables.columns import Array

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Function:
    """A function that formulas can call."""

    name: str
    call: Callable[..., Any]
    takes: Literal["arrays", "values", "operands", "python"] = "python"
    """Lifted arrays; values of the language, by name or in order; or what suits Python code."""
    settings: tuple[str, ...] = ()
    """Parameters of a function of arrays that are plain whole numbers, such as `axis`."""
    pure: bool = True
    """A pure function may be called while checking, folded, and cached."""
    elementwise: bool = False
    """Whether each element of its result depends only on that element of each argument."""

    @cached_property
    def signature(self) -> inspect.Signature | None:
        try:
            return inspect.signature(self.call)
        except ValueError:  # Some functions written in C have none.
            return None

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        is_own = self.takes != "python"
        return (_built_in, (self.name,)) if is_own else super().__reduce_ex__(protocol)

    @property
    def usage(self) -> str:
        """How a call is written, as in `sum(x, [axis])`."""
        parameters = self.signature.parameters.values() if self.signature else []
        forms = [
            "{}..." if p.kind is p.VAR_POSITIONAL else "{}" if p.default is p.empty else "[{}]"
            for p in parameters
        ]
        shown = [form.format(p.name) for form, p in zip(forms, parameters, strict=True)]
        return f"{self.name}({', '.join(shown)})"

    def on_values(self, names: tuple[str, ...]) -> Callable[..., Value]:
        """A built-in as a function of values, which go to the parameters of these names."""
        if self.takes == "values":
            return lambda *given: self.call(**dict(zip(names, given, strict=True)))
        return self.call if self.takes == "operands" else partial(self.apply, names)

    def apply(self, names: tuple[str, ...], *arguments: Value) -> Value:
        """Call a built-in function; `names` are the parameters that the arguments go to."""
        if len(arguments) == 1 and type(arguments[0]) is Batch:
            try:
                return Batch(self.call(arguments[0].array))
            except ItemByItem:
                return values.each(lambda item: self.apply(names, item), *arguments)
        converted: list[Any] = []
        batched = False
        for name, argument in zip(names, arguments, strict=True):
            is_setting = name in self.settings
            if type(argument) is Batch and not is_setting:
                batched = True
            elif isinstance(argument, Masked) and not is_setting:
                return unevenly(lambda *item: self.apply(names, *item), *arguments)
            elif isinstance(argument, Batch | Mapping) and values.batch_size(argument) is not None:
                return values.each(lambda *item: self.apply(names, *item), *arguments)
            converted.append(
                whole_number(argument, f"`{name}`") if is_setting else values.lift(argument)
            )
        count = max((i for i, name in enumerate(names, 1) if name.startswith("*")), default=0)
        try:
            result = self.call(
                *converted[:count], **dict(zip(names[count:], converted[count:], strict=True))
            )
        except ItemByItem:
            return values.each(lambda *item: self.apply(names, *item), *arguments)
        return values.lower(result, batched)


class ItemByItem(Exception):
    """Raised by a function of arrays whose results would differ in length across the batch."""


BUILT_IN: dict[str, Function] = {}
OPERATORS: dict[str, Function] = {}


def _built_in(name: str) -> Function:
    return BUILT_IN.get(name) or OPERATORS[name]


def of_arrays(name: str, *settings: str, elementwise: bool = False) -> Callable[[F], F]:
    def define(call: F) -> F:
        BUILT_IN[name] = Function(name, call, "arrays", settings, elementwise=elementwise)
        return call

    return define


def of_values(name: str) -> Callable[[F], F]:
    def define(call: F) -> F:
        BUILT_IN[name] = Function(name, call, "values")
        return call

    return define


def batched(function: F) -> F:
    """Mark a Python function that takes a whole batch at once, and returns a value for each item.

    Arguments that differ between items have the batch as their first axis; the others come as
    they are. Where none differs, the first argument is given as a batch of one.
    """
    function.mlw_batched = True  # type: ignore[attr-defined]
    return function


def is_batched(function: Function) -> bool:
    return getattr(function.call, "mlw_batched", False)


def lifted_axis(array: Array, axis: int) -> int:
    rank = array.ndim - 1
    if rank == 0:
        raise Problem("expected a list, but this is a single value")
    if not -rank <= axis < rank:
        shape = values.describe_shape(array.shape[1:])
        raise Problem(f"{shape} has no axis {axis}", "axes count from 0")
    return axis % rank + 1


def flatten(array: Array) -> Array:
    """Each item's elements in one row."""
    return array.reshape(len(array), math.prod(array.shape[1:]))
