"""Weka's ARFF."""

import re
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

import mlflowlang as mlw

_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|%.*|[{}]|[^\s,{}%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")
_JAVA_DATE = {"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j"}
_JAVA_DATE |= {"H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p"}
_JAVA_DATE |= {"EEEE": "%A", "E": "%a", "z": "%Z", "Z": "%z", "X": "%z"}
_BYTES_PER_CELL = 64
Cells = list[str | None]


def read_arff(path: Path, reading: mlw.Reading) -> mlw.RawTable:
    text, notes = mlw.data.decode_text(path.read_bytes(), reading)
    split = enumerate(map(_tokens, re.split(r"\r\n?|\n", text)), 1)
    lines = {number: tokens for number, tokens in split if tokens}
    data = next((number for number, tokens in lines.items() if tokens[0].lower() == "@data"), 0)
    if not data:
        raise mlw.Problem("there is no @data line, so this is not ARFF")
    declared: dict[str, list[str]] = {}
    for number, (keyword, *rest) in lines.items():
        if number < data and keyword.lower() == "@attribute":
            if len(rest) < 2 or not rest[1].lower().startswith((*_NUMERIC, "string", "date", "{")):
                fault = "declares a type other than numeric, nominal, string or date"
                raise mlw.Problem(f"line {number} {fault}")
            if (name := _value(rest[0]) or "?") in declared:
                raise mlw.Problem(f"line {number} declares an attribute twice")
            declared[name] = [rest[1].lower(), *rest[2:]]
    numbers = [number for number in lines if number > data]
    what = f"{len(numbers):,} rows of {len(declared):,} attributes"
    mlw.reserve(_BYTES_PER_CELL * len(numbers) * len(declared), what)
    # What a sparse row leaves out is 0, or a nominal attribute's first value.
    zeros = [kind[1] if kind[0] == "{" and kind[1:] else "0" for kind in declared.values()]
    rows = [_row(number, lines[number], zeros) for number in numbers]
    columns, types = {}, dict[str, mlw.ColumnType]()
    for at, (name, (kind, *rest)) in enumerate(declared.items()):
        tokens = [row[at] for row in rows]
        values = {token: _value(token) for token in set(tokens)}
        cells = [values[token] for token in tokens]
        if kind.startswith(_NUMERIC):
            columns[name] = _numbers(cells, numbers)
            continue
        if kind == "date":
            cells, types[name] = _dates(cells, _value(rest[0]) if rest else None, numbers), "date"
        elif kind == "{":
            levels = {_value(level) for level in rest[:-1]}
            unlisted = [cell is not None and cell not in levels for cell in cells]
            _refuse(unlisted, numbers, "has a value that its attribute does not list")
            is_boolean = {str(level).lower() for level in levels} == {"true", "false"}
            types[name] = "boolean" if is_boolean else "text"
        else:
            types[name] = "text"
        columns[name] = pl.Series(cells, dtype=pl.String)
    return mlw.RawTable(pl.DataFrame(columns), notes, types, row_numbers=np.array(numbers))


def _tokens(line: str) -> list[str]:
    """Commas and spaces both divide values, and % starts a comment."""
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _value(token: str) -> str | None:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return None if token == "?" else token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _row(number: int, tokens: list[str], zeros: list[str]) -> list[str]:
    if tokens[0] == "{" and tokens[-1] == "}" and len(tokens) % 2 == 0:
        given = dict(zip(tokens[1:-1:2], tokens[2:-1:2], strict=True))
        tokens = [given.pop(str(at), zero) for at, zero in enumerate(zeros)] + list(given)
    if len(tokens) != len(zeros):
        raise mlw.Problem(f"line {number} does not have one value for each attribute")
    return tokens


def _numbers(cells: Cells, numbers: list[int]) -> pl.Series:
    words = pl.Series(cells, dtype=pl.String)
    column = words.cast(pl.Float64, strict=False)
    unread = (column.is_null() & words.is_not_null()).to_list()
    _refuse(unread, numbers, "has a word where its attribute is a number")
    return mlw.data.whole_if_all(column)


def _dates(cells: Cells, pattern: str | None, numbers: list[int]) -> Cells:
    """Rewritten from Java's pattern to a form that is clear but for any two-digit year."""

    def directive(part: re.Match[str]) -> str:
        return part[1] or _JAVA_DATE.get(part[0]) or _JAVA_DATE.get(part[2], part[0])

    written_as = re.sub(r"'([^']+)'|([A-Za-z])\2*", directive, pattern or "")
    clear = "%d %b %y %H:%M:%S.%f" if "%y" in written_as else "%Y-%m-%d %H:%M:%S.%f"
    known: dict[str | None, str | None] = {}
    for number, cell in zip(numbers, cells, strict=True):
        if pattern and cell and cell not in known:
            try:
                moment = datetime.strptime(cell, written_as)
            except (ValueError, re.error):
                raise mlw.Problem(f'line {number}: "{cell}" is no date like "{pattern}"') from None
            known[cell] = (moment.astimezone(UTC) if moment.tzinfo else moment).strftime(clear)
    return [known.get(cell, cell) for cell in cells]


def _refuse(faulty: list[bool], numbers: list[int], fault: str) -> None:
    if any(faulty):
        raise mlw.Problem(f"line {numbers[faulty.index(True)]} {fault}")
