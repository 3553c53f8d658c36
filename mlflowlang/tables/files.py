"""Finds the files that a dataset's `path` names, and unpacks those that are compressed."""

import glob
import gzip
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from os.path import commonpath
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

from mlflowlang.diagnostics import Problem, counted
from mlflowlang.limits import reserve

PACKED = (".gz", ".zst", ".zip")
GROWTH = 3
"""The least memory that reading takes, over the file's size. Readers reserve any more."""
_PARQUET = (".parquet", ".pq")
_CHUNK = 1 << 22
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class DataFile(NamedTuple):
    path: Path
    name: str
    """For messages and `file_column`: its path from the folder that holds all the files."""
    partition: tuple[tuple[str, str | None], ...] = ()
    """The columns that its folders name, as `year=2024` does."""


def find_files(base: Path, written: Sequence[str]) -> list[DataFile]:
    """In sorted order, and each once. A plain path need not exist."""
    found: dict[Path, tuple[tuple[str, str | None], ...]] = {}
    for text in written:
        path = base / text
        if path.is_dir():
            found |= {file: _partition(file.relative_to(path)) for file in _parquet_files(path)}
        elif glob.escape(text) != text and not path.exists():
            matches = [base / name for name in glob.glob(text, root_dir=base, recursive=True)]
            # A spreadsheet keeps a lock file, such as ~$sales.xlsx, beside an open workbook.
            matches = [file for file in matches if file.is_file() and file.name[:2] != "~$"]
            if not matches:
                raise Problem(f'no file matches "{text}"', f"looked in {base.resolve()}")
            found |= dict.fromkeys(matches, ())
        else:
            found[path] = ()
    paths = sorted({path.resolve(): path for path in found}.values())
    top = commonpath([path.absolute().parent for path in paths])
    return [DataFile(p, p.absolute().relative_to(top).as_posix(), found[p]) for p in paths]


def _parquet_files(folder: Path) -> list[Path]:
    """Writers keep their own records, and unfinished work, under names that start with _ or ."""
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in _PARQUET
        and file.is_file()
        and not any(part[0] in "_." and "=" not in part for part in file.relative_to(folder).parts)
    ]
    if not files:
        hint = f'name its files with a pattern, such as "{folder.name}/*.csv"'
        raise Problem(f'"{folder.name}" is a folder, and holds no Parquet files', hint)
    return files


def _partition(relative: Path) -> tuple[tuple[str, str | None], ...]:
    pairs = [part.split("=", 1) for part in relative.parent.parts if "=" in part]
    return tuple((unquote(k), None if value == _NO_VALUE else unquote(value)) for k, value in pairs)


@contextmanager
def unpacked(path: Path, suffixes: Collection[str]) -> Iterator[Path]:
    """The file inside, in a temporary folder. `suffixes` are those that a table may have."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            with ExitStack() as stack:
                name, stream = _opened(path, suffixes, stack)
                with (inner := Path(folder, name)).open("wb") as file:
                    while chunk := stream.read(_CHUNK):
                        reserve(GROWTH * (file.tell() + len(chunk)), "its first part alone")
                        file.write(chunk)
        except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, _zstd().ZstdError, EOFError):
            raise Problem(f"this is not a {path.suffix} file, or it is damaged") from None
        except (OSError, RuntimeError) as error:
            reason = getattr(error, "strerror", "it needs a password, or an unusual method")
            raise Problem(f"it cannot be unpacked: {reason}") from None
        yield inner


def _opened(path: Path, suffixes: Collection[str], stack: ExitStack) -> tuple[str, IO[bytes]]:
    if path.suffix.lower() != ".zip":
        module = gzip if path.suffix.lower() == ".gz" else _zstd()
        return path.stem, stack.enter_context(module.open(path))
    archive = stack.enter_context(zipfile.ZipFile(path))
    files = {
        part: name
        for part in archive.infolist()
        if not part.is_dir() and not (name := Path(part.filename).name).startswith(".")
    }
    tables = [part for part, name in files.items() if Path(name).suffix.lower() in suffixes]
    tables = [part for part in tables if not files[part].lower().startswith("readme")]
    if len(tables) != 1:
        listed = ", ".join(f'"{files[part]}"' for part in (tables or list(files))[:5])
        message = f"it holds {counted(len(tables), 'table')}, not one, among: {listed}"
        raise Problem(message, "unpack it, and name the files")
    reserve(GROWTH * tables[0].file_size, "unpacking it")
    return files[tables[0]], stack.enter_context(archive.open(tables[0]))


def _zstd() -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd
