"""The type of each term, and the mistakes that only types show.

An operation is defined once, on arrays. Running it on a batch of no items, or of one, gives the
element type and shape of its result, so there are no separate typing rules to fall out of step.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np

from mlflowlang.diagnostics import Problem, suggest
from mlflowlang.expressions import values
from mlflowlang.expressions.conversion import to_python
from mlflowlang.expressions.terms import Field, Folded, Index, Local, Term, operator_of, scoped
from mlflowlang.expressions.values import UNKNOWN, Batch, Value
from mlflowlang.tables.columns import GAPPED_TRUTH

Element = Literal["truth", "whole", "real", "date", "other"]
_ELEMENTS: dict[str, Element] = {"b": "truth", "i": "whole", "u": "whole", "f": "real", "M": "date"}
TOTALS = ("sum", "mean", "std", "min", "max", "distinct", "median", "prod", "mode")
_REARRANGING = ("roll", "sort", "reverse", "unique", "transpose", "reshape")


class Type(NamedTuple):
    element: Element
    shape: tuple[int, ...]
    """Of one item's value; () for a single value."""
    varies: bool


def type_of(value: Value) -> Type | None:
    """None for what is unknown, and for a record, a table or lists of unequal length."""
    if value is UNKNOWN or not (type(value) in (Batch, np.ndarray) or values.is_single(value)):
        return None
    array = values.lift(value)
    element = "truth" if array.dtype == GAPPED_TRUTH else _ELEMENTS.get(array.dtype.kind, "other")
    return Type(element, array.shape[1:], type(value) is Batch)


def totals_of_fields(term: Term) -> Iterator[tuple[Term, Field]]:
    """Each call such as `sum(row.x)`, which is a mistake if its argument is a single value."""
    for part, inner in scoped(term):
        if operator_of(part) in TOTALS and len(part.args) == 1 and not part.free & inner:
            fields = [found for found in part.args[0].walk() if isinstance(found, Field)]
            own = [field for field in fields if isinstance(field.args[0], Local)]
            yield from [(part, own[0])] if own else []


def total_of_one(total: Term, field: Field) -> Problem:
    name, whole = operator_of(total), field.args[0].span.text
    message = f"`{total.args[0].span.text}` is one value here, so it has no `{name}`"
    hint = f"for the whole column, write `{name}(rows.{field.name})`" if whole == "row" else None
    return Problem(message, hint, span=total.span, code="total-of-one-value")


def impossible_choices(
    term: Term, seen: Mapping[Term, Value], choices: Mapping[str, Collection[Value]]
) -> Iterator[Problem]:
    """Comparisons of a name that has only certain `choices` with a text that is none of them."""
    for part, inner in scoped(term):
        if operator_of(part) in ("==", "!=", "in"):
            for side, other in (part.args, part.args[::-1]):
                name, given = source_name(side) or "", seen.get(other, UNKNOWN)
                if name in choices.keys() - inner and not other.varies and given is not UNKNOWN:
                    texts = [text for text in np.ravel(to_python(given)) if isinstance(text, str)]
                    known = [text for text in choices[name] if isinstance(text, str)]
                    wrong = [text for text in texts if text not in known]
                    # A column of the data may well have values besides those that are chosen.
                    is_written = all(not isinstance(found, Field) for found in other.walk())
                    if known and wrong and (is_written or wrong == texts):
                        message, hint = (
                            f'`{name}` is never "{wrong[0]}"',
                            suggest(wrong[0], known, '"'),
                        )
                        yield Problem(message, hint, span=other.span, code="unknown-choice")


def source_name(term: Term) -> str | None:
    """The local name whose elements these are, in some order."""
    while isinstance(term, Index | Folded) or operator_of(term) in _REARRANGING:
        term = term.args[0]
    return term.name if isinstance(term, Local) else None
