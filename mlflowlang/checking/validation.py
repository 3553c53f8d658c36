"""Evaluated options to validated models, with every fault located in the source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from pydantic import ValidationError

from mlflowlang.checking.locating import locate
from mlflowlang.checking.messages import faults
from mlflowlang.checking.option_types import ANY, OptionType, option_types, positional_keys
from mlflowlang.diagnostics import OptionPath, Problem, Span, counted
from mlflowlang.expressions.conversion import to_python
from mlflowlang.expressions.formula import Formula
from mlflowlang.expressions.terms import Constant, mentions
from mlflowlang.expressions.values import UNKNOWN, Pending, is_known, list_of, show
from mlflowlang.limits import WHOLE_NUMBER_OPTION
from mlflowlang.sdk.blocks import BlockRef
from mlflowlang.sdk.options import Options
from mlflowlang.sdk.registry import Registry
from mlflowlang.syntax import nodes
from mlflowlang.syntax.nodes import Entry

M = TypeVar("M", bound=Options)


@dataclass(frozen=True)
class OperatorCall(Pending):
    """An operator as a value. It is validated when it reaches an option, which gives its kind."""

    call: nodes.Call
    arguments: list[Any]
    options: dict[str, Any]

    def __str__(self) -> str:
        named = [f"{key} = {show(value)}" for key, value in self.options.items()]
        return f"{self.call.callee.name}({', '.join([*map(show, self.arguments), *named])})"

    def is_ready(self) -> bool:
        return is_known(self.arguments) and is_known(self.options)

    def entries(self, operator: type[Options]) -> list[Entry]:
        keys = positional_keys(operator)
        unnamed = zip(keys, self.call.arguments, strict=False)
        return [*(Entry(key, node.span, node) for key, node in unnamed), *self.call.entries]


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
        shapes = option_types(options)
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
        """The model of the usable options. Reading any other raises `Unavailable`."""
        try:
            model = options.model_validate(
                {k: v for k, v in self.given.items() if k not in self.unusable}
            )
        except ValidationError:
            return None
        # An unknown option may be any of those that were not given, misspelt.
        misspelt = not self.unusable <= option_types(options).keys()
        for name, field in options.model_fields.items():
            key = field.alias or name
            if key in self.unusable or (misspelt and key not in self.given):
                del vars(model)[name]
        return model

    def add(self, problem: Problem) -> None:
        self.unusable.update(problem.at[:1])
        span = locate(self.layers, problem.at, problem.on_key, self.span)
        self.problems.append(
            problem.located(span, "unknown-option" if problem.on_key else "option")
        )

    def _convert(self, value: Any, shape: OptionType, path: OptionPath) -> Any:
        try:
            converted = self._converted(value, shape, path)
        except Problem as problem:
            problem.at = path
            self.add(problem)
            return UNKNOWN
        if converted is UNKNOWN:
            self.unusable.add(path[0])
        return converted

    def _converted(self, value: Any, shape: OptionType, path: OptionPath) -> Any:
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
            case Formula() if any(
                isinstance(t, Constant) and t.value is UNKNOWN for t in mentions(value.term)
            ):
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
