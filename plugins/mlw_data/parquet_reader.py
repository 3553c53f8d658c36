"""Parquet."""

import io
from pathlib import Path
from typing import Any

import polars as pl

import mlflowlang as mlw

# Field numbers in Parquet's FileMetaData, RowGroup, ColumnChunk and ColumnMetaData.
_ROW_GROUPS, _COLUMNS, _METADATA, _VALUES, _UNPACKED_SIZE = 4, 1, 3, 5, 6
_BYTES_PER_VALUE = 16


def read_parquet(path: Path, reading: mlw.Reading) -> mlw.RawTable:
    content = path.read_bytes()
    try:
        mlw.reserve(_unpacked_size(content), "unpacking it")
        frame = pl.read_parquet(io.BytesIO(content))
    except mlw.Problem:
        raise
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        *(LookupError, TypeError, ValueError, OSError, RecursionError),
    ) as error:
        raise mlw.Problem("this is not a Parquet file, or it is damaged") from error
    while records := [name for name, dtype in frame.schema.items() if dtype == pl.Struct]:
        frame = frame.unnest(records, separator=".")
    # pandas stores an unnamed index under this name.
    return mlw.RawTable(frame.drop("__index_level_0__", strict=False))


def _unpacked_size(content: bytes) -> float:
    """From the footer. polars does not tell these sizes without reading the data."""
    length = int.from_bytes(content[-8:-4], "little")
    footer = _struct(io.BytesIO(content[-8 - length : -8]))
    chunks = [column[_METADATA] for group in footer[_ROW_GROUPS] for column in group[_COLUMNS]]
    return float(sum(_BYTES_PER_VALUE * chunk[_VALUES] + chunk[_UNPACKED_SIZE] for chunk in chunks))


def _struct(stream: io.BytesIO) -> dict[int, Any]:
    """A record in Thrift's compact protocol, by field number."""
    fields, number = {}, 0
    while tag := stream.read(1)[0]:
        step, kind = divmod(tag, 16)
        number = number + step if step else _varint(stream) >> 1
        fields[number] = kind == 1 if kind <= 2 else _value(stream, kind)
    return fields


def _value(stream: io.BytesIO, kind: int) -> Any:
    match kind:
        case 1 | 2 | 3:  # A byte.
            return stream.read(1)[0]
        case 4 | 5 | 6:  # An integer. The lowest bit is its sign, and sizes have none.
            return _varint(stream) >> 1
        case 7:
            return stream.read(8)[7]
        case 8:
            return stream.read(_varint(stream))
        case 9 | 10:
            count, inner = divmod(stream.read(1)[0], 16)
            return [_value(stream, inner) for _ in range(_varint(stream) if count == 15 else count)]
        case 12:
            return _struct(stream)
    raise ValueError(kind)


def _varint(stream: io.BytesIO) -> int:
    number = 0
    for shift in range(0, 63, 7):
        byte = stream.read(1)[0]
        number |= (byte & 127) << shift
        if byte < 128:
            return number
    return number | (stream.read(1)[0] & 1)
