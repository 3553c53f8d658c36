"""What may be written at the cursor."""

import json
from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args, get_origin

from mlflowlang.checking.option_types import alternatives
from mlflowlang.editor.place import Place, members
from mlflowlang.sdk.registry import BLOCK, FUNCTION
from mlflowlang.syntax.layout import KEYWORDS
from mlflowlang.tables.table import Table

_STATEMENT_WORDS = ("param", "let", "expect", "import")
_MOST_CATEGORIES = 200


class Offer(NamedTuple):
    label: str
    kind: Literal["Class", "Property", "Function", "Field", "Variable", "Keyword", "EnumMember"]
    detail: str = ""


def offers(place: Place) -> list[Offer]:
    if place.in_comment:
        return []
    found = _in_text(place) if place.in_text else _in_code(place)
    return list({offer.label: offer for offer in found}.values())


def _in_code(place: Place) -> Iterator[Offer]:
    registry, inner = place.analysis.registry, place.open[-1] if place.open else None
    if place.previous == ".":
        for owner in place.owner():
            yield from (Offer(name, "Field") for name in members(owner))
            if isinstance(owner, Table):
                yield from (offer for offer in _columns([owner]) if offer.label.isidentifier())
        return
    if inner is None and place.previous == "\n":
        yield from (Offer(word, "Keyword") for word in _STATEMENT_WORDS)
        yield from (Offer(name, "Class", BLOCK) for name in registry.names(BLOCK))
        return
    if inner and inner.key is None and inner.opener != "[":
        for name, field in inner.takes.options.model_fields.items() if inner.takes.options else ():
            yield Offer(field.alias or name, "Property", field.description or "")
        if inner.opener == "{" and (inner.takes.options or inner.takes.values):
            tables = place.tables() if inner.takes.values else []
            yield from (offer for offer in _columns(tables) if offer.label.isidentifier())
            return
    if kind := place.expected.operator:
        yield from (Offer(name, "Function", kind) for name in registry.names(kind))
        return
    yield from (Offer(json.dumps(choice), "EnumMember") for choice in _choices(place))
    yield from (Offer(name, "Function", FUNCTION) for name in registry.names(FUNCTION))
    yield from (Offer(word, "Keyword") for word in sorted(KEYWORDS - {*_STATEMENT_WORDS}))
    supplied = getattr(place.open[0].takes.options, "formula_names", ()) if place.open else ()
    yield from (Offer(name, "Variable") for name in (*place.analysis.values, *supplied))


def _in_text(place: Place) -> Iterator[Offer]:
    """Labels are escaped, as they must be between quotes."""
    for offer in _texts(place):
        yield offer._replace(label=json.dumps(offer.label, ensure_ascii=False)[1:-1])


def _texts(place: Place) -> Iterator[Offer]:
    before = place.before
    compared = max((n for n, token in enumerate(before) if token in ("==", "!=", "in")), default=0)
    is_compared = all(t in ("[", ",") or t.type == "TEXT" for t in before[compared + 1 :])
    if compared > 2 and is_compared:
        is_index = before[compared - 1] == "]"
        column = before[compared - 1 - is_index].strip('"')
        for owner in place.owner(len(before) - compared + 2 + is_index):
            if isinstance(owner, Table) and column in owner:
                yield from (
                    Offer(text, "EnumMember", column) for text in _categories(owner, column)
                )
    elif place.previous == "[" and (owners := place.owner()):
        yield from _columns([owner for owner in owners if isinstance(owner, Table)])
    elif choices := _choices(place):
        yield from (Offer(choice, "EnumMember") for choice in choices)
    else:
        yield from _columns(place.tables())


def _choices(place: Place) -> list[str]:
    inner = place.open[-1] if place.open else None
    if inner is None or inner.takes.options is None:
        return []
    fields = {f.alias or name: f for name, f in inner.takes.options.model_fields.items()}
    accepted = alternatives(fields[inner.key].annotation) if inner.key in fields else ()
    choices = [c for member in accepted if get_origin(member) is Literal for c in get_args(member)]
    return [choice for choice in choices if isinstance(choice, str)]


def _columns(tables: list[Table]) -> list[Offer]:
    return [Offer(name, "Field", table.kind(name)) for table in tables for name in table.columns]


def _categories(table: Table, column: str) -> list[str]:
    if table.kind(column) != "text":
        return []
    return table.codes(column)[1].drop_nulls().head(_MOST_CATEGORIES).to_list()
