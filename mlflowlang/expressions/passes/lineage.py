"""Which fields and columns a term reads."""

from collections.abc import Iterator
from contextlib import suppress

from mlflowlang.diagnostics import Problem, Unavailable
from mlflowlang.expressions.conversion import to_python
from mlflowlang.expressions.passes.folding import value_of
from mlflowlang.expressions.terms import (
    Apply,
    Binder,
    Constant,
    Construct,
    Field,
    Global,
    Index,
    Local,
    Parameter,
    Term,
    scoped,
)
from mlflowlang.expressions.values import Value, table_of
from mlflowlang.tables.table import Table


def fields_read(term: Term, name: str) -> tuple[set[str], bool]:
    """The fields that it names of a local record or table, and whether it can read no others."""
    fields, uses = [], 0
    for part in [part for part, inner in scoped(term) if name not in inner]:
        uses += isinstance(part, Local | Global) and part.name == name
        if (key := _key(part)) is not None:
            owner = _whole(part.args[0])
            fields += [key] * (isinstance(owner, Local | Global) and owner.name == name)
    return set(fields), len(fields) == uses


def fields_in_binders(term: Term) -> set[str]:
    """The fields that it may read under another name, as `x` in `sum(r.x for r in rows)`."""
    inner = [part for binder in term.walk() if isinstance(binder, Binder) for part in binder.walk()]
    keys = [(_key(part), part) for part in inner]
    return {key for key, part in keys if key is not None and part.args[0].free}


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
            elif isinstance(part, Apply):
                # Nothing shows which columns a plugin's function takes, and `matrix` takes all.
                takes_all = part.function.takes == "python" or part.function.name == "matrix"
                for table in map(_table, part.args):
                    if table is not None:
                        yield table, table.columns if takes_all else []


def _key(term: Term) -> str | None:
    """The name in `owner.name` or `owner["name"]`."""
    if isinstance(term, Field):
        return term.name
    is_look_up = isinstance(term, Index) and len(term.args) == 2
    key = (
        _known(term.args[1]) if is_look_up and isinstance(term.args[1], Constant | Global) else None
    )
    return key if isinstance(key, str) else None


def _whole(term: Term) -> Term:
    """The table of which this may be some rows."""
    while isinstance(term, Index) and _key(term) is None:
        term = term.args[0]
    return term


def _table(term: Term) -> Table | None:
    term = _whole(term)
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
