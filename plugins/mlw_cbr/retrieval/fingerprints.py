"""Checks that a stored change is applied to the row of `data` that it was made to."""

import json
import zlib
from collections.abc import Collection
from typing import Any

from mlw_cbr.columns import Cells

Fingerprint = dict[str, int]
"""A hash of each cell, so that a forgotten case leaves none of its text behind."""


def fingerprint(cells: Cells, names: Collection[str]) -> Fingerprint:
    return {name: _hash(cells.get(name)) for name in names}


def is_same_row(
    row: Cells, then: Fingerprint, corrected: Cells | None, names: Collection[str]
) -> bool:
    """Whether each of these cells is as it was, or as it has since been corrected."""
    return all(
        _hash(row.get(name)) == then[name] or (corrected and row.get(name) == corrected.get(name))
        for name in names
        if name in then
    )


def _hash(cell: Any) -> int:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return zlib.crc32(json.dumps(f"{cell:.12g}" if isinstance(cell, float) else cell).encode())
