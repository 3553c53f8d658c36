"""Options that name one column or several."""

import mlflowlang as mlw


def key_columns(table: mlw.Table, names: str | list[str], option: str) -> list[str]:
    """The columns as the table spells them. They must hold values that can be compared."""
    resolved = []
    for number, name in enumerate([names] if isinstance(names, str) else names):
        with mlw.located(option) if isinstance(names, str) else mlw.located(option, number):
            if table.kind(name) == "list":
                raise mlw.Problem(f'column "{name}" holds lists, which cannot be compared')
            if table.resolve(name) in resolved:
                raise mlw.Problem(f'column "{name}" is named twice')
            resolved.append(table.resolve(name))
    return resolved
