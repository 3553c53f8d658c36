"""`.field` and `[index]`, with NumPy's rules applied to each item of a batch."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mlflowlang.diagnostics import Problem, counted, suggest
from mlflowlang.expressions import values
from mlflowlang.expressions.masking import Masked, Tables, cut, masked, runs
from mlflowlang.expressions.values import UNKNOWN, Batch, BlockValue, EachRow, Ragged, Value
from mlflowlang.tables.columns import GAPPED_TRUTH, Array, match_name, objects
from mlflowlang.tables.table import Table


class Range(NamedTuple):
    """The value of `start:stop:step`."""

    start: int | None
    stop: int | None
    step: int | None


def make_range(*bounds: Value) -> Range:
    whole = [None if bound is None else whole_number(bound, "a slice") for bound in bounds]
    if whole[2] == 0:
        raise Problem("the step of a slice cannot be 0")
    return Range(*whole)


class Ranges(Ragged):
    """A `start:stop` for each item."""

    def __init__(self, starts: Array, stops: Array) -> None:
        self.starts = starts
        self.stops = stops

    @cached_property
    def array(self) -> Array:  # type: ignore[override]
        bounds = zip(self.starts.tolist(), self.stops.tolist(), strict=True)
        return objects([Range(start, stop, None) for start, stop in bounds])

    def count(self) -> int:
        return len(self.starts)

    def positions(self, length: int) -> Batch:
        """Those that each takes of a list of this length."""
        starts, stops = (
            np.where(ends < 0, ends + length, ends).clip(0, length)
            for ends in (self.starts, self.stops)
        )
        lengths = (stops - starts).clip(0)
        return cut(runs(starts, lengths), lengths)


def make_ranges(start: Value, stop: Value, step: Value) -> Value:
    ends = [0 if start is None else start, 2**62 if stop is None else stop]
    if step is None and (whole := whole_batches(*ends)):
        return Ranges(*whole)
    return values.each(make_range, start, stop, step)


def whole_batches(*given: Value) -> Sequence[Array]:
    """If each is one whole number for every item, and some vary: those. Otherwise none."""
    if all(type(v) in (int, Batch) for v in given) and any(type(v) is Batch for v in given):
        arrays = np.broadcast_arrays(*values.align(*map(values.lift, given)))
        if all(array.dtype.kind == "i" and array.ndim == 1 and array.size for array in arrays):
            return arrays
    return ()


def whole_number(value: Value, what: str) -> int:
    if not isinstance(value, int | float) or not abs(value) < 2**63 or value != int(value):
        raise Problem(f"{what} takes a whole number, not {values.describe(value)}")
    return int(value)


def field(owner: Value, name: str) -> Value:
    if isinstance(owner, EachRow):
        return owner[name]
    if isinstance(owner, Mapping):
        found = match_name(name, owner)
        if found is None:
            raise Problem(f"this record has no field `{name}`", suggest(name, owner))
        return owner[found]
    if isinstance(owner, BlockValue):
        return owner.field(name)
    if isinstance(owner, Table):
        column = owner.values(name)
        return values.list_of(list(column)) if owner.kind(name) == "list" else column
    if isinstance(owner, Tables):
        return owner.column(name)
    if isinstance(owner, Ragged):
        return values.each(field, owner, name)
    if owner is None:
        return None
    if isinstance(owner, np.ndarray) and owner.dtype == object:
        fields = [field(item, name) for item in owner]
        return UNKNOWN if any(item is UNKNOWN for item in fields) else values.list_of(fields)
    raise Problem(f"{values.describe(owner)} has no field `{name}`")


def index(owner: Value, subscripts: Sequence[Value], chosen: Array | None = None) -> Value:
    """Under an `if` on a list, a position that is not `chosen` may be out of range."""
    if len(subscripts) == 1 and isinstance(subscripts[0], str):
        return field(owner, subscripts[0])
    if len(subscripts) == 1 and isinstance(subscripts[0], Range) and _is_text(owner):
        return values.each(lambda text: text and text[slice(*subscripts[0])], owner)
    if type(owner) is Batch and owner.array.shape[0] and _are_gaps(owner.array):
        return owner
    is_list = isinstance(owner, np.ndarray) or type(owner) is Batch
    if is_list and not any(map(_varies_in_length, subscripts)):
        batched = any(isinstance(value, Batch) for value in (owner, *subscripts))
        picked = _index_lifted(values.lift(owner), subscripts, chosen)
        return values.batch_of(picked) if batched else values.element(picked, 0)
    if is_list and len(subscripts) == 1 and type(subscripts[0]) is Batch:
        lifted, mask = values.lift(owner), subscripts[0].array
        if mask.size and mask.ndim == 2 and mask.shape[1:] == lifted.shape[1:]:
            return masked(lifted, mask == 1)
    if is_list and (found := _sliced(owner, subscripts)) is not None:
        return found
    if len(subscripts) == 1 and (found := _for_all_items(owner, subscripts[0])) is not None:
        return found
    if isinstance(owner, Ragged) or any(isinstance(s, Batch) for s in subscripts):
        return values.each(lambda item, *at: index(item, at), owner, *subscripts)
    if isinstance(owner, Mapping) and len(subscripts) == 1:
        return _look_up(owner, subscripts[0])
    if isinstance(owner, Table | BlockValue) and len(subscripts) == 1:
        return _rows(values.table_of(owner), subscripts[0])
    if owner is None:
        return None
    raise Problem(f"{values.describe(owner)} cannot be indexed like this")


def _sliced(owner: Value, subscripts: Sequence[Value]) -> Value:
    """`x[i, a:b]` where `a` or `b` varies, for a whole batch; None for any other form."""
    *before, last = subscripts
    is_single = [type(s) is int or (type(s) is Batch and s.array.ndim == 1) for s in before]
    if not (isinstance(last, Ranges) and all(is_single)):
        return None
    lists = values.lift(owner)
    if lists.ndim < len(subscripts) + 1:
        return None
    at = last.positions(lists.shape[len(subscripts)])
    if not isinstance(at, Masked):
        return Batch(_index_lifted(lists, [*before, at], None))
    items = np.repeat(np.arange(at.count()), at.lengths)
    spread = [Batch(items) if len(lists) > 1 else 0, *[values.subset(s, items) for s in before]]
    return cut(_index_lifted(lists[None], [*spread, Batch(at.kept)], None), at.lengths)


def _as_slice(at: Value, length: int) -> Value:
    """Positions that count up by one are a slice, which takes no copy."""
    is_list = type(at) is np.ndarray and at.ndim == 1 and at.dtype.kind == "i" and len(at) > 1
    if is_list and 0 <= at[0] == at[-1] - len(at) + 1 and at[-1] < length:
        is_run = (at[1:] > at[:-1]).all()
        return Range(int(at[0]), int(at[-1]) + 1, None) if is_run else at
    return at


def _are_gaps(array: Array) -> bool:
    return array.ndim == 1 and bool(values.missing(array).all())


def _is_text(value: Value) -> bool:
    if type(value) is not Batch:
        return isinstance(value, str)
    is_objects = value.array.dtype == object and value.array.ndim == 1
    return is_objects and set(map(type, value.array)) <= {str, type(None)}


def _for_all_items(owner: Value, subscript: Value) -> Value:
    """A look-up in a record, or rows of a table, for a whole batch; None if it is neither."""
    is_batch = type(subscript) is Batch
    if is_batch and subscript.array.dtype == object:
        is_constant = isinstance(owner, dict) and values.batch_size(owner) is None
        keys = subscript.array
        return _look_up_all(owner, keys) if is_constant and keys.size else None
    if isinstance(subscript, Ragged | Mapping) and not isinstance(subscript, Ranges):
        return None
    all_rows: Value
    if isinstance(owner, Tables) and type(owner.rows) is Batch:
        table, all_rows = owner.table, owner.rows
    elif isinstance(subscript, Batch) and isinstance(owner, Table | BlockValue):
        if (table := values.table_of(owner)) is UNKNOWN:
            return None
        all_rows = np.arange(len(table))
    else:
        return None
    rows = index(all_rows, [subscript])
    if rows is UNKNOWN:  # A mask, while checking. The names of the columns are still known.
        return Tables(table, Ragged(objects([])))
    if isinstance(rows, Masked):
        return Tables(table, rows)
    if type(rows) is not Batch or rows.array.dtype.kind != "i" or rows.array.ndim > 2:
        return None
    return Tables(table, rows) if rows.array.ndim == 2 else EachRow(table, rows.array)


def _look_up_all(record: Mapping[str, Value], keys: Array) -> Value:
    places: dict[Value, int] = {}
    codes = np.array([places.setdefault(key, len(places)) for key in keys.flat])
    found = [_look_up(record, key) for key in places]
    if keys.ndim == 1:
        return values.subset(values.stack(found), codes)
    return values.batch_of(values.list_of(found)[codes.reshape(keys.shape)])


def _varies_in_length(subscript: Value) -> bool:
    return isinstance(subscript, Ragged) or (
        isinstance(subscript, Batch)
        and subscript.array.dtype in (bool, GAPPED_TRUTH)
        and subscript.array.ndim > 1
    )


def _look_up(record: Mapping[str, Value], key: Value) -> Value:
    if isinstance(key, np.ndarray):
        return values.list_of([_look_up(record, item) for item in key])
    if key is not None and not isinstance(key, str):
        raise Problem(f"a record is indexed by text, not by {values.describe(key)}")
    return None if key is None else field(record, key)


def _rows(table: Table, subscript: Value) -> Value:
    if table is UNKNOWN:
        return UNKNOWN
    positions = index(np.arange(len(table)), [subscript])
    if isinstance(positions, int):
        return values.item_of(EachRow(table), positions)
    if positions is None or positions.ndim != 1 or positions.dtype.kind != "i":
        raise Problem("rows are chosen by a position, a slice, a list of positions or a mask")
    return table.take(positions)


def _index_lifted(array: Array, subscripts: Sequence[Value], chosen: Array | None) -> Array:
    subscripts = _masks_to_positions(array, subscripts)
    if len(subscripts) >= array.ndim:
        owner = values.describe_shape(array.shape[1:])
        raise Problem(f"{owner} cannot take {counted(len(subscripts), 'index', 'indices')}")
    if len(subscripts) == 1:
        subscripts = [_as_slice(subscripts[0], array.shape[1])]
    sliced = array[
        (slice(None), *[slice(*s) if isinstance(s, Range) else slice(None) for s in subscripts])
    ]
    axes = [axis for axis, s in enumerate(subscripts, 1) if not isinstance(s, Range)]
    if not axes:
        return sliced
    if (
        len(axes) == 1
        and type(at := subscripts[axes[0] - 1]) is int
        and 0 <= at < sliced.shape[axes[0]]
    ):
        return sliced[(slice(None),) * axes[0] + (at,)]

    lifted = values.align(*[values.numbers(values.lift(subscripts[axis - 1])) for axis in axes])
    checked = [
        _positions(at, sliced.shape[axis], chosen) for at, axis in zip(lifted, axes, strict=True)
    ]
    rank = lifted[0].ndim
    items = np.arange(len(sliced)).reshape(len(sliced), *(1,) * (rank - 1))
    front = np.moveaxis(sliced, axes, range(1, len(axes) + 1))
    shape = np.broadcast_shapes(items.shape, *[at.shape for at in lifted])
    values.allot(shape + front.shape[len(axes) + 1 :])
    result: Array
    if all(len(at) == 1 for at in lifted) and (len(axes) == 1 or front.flags.c_contiguous):
        # The same positions for every item, which `take` gathers several times as fast.
        sizes, rest = front.shape[1 : len(axes) + 1], front.shape[len(axes) + 1 :]
        flat = (
            np.ravel_multi_index([at[0] for at, _ in checked], sizes, "wrap")
            if axes[1:]
            else checked[0][0][0]
        )
        result = front.reshape(len(front), math.prod(sizes), *rest).take(flat, axis=1)
    else:
        result = front[(items, *[positions for positions, _ in checked])]
    for _, gaps in checked:
        if gaps is not None:
            result = values.with_gaps(
                result, gaps.reshape(gaps.shape + (1,) * (result.ndim - rank))
            )
    if axes[-1] - axes[0] == len(axes) - 1:
        # As in NumPy, adjacent indices leave their axes where they stood.
        result = np.moveaxis(result, range(1, rank), range(axes[0], axes[0] + rank - 1))
    return result


def _masks_to_positions(array: Array, subscripts: Sequence[Value]) -> list[Value]:
    expanded: list[Value] = []
    for subscript in subscripts:
        if isinstance(subscript, np.ndarray) and subscript.dtype in (bool, GAPPED_TRUTH):
            covered = array.shape[1 + len(expanded) :][: subscript.ndim]
            if covered != subscript.shape:
                mask, target = map(values.describe_shape, (subscript.shape, covered))
                raise Problem(f"the mask is {mask}, but it is applied to {target}")
            expanded.extend(np.nonzero(subscript == 1))
        else:
            expanded.append(subscript)
    return expanded


def _positions(at: Array, length: int, chosen: Array | None) -> tuple[Array, Array | None]:
    """Valid positions, and where they only stand in for a missing one."""
    if at.dtype.kind != "f" and (not at.size or (at.min() >= -length and at.max() < length)):
        return at.astype(np.intp, copy=False), None
    gaps = np.isnan(at)
    if (at[~gaps] != np.floor(at[~gaps])).any():
        raise Problem("a position must be a whole number", "use `floor` or `//`")
    outside = (at < -length) | (at >= length)
    matters = (
        outside & chosen if chosen is not None and chosen.shape[1:] == at.shape[1:] else outside
    )
    if matters.any() or not length:
        position = values.show(at[outside][0]) if outside.any() else "none"
        message = f"position {position} is outside {values.describe_shape((length,))}"
        raise Problem(message, "positions count from 0")
    gaps |= outside
    return np.where(gaps, 0, at).astype(np.intp), gaps
