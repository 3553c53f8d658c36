"""JSON Lines, and a JSON list of records."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlw_data.cells import column_of, is_quoted_text

_BETWEEN_RECORDS = re.compile(r"[\s,\ufeff\x1e]*")
_DATE = re.compile(r"(\w+, )?(\d+[-/.]\d\d?[-/.]|\w+[- ]\w+[-, ]+)\d.*|\??")
"""JSON has no dates but in text, so text of this shape is typed as a file's is."""
_DEEPEST = 20
_GROWTH = 12
"""Python's objects take about this many times the room of their JSON."""


def read_json(path: Path, reading: mlw.Reading) -> mlw.RawTable:
    mlw.reserve(_GROWTH * path.stat().st_size, "its records")
    text, notes = mlw.data.decode_text(path.read_bytes(), reading)
    numbered = list(_records(text))
    if path.suffix.lower() == ".json" and len(numbered) == 1 and (key := _wrapper(numbered[0][1])):
        notes = [*notes, f'the rows are the list "{key}"']
        numbered = list(enumerate(map(_flat, numbered[0][1][key]), 1))
    if not numbered:
        raise mlw.Problem("the file is empty")
    records = [record for _, record in numbered]
    names = list(dict.fromkeys(name for record in records for name in record))
    mlw.reserve(24.0 * len(names) * len(records), f"{len(records):,} rows of {len(names):,} keys")
    spellings: dict[str, str] = {}
    for name in names:
        other = spellings.setdefault(name.strip().casefold(), name)
        if other != name and not any(name in record and other in record for record in records):
            number = next(number for number, record in numbered if name in record)
            raise mlw.Problem(
                f'row {number} spells the key "{other}" as "{name}"', "use one spelling"
            )
    cells = {name: [record.get(name) for record in records] for name in names}
    frame = pl.DataFrame([column_of(name, cells[name], reading) for name in names])
    texts = [name for name in names if is_quoted_text(cells[name], _DATE)]
    return mlw.RawTable(frame, notes, texts=texts, row_numbers=np.array([n for n, _ in numbered]))


def _wrapper(record: dict[str, Any]) -> str | None:
    """The key of its one list of records, as in {"count": 2, "results": [...]}."""
    lists = {key: value for key, value in record.items() if isinstance(value, list) and value}
    keys = [key for key, items in lists.items() if all(isinstance(item, dict) for item in items)]
    return keys[0] if len(keys) == 1 else None


def _records(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each record, with its line or, in a list, its place."""
    decoder = json.JSONDecoder(object_pairs_hook=_record)
    line, start, end = 1, 0, 0
    while (gap := _BETWEEN_RECORDS.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            value, end = decoder.raw_decode(text, start)
            if line == 1 and isinstance(value, list):
                yield from enumerate(map(_flat, value), 1)
            else:
                yield line, _flat(value)
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, character {error.colno}"
            raise mlw.Problem(f"{place} is not valid JSON: {error.msg.lower()}") from None
        except (RecursionError, ValueError, mlw.Problem) as error:
            fault = error.message if isinstance(error, mlw.Problem) else "is too deep or too long"
            raise mlw.Problem(f"line {line} {fault}") from None


def _record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise mlw.Problem(f'has the key "{key}" twice')
    return record


def _flat(record: Any) -> dict[str, Any]:
    """The fields of an inner record become columns with names such as "address.city"."""
    if not isinstance(record, dict):
        raise mlw.Problem('is not a record, such as {"name": "value"}')
    if {dict, list}.isdisjoint(map(type, record.values())):
        return record
    _check_depth(record, _DEEPEST)
    pairs: list[tuple[str, Any]] = []
    for key, value in record.items():
        if isinstance(value, dict):
            pairs += [(f"{key}.{inner}", field) for inner, field in _flat(value).items()]
        else:
            pairs.append((key, value))
    return _record(pairs)


def _check_depth(value: Any, room: int) -> None:
    if isinstance(value, dict | list):
        if not room:
            raise mlw.Problem(f"is nested more than {_DEEPEST} deep")
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, room - 1)
