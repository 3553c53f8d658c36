"""The values of the language, and how they move in and out of NumPy arrays.

A scalar is a plain Python value, with None for missing. A list is an array (see
`tables.columns` for gaps in one), a record is a mapping, and a `Batch` tags an array whose
first axis runs over individuals or rows. Operations work on *lifted* arrays, which always
have that axis: a constant is a batch of one, and broadcasts.
"""

import datetime
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mlflowlang.diagnostics import Problem, counted
from mlflowlang.limits import chunk_elements, reserve
from mlflowlang.tables.columns import EXACT_IN_FLOAT, GAPPED_TRUTH, Array, objects
from mlflowlang.tables.table import Table

Value = Any
_NONE = type(None)
_SCALARS = {bool, int, float, str, _NONE, datetime.date, datetime.datetime}
PLAIN_TYPES = (*_SCALARS, np.ndarray, dict, Table)


class _Unknown:
    def __repr__(self) -> str:
        return "UNKNOWN"


UNKNOWN: Any = _Unknown()
"""While checking: a value that waits for a result, or whose error is already reported."""


class Batch:
    """One value for each individual or row, along the first axis of `array`."""

    __slots__ = ("array",)

    def __init__(self, array: Array) -> None:
        self.array = array

    def count(self) -> int:
        return len(self.array)

    def subset(self, positions: Array) -> "Batch":
        return type(self)(self.array[positions])


class Ragged(Batch):
    """A batch of blocks, tables or lists of unequal length, which is worked on item by item."""

    __slots__ = ()


class BatchTooLarge(Exception):
    """Asks for the batch to be evaluated in smaller chunks. It holds the number of elements."""


class Pending(ABC):
    """A value with parts that may be unknown while checking."""

    @abstractmethod
    def is_ready(self) -> bool:
        """Whether its options are known and valid, as those of a block in an option always are."""


class BlockValue(Pending):
    """A block, as the evaluator sees it."""

    label: str

    @abstractmethod
    def field(self, name: str) -> Value:
        """An output, or a column if the block is a table."""

    @abstractmethod
    def as_table(self) -> Value:
        """The table that the block is; a `Problem` if it is none."""


class EachRow(Mapping[str, Batch]):
    """The record called `row`: a table's columns as batches, converted only when used."""

    def __init__(self, table: Table, positions: Array | None = None) -> None:
        self.table = table
        self.positions = positions

    def __getitem__(self, name: str) -> Batch:
        column = self.table.values(name)
        if self.positions is not None:
            column = column[self.positions]
        if self.table.kind(name) == "list":
            return batch_of(list_of(list(column)))
        return Batch(column)

    def __iter__(self) -> Iterator[str]:
        return iter(self.table.columns)

    def __len__(self) -> int:
        return len(self.table.columns)


def is_single(value: Value) -> bool:
    return type(value) in _SCALARS


def is_known(value: Value) -> bool:
    """Whether nothing in a value waits for a result."""
    if isinstance(value, dict):
        return all(map(is_known, value.values()))
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        return all(map(is_known, value))
    return value.is_ready() if isinstance(value, Pending) else value is not UNKNOWN


def lift(value: Value) -> Array:
    if isinstance(value, Batch):
        return value.array
    if isinstance(value, np.ndarray):
        return value[None]
    if isinstance(value, bool | int | float):
        return np.array([value])
    return list_of([value])


def lower(array: Array, batched: bool) -> Value:
    """The inverse of `lift`."""
    return Batch(array) if batched else element(array, 0)


def element(array: Array, position: int) -> Value:
    item = array[position]
    if not isinstance(item, np.generic):
        return item
    plain = item.item()
    if plain != plain:
        return None
    return bool(plain) if array.dtype == GAPPED_TRUTH else plain


def list_of(items: Sequence[Value]) -> Array:
    """The tightest array that holds the items."""
    types = set(map(type, items))
    if types == {np.ndarray} and len({item.shape for item in items}) == 1:
        reserve(len(items) * items[0].nbytes, "this list")
        return np.stack(same_type(items))
    present = types - {_NONE}
    gaps = len(present) < len(types)
    if not items:
        return np.empty(0, np.int64)
    if present <= {bool}:
        return np.array(items, GAPPED_TRUTH if gaps else bool)
    if present == {int} and gaps and max(abs(item or 0) for item in items) > EXACT_IN_FLOAT:
        return objects(items)
    if present <= {int, float}:
        return np.array(items, float if gaps or float in present else np.int64)
    if present <= {datetime.date, datetime.datetime}:
        return np.array(items, "M8[D]" if present == {datetime.date} else "M8[us]")
    return objects(items)


def same_type(arrays: Sequence[Array]) -> list[Array]:
    """Convert arrays so that they can be joined, keeping gaps as gaps."""
    if len({array.dtype for array in arrays}) == 1:
        return list(arrays)
    typed = [array for array in arrays if array.dtype != GAPPED_TRUTH or not np.isnan(array).all()]
    kinds = {"b" if array.dtype == GAPPED_TRUTH else array.dtype.kind for array in typed}
    if kinds <= {"b"}:
        return [array.astype(GAPPED_TRUTH) for array in arrays]
    if kinds <= {"i", "u", "f", "b"}:
        is_whole = all(array.dtype.kind != "f" for array in arrays)
        is_long = any(
            a.dtype.kind in "iu" and a.size and abs(a).max() > EXACT_IN_FLOAT for a in typed
        )
        if is_whole or "f" in kinds or not is_long:
            return [array.astype(np.int64 if is_whole else float, copy=False) for array in arrays]
    if kinds == {"M"}:
        unit = np.result_type(*typed)
        return [
            a.astype(unit) if a.dtype.kind == "M" else np.full(a.shape, "NaT", unit) for a in arrays
        ]
    return [as_objects(array) for array in arrays]


def as_objects(array: Array) -> Array:
    if array.dtype == object:
        return array
    gaps = missing(array)
    boxed = (array == 1 if array.dtype == GAPPED_TRUTH else array).astype(object)
    boxed[gaps] = None
    return boxed


def tighten(array: Array) -> Array:
    """Turn an object array that holds only numbers, booleans or dates into a typed one."""
    if array.dtype != object or not array.size or isinstance(array.flat[0], str):
        return array
    items = array.ravel().tolist()
    types = set(map(type, items))
    if bool in types and types & {int, float}:
        items = [int(item) if isinstance(item, bool) else item for item in items]
    return list_of(items).reshape(array.shape) if types <= _SCALARS else array


def missing(array: Array) -> Array:
    if array.dtype.kind in "fM":
        return np.asarray(np.isnan(array))
    if array.dtype != object:
        return np.zeros(array.shape, bool)
    gaps = np.fromiter((item is None for item in array.flat), bool, array.size)
    return gaps.reshape(array.shape)


def with_gaps(array: Array, gaps: Array) -> Array:
    if not gaps.any():
        return array
    values, gap = same_type([array, lift(None)])
    return np.where(gaps, gap[0], values)


def numbers(array: Array) -> Array:
    """Insist on numbers; booleans count as 0 and 1."""
    if array.dtype == GAPPED_TRUTH:
        return array.astype(np.float64)
    if array.dtype.kind in "fiub":
        return array
    tight = tighten(array)
    if tight.dtype == object and set(map(type, tight.flat)) == {int, _NONE}:
        return tight.astype(float)
    if tight.dtype.kind in "OM":
        raise Problem(f"expected numbers, but this is {describe_items(tight)}")
    return numbers(tight)


def logic(array: Array) -> Array:
    """Insist on true, false or missing; 0 and 1 will do."""
    if array.dtype in (bool, GAPPED_TRUTH):
        return array
    tight = tighten(array)
    if tight.dtype.kind in "OM" or not ((tight == 0) | (tight == 1) | missing(tight)).all():
        message = f"expected true or false, but this is {describe_items(tight)}"
        raise Problem(message, "write a comparison, such as `x > 0`")
    return with_gaps(tight == 1, missing(tight))


def is_true(array: Array) -> Array:
    """A decision: missing counts as not true."""
    truth = logic(array)
    return truth if truth.dtype == bool else np.asarray(truth == 1)


def align(*arrays: Array) -> Sequence[Array]:
    """Give lifted arrays one rank, so that their items broadcast as they would unbatched."""
    rank = max([array.ndim for array in arrays])
    aligned = [
        a if a.ndim == rank else a.reshape(a.shape[:1] + (1,) * (rank - a.ndim) + a.shape[1:])
        for a in arrays
    ]
    shapes = {array.shape for array in aligned if array.size != 1}
    if len(shapes) > 1:
        try:
            allot(np.broadcast_shapes(*shapes))
        except Problem:
            raise
        except ValueError:
            sizes = " and ".join(describe_shape(a.shape[1:]) for a in arrays if a.ndim > 1)
            raise Problem(f"these do not match in size: {sizes}") from None
    return aligned


def allot(shape: tuple[int, ...]) -> None:
    """Call before making a lifted array that may be much larger than its inputs."""
    count = math.prod(shape)
    if count > 100_000:
        if count > chunk_elements() and shape[0] > 1:
            raise BatchTooLarge(count)
        reserve(8.0 * count, describe_shape(shape[1:]))


def batch_size(value: Value) -> int | None:
    """How many items the value has one entry for; None for a constant."""
    if isinstance(value, Batch):
        return value.count()
    if isinstance(value, EachRow):
        return len(value.table if value.positions is None else value.positions)
    if isinstance(value, dict):
        return next((n for n in map(batch_size, value.values()) if n is not None), None)
    return None


def item_of(value: Value, position: int) -> Value:
    if isinstance(value, Batch):
        return element(value.array, position)
    if isinstance(value, dict | EachRow):
        return {key: item_of(field, position) for key, field in value.items()}
    return value


def subset(value: Value, positions: Array) -> Value:
    """The items of a batch at these positions. Any other value stays as it is."""
    if isinstance(value, Batch):
        return value.subset(positions)
    if isinstance(value, EachRow):
        kept = positions if value.positions is None else value.positions[positions]
        return EachRow(value.table, kept)
    if isinstance(value, dict):
        return {key: subset(field, positions) for key, field in value.items()}
    return value


def batch_of(array: Array) -> Batch:
    """A batch with an item for each element, which may be lists of unequal length."""
    is_ragged = array.dtype == object and not set(map(type, array.flat)) <= _SCALARS
    return Ragged(array) if is_ragged else Batch(array)


def stack(items: Sequence[Value]) -> Value:
    """One value for each item, as a batch."""
    if not items or any(item is UNKNOWN for item in items):
        return UNKNOWN
    first = items[0]
    if isinstance(first, dict) and all(
        isinstance(item, dict) and item.keys() == first.keys() for item in items
    ):
        return {key: stack([item[key] for item in items]) for key in first}
    return batch_of(tighten(list_of(items)))


def each(function: Callable[..., Value], *values: Value) -> Value:
    """Apply a function of unbatched values to every item of the batch, if there is one."""
    size = batch_size(dict(enumerate(values)))
    if size is None:
        return function(*values)
    return stack([function(*[item_of(value, i) for value in values]) for i in range(size)])


def table_of(value: Value) -> Value:
    table = value.as_table() if isinstance(value, BlockValue) else value
    if not isinstance(table, Table) and table is not UNKNOWN:
        raise Problem(f"expected a table, but this is {describe(value)}")
    return table


def describe(value: Value) -> str:
    """What a value is, for a message."""
    if isinstance(value, Table | BlockValue):
        return value.label
    if isinstance(value, np.ndarray):
        return describe_shape(value.shape)
    if isinstance(value, list):
        return describe_shape((len(value),))
    if isinstance(value, Mapping):
        return "a record"
    if isinstance(value, Batch):
        shape = value.array.shape[1:]
        return describe_shape(shape) if shape else describe_items(value.array)
    return show(value)


def describe_shape(shape: tuple[int, ...]) -> str:
    if len(shape) == 1:
        return f"a list of {counted(shape[0], 'item')}"
    return f"a {' × '.join(f'{n:,}' for n in shape)} matrix" if shape else "a single value"


def describe_items(array: Array) -> str:
    if array.dtype != object:
        return {"M": "a date", "b": "true or false"}.get(array.dtype.kind, "a number")
    others = (item for item in array.flat if not isinstance(item, int | float | _NONE))
    odd = next(others, "")
    if isinstance(odd, np.ndarray):
        return "a list of lists of different lengths"
    if isinstance(odd, str):
        return f"text ({show(odd)})" if odd else "text"
    return describe(odd)


def show(value: Value, room: int = 12) -> str:
    """A value as it would be written in a workflow, with lists cut to `room` items."""
    if isinstance(value, np.generic):
        return show(element(np.asarray(value)[None], 0))
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return "none" if math.isnan(value) else f"{value:.10g}"
    if isinstance(value, str):
        return json.dumps(value if len(value) <= 80 else f"{value[:77]}...", ensure_ascii=False)
    if isinstance(value, np.ndarray | list):
        more = [f"... {len(value) - room:,} more"] if len(value) > room else []
        return f"[{', '.join([show(item, room) for item in value[:room]] + more)}]"
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{key} = {show(field, room)}' for key, field in value.items())} }}"
    return value.label if isinstance(value, Table | BlockValue) else str(value)
