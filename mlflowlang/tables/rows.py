"""The encoded rows that a learner fits on and predicts for."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlflowlang.diagnostics import Problem
from mlflowlang.limits import reserve
from mlflowlang.tables.coding import MISSING
from mlflowlang.tables.columns import Array
from mlflowlang.tables.rounding import is_constant
from mlflowlang.tables.schema import Schema, Variable
from mlflowlang.tables.table import Table


class Rows:
    """Some rows of a table, seen through a schema. Taking a fold copies nothing until used."""

    def __init__(self, schema: Schema, whole: Table, positions: Array | None = None) -> None:
        self.schema = schema
        self.whole = whole
        """The table that all folds come from. Use it to share work, never to learn from."""
        self.positions = positions
        """Which rows of `whole` these are; None for all of them."""

    def __len__(self) -> int:
        return len(self.whole if self.positions is None else self.positions)

    @cached_property
    def table(self) -> Table:
        """These rows with their raw values."""
        return self.whole if self.positions is None else self.whole.take(self.positions)

    @property
    def numbers(self) -> Array:
        """The position of each row in `whole`."""
        return np.arange(len(self)) if self.positions is None else self.positions

    def column(self, variable: Variable) -> Array:
        """One feature or target, encoded as `Variable` describes. Do not write to it."""
        encoded = variable.encode(self.whole)
        return encoded if self.positions is None else encoded[self.positions]

    @cached_property
    def y(self) -> Array:
        """The first target: class codes, or floats."""
        return self.column(self.schema.target)

    def take(self, chosen: Array) -> "Rows":
        """The rows at the given positions, or where a mask is true."""
        return Rows(self.schema, self.whole, self.numbers[chosen])

    def has_target(self) -> Array:
        present = np.ones(len(self), bool)
        for target in self.schema.targets:
            encoded = self.column(target)
            present &= encoded != MISSING if target.categorical else ~np.isnan(encoded)
        return present

    def labelled(self) -> "Rows":
        present = self.has_target()
        return self if present.all() else self.take(present)

    def unlabelled(self) -> "Rows":
        """The rows of `whole` that lack a target. They are in no fold, so none is held out."""
        everything = Rows(self.schema, self.whole)
        return everything.take(~everything.has_target())

    def joined(self, others: "Rows", y: Array) -> "Rows":
        """These rows, then others of the same table with `y` as their first target."""
        target = self.schema.target
        encoded = target.encode(self.whole).copy()
        encoded[others.numbers] = y
        whole = self.whole.with_columns({target.name: target.decode(encoded)})
        return Rows(self.schema, whole, np.concatenate([self.numbers, others.numbers]))


@dataclass(frozen=True)
class Scaler:
    """Features as a dense matrix: numbers standardised, categories one-hot.

    A missing number becomes the mean, and a missing or unseen category all zeros. Booleans, and
    columns holding only 0 and 1 or -1 and 1, are left as they are. A column that is constant,
    rounding aside, is divided by its own size.
    """

    names: list[str]
    """A name for each column of the matrix."""
    feature: Array
    """The feature that each column of the matrix comes from."""
    category: Array
    """The category that each column marks, or -1 for a number."""
    centre: Array
    spread: Array
    fill: Array
    """The raw value that stands in for a gap in each column."""

    @classmethod
    def fit(cls, rows: Rows, scale: bool = True) -> "Scaler":
        names: list[str] = []
        specs: list[tuple[float, ...]] = []
        for position, variable in enumerate(rows.schema.features):
            if variable.kind == "text":
                codes = rows.column(variable)
                for code in np.flatnonzero(np.bincount(codes[codes >= 0])):
                    names.append(f"{variable.name}={variable.categories[code]}")
                    specs.append((position, int(code), 0, 1, 0))
                continue
            known = _numbers(rows, variable)
            known = known[~np.isnan(known)]
            mean = float(known.mean()) if len(known) else 0.0
            is_binary = ((known == 0) | (known == 1)).all() or (np.abs(known) == 1).all()
            varies = len(known) and not is_constant(known.min(), known.max())
            spread = float(known.std()) if varies else max(1.0, abs(mean))
            spread = spread or 1.0  # The squares of tiny differences round to 0.
            if not np.isfinite(mean + spread):
                raise Problem(f'column "{variable.name}" has values too large to square')
            names.append(variable.name)
            specs.append(
                (position, -1, *((mean, spread) if scale and not is_binary else (0, 1)), mean)
            )
        feature, category, *rest = np.array(specs, float).reshape(-1, 5).T.copy()
        return cls(names, feature.astype(np.int64), category.astype(np.int64), *rest)

    def fits(self, schema: Schema) -> bool:
        """Whether a scaler read from a file can encode these features."""
        width = len(self.names)
        if not all(is_floats(array, width) for array in (self.centre, self.spread, self.fill)):
            return False
        if any(a.shape != (width,) or a.dtype != np.int64 for a in (self.feature, self.category)):
            return False
        found = 0
        for position, variable in enumerate(schema.features):
            codes = self.category[self.feature == position]
            found += len(codes)
            if variable.kind != "text" and codes.tolist() != [-1]:
                return False
            if (
                variable.kind == "text"
                and ((codes < 0) | (codes >= len(variable.categories))).any()
            ):
                return False
        is_ordered = (np.diff(self.feature) >= 0).all()
        return found == width > 0 and bool(is_ordered and (self.spread > 0).all())

    def transform(self, rows: Rows, dtype: type[np.floating] = np.float64) -> Array:
        shape = (len(rows), len(self.names))
        reserve(
            shape[0] * shape[1] * np.dtype(dtype).itemsize,
            f"{shape[0]:,} rows of {shape[1]:,} inputs",
        )
        matrix = np.zeros(shape, dtype)
        for columns, values in self._entries(rows):
            if isinstance(columns, int):
                matrix[:, columns] = values
            else:
                matrix[values, columns[values]] = 1
        return matrix

    def sparse(self, rows: Rows) -> tuple[Array, Array]:
        """The matrix as one entry for each row and feature: the columns, and the values there."""
        shape = (len(rows), len(rows.schema.features))
        reserve(12 * shape[0] * shape[1], f"{shape[0]:,} rows of {shape[1]:,} features")
        columns, values = np.empty(shape, np.uint32), np.empty(shape)
        for position, (its_columns, its_values) in enumerate(self._entries(rows)):
            columns[:, position], values[:, position] = np.maximum(its_columns, 0), its_values
        return columns, values

    def _entries(self, rows: Rows) -> Iterator[tuple[int | Array, Array]]:
        """For a number, its column and values. For text, each row's column and if it has one."""
        ends = self.feature.searchsorted(np.arange(len(rows.schema.features) + 1)).tolist()
        for variable, at, end in zip(rows.schema.features, ends, ends[1:], strict=False):
            if variable.kind == "text":
                # The two extra places are where the negative codes land.
                column_of = np.full(len(variable.categories) + 2, -1)
                column_of[self.category[at:end]] = np.arange(at, end)
                marked = column_of[rows.column(variable)]
                yield marked, marked >= 0
            else:
                raw = _numbers(rows, variable)
                filled = np.where(np.isnan(raw), self.fill[at], raw)
                yield at, (filled - self.centre[at]) / self.spread[at]


def fitting_operations(rows: Rows) -> int:
    """Roughly what fitting a model to these rows takes, for `Context.threads_for`."""
    return 100 * len(rows) * len(rows.schema.features)


def is_floats(array: object, *shape: int) -> bool:
    """Whether a value read from a file is an array of finite float64 numbers, of this shape."""
    if not (isinstance(array, np.ndarray) and array.dtype == np.float64):
        return False
    return array.shape == shape and bool(np.isfinite(array).all())


def _numbers(rows: Rows, variable: Variable) -> Array:
    encoded = rows.column(variable)
    if variable.categorical:
        truth = variable.categories
        unseen = float(not truth[0]) if truth else np.nan
        return np.asarray(np.array([*truth, unseen, np.nan], float)[encoded])
    if np.isinf(encoded).any():
        raise Problem(
            f'column "{variable.name}" has an infinite value', "filter it out with `where`"
        )
    return encoded
