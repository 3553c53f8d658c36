"""The one path from a file, or from Python data, to a typed table."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from mlflowlang.diagnostics import Problem, suggest
from mlflowlang.limits import reserve, size_text
from mlflowlang.tables.column_types import typed_table
from mlflowlang.tables.frames import categorical_columns, columns_of
from mlflowlang.tables.options import RawTable, Reader, Reading
from mlflowlang.tables.questions import asking_once
from mlflowlang.tables.table import Table

_GROWTH = 3
"""The least memory that reading takes, over the file's size. Readers reserve any more."""
_NO_FRAME = pl.DataFrame()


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
        size = path.stat().st_size
        reader = readers.get(path.suffix.lower())
        if path.is_dir():
            raise Problem(f'"{path.name}" is a folder, not a file')
        if reader is None:
            hint = f"the known kinds are {', '.join(sorted(readers))}"
            raise Problem(f'no reader knows files like "{path.name}"', hint)
        reserve(_GROWTH * size, f'reading "{path.name}" ({size_text(size)})')
        with path.open("rb") as file:
            fingerprint = hashlib.file_digest(file, "sha256").hexdigest() if digest else None
    except FileNotFoundError:
        beside = [other.name for other in path.parent.glob("*") if other.suffix in readers]
        hint = suggest(path.name, sorted(beside), '"') or f"looked in {path.parent.resolve()}"
        raise Problem(f'there is no file "{path.name}"', hint) from None
    except OSError as error:
        raise Problem(f'cannot read "{path.name}": {error.strerror}') from error
    if not size:
        raise Problem(f"{path.name}: the file is empty")
    notes: list[str] = []
    reading = replace(reading, options=_own_options(reader, reading.options, path))

    def read(reading: Reading) -> Table:
        raw = reader.read(path, reading)
        table = typed_table(columns_of(raw.frame), reading, raw)
        notes[:] = raw.notes
        return table

    try:
        return Loaded(asking_once(read, reading), notes, fingerprint)
    except UnicodeDecodeError as error:  # From a plugin's reader.
        raise Problem(f"{path.name}: this is not text in {error.encoding}") from None
    except Problem as problem:
        problem.message = f"{path.name}: {problem.message}"
        raise


def _own_options(reader: Reader, given: Mapping[str, Any], path: Path) -> dict[str, Any]:
    known = reader.options.model_fields if reader.options else {}
    for name in given.keys() - known.keys():
        message = f'the reader of "{path.name}" has no option `{name}`'
        raise Problem(message, suggest(name, known), at=("options", name), on_key=True)
    try:
        return dict(reader.options(**given)) if reader.options else {}
    except ValidationError as error:
        name, fault = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"].lower()
        raise Problem(f"`{name}` is wrong: {fault}", at=("options", name)) from None


def read_rows(data: Any, reading: Reading, texts: Collection[str] = ()) -> Table:
    """A table from a frame, a dict of columns or a list of dicts. `texts` names declared text."""
    columns = columns_of(data)
    raw = RawTable(_NO_FRAME, texts={*texts, *categorical_columns(data)})
    return asking_once(lambda tried: typed_table(columns, tried, replace(raw, notes=[])), reading)
