"""The one path from a file, or from Python data, to a typed table."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from mlflowlang.diagnostics import Problem, suggest
from mlflowlang.limits import reserve, size_text
from mlflowlang.tables.column_types import typed_table
from mlflowlang.tables.files import GROWTH, PACKED, DataFile, find_files, unpacked
from mlflowlang.tables.frames import categorical_columns, columns_of
from mlflowlang.tables.many_files import read_together, with_origin
from mlflowlang.tables.options import RawTable, Reader, Reading
from mlflowlang.tables.questions import asking_once
from mlflowlang.tables.table import Table

_NO_FRAME = pl.DataFrame()


@dataclass(frozen=True)
class Loaded:
    table: Table
    notes: Sequence[str] = ()
    digest: str | None = None
    """The SHA-256 of the file, if one was asked for."""


def read_file(path: Path, reading: Reading, readers: Mapping[str, Reader]) -> Loaded:
    """`readers` are by file suffix."""
    return read_files(find_files(Path(), [str(path)]), reading, readers)


def read_files(
    files: Sequence[DataFile],
    reading: Reading,
    readers: Mapping[str, Reader],
    file_column: str | None = None,
) -> Loaded:
    """The rows of all the files, typed together. `file_column` is to hold each row's file."""
    with ExitStack() as stack:
        opened = [_opened(file, readers, stack) for file in files]
        size = sum(path.stat().st_size for path, reader in opened if reader.reads_all)
        what = f'"{files[0].name}"' if len(files) == 1 else f"{len(files):,} files"
        reserve(GROWTH * size, f"reading {what} ({size_text(size)})")

        def read_one(at: int, reading: Reading) -> RawTable:
            (path, reader), file = opened[at], files[at]
            with _naming(file.name if files[1:] else None):
                options = _own_options(reader, reading.options, file.path)
                raw = reader.read(path, replace(reading, options=options))
                return with_origin(raw, file, file_column)

        def read(reading: Reading) -> RawTable:
            return read_together(files, read_one, reading) if files[1:] else read_one(0, reading)

        kept = _own_options(opened[0][1], reading.options, files[0].path)
        with _naming(None if files[1:] else files[0].name):
            return typed(read, replace(reading, options=kept))


def typed(read: Callable[[Reading], RawTable], reading: Reading) -> Loaded:
    """What `read` gives, with each column's type, or one problem that lists every question."""
    notes: list[str] = []

    def table(reading: Reading) -> Table:
        raw = read(reading)
        made = typed_table(columns_of(raw.frame), reading, raw)
        notes[:] = raw.notes
        return made

    return Loaded(asking_once(table, reading), notes)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _opened(file: DataFile, readers: Mapping[str, Reader], stack: ExitStack) -> tuple[Path, Reader]:
    """The file itself or the one inside it, and its reader."""
    path = file.path
    try:
        path.open("rb").close()
    except FileNotFoundError:
        known = {*readers, *PACKED}
        beside = [other.name for other in path.parent.glob("*") if other.suffix in known]
        hint = suggest(path.name, sorted(beside), '"') or f"looked in {path.parent.resolve()}"
        raise Problem(f'there is no file "{path.name}"', hint) from None
    except OSError as error:
        raise Problem(f'cannot read "{path.name}": {error.strerror}') from error
    if path.suffix.lower() in PACKED and path.suffix.lower() not in readers:
        with _naming(file.name):
            path = stack.enter_context(unpacked(path, readers))
    if (reader := readers.get(path.suffix.lower())) is None:
        hint = f"the known kinds are {', '.join(sorted(readers))}"
        raise Problem(f'no reader knows files like "{path.name}"', hint)
    if not path.stat().st_size:
        raise Problem(f"{file.name}: the file is empty")
    return path, reader


@contextmanager
def _naming(file: str | None) -> Iterator[None]:
    prefix = f"{file}: " if file else ""
    try:
        yield
    except UnicodeDecodeError as error:  # From a plugin's reader.
        raise Problem(f"{prefix}this is not text in {error.encoding}") from None
    except Problem as problem:
        for each in (problem, *getattr(problem, "others", ())):
            each.message = prefix + each.message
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
    raw = RawTable(_NO_FRAME, texts=sorted({*texts, *categorical_columns(data)}))
    return asking_once(lambda tried: typed_table(columns, tried, replace(raw, notes=[])), reading)
