"""Rows as patterns of -1 and 1, for the associative memories."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural.learning import Learned

_HINT = "cells are 0 and 1, -1 and 1, or false and true; leave other columns out with `ignore`"


class Memory(mlw.Learner):
    """A learner whose features are the cells of a pattern."""

    width: int | None = Field(None, ge=1, description="The cells in a row of a pattern's picture.")

    @cached_property
    def off(self) -> int:
        return _off_value(self.rows)

    def check(self, checker: mlw.Checker) -> None:
        super().check(checker)
        cells = len(self.rows.schema.features)
        if self.width and cells % self.width:
            checker.error(f"{cells:,} cells do not make rows of {self.width:,}", at="width")
        bipolar(self.rows, self.off)

    def require_features(self, table: mlw.Table) -> None:
        bipolar(self.rows_of(table), self.off)

    def outputs_of(self, model: Learned, rows: mlw.Rows) -> dict[str, Any]:
        return model.outputs


def _off_value(rows: mlw.Rows) -> int:
    """0 or -1, whichever these patterns write for a cell that is off. They must be whole."""
    cells, features = _cells(rows), rows.schema.features
    _refuse(rows, np.isnan(cells), "a pattern to store cannot have a gap", "fill it in")
    _refuse(rows, ~np.isin(cells, (-1, 0, 1)), "patterns must be binary", _HINT)
    numbers = np.array([feature.kind == "number" for feature in features])
    zeros, minuses = (cells == 0) & numbers, cells == -1
    if zeros.any() and minuses.any():
        rarer = zeros if zeros.sum() < minuses.sum() else minuses
        _refuse(rows, rarer, "patterns must be binary, but these mix 0 with -1", _HINT)
    return -1 if minuses.any() else 0


def bipolar(rows: mlw.Rows, off: int) -> Array:
    """Of shape (rows, cells): -1, 1, or 0 for a gap."""
    cells = _cells(rows)
    offs = np.array([off if feature.kind == "number" else 0 for feature in rows.schema.features])
    is_on, is_off = cells == 1, cells == offs
    hint = "leave a cell that is unknown empty"
    _refuse(rows, ~(is_on | is_off | np.isnan(cells)), f"cells must be {off} or 1", hint)
    return np.asarray(is_on.astype(float) - is_off)


def pictures(patterns: Sequence[Array] | Array, width: int | None) -> list[Array]:
    """Each pattern in rows of `width` cells; by default as near to a square as divides it."""
    size = len(patterns[0])
    width = width or max(n for n in range(1, math.isqrt(size) + 1) if size % n == 0)
    width = size if width == 1 and size <= 16 else width
    return [np.where(pattern == 0, np.nan, pattern).reshape(-1, width) for pattern in patterns]


def _cells(rows: mlw.Rows) -> Array:
    features = rows.schema.features
    mlw.reserve(32 * len(rows) * len(features), f"{len(rows):,} patterns", at="data")
    cells = np.empty((len(rows), len(features)))
    for at, feature in enumerate(features):
        if feature.kind not in ("number", "boolean"):
            holds = "text" if feature.kind == "text" else "dates"
            message = f'patterns must be binary, but column "{feature.name}" holds {holds}'
            raise mlw.Problem(message, _HINT, at="data")
        cells[:, at] = values = rows.column(feature)
        if feature.categorical:
            # An unseen truth value is the other one, and negative codes count from the end.
            seen = feature.categories or [math.nan]
            cells[:, at] = np.array([*seen, not seen[0], math.nan], float)[values]
    return cells


def _refuse(rows: mlw.Rows, is_wrong: Array, rule: str, hint: str) -> None:
    if is_wrong.any():
        row, at = np.argwhere(is_wrong)[0]
        name, value = rows.schema.features[at].name, _cells(rows.take(np.array([row])))[0, at]
        found = "is empty" if np.isnan(value) else f"has {value:g}"
        where = f'column "{name}" {found} in row {rows.numbers[row]:,} (counting from 0)'
        raise mlw.Problem(f"{rule}: {where}", hint, at="data")
