"""Brings what format 1 stored to today's form."""

from typing import Any

from mlflowlang.tables.columns import match_name
from mlflowlang.tables.lineage import Recipe, Version


def recipe(reading: Any, derive: Any, counters: tuple[str, ...]) -> Recipe:
    """Format 1 listed the `derive` formulas in order, and kept the types of raw columns only."""
    missing = tuple(reading.missing) if reading else ()
    raw = {**reading.expected, **reading.types} if reading else {}
    versions = {f":{name}": Version(name, kind, missing=missing) for name, kind in raw.items()}
    columns = {version.name: id for id, version in versions.items()}
    for number, (written, formula) in enumerate(derive):
        fields, inputs = formula.fields_of("row"), {}
        for field in list(columns) if fields is None else sorted(fields):
            name = match_name(field, columns) or field
            inputs[name] = columns.setdefault(name, f":{name}")
            versions.setdefault(inputs[name], Version(name, None, missing=missing))
        name = match_name(written, columns) or written
        versions[str(number)] = Version(name, None, formula, inputs, replaces=columns.get(name))
        columns[name] = str(number)
    return Recipe(reading, counters, columns=columns, versions=versions)
