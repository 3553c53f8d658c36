"""Lineage that follows a table out of its run, so that no model derives its columns again."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from mlflowlang.sdk.deriving import with_histories
from mlflowlang.tables.reading import file_digest
from mlflowlang.tables.table import Table

RECORD = ".mlw-lineage.json"
"""In an output folder: for each CSV file with derived columns, its hash and their histories."""
_VERSION = 1
_ATTRIBUTE = "_mlw_table"


def marked_frame(table: Table) -> pl.DataFrame:
    """A copy for Python code, which a model recognises for as long as its columns are unchanged."""
    frame = table.frame.clone()
    if table.recipe.versions:
        setattr(frame, _ATTRIBUTE, Table(table.frame, recipe=table.recipe))
    return frame


def with_frame_lineage(table: Table, data: Any) -> Table:
    """`table` is what was read from `data`."""
    own = vars(data).get(_ATTRIBUTE) if isinstance(data, pl.DataFrame) else None
    if own is None:
        return table
    kept = [n for n in own.columns if n in data and data[n].equals(own.series(n))]
    return with_histories(table, own.recipe.histories(kept))


def write_record(folder: Path, tables: Mapping[str, Table]) -> list[str]:
    """`tables` are by the names of their files in the folder. Lists what it wrote."""
    files = {
        name: {"sha256": file_digest(folder / name), "columns": histories}
        for name, table in tables.items()
        if (histories := table.recipe.histories(table.columns))
    }
    if files:
        (folder / RECORD).write_text(json.dumps({"version": _VERSION, "files": files}), "utf-8")
    return [RECORD] if files else []


def with_file_lineage(table: Table, path: Path) -> Table:
    """`table` was read from `path`. Without a sound record, a model judges by its values."""
    try:
        record = json.loads(path.with_name(RECORD).read_bytes())
        entry = record["files"][path.name]
        if record["version"] == _VERSION and entry["sha256"] == file_digest(path):
            return with_histories(table, entry["columns"])
    except (OSError, ValueError, LookupError, TypeError):
        pass
    return table
