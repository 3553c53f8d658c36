"""Which fields and columns a term reads."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from mlflowlang.diagnostics import Problem, Unavailable
from mlflowlang.expressions.conversion import to_python
from mlflowlang.expressions.passes.folding import value_of
from mlflowlang.expressions.terms import (
    Apply,
    Binder,
    Call,
    Comprehension,
    Constant,
    Construct,
    Field,
    Global,
    Index,
    Local,
    Parameter,
    Term,
    calls_python,
    operator_of,
    scoped,
)
from mlflowlang.expressions.values import Value, table_of
from mlflowlang.tables.table import Table


def fields_read(term: Term, name: str) -> tuple[set[str], bool]:
    """The fields that it names of a local record or table, and whether it can read no others."""

    def is_it(owner: Term) -> bool:
        return isinstance(owner := _whole(owner), Local | Global) and owner.name == name

    fields, unexplained = set(), 0
    for part in [part for part, inner in scoped(term) if name not in inner]:
        unexplained += isinstance(part, Local | Global) and part.name == name
        if (key := _key(part)) is not None and is_it(part.args[0]):
            fields.add(key)
            unexplained -= isinstance(_whole(part.args[0], through_binders=False), Local | Global)
        for position, arg in enumerate(part.args if isinstance(part, Binder) else ()):
            if is_it(arg):
                named, is_all = _read_through(part, position)
                fields |= named
                unexplained -= is_all and isinstance(arg, Local | Global)
    return fields, not unexplained


def _read_through(binder: Term, position: int) -> tuple[set[str], bool]:
    """`fields_read` for the name that a binder gives to this argument, or to its rows."""
    assert isinstance(binder, Binder)
    if position == len(binder.names) or not (name := binder.names[position]):
        return set(), False
    later = [arg for n, arg in enumerate(binder.args) if n > position and name in binder.binds(n)]
    found = [fields_read(arg, name) for arg in later]
    return set().union(*[named for named, _ in found]), all(is_all for _, is_all in found)


def columns_read(term: Term) -> Iterator[tuple[Table, list[str]]]:
    """Each table that it reads, directly or through `let`, with the columns that it takes."""
    pending, seen = [term], set()
    while pending:
        for part in pending.pop().walk():
            if isinstance(part, Global) and part.binding not in seen:
                seen.add(part.binding)
                pending += filter(None, [part.binding.definition])
            elif (key := _key(part)) is not None:
                if (table := _table(part.args[0])) is not None and key in table:
                    yield table, [table.resolve(key)]
            elif isinstance(part, Binder):
                for position, table in enumerate(map(_table, part.args)):
                    if table is not None:
                        named, is_all = _read_through(part, position)
                        takes_all = not is_all and any(map(_takes_any_column, part.walk()))
                        known = [table.resolve(key) for key in sorted(named) if key in table]
                        yield table, table.columns if takes_all else known
            elif isinstance(part, Apply):
                for table in map(_table, part.args):
                    if table is not None:
                        yield table, table.columns if _takes_any_column(part) else []


def trimmed(term: Term) -> Term:
    """For a saved model: a table that a binder takes keeps only the columns that are read."""
    args = list(map(trimmed, term.args))
    for position, arg in enumerate(args if isinstance(term, Binder) else ()):
        if isinstance(arg, Constant) and isinstance(table := arg.value, Table):
            named, is_all = _read_through(term, position)
            kept = {table.resolve(key) for key in named if key in table}
            unread = [name for name in table.columns if is_all and name not in kept]
            args[position] = replace(arg, value=Table(table.without(unread).frame, table.label))
    return term if tuple(args) == term.args else replace(term, args=tuple(args))


def _takes_any_column(term: Term) -> bool:
    """Nothing shows which columns a plugin's function takes, and `matrix` takes all."""
    return calls_python(term) or operator_of(term) == "matrix"


def _key(term: Term) -> str | None:
    """The name in `owner.name` or `owner["name"]`."""
    if isinstance(term, Field):
        return term.name
    is_look_up = isinstance(term, Index) and len(term.args) == 2
    key = (
        _known(term.args[1]) if is_look_up and isinstance(term.args[1], Constant | Global) else None
    )
    return key if isinstance(key, str) else None


def _whole(term: Term, through_binders: bool = True) -> Term:
    """The table of which this may be some rows."""
    while isinstance(term, Index) and _key(term) is None:
        term = term.args[0]
    if through_binders and isinstance(term, Call | Comprehension):
        inner = _whole(term.args[-1])
        if isinstance(inner, Local) and inner.name in term.names:
            return _whole(term.args[term.names.index(inner.name)])
        return inner if isinstance(inner, Constant | Global) else term
    return term


def _table(term: Term) -> Table | None:
    term = _whole(term)
    if isinstance(term, Global) and (definition := term.binding.definition):
        term = whole if isinstance(whole := _whole(definition), Global) else term
    if isinstance(term, Constant | Global | Field | Construct):
        with suppress(Problem, Unavailable):
            return table if isinstance(table := table_of(_known(term)), Table) else None
    return None


def _known(term: Term) -> Value:
    with suppress(Problem, Unavailable):
        return None if term.varies else value_of(term)
    return None


def signature(whole: Term) -> str:
    parts, pending = [], [whole]
    while pending:
        term = pending.pop()
        value = to_python(term.value) if isinstance(term, Constant) else None
        value = int(value) if isinstance(value, float) and value.is_integer() else value
        name = term.function.name if isinstance(term, Apply) else getattr(term, "name", "")
        parts.append((name.casefold(), getattr(value, "label", value), len(term.args)))
        pending += () if isinstance(term, Parameter) else term.args
    return repr(parts)
