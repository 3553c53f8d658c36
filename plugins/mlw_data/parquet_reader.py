"""Parquet."""

import base64
import io
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import mlflowlang as mlw

# Field numbers in Parquet's FileMetaData, RowGroup, ColumnChunk and ColumnMetaData.
_ROW_GROUPS, _COLUMNS, _METADATA, _VALUES, _UNPACKED_SIZE = 4, 1, 3, 5, 6
_BYTES_PER_VALUE = 16
_PERIODS = {"Y-DEC": "Y", "Q-DEC": "3M", "M": "M", "D": "D", "h": "h", "min": "m", "s": "s"}
"""NumPy's units for the periods of pandas, which both count from 1970."""


def read_parquet(path: Path, reading: mlw.Reading) -> mlw.RawTable:
    content = path.read_bytes()
    try:
        mlw.reserve(_unpacked_size(content), "unpacking it")
        metadata = pl.read_parquet_metadata(content)
        frame = _frame(content, metadata.get("ARROW:schema", "").encode())
        frame, categories = _as_in_pandas(frame, json.loads(metadata.get("pandas", "{}")))
    except mlw.Problem:
        raise
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        *(LookupError, TypeError, ValueError, OSError, RecursionError),
    ) as error:
        raise mlw.Problem("this is not a Parquet file, or it is damaged") from error
    while records := [name for name, dtype in frame.schema.items() if dtype == pl.Struct]:
        frame = frame.unnest(pl.selectors.by_name(records), separator=".")
    texts = [c.name for c in frame if c.dtype in (pl.String, pl.Categorical, pl.Enum)]
    return mlw.RawTable(frame, texts=texts + categories)


def _frame(content: bytes, arrow_schema: bytes) -> pl.DataFrame:
    # Moments are stored in UTC whatever their zone, and polars fails on one such as +05:30.
    zoned = base64.b64decode(arrow_schema)
    if (plain := re.sub(rb"(?<=\x06\0\0\0)[-+]\d\d:\d\d", b"+00:00", zoned)) != zoned:
        content = content.replace(arrow_schema, base64.b64encode(plain))
    # In nanoseconds, as polars would read INT96, a date such as 9999-12-31 does not fit.
    schema = {
        name: pl.Datetime("us") if dtype == pl.Datetime("ns") else dtype
        for name, dtype in pl.read_parquet_schema(content).items()
    }
    casts = pl.ScanCastOptions(datetime_cast="nanosecond-downcast")
    return pl.scan_parquet(content, schema=schema, cast_options=casts).collect()


def _as_in_pandas(frame: pl.DataFrame, saved: dict[str, Any]) -> tuple[pl.DataFrame, list[str]]:
    """With the index and the periods that pandas describes, and its categorical columns."""
    columns = {c.name: c.ext.storage() if c.dtype.is_extension() else c for c in frame}
    for index in saved.get("index_columns", ()):
        if isinstance(index, dict) and index["name"] and index["name"] not in columns:
            numbers = range(index["start"], index["stop"], index["step"])
            if len(numbers) == len(frame):
                columns = {str(index["name"]): pl.Series(numbers), **columns}
        elif str(index).startswith("__index_level_") and index in columns:
            labels = columns.pop(index)
            if not labels.dtype.is_integer():  # Unnamed numbers only count the rows.
                columns = {"index" if "index" not in columns else index: labels, **columns}
    described = {c.get("field_name"): c for c in saved.get("columns", ())}
    for name in described.keys() & columns.keys():
        if period := re.fullmatch(r"period\[(.+)\]", described[name]["numpy_type"]):
            if period[1] not in _PERIODS:
                raise mlw.Problem(f'column "{name}" holds periods of {period[1]}', "save dates")
            counts = columns[name].fill_null(np.iinfo(np.int64).min).to_numpy()
            columns[name] = pl.Series(counts.view(f"M8[{_PERIODS[period[1]]}]").astype("M8[us]"))
    categories = [name for name, c in described.items() if c["pandas_type"] == "categorical"]
    return pl.DataFrame(columns), categories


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
