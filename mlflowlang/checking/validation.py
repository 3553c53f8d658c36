"""Evaluated options to validated models, with every fault located in the source."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from pydantic import ValidationError

from mlflowlang.checking.messages import faults
from mlflowlang.checking.shapes import ANY, Shape, positional_keys, shapes_of
from mlflowlang.checking.written import OperatorCall, locate
from mlflowlang.diagnostics import OptionPath, Problem, Span, counted
from mlflowlang.expressions.conversion import to_python
from mlflowlang.expressions.values import UNKNOWN, list_of
from mlflowlang.limits import WHOLE_NUMBER_OPTION
from mlflowlang.sdk.blocks import BlockRef
from mlflowlang.sdk.options import Options
from mlflowlang.sdk.registry import Registry
from mlflowlang.syntax.nodes import Entry

M = TypeVar("M", bound=Options)


class Validation:
    """The validation of one block's options, or of one operator's."""

    def __init__(
        self, registry: Registry, owner: str, layers: Sequence[Sequence[Entry]], span: Span
    ) -> None:
        self.registry = registry
        self.owner = owner
        self.layers = layers
        self.span = span
        self.problems: list[Problem] = []
        self.unusable: set[str | int] = set()
        """The options that are wrong or still unknown."""
        self.given: dict[str, Any] = {}

    def validate(self, options: type[M], values: Mapping[str, Any]) -> M | None:
        """The model, if every option is known and right."""
        shapes = shapes_of(options)
        self.given = {k: self._convert(v, shapes.get(k, ANY), (k,)) for k, v in values.items()}
        try:
            model = options.model_validate(self.given)
        except ValidationError as error:
            for problem in faults(error.errors(), self.given, options, self.owner):
                if problem.at or not self.unusable:
                    self.add(problem)
            return None
        except Exception:
            # A validator that accepts any value may trip over one that is unknown.
            if not self.unusable:
                raise
            return None
        return None if self.unusable else model

    def partial(self, options: type[M]) -> M | None:
        """The model of the usable options. Reading any other raises `AttributeError`."""
        try:
            model = options.model_validate(
                {k: v for k, v in self.given.items() if k not in self.unusable}
            )
        except ValidationError:
            return None
        # An unknown option may be any of those that were not given, misspelt.
        misspelt = not self.unusable <= shapes_of(options).keys()
        for name, field in options.model_fields.items():
            key = field.alias or name
            if key in self.unusable or (misspelt and key not in self.given):
                del vars(model)[name]
        return model

    def add(self, problem: Problem) -> None:
        self.unusable.update(problem.at[:1])
        span = locate(self.layers, problem.at, problem.on_key)
        self.problems.append(problem.located(span or self.span))

    def _convert(self, value: Any, shape: Shape, path: OptionPath) -> Any:
        try:
            converted = self._converted(value, shape, path)
        except Problem as problem:
            problem.at = path
            self.add(problem)
            return UNKNOWN
        if converted is UNKNOWN:
            self.unusable.add(path[0])
        return converted

    def _converted(self, value: Any, shape: Shape, path: OptionPath) -> Any:
        if isinstance(value, np.ndarray) and not shape.array:
            if value.dtype != object and not (shape.items and shape.items.whole):
                return to_python(value)
            value = list(value) if value.dtype == object else to_python(value)
        match value:
            case list() if shape.array and not shape.items:
                return list_of([self._converted(item, shape, path) for item in value])
            case list():
                items = shape.items or ANY
                return [self._convert(item, items, (*path, n)) for n, item in enumerate(value)]
            case dict():
                return {k: self._convert(v, shape.field(k), (*path, k)) for k, v in value.items()}
            case int() | float() if shape.whole and _is_huge(value) and path != ("seed",):
                if not shape.real:
                    name = [part for part in path if isinstance(part, str)][-1]
                    hint = "a whole number in an option can be at most 10 ^ 18 from zero"
                    raise Problem(f"`{name}` is too {'large' if value > 0 else 'small'}", hint)
            case float() if shape.whole and value.is_integer():
                return int(value)
            case BlockRef() if shape.table:
                return value.as_table()
            case BlockRef() if not value.is_ready():
                return UNKNOWN
            case str() if shape.operator and shape.named_by_text:
                return self.registry.require(shape.operator, value)()
            case OperatorCall() if shape.operator:
                return self._operator(value, shape.operator)
            case OperatorCall() if not is_known(value):
                return UNKNOWN
        return value

    def _operator(self, written: OperatorCall, kind: str) -> Any:
        name = written.call.callee
        try:
            operator = self.registry.require(kind, name.name)
        except Problem as problem:
            raise problem.located(name.span) from None
        keys = positional_keys(operator)
        if len(written.arguments) > len(keys):
            hint = f"write {name.name}({', '.join(keys)})"
            message = f"`{name.name}` takes at most {counted(len(keys), 'value')}"
            raise Problem(message, hint, span=written.call.span)
        values = dict(zip(keys, written.arguments, strict=False))
        for key in values.keys() & written.options.keys():
            raise Problem(f"`{key}` is given twice", span=written.call.span)
        inner = Validation(
            self.registry, f"`{name.name}`", [written.entries(operator)], written.call.span
        )
        model = inner.validate(operator, values | written.options)
        self.problems += inner.problems
        return UNKNOWN if model is None else model


def _is_huge(number: float) -> bool:
    """Too large for the 64 bits that blocks count in."""
    return abs(number) > WHOLE_NUMBER_OPTION


def is_known(value: Any) -> bool:
    """Whether nothing in a value waits for a result."""
    if isinstance(value, OperatorCall):
        return is_known(value.arguments) and is_known(value.options)
    if isinstance(value, dict):
        return all(map(is_known, value.values()))
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        return all(map(is_known, value))
    return value.is_ready() if isinstance(value, BlockRef) else value is not UNKNOWN
