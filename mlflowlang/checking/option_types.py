"""What an option's annotation accepts, which decides how its expression is treated."""

import inspect
import types
import typing
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from mlflowlang.expressions.formula import Formula
from mlflowlang.sdk.options import Operator, Options
from mlflowlang.tables.table import Table


@dataclass
class OptionType:
    formula: bool = False
    table: bool = False
    array: bool = False
    whole: bool = False
    real: bool = False
    text: bool = False
    operator: str | None = None
    """The kind of operator."""
    named_by_text: bool = False
    items: "OptionType | None" = None
    values: "OptionType | None" = None
    options: type[Options] | None = None

    def accepts(self, key: str) -> bool:
        return self.options is None or key in option_types(self.options)

    def field(self, key: str) -> "OptionType":
        return option_types(self.options).get(key, ANY) if self.options else self.values or ANY

    @property
    def kind(self) -> str | None:
        """The kind of operator that is expected, here or inside."""
        inner = self.values or self.items
        return self.operator or (inner.kind if inner else None)


ANY = OptionType()


@cache
def option_types(options: type[Options]) -> dict[str, OptionType]:
    """By the key that users write."""
    fields = options.model_fields.items()
    return {field.alias or name: _shape(field.annotation) for name, field in fields}


@cache
def positional_keys(options: type[Options]) -> list[str]:
    """A model's own fields first, then inherited ones."""
    fields = options.model_fields
    names = [name for cls in options.__mro__ for name in inspect.get_annotations(cls)]
    return [fields[name].alias or name for name in dict.fromkeys(names) if name in fields]


def alternatives(annotation: Any) -> Iterator[Any]:
    """The members of a union, without their `Annotated` wrappers."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        yield from alternatives(arguments[0])
    elif origin in (typing.Union, types.UnionType):
        for argument in arguments:
            yield from alternatives(argument)
    else:
        yield annotation


def _shape(annotation: Any) -> OptionType:
    shape = OptionType()
    for member in alternatives(annotation):
        origin, arguments = typing.get_origin(member) or member, typing.get_args(member)
        if origin is list:
            shape.items = _shape(arguments[0]) if arguments else ANY
        elif origin is dict:
            shape.values = _shape(arguments[1]) if arguments else ANY
        elif isinstance(origin, type) and issubclass(origin, Operator):
            shape.operator, shape.named_by_text = origin.kind, origin.named_by_text
        elif isinstance(origin, type) and issubclass(origin, Options):
            shape.options = origin
        shape.formula |= origin is Formula
        shape.table |= origin is Table
        shape.array |= origin is np.ndarray
        shape.whole |= origin is int
        shape.real |= origin is float
        shape.text |= origin in (str, typing.Literal)
    return shape
