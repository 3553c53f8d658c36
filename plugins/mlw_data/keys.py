"""Options that name one column or several."""

import numpy as np

import mlflowlang as mlw


def named_columns(table: mlw.Table, names: str | list[str], option: str) -> list[str]:
    """The columns as the table spells them."""
    resolved = []
    for number, name in enumerate([names] if isinstance(names, str) else names):
        with mlw.located(option) if isinstance(names, str) else mlw.located(option, number):
            resolved.append(table.resolve(name))
    return resolved


def key_columns(table: mlw.Table, names: str | list[str], option: str) -> list[str]:
    """The columns as the table spells them. They must hold values that can be compared."""
    resolved = named_columns(table, names, option)
    for number, name in enumerate(resolved):
        at = option if isinstance(names, str) else (option, number)
        if table.kind(name) == "list":
            raise mlw.Problem(f'column "{name}" holds lists, which cannot be compared', at=at)
        if name in resolved[:number]:
            raise mlw.Problem(f'column "{name}" is named twice', at=at)
    return resolved


def group_numbers(table: mlw.Table, keys: list[str]) -> mlw.Array:
    """Each row's group, counted from 0 in the order of the keys. Gaps come last."""
    if not keys:
        return np.zeros(len(table), np.int32)
    codes, distinct = table.codes(keys[-1])
    if table.series(keys[-1]).has_nulls():
        codes = np.where(codes == mlw.MISSING, len(distinct), codes)
    if len(keys) == 1:
        return codes
    pairs = group_numbers(table, keys[:-1]).astype(np.int64) * (len(distinct) + 1) + codes
    return mlw.Table({"pair": pairs}).codes("pair")[0]


def group_keys(table: mlw.Table, keys: list[str], numbers: mlw.Array, count: int) -> mlw.Table:
    """A row for each of the groups that `group_numbers` gave."""
    if len(keys) == 1:
        distinct = table.codes(keys[0])[1]
        return mlw.Table({keys[0]: distinct.extend_constant(None, count - len(distinct))})
    examples = np.empty(count, np.int64)
    examples[numbers] = np.arange(len(numbers))
    return mlw.Table({key: table.series(key).gather(examples) for key in keys})


def shown_key(table: mlw.Table, keys: list[str], row: int) -> str:
    return ", ".join(mlw.text.show(table.series(key)[row]) for key in keys)
