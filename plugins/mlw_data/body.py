"""The rows under a header: names their columns, and finds those that are not data."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlw_data.header import FIRST_ROWS, GAPS, excerpt, is_figure

_TOTAL = re.compile(
    r"((grand |sub-? ?)?totals?|totale|totaal|sum|summe|gesamt|average|mean"
    r"|(γενικ[οό] )?σ[υύ]νολ[οα])"
    r"\s?(\(.*\))?:?",
    re.I,
)
_SUBTOTAL = r"(?i)^\s*sub-? ?total\b"
_NOTE = re.compile(r"(?i)^[*#†(\[]|[:=]|(\S+\s+){3}|^(legend|key|note|source|code)s?\b")
_LAST_ROWS = 3
_LISTED_ROWS = 5


def named(
    raw: mlw.RawTable, header: Sequence[str], reading: mlw.Reading, uneven: Mapping[int, list[str]]
) -> mlw.RawTable:
    """`raw` has a column for each cell of the header. `uneven` has other rows' cells, by number."""
    asked: list[mlw.data.Question] = []
    if reading.skip_rows:
        raw.notes.append(
            f"skipped {mlw.text.counted(reading.skip_rows, 'row')}, as `skip_rows` says"
        )
        _keep(raw, np.arange(len(raw.frame)) >= reading.skip_rows)
    long = [number for number, cells in uneven.items() if any(map(str.strip, cells[len(header) :]))]
    if (empty := _empty_rows(raw.frame) & ~_among(raw, long)).any():
        start, is_clear = _legend(raw.frame, empty)
        is_last = np.logical_and.accumulate(empty[::-1])[::-1]
        if reading.expected:  # A model's answers must line up with the rows, blank lines aside.
            empty &= _among(raw, uneven) if len(header) > 1 else is_last
        if inside := np.count_nonzero((empty & ~is_last)[:start]):
            raw.notes.append(f"skipped {mlw.text.counted(int(inside), 'empty row')}")
        _keep(raw, ~empty)
        legend, choice = np.flatnonzero(~empty) >= start, "skip" if is_clear else None
        asked += _settle(raw, legend, "is a note below the table", reading.odd_rows or choice)
    if (odd := _among(raw, long)).any():
        number = raw.row_number(int(odd.argmax()))
        fault = f"has {len(uneven[number])} cells where the header has {len(header)}"
        if odd.all() or reading.odd_rows == "keep":
            bare = {"header_row": 0, "skip_rows": number - 1}
            advice = "or name every column, and put quotes around cells that hold the separator"
            message = f"row {number} {fault}: {excerpt(uneven[number])}"
            raise mlw.data.Question(
                message, bare if odd.all() else {"odd_rows": "skip"}, advice=advice
            )
        asked += _settle(raw, odd, fault, reading.odd_rows, ["skip"])
    width = max((at for at, name in enumerate(header, 1) if name.strip()), default=len(header))
    if (odd := _among(raw, [number for number in uneven if len(uneven[number]) < width])).any():
        cells = mlw.text.counted(len(uneven[raw.row_number(int(odd.argmax()))]), "cell")
        asked += _settle(raw, odd, f"has {cells} where the header has {width}", reading.odd_rows)
    asked += _settle(
        raw, _repeats_header(raw.frame, header), "repeats the header", reading.odd_rows
    )
    asked += _settle(raw, _totals(raw.frame), "looks like a row of totals", reading.odd_rows)
    if asked:
        asked[0].others = asked[1:]
        raise asked[0]
    columns = list(zip(column_names(header), map(_tidy, header), raw.frame, strict=True))
    repeats = [(old, new) for new, old, _ in columns if old and new != old]
    raw.notes += [f'another column "{old}" is called "{new}"' for old, new in repeats]
    raw.frame = pl.DataFrame({new: c for new, old, c in columns if old or not _blank(c).all()})
    return raw


def column_names(header: Sequence[str]) -> list[str]:
    """An unnamed column is numbered by its position, and a repeated name from 2."""
    given, names = set(map(_tidy, header)), dict[str, None]()
    repeats: Counter[str] = Counter()
    for position, cell in enumerate(header, 1):
        name = stem = _tidy(cell) or f"column_{position}"
        while name in names or (name in given and name != _tidy(cell)):
            repeats[stem] += 1
            name = f"{stem}_{repeats[stem] + 1}"
        names[name] = None
    return list(names)


def _tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def _among(raw: mlw.RawTable, numbers: Collection[int]) -> mlw.Array:
    return np.isin(np.asarray(raw.row_numbers), list(numbers))


def _settle(
    raw: mlw.RawTable, odd: mlw.Array, fault: str, choice: str | None, choices: Sequence[str] = ()
) -> list[mlw.data.Question]:
    """Skip or keep rows that may not be data, and say so. With no `choice`, give the question."""
    if not odd.any():
        return []
    first, *others = map(raw.row_number, np.flatnonzero(odd).tolist())
    listed = ", ".join(map(str, others[:_LISTED_ROWS])) + ", ..." * (len(others) > _LISTED_ROWS)
    fault += f": {excerpt(_cells(raw.frame, int(odd.argmax())))}"
    fault += f", and {len(others):,} more like it ({listed})" if others else ""
    if odd.mean() > 0.5 and not choices:  # Most of a table is more likely data.
        choices = ["keep"] if odd.all() else ["keep", "skip"]
    choices = choices or ["skip", "keep"]
    if (choice or choices[0]) == "skip":
        _keep(raw, ~odd)
    if choice is None:
        return [
            mlw.data.Question(f"row {first} {fault}", *({"odd_rows": each} for each in choices))
        ]
    raw.notes.append(f"{'skipped' if choice == 'skip' else 'kept'} row {first}, which {fault}")
    return []


def _keep(raw: mlw.RawTable, kept: mlw.Array) -> None:
    raw.frame, raw.row_numbers = raw.frame.filter(kept), np.asarray(raw.row_numbers)[kept]


def _cells(frame: pl.DataFrame, position: int) -> list[str]:
    cells = ("" if cell is None else str(cell).strip() for cell in frame.row(position))
    return ["" if cell.lower() in GAPS else cell for cell in cells]


def _blank(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_null()
    return (column.str.strip_chars() == "").fill_null(True)


def _empty_rows(frame: pl.DataFrame) -> mlw.Array:
    numbers_first = sorted(frame, key=lambda column: column.dtype == pl.String)
    return _in_all(map(_blank, numbers_first), len(frame))


def _in_all(tests: Iterable[pl.Series], rows: int) -> mlw.Array:
    """The rows that pass every test. The later tests are not made if no row is left."""
    passed = np.ones(rows, bool)
    for test in tests:
        passed &= test.fill_null(False).to_numpy()
        if not passed.any():
            break
    return passed


def _legend(frame: pl.DataFrame, empty: mlw.Array) -> tuple[int, bool]:
    """Where sparse last rows start that an empty row sets apart, and if they are clearly notes."""
    start, is_clear, has_full_row = len(frame), False, False
    for position in np.flatnonzero(~empty)[: -FIRST_ROWS - 1 : -1].tolist():
        cells = _cells(frame, position)
        filled = list(filter(None, cells))
        if not 0 < len(filled) <= max(2, frame.width // 2) or any(map(is_figure, cells[1:])):
            break
        has_full_row |= len(filled) == frame.width
        if position and empty[position - 1] and len(filled) < frame.width:
            is_note = bool(_NOTE.search(filled[0])) and not is_figure(filled[0])
            if is_note or not has_full_row:
                start, is_clear = position, is_note and not has_full_row
    return start, is_clear


def _repeats_header(frame: pl.DataFrame, header: Sequence[str]) -> mlw.Array:
    pairs = [(column, name.strip()) for column, name in zip(frame, header, strict=True) if name]
    if len(pairs) < 2 or any(column.dtype != pl.String for column, _ in pairs):
        return np.zeros(len(frame), bool)
    # Files that were joined end to end keep their byte-order marks.
    return _in_all((c.str.strip_chars(" \t\ufeff") == name for c, name in pairs), len(frame))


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
