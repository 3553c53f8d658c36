"""pydantic's errors, in the user's terms."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic_core import ErrorDetails

from mlflowlang.checking.hints import option_hint
from mlflowlang.checking.option_types import ANY, OptionType, option_types
from mlflowlang.diagnostics import OptionPath, Problem, counted, did_you_mean, suggest
from mlflowlang.expressions.values import UNKNOWN, describe
from mlflowlang.limits import ERRORS_IN_DETAIL
from mlflowlang.sdk.options import Options

_TYPES = {
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "string_type": "text in quotes",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a record in { }",
    "model_type": "a record in { }",
}
_CLASSES = {"Table": "a table", "BlockRef": "a block", "Formula": "a formula", "ndarray": "a list"}
_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


def faults(
    errors: Iterable[ErrorDetails], given: Mapping[str, Any], options: type[Options], owner: str
) -> list[Problem]:
    """One fault for each mistake, though a union reports one error for each of its members."""
    by_path: dict[OptionPath, list[ErrorDetails]] = {}
    for error in errors:
        by_path.setdefault(_path(error, given), []).append(error)
    above = {path[:depth] for path in by_path for depth in range(1, len(path))}
    paths = [
        p for p, group in by_path.items() if p not in above and not any(map(_is_unknown, group))
    ]
    found = [_fault(path, by_path[path], options, owner) for path in paths[:ERRORS_IN_DETAIL]]
    if unlisted := paths[ERRORS_IN_DETAIL:]:
        message = f"{owner} has {counted(len(unlisted), 'more mistake')}, from here on"
        found.append(Problem(message, at=unlisted[0], on_key=True))
    misspelt = [fault.hint for fault in found if fault.on_key]
    return [
        fault
        for fault in found
        if fault.on_key or f"did you mean `{fault.at[-1:][0] if fault.at else ''}`?" not in misspelt
    ]


def _is_unknown(error: ErrorDetails) -> bool:
    return error["input"] is UNKNOWN and error["type"] != "extra_forbidden"


def _path(error: ErrorDetails, given: Any) -> OptionPath:
    """The error's place in what the user wrote, without the names of union members."""
    path: list[str | int] = []
    for part in error["loc"]:
        in_record = isinstance(given, Mapping) and part in given
        if in_record or (isinstance(given, list) and isinstance(part, int)):
            path.append(part)
            given = given[part]
    return (*path, error["loc"][-1]) if error["type"] == "missing" else tuple(path)


def _fault(
    path: OptionPath, group: list[ErrorDetails], options: type[Options], owner: str
) -> Problem:
    shape = parent = OptionType(options=options)
    for part in path:
        parent, shape = shape, shape.field(part) if isinstance(part, str) else shape.items or ANY
    names = [part for part in path if isinstance(part, str)]
    holder = f"`{names[-2]}`" if len(names) > 1 else owner
    for error in group:
        raised = error.get("ctx", {}).get("error")
        if isinstance(raised, Problem):
            on_key = error["loc"][-1:] == ("[key]",)
            return Problem(raised.message, raised.hint, at=(*path, *raised.at), on_key=on_key)
        if raised is not None:
            return Problem(str(raised), at=path)
        if error["type"] == "missing":
            return Problem(f"{holder} needs `{names[-1]}`", at=path)
        if error["type"] == "extra_forbidden" and parent.options:
            known = option_types(parent.options)
            hint = option_hint(names[-1], known) or suggest(names[-1], known)
            return Problem(f"{holder} has no option `{names[-1]}`", hint, at=path, on_key=True)
    return _wrong_value(path, names[-1], group, shape)


def _wrong_value(
    path: OptionPath, name: str, group: list[ErrorDetails], shape: OptionType
) -> Problem:
    value = group[0]["input"]
    subject = f"each item of `{name}`" if isinstance(path[-1], int) else f"`{name}`"
    if shape.operator:
        hint = f"write {value}() without quotes" if isinstance(value, str) else None
        return Problem(
            f"{subject} must be a {shape.operator}, not {describe(value)}", hint, at=path
        )
    # A value of the right type but out of range needs no word on the other types it could have.
    group = [error for error in group if _bound(error)] or group
    wanted = " or ".join(dict.fromkeys(_bound(error) or _wanted(error) for error in group))
    hint = None
    if isinstance(value, str) and "literal_error" in [error["type"] for error in group]:
        hint = did_you_mean(value, wanted.split('"')[1::2], '"')
    elif isinstance(value, str) and shape.table:
        hint = "give the name of a dataset, without quotes"
    elif shape.items and not isinstance(value, list | dict) and not _bound(group[0]):
        hint = "a list goes in [ ]"
    return Problem(f"{subject} must be {wanted}, not {describe(value)}", hint, at=path)


def _bound(error: ErrorDetails) -> str | None:
    context = error.get("ctx", {})
    for key, words in _BOUNDS.items():
        if key in context:
            return f"{words} {context[key]:,.15g}"
    for key, words in (("min_length", "at least"), ("max_length", "at most")):
        if key in context:
            noun = "letter" if error["type"].startswith("string") else "item"
            return f"{words} {counted(context[key], noun)} long"
    return None


def _wanted(error: ErrorDetails) -> str:
    context = error.get("ctx", {})
    if error["type"] == "literal_error":
        return str(context["expected"]).replace("'", '"')
    if error["type"] == "is_instance_of":
        return _CLASSES.get(context["class"], "of another kind")
    return _TYPES.get(error["type"], "of another kind")
