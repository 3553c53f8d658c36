"""Makes one raw table of several files, so that its columns are typed together."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from mlflowlang.diagnostics import Problem, counted
from mlflowlang.limits import reserve
from mlflowlang.tables.columns import kind_of, match_name, whole_if_all
from mlflowlang.tables.files import DataFile
from mlflowlang.tables.options import ColumnType, RawTable, Reading
from mlflowlang.tables.stacking import end_to_end, matched_names

_MOST_NOTES = 10


def with_origin(raw: RawTable, file: DataFile, file_column: str | None) -> RawTable:
    """With the columns that the file's folders name, and one for its own name."""
    names = raw.frame.columns
    added = {name: value for name, value in file.partition if match_name(name, names) is None}
    if file_column is not None:
        if match_name(file_column, [*names, *added]) is not None:
            raise Problem(f'there is already a column "{file_column}"', at="file_column")
        added[file_column], raw.types = file.name, {**raw.types, file_column: "text"}
    cells = [pl.Series(name, [value], pl.String) for name, value in added.items()]
    raw.frame = raw.frame.hstack([cell.new_from_index(0, len(raw.frame)) for cell in cells])
    return raw


def read_together(
    files: Sequence[DataFile], read: Callable[[int, Reading], RawTable], reading: Reading
) -> RawTable:
    """`read` reads the file at a position. Columns are matched by name."""
    raws, size = list[RawTable](), 0.0
    for at in range(len(files)):
        raws.append(read(at, reading))
        size += raws[-1].frame.estimated_size()
        reserve(2 * size, f"the first {counted(at + 1, 'file')}")
    labels = [f'"{file.name}"' for file in files]
    names = matched_names([(label, r.frame.columns) for label, r in zip(labels, raws, strict=True)])

    def parts(name: str) -> list[pl.Series]:
        return [raw.frame[own].alias("") for raw, own in zip(raws, names[name], strict=True)]

    mixed = [
        name for name in names if len({kind_of(p.dtype) for p in parts(name) if p.count()}) > 1
    ]
    # A reader may have parsed 1.50 as a number, which beside other files' words must stay 1.50.
    texts: dict[str, ColumnType] = dict.fromkeys(mixed, "text")
    for at, raw in enumerate(raws):
        if any(raw.frame.schema[names[name][at]].is_numeric() for name in mixed):
            raws[at] = read(at, replace(reading, types={**reading.types, **texts}))
    columns = []
    for name in names:
        cells = [_as_text(part, reading) for part in parts(name)] if name in mixed else parts(name)
        columns.append(end_to_end(name, list(zip(labels, cells, strict=True))))
    starts = np.cumsum([0, *[len(raw.frame) for raw in raws[:-1]]]).tolist()
    notes = [f"{f.name}: {note}" for f, raw in zip(files, raws, strict=True) for note in raw.notes]
    notes[_MOST_NOTES:] = [f"{len(notes) - _MOST_NOTES:,} more notes"] * (len(notes) > _MOST_NOTES)
    numbers = [
        np.arange(1, len(r.frame) + 1) if r.row_numbers is None else r.row_numbers for r in raws
    ]
    return RawTable(
        pl.DataFrame(columns),
        [f"read {len(files):,} files, from {labels[0]} to {labels[-1]}", *notes],
        {name: kind for name, kind in raws[0].types.items() if name not in mixed},
        [n for n in names if any(o in r.texts for r, o in zip(raws, names[n], strict=True))],
        np.concatenate(numbers),
        min((raw.english_marks for raw in raws), key=len),
        any(raw.has_decimal_point for raw in raws),
        [(start, file.name) for start, file in zip(starts, files, strict=True)],
    )


def _as_text(column: pl.Series, reading: Reading) -> pl.Series:
    if column.dtype.is_nested():
        return column
    text = whole_if_all(column).cast(pl.String)
    has_commas = reading.decimal == "," and column.dtype.is_float()
    return text.str.replace(".", ",", literal=True) if has_commas else text
