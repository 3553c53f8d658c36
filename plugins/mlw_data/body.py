"""The rows under a header: names their columns, and finds those that are not data."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlw_data.header import excerpt, is_figure

_TOTAL = re.compile(
    r"((grand |sub-? ?)?totals?|totale|totaal|sum|summe|gesamt|average|mean"
    r"|(γενικ[οό] )?σ[υύ]νολ[οα])"
    r"\s?(\(.*\))?:?",
    re.I,
)
_SUBTOTAL = r"(?i)^\s*sub-? ?total\b"
_LAST_ROWS = 3
_LISTED_ROWS = 5


def named(raw: mlw.RawTable, header: Sequence[str], reading: mlw.Reading) -> mlw.RawTable:
    """`raw` has one column for each cell of the header, and the numbers of its rows."""
    names = [" ".join(unicodedata.normalize("NFC", name).split()) for name in header]
    empty = _empty_rows(raw.frame)
    if empty.any():
        notes_below = _footnotes(raw.frame, empty)[~empty]
        if inside := np.count_nonzero(np.trim_zeros(~empty, "b") == 0):
            raw.notes.append(f"skipped {mlw.counted(int(inside), 'empty row')}")
        _keep(raw, ~empty)
        _settle(raw, notes_below, "is a note below the table", reading)
    _settle(raw, _repeats_header(raw.frame, header), "repeats the header", reading)
    _settle(raw, _totals(raw.frame), "looks like a row of totals", reading)
    columns: dict[str, pl.Series] = {}
    for number, (name, column) in enumerate(zip(names, raw.frame, strict=True), 1):
        if name in columns:
            raise mlw.Problem(
                f'the header has "{name}" twice, in columns {names.index(name) + 1} and {number}',
                "rename one or, if this row is not the header, name the right one with header_row",
            )
        if name or not _blank(column).all():
            columns[name or f"column_{number}"] = column
    raw.frame = pl.DataFrame(columns)
    return raw


def odd_rows(numbers: Sequence[int], fault: str, reading: mlw.Reading, cells: str) -> list[str]:
    """Ask what to do with rows that may not be data or, if that is settled, give a note."""
    if reading.odd_rows is None:
        more = f", and {len(numbers) - 1:,} more like it" if len(numbers) > 1 else ""
        raise mlw.Problem(
            f"row {numbers[0]} {fault}: {cells}{more}",
            'leave such rows out with odd_rows = "skip", or read them with odd_rows = "keep"',
        )
    listed = ", ".join(map(str, numbers[:_LISTED_ROWS]))
    if len(numbers) > _LISTED_ROWS:
        listed += f" and {len(numbers) - _LISTED_ROWS:,} more"
    done = "skipped" if reading.odd_rows == "skip" else "kept"
    if len(numbers) == 1:
        return [f"{done} row {listed}, which {fault}"]
    return [f"{done} rows {listed}; the first {fault}"]


def _settle(raw: mlw.RawTable, odd: mlw.Array, fault: str, reading: mlw.Reading) -> None:
    if odd.any():
        positions = np.flatnonzero(odd).tolist()
        cells = excerpt(_cells(raw.frame, positions[0]))
        raw.notes += odd_rows(list(map(raw.row_number, positions)), fault, reading, cells)
        if reading.odd_rows == "skip":
            _keep(raw, ~odd)


def _keep(raw: mlw.RawTable, kept: mlw.Array) -> None:
    if not kept.all():
        assert raw.row_numbers is not None
        count = int(kept.sum())
        raw.frame = raw.frame.head(count) if kept[:count].all() else raw.frame.filter(kept)
        raw.row_numbers = raw.row_numbers[kept]


def _cells(frame: pl.DataFrame, position: int) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in frame.row(position)]


def _blank(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_null()
    return (column.str.strip_chars() == "").fill_null(True)


def _empty_rows(frame: pl.DataFrame) -> mlw.Array:
    if any(column.dtype != pl.String and not column.has_nulls() for column in frame):
        return np.zeros(len(frame), bool)
    empty = np.ones(len(frame), bool)
    for column in sorted(frame, key=lambda column: column.dtype == pl.String):
        if not empty.any():
            break
        empty &= _blank(column).to_numpy()
    return empty


def _footnotes(frame: pl.DataFrame, empty: mlw.Array) -> mlw.Array:
    """The last rows, if they have only a first cell and an empty row sets them apart."""
    notes = np.zeros(len(frame), bool)
    if frame.width > 1:
        for position in np.flatnonzero(~empty)[: -_LAST_ROWS - 1 : -1].tolist():
            if any(_cells(frame, position)[1:]):
                break
            if position and empty[position - 1]:
                notes[position:] = True
    return notes


def _repeats_header(frame: pl.DataFrame, header: Sequence[str]) -> mlw.Array:
    pairs = [(column, name.strip()) for column, name in zip(frame, header, strict=True) if name]
    repeats = np.full(len(frame), len(pairs) > 1 and all(c.dtype == pl.String for c, _ in pairs))
    for column, name in pairs:
        if not repeats.any():
            break
        # Files that were joined end to end keep their byte-order marks.
        repeats &= (column.str.strip_chars(" \t\ufeff") == name).fill_null(False).to_numpy()
    return repeats


def _totals(frame: pl.DataFrame) -> mlw.Array:
    totals = np.zeros(len(frame), bool)
    if len(frame) < 3 or frame.width < 2:
        return totals
    if (first := frame.to_series()).dtype == pl.String:
        totals |= first.str.contains(_SUBTOTAL).fill_null(False).to_numpy()
    for position in range(len(frame) - 1, max(1, len(frame) - 1 - _LAST_ROWS), -1):
        if not _is_total(frame.head(position), _cells(frame, position)):
            break
        totals[position] = True
    return totals


def _is_total(above: pl.DataFrame, cells: list[str]) -> bool:
    figures = [at for at, cell in enumerate(cells) if is_figure(cell)]
    words = [at for at, cell in enumerate(cells) if cell and at not in figures]
    if not figures:
        return False
    if words:
        label = cells[words[0]]
        is_category = (above.to_series(words[0]).cast(pl.String) == label).any()
        return bool(_TOTAL.fullmatch(label)) and not is_category
    return not cells[0] and all(_adds_up(above.to_series(at), cells[at]) for at in figures)


def _adds_up(column: pl.Series, total: str) -> bool:
    cells = pl.concat([column.cast(pl.String), pl.Series([total])]).str.strip_chars()
    numbers = cells.str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0).to_numpy()
    return bool(np.count_nonzero(numbers) > 2 and np.isclose(numbers[:-1].sum(), numbers[-1]))
