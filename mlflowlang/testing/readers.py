"""The rules that a file reader must keep."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from mlflowlang.diagnostics import Problem
from mlflowlang.tables.options import Reading
from mlflowlang.tables.reading import read_file
from mlflowlang.testing.rules import Audit, registry_of, require

_Read = Callable[[bytes], pl.DataFrame]


def check_reader(
    path: str | Path, *, plugins: Sequence[Any] = (), options: Mapping[str, Any] | None = None
) -> None:
    """Check the reader of a good sample file, on copies that are whole and damaged."""
    readers, sample = registry_of(plugins).readers(), Path(path)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, f"δείγμα [1]{sample.suffix}")

        def read(content: bytes) -> pl.DataFrame:
            copy.write_bytes(content)
            frame = read_file(copy, Reading(options=options or {}), readers).table.frame
            require(copy.read_bytes() == content, "it changed the file")
            return frame

        audit = Audit(sample.suffix)
        rules = (_the_same_file_gives_the_same_table, _damage_raises_only_a_problem)
        audit.apply(rules, sample.name, read, sample.read_bytes())
    audit.close()


def _the_same_file_gives_the_same_table(read: _Read, content: bytes) -> None:
    first = read(content)
    require(first.width and first.height, "the sample has no rows")
    require(first.equals(read(content)), "two readings differ")


def _damage_raises_only_a_problem(read: _Read, content: bytes) -> None:
    half = len(content) // 2
    for damaged in (content[:half], content[half:], content[:1], bytes(range(256)), b"\n"):
        with suppress(Problem):
            read(damaged)
