"""The reference entry of a block, operator or function, as Markdown from its option model."""

import inspect
import typing
from collections.abc import Iterator
from typing import Any

from pydantic.fields import FieldInfo

from mlflowlang.checking.option_types import alternatives, option_types, positional_keys
from mlflowlang.expressions.values import show
from mlflowlang.sdk.blocks import Block
from mlflowlang.sdk.options import Operator, Options
from mlflowlang.sdk.registry import BLOCK, FUNCTION

_WORDS = {
    "int": "whole number",
    "float": "number",
    "str": "text",
    "bool": "true or false",
    "ndarray": "list",
    "BlockRef": "block",
    "Any": "value",
}
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def entry(kind: str, name: str, item: Any) -> str:
    if kind == FUNCTION:
        return f"### `{item.usage}`\n\n{inspect.getdoc(item.call) or ''}".strip()
    title = name if kind == BLOCK else f"{name}({', '.join(positional_keys(item))})"
    parts = [f"### {kind} `{title}`", inspect.cleandoc(item.__doc__ or "")]
    if options := list(_option_rows(item)):
        parts.append(
            "\n".join(["| Option | Takes | Default | Meaning |", "|---|---|---|---|", *options])
        )
    if issubclass(item, Block) and item.outputs:
        rows = [f"| `{output}` | {meaning} |" for output, meaning in item.outputs.items()]
        parts.append("\n".join(["| Output | Meaning |", "|---|---|", *rows]))
    return "\n\n".join(part for part in parts if part)


def _option_rows(options: type[Options], prefix: str = "") -> Iterator[str]:
    fields = {field.alias or name: field for name, field in options.model_fields.items()}
    if issubclass(options, Operator):
        fields = {key: fields[key] for key in positional_keys(options)}
    for key, field in fields.items():
        if key == "seed" and issubclass(options, Block):
            continue
        takes = f"{_type(field.annotation)} {_bounds(field)}".strip()
        yield f"| `{prefix}{key}` | {takes} | {_default(field)} | {field.description or ''} |"
        if nested := option_types(options)[key].options:
            yield from _option_rows(nested, f"{prefix}{key}.")


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    is_plain = isinstance(field.default, int | float | str | list) and field.default != []
    return f"`{show(field.default)}`" if is_plain else ""


def _bounds(field: FieldInfo) -> str:
    found = [
        (sign, getattr(rule, key, None)) for rule in field.metadata for key, sign in _BOUNDS.items()
    ]
    return ", ".join(f"{sign} {bound:,.15g}" for sign, bound in found if bound is not None)


def _type(annotation: Any) -> str:
    words = []
    for member in alternatives(annotation):
        origin, arguments = typing.get_origin(member) or member, typing.get_args(member)
        if origin is typing.Literal:
            words += [f"`{show(choice)}`" for choice in arguments]
        elif origin in (list, dict):
            inner = _type(arguments[-1]) if arguments else "value"
            words.append(f"{'list' if origin is list else 'record'} of {inner}")
        elif isinstance(origin, type) and issubclass(origin, Options):
            words.append(origin.kind if issubclass(origin, Operator) else "record")
        elif origin is not type(None):
            name = getattr(origin, "__name__", "value")
            words.append(_WORDS.get(name, name.lower()))
    return " or ".join(dict.fromkeys(words))
