"""Excel workbooks."""

import re
import zipfile
import zlib
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlw_data import body
from mlw_data.cells import column_of
from mlw_data.header import FIRST_ROWS, find_header

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

_FILLED_CELL = re.compile(rb"""\sr=["']([A-Z]+)(\d+)["'][^>]*+(?<!/)>""")
_SHARED_TEXT = re.compile(rb"""t=["']s["'][^>]*+>\s*<(?:\w+:)?v>(\d+)""")
_UNCOMPUTED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*+><f>[^<]*+</f>(?:<v ?/>|<v></v>)?</c>'
)
_BYTES_PER_CELL = 100


def read_xlsx(path: Path, reading: mlw.Reading) -> mlw.RawTable:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _inspect(path)
        with path.open("rb") as file:
            sheet, others = _sheet(CalamineWorkbook.from_filelike(file), reading.sheet)
        rows: list[list[Any]] = sheet.to_python(False, preserve_errors=True, empty_as_none=True)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        hint = "it may be damaged, protected by a password, or of another kind; save it as .xlsx"
        raise mlw.Problem("this is not an Excel workbook that can be read", hint) from error
    top = [list(map(_text, row)) for row in rows[: FIRST_ROWS + (reading.header_row or 0)]]
    number, skipped = find_header(top, reading)
    # A cell that is merged downwards shows its value beside each of those rows.
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if number <= first < len(rows) and column < len(rows[first]):
            for row in rows[first + 1 : last + 1]:
                row[column] = rows[first][column]
    header = top[number - 1] if number else [""] * len(top[0])
    columns = [
        column_of(str(at), _without_errors([row[at] for row in rows[number:]]), reading)
        for at in range(len(header))
    ]
    numbers = np.arange(number, len(rows)) + 1
    raw = mlw.RawTable(pl.DataFrame(columns), others + skipped, row_numbers=numbers)
    return body.named(raw, header, reading)


def _inspect(path: Path) -> None:
    """Refuse a small file that unpacks to too much. A sheet is held as a full rectangle."""
    with zipfile.ZipFile(path) as archive:
        mlw.reserve(4 * sum(part.file_size for part in archive.infolist()), "unpacking it")
        parts = {name.lower(): archive.read(name) for name in archive.namelist()}
    shared = re.split(rb"</(?:\w+:)?si>", parts.get("xl/sharedstrings.xml", b""))
    sizes = np.array([len(text) for text in shared])
    for name, xml in parts.items():
        if "worksheets/" not in name or not (cells := _FILLED_CELL.findall(xml)):
            continue
        letters = max({letters for letters, _ in cells}, key=lambda found: (len(found), found))
        width = sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1][:9]))
        height = max(float(row) for _, row in cells)
        text = sizes.take([int(at[:9]) for at in _SHARED_TEXT.findall(xml)], mode="clip").sum()
        what = f"a sheet of {height:,.0f} rows and {width:,} columns"
        mlw.reserve(_BYTES_PER_CELL * width * height + 3 * float(text), what)
        if b"<f>" in xml and (formula := _UNCOMPUTED.search(xml)):
            raise mlw.Problem(
                f"cell {formula[1].decode()} has a formula that was never computed",
                "open the workbook in a spreadsheet program, and save it",
            )


def _sheet(book: "CalamineWorkbook", wanted: str | int | None) -> tuple["CalamineSheet", list[str]]:
    from python_calamine import SheetVisibleEnum

    names, load = book.sheet_names, partial(book.get_sheet_by_name, load_merged_cells=True)
    if wanted is not None:
        keys = {name.casefold(): name for name in names}
        keys = {str(number): name for number, name in enumerate(names, 1)} | keys
        if (name := keys.get(str(wanted).casefold())) is None:
            hint = "the sheets are " + ", ".join(f'"{name}"' for name in names)
            raise mlw.Problem(f"there is no sheet {mlw.show(wanted)}", hint, at="sheet")
        return load(name), []
    shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    used = [sheet for sheet in map(load, shown) if sheet.height]
    if not used:
        raise mlw.Problem("the workbook is empty")
    tables = [sheet for sheet in used if sheet.height > 1 and sheet.width > 1] or used
    others = ", ".join(f'"{sheet.name}"' for sheet in used if sheet is not tables[0])
    note = f'read the sheet "{tables[0].name}"; `sheet` names another: {others}'
    return tables[0], [note] if others else []


def _text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(getattr(cell, "value", cell))


def _without_errors(cells: list[Any]) -> list[Any]:
    """An error such as #DIV/0! becomes the text that the sheet shows."""
    from python_calamine import CellError

    return [cell.value if type(cell) is CellError else cell for cell in cells]
