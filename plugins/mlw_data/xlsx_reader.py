"""Workbooks of Excel and OpenDocument."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlw_data import body
from mlw_data.cells import column_of
from mlw_data.header import find_header, rows_to_see

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

_FILLED_CELL = re.compile(rb"""\sr=["']([A-Z]+)(\d+)["'][^>]*+(?<!/)>""")
_SHARED_TEXT = re.compile(rb"""t=["']s["'][^>]*+>\s*<(?:\w+:)?v>(\d+)""")
_FORMULA = re.compile(rb'<c r="(\w+)"([^>]*+)><f(?:[^>]*/>|[^>]*+>[^<]*+</f>)(?:<v>([^<]*+))?')
_BYTES_PER_CELL = 100
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
Corners = tuple[tuple[int, int], tuple[int, int]]


def read_xlsx(path: Path, reading: mlw.Reading) -> mlw.RawTable:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        parts = _inspected(path) if zipfile.is_zipfile(path) else {}
        with path.open("rb") as file:
            book, is_open_document = CalamineWorkbook.from_filelike(file), "content.xml" in parts
            sheet, others = _sheet(book, reading.sheet, not is_open_document)
        height, width = (last + 1 for last in sheet.end or (0, 0))
        mlw.reserve(_BYTES_PER_CELL * height * width, f"{height:,} rows of {width:,} cells")
        rows: list[list[Any]] = sheet.to_python(False, preserve_errors=True, empty_as_none=True)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        hint = "it may be damaged, protected by a password, or of another kind; save it as .xlsx"
        raise mlw.Problem("this is not an Excel workbook that can be read", hint) from error
    try:
        if "xl/workbook.xml" in parts:
            _check_formulas(parts, sheet.name)
        if is_open_document:
            raw = _table(rows, _merged_in_ods(parts["content.xml"], sheet.name), reading)
        else:
            raw = _table(rows, sheet.merged_cell_ranges or (), reading)
    except mlw.Problem as problem:
        problem.__notes__ = others
        raise
    raw.notes[:0] = others
    return raw


def _table(rows: list[list[Any]], merged: Iterable[Corners], reading: mlw.Reading) -> mlw.RawTable:
    seen = rows[: rows_to_see(reading)]
    top = [
        ["" if c is None else mlw.data.cell_text(c) for c in _without_errors(row)] for row in seen
    ]
    number, header, skipped = find_header(top, reading)
    # A cell that is merged downwards shows its value beside each of those rows.
    for (first, column), (last, _) in merged:
        if number <= first < len(rows) and column < len(rows[first]):
            for row in rows[first + 1 : last + 1]:
                row[column] = rows[first][column]
    columns = [
        column_of(str(at), _without_errors([row[at] for row in rows[number:]]), reading)
        for at in range(len(header))
    ]
    numbers = np.arange(number, len(rows)) + 1
    raw = mlw.RawTable(pl.DataFrame(columns), skipped, row_numbers=numbers)
    return body.named(raw, header, reading, {})


def _inspected(path: Path) -> dict[str, bytes]:
    """The parts, unless they would take too much memory. A sheet is held as a full rectangle."""
    with zipfile.ZipFile(path) as archive:
        mlw.reserve(4 * sum(part.file_size for part in archive.infolist()), "unpacking it")
        parts = {name.lower(): archive.read(name) for name in archive.namelist()}
    shared = re.split(rb"</(?:\w+:)?si>", parts.get("xl/sharedstrings.xml", b""))
    sizes = np.array([len(text) for text in shared])
    for name, xml in parts.items():
        if not re.search(r"worksheets/.*xml$", name) or not (cells := _FILLED_CELL.findall(xml)):
            continue
        letters = max({letters for letters, _ in cells}, key=lambda found: (len(found), found))
        width = sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1][:9]))
        height = max(float(row) for _, row in cells)
        text = sizes.take([int(at[:9]) for at in _SHARED_TEXT.findall(xml)], mode="clip").sum()
        what = f"a sheet of {height:,.0f} rows and {width:,} columns"
        mlw.reserve(_BYTES_PER_CELL * width * height + 3 * float(text), what)
    return parts


def _merged_in_ods(xml: bytes, sheet: str) -> Iterator[Corners]:
    """calamine tells neither these for OpenDocument, nor a formula that has no value."""
    is_plain = b"rows-spanned" not in xml and b":formula=" not in xml
    tables = () if is_plain else ElementTree.fromstring(xml).iter(f"{_ODS}table")
    own, top = [table for table in tables if table.get(f"{_ODS}name") == sheet], 0
    for row in own[0].iter(f"{_ODS}table-row") if own else ():
        left = 0
        for cell in row:
            has_value = len(cell) or any(key.endswith("}value-type") for key in cell.attrib)
            if cell.get(f"{_ODS}formula") and not has_value:
                raise _uncomputed(f"row {top + 1}")
            if (height := int(cell.get(f"{_ODS}number-rows-spanned", 1))) > 1:
                yield (top, left), (top + height - 1, left)
            left += int(cell.get(f"{_ODS}number-columns-repeated", 1))
        top += int(row.get(f"{_ODS}number-rows-repeated", 1))


def _check_formulas(parts: dict[str, bytes], sheet: str) -> None:
    """A program that writes formulas leaves them no value, or 0 and a request to compute all."""
    book, links = parts.get("xl/workbook.xml", b""), parts.get("xl/_rels/workbook.xml.rels", b"")
    try:
        tags = ElementTree.fromstring(book).iterfind(".//{*}sheet")
        keys = {key for tag in tags if tag.get("name") == sheet for key in tag.attrib.values()}
        link = next(link for link in ElementTree.fromstring(links) if link.get("Id") in keys)
    except (ElementTree.ParseError, StopIteration):
        raise mlw.Problem("the workbook's list of sheets is damaged") from None
    xml = parts.get("xl/" + link.get("Target", "").lower().removeprefix("/xl/"), b"")
    formulas = _FORMULA.findall(xml) if b"<f" in xml else []
    cells = [cell for cell, kind, value in formulas if not value and b't="str"' not in kind]
    if re.search(rb'fullCalcOnLoad="(1|true)"', book) and all(f[2] == b"0" for f in formulas):
        cells = [cell for cell, _, _ in formulas]
    if cells:
        raise _uncomputed(f"cell {cells[0].decode()}")


def _uncomputed(place: str) -> mlw.Problem:
    hint = "open the workbook in a spreadsheet program, and save it"
    return mlw.Problem(f"{place} has a formula that was never computed", hint)


def _sheet(
    book: "CalamineWorkbook", wanted: str | int | None, with_merged: bool
) -> tuple["CalamineSheet", list[str]]:
    from python_calamine import SheetVisibleEnum

    names, load = book.sheet_names, partial(book.get_sheet_by_name, load_merged_cells=with_merged)
    if wanted is not None:
        keys = {name.casefold(): name for name in names}
        keys = {str(number): name for number, name in enumerate(names, 1)} | keys
        if (name := keys.get(str(wanted).casefold())) is None:
            hint = "the sheets are " + ", ".join(f'"{name}"' for name in names)
            raise mlw.Problem(f"there is no sheet {mlw.text.show(wanted)}", hint, at="sheet")
        return load(name), []
    shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    used = [sheet for sheet in map(load, shown) if sheet.height]
    if not used:
        raise mlw.Problem("the workbook is empty")
    tables = [sheet for sheet in used if sheet.height > 1 and sheet.width > 1] or used
    others = ", ".join(f'"{sheet.name}"' for sheet in used if sheet is not tables[0])
    note = f'read the sheet "{tables[0].name}"; `sheet` names another: {others}'
    return tables[0], [note] if others else []


def _without_errors(cells: list[Any]) -> list[Any]:
    """An error such as #DIV/0! becomes the text that the sheet shows."""
    from python_calamine import CellError

    return [cell.value if type(cell) is CellError else cell for cell in cells]
