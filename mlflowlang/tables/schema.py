"""Which columns a learner uses, and how each becomes numbers."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import polars as pl

from mlflowlang.diagnostics import Problem, counted, suggest
from mlflowlang.tables.coding import MISSING, encode
from mlflowlang.tables.column_types import convert
from mlflowlang.tables.columns import Array, kind_of
from mlflowlang.tables.identifiers import is_free_text, is_identifier, is_named_as_key
from mlflowlang.tables.lineage import leaks
from mlflowlang.tables.options import ColumnType
from mlflowlang.tables.table import Table

Task = Literal["classify", "regress"]
UNSEEN = -2
"""The code of a category that the training table did not have."""
_MOST_CLASSES = 20
_LARGEST_TARGET = 1e150
_MOST_SCATTERED_CLASSES = 8
MOST_LISTED_CLASSES = 1_000
"""With more classes than this, no table has a column for each."""
_GAP_WORDS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
_MICROSECONDS_A_DAY = 86_400e6


@dataclass(frozen=True, eq=False)
class Variable:
    """A feature or a target.

    One with `levels` is encoded as int32 positions in them, or `MISSING` or `UNSEEN`. Any other
    is encoded as float64, with NaN for a gap and dates as days since 1970.
    """

    name: str
    kind: ColumnType
    levels: pl.Series | None = None
    """The categories or classes, sorted. A fold may have no rows of some of them."""

    @property
    def categorical(self) -> bool:
        return self.levels is not None

    @cached_property
    def categories(self) -> list[Any]:
        return [] if self.levels is None else self.levels.to_list()

    @cached_property
    def class_values(self) -> Array:
        """The categories as `predict` gives them in Python."""
        assert self.levels is not None
        return self.levels.to_numpy()

    def is_sound(self) -> bool:
        """For one that was read from a file."""
        if not (isinstance(self.name, str) and self.kind in get_args(ColumnType)):
            return False
        if self.levels is None:
            return self.kind != "text"
        is_distinct = self.levels.n_unique() == self.levels.count()
        return is_distinct and kind_of(self.levels.dtype) == self.kind

    def encode(self, table: Table) -> Array:
        """Do not write to the result: it is shared by every learner that uses the table."""
        return table.remember(
            self if self.categorical else (self.name, self.kind), lambda: self._encode(table)
        )

    def _encode(self, table: Table) -> Array:
        column = table.series(self.name)
        if self.levels is not None and column.dtype == self.levels.dtype:
            codes, own_levels = table.codes(self.name)
            if own_levels.equals(self.levels):
                return codes
            recoded: Array = np.append(encode(own_levels, self.levels, UNSEEN), np.int32(MISSING))
            return np.asarray(recoded[codes])
        column = convert(column, self.kind)
        if self.levels is not None:
            common = pl.Float64 if self.kind == "number" else self.levels.dtype
            return encode(column.cast(common), self.levels.cast(common), UNSEEN)
        if self.kind == "date":
            moments = column.cast(pl.Datetime("us")).to_physical().to_numpy()
            return np.asarray(moments / _MICROSECONDS_A_DAY)
        return (column if column.dtype == pl.Float64 else column.cast(pl.Float64)).to_numpy()

    def decode(self, encoded: Array) -> pl.Series:
        """The column's own values for predictions; a negative code or NaN gives a gap."""
        if self.levels is None:
            return pl.Series(self.name, encoded, pl.Float64, nan_to_null=True)
        positions = pl.Series(np.maximum(encoded, 0))
        gaps = np.flatnonzero(encoded < 0)
        return self.levels.gather(positions.scatter(gaps, None) if len(gaps) else positions)

    def chance_columns(self, predicted: Array, chances: Array) -> dict[str, Array]:
        """`confidence`, the probability of the predicted class, and that of every class."""
        own = chances[np.arange(len(predicted)), predicted]
        columns = {"confidence": np.where(predicted < 0, np.nan, own)}
        if len(self.categories) > MOST_LISTED_CLASSES:
            return columns
        names = [f"probability_{class_name(value)}" for value in self.categories]
        return columns | dict(zip(names, chances.T, strict=True))


@dataclass(frozen=True, eq=False)
class Schema:
    """Decided once for a learner's whole table, before any folding."""

    features: tuple[Variable, ...]
    targets: tuple[Variable, ...]

    @property
    def target(self) -> Variable:
        return self.targets[0]

    @property
    def task(self) -> Task | None:
        """What is done with the first target; None without one."""
        if not self.targets:
            return None
        return "classify" if self.target.categorical else "regress"

    def is_sound(self) -> bool:
        return all(variable.is_sound() for variable in (*self.features, *self.targets))


def feature_variable(table: Table, name: str) -> Variable:
    """A column as a feature: its kind, and any categories."""
    kind = _scalar_kind(table, name)
    return _variable(table, name, kind, kind in ("text", "boolean"))


def target_variable(table: Table, name: str, task: Task | None) -> Variable:
    kind, column = _scalar_kind(table, name), table.series(name)
    if not column.count():
        raise Problem(f'the target "{name}" has no values in {table.label}', at="target")
    if task == "regress" and kind not in ("number", "boolean"):
        raise Problem(f'"{name}" is not numbers, so it cannot be regressed', at="task")
    if column.dtype.is_float() and (np.abs(column.to_numpy()) > _LARGEST_TARGET).any():
        message = f'the target "{name}" has an infinite value, or one too large to square'
        raise Problem(message, "filter it out with `where`", at="target")
    if kind == "text" and not task:
        _refuse_gap_words(table, name)
    classify = task == "classify" if task else kind != "number" or _are_class_codes(table, name)
    return _variable(table, name, kind, classify)


def _variable(table: Table, name: str, kind: ColumnType, categorical: bool) -> Variable:
    def make() -> Variable:
        return Variable(table.resolve(name), kind, table.codes(name)[1] if categorical else None)

    return table.remember(("variable", name, categorical), make)


def _scalar_kind(table: Table, name: str) -> ColumnType:
    kind = table.kind(name)
    if kind == "list":
        raise Problem(f'column "{name}" holds lists, which a learner cannot use')
    return kind


def _refuse_gap_words(table: Table, name: str) -> None:
    classes = table.codes(name)[1]
    for word in classes.filter(classes.is_in(_GAP_WORDS)):
        rows = counted(int((table.series(name) == word).sum()), "row")
        raise Problem(
            f'the target "{name}" is "{word}" in {rows}, which may be a class or mean missing',
            f'give the dataset `missing = ["{word}"]`, or this block `task = "classify"`',
            at="target",
        )


def _are_class_codes(table: Table, name: str) -> bool:
    """Whether numbers stand for classes. Amounts are scattered, or seldom come twice."""
    column = table.series(name)
    if column.head(1000).n_unique() > _MOST_CLASSES + 1:
        return False
    if column.dtype.is_float() and not (column == column.floor()).all():
        return False
    values = table.codes(name)[1]
    count, span = len(values), values[-1] - values[0]
    if count > _MOST_CLASSES:
        return False
    if count <= 2 or (values[0] in (0, 1) and span == count - 1):
        return True
    repeats = 2 * count <= column.count()
    return repeats and (count <= _MOST_SCATTERED_CLASSES or span < 2 * _MOST_CLASSES)


class Selection(NamedTuple):
    features: list[str]
    identifiers: list[str]
    leaks: list[str]
    """The columns that give a target away."""


def select_features(
    table: Table, reserved: Container[str], targets: Sequence[str] = (), free_text: bool = False
) -> Selection:
    """The columns to learn from if none are listed. `free_text` is for learners that read it."""
    usable = [name for name in table.columns if name not in reserved and table.kind(name) != "list"]
    keys = [name for name in usable if is_identifier(table, name)]
    keys = [name for name in keys if not (free_text and is_free_text(table, name))]
    leaking = []
    if targets and table.recipe.versions:
        all_keys = [n for n in table.columns if n not in targets and is_identifier(table, n)]
        leaking = leaks(table.recipe, targets, [n for n in usable if n not in keys], all_keys)
    if len(keys) == len(usable):
        keys = [name for name in keys if is_named_as_key(name)]
    left_out = {*keys, *leaking}
    return Selection([name for name in usable if name not in left_out], keys, leaking)


def default_features(table: Table, reserved: Container[str]) -> tuple[list[str], list[str]]:
    """For a block without a target: the columns to learn from, and the identifiers left out."""
    return select_features(table, reserved)[:2]


def quoted(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def class_name(value: Any) -> str:
    """A class as it is written in a key or a column name."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def class_code(target: Variable, value: Any, at: str) -> int:
    """The code of the class that the option `at` names, in any case if that leaves no doubt."""
    wanted, names = class_name(value), [class_name(each) for each in target.categories]
    found = [name for name in names if name.casefold() == wanted.casefold()]
    if wanted not in names and len(found) != 1:
        raise Problem(f'the target has no class "{wanted}"', suggest(wanted, names, '"'), at=at)
    return names.index(wanted if wanted in names else found[0])
