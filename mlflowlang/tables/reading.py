"""The one path from a file, or from Python data, to a typed table."""

import codecs
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import polars as pl

from mlflowlang.diagnostics import Problem, suggest
from mlflowlang.tables.column_types import type_columns
from mlflowlang.tables.columns import to_series
from mlflowlang.tables.table import Recipe, Table

ColumnType = Literal["number", "text", "boolean", "date"]


@dataclass(frozen=True)
class Reading:
    """The options of `dataset` that say how to read. A saved model keeps them."""

    missing: Sequence[str] = ()
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    expected: Mapping[str, ColumnType] = field(default_factory=dict)
    """Like `types`, but these columns need not be there: what a model saw in training."""
    separator: str | None = None
    encoding: str | None = None


@dataclass
class RawTable:
    """What a reader gives. Columns of text are typed afterwards; others are kept."""

    frame: pl.DataFrame
    notes: list[str] = field(default_factory=list)
    """What was skipped or assumed, for the summary."""


@dataclass(frozen=True)
class Reader:
    """`read` takes a file's bytes."""

    read: Callable[[bytes, Reading], RawTable]
    suffixes: tuple[str, ...]


@dataclass(frozen=True)
class Loaded:
    table: Table
    notes: Sequence[str] = ()
    digest: str | None = None
    """The SHA-256 of the file, if one was asked for."""


def read_file(
    path: Path, reading: Reading, readers: Mapping[str, Reader], *, digest: bool = False
) -> Loaded:
    """`readers` are by file suffix."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        beside = [other.name for other in path.parent.glob("*") if other.suffix in readers]
        hint = suggest(path.name, sorted(beside), '"') or f"looked in {path.parent.resolve()}"
        raise Problem(f'there is no file "{path.name}"', hint) from None
    except OSError as error:
        raise Problem(f'cannot read "{path.name}": {error.strerror}') from error
    reader = readers.get(path.suffix.lower())
    if reader is None:
        raise Problem(
            f'no reader knows files like "{path.name}"', suggest(path.suffix, readers, '"')
        )
    try:
        raw = reader.read(content, reading)
        table = _typed(raw.frame, reading)
    except Problem as problem:
        raise Problem(f"{path.name}: {problem.message}", problem.hint, at=problem.at) from problem
    return Loaded(table, raw.notes, hashlib.sha256(content).hexdigest() if digest else None)


def read_rows(data: Any, reading: Reading) -> Table:
    """A table from a polars or pandas frame, a dict of columns or a list of dicts."""
    return _typed(_to_frame(data), reading)


def decode_text(content: bytes, reading: Reading) -> str:
    """The text of a file, for readers of text formats."""
    try:
        return codecs.decode(content, reading.encoding or "utf-8-sig")
    except (UnicodeError, LookupError):
        message = f"this is not {reading.encoding or 'UTF-8'} text"
        raise Problem(message, 'name its encoding, as in encoding = "cp1252"') from None


def _typed(frame: pl.DataFrame, reading: Reading) -> Table:
    frame = type_columns(frame, reading)
    counters = tuple(column.name for column in frame if _is_counter(column))
    return Table(frame, recipe=Recipe(reading, counters=counters))


def _is_counter(column: pl.Series) -> bool:
    if not column.dtype.is_integer() or len(column) < 2 or column.has_nulls():
        return False
    numbers = column.to_numpy()
    low = int(numbers.min())
    if int(numbers.max()) - low != len(numbers) - 1:
        return False
    return (low in (0, 1) or column.is_sorted()) and column.n_unique() == len(column)


def _to_frame(data: Any) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame):
        return data
    if type(data).__module__.partition(".")[0] == "pandas" and hasattr(data, "columns"):
        data = {
            name: cells.to_numpy(object, na_value=None) if cells.hasnans else cells.to_numpy()
            for name, cells in data.items()
        }
    elif isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        data = {name: [row.get(name) for row in data] for name in names}
    if not isinstance(data, Mapping):
        raise Problem(
            f"rows cannot be given as a Python {type(data).__name__}",
            "give a polars or pandas frame, a dict of columns or a list of dicts",
        )
    if any(isinstance(cells, str) or not hasattr(cells, "__len__") for cells in data.values()):
        raise Problem("each column of a dict must be a list", "give one row as a list of one dict")
    if len({len(cells) for cells in data.values()}) > 1:
        sizes = ", ".join(f'"{name}" has {len(cells)}' for name, cells in data.items())
        raise Problem(f"the columns differ in length: {sizes}")
    return pl.DataFrame([to_series(str(name), cells) for name, cells in data.items()])
