"""Weka's ARFF."""

import re
from pathlib import Path

import numpy as np
import polars as pl

import mlflowlang as mlw
from mlw_data.cells import column_of

_ATTRIBUTE = re.compile(r"""(?im)^[ \t]*@attribute\s+('(?:\\.|[^'])*'|"[^"]*"|[^\s{]+)[ \t]*(.*)""")
_DATA = re.compile(r"(?im)^[ \t]*@data\b")
_JAVA_DATE = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "dd": "%d"}
_JAVA_DATE |= {"HH": "%H", "mm": "%M", "ss": "%S", "SSS": "%3f", "'": "", '"': ""}
_FAULTS = {
    "BadDataFormat": "does not have one value for each attribute",
    "BadNominalValue": "has a value that its attribute does not list",
    "BadNumericalValue": "has a word where its attribute is a number",
    "BadAttributeName": "declares an attribute twice",
    "BadAttributeType": "declares a type other than numeric, nominal, string or date",
}
_BYTES_PER_CELL = 64


def read_arff(path: Path, reading: mlw.Reading) -> mlw.RawTable:
    import arff

    encoded, notes = mlw.as_utf8(path.read_bytes(), reading)
    text = re.sub(r"\r\n?", "\n", encoded.decode())
    if not (data := _DATA.search(text)):
        raise mlw.Problem("there is no @data line, so this is not ARFF")
    head, rest = text[: data.start()], text[data.start() :]
    declared = [kind.strip() for _, kind in _ATTRIBUTE.findall(head)]
    lines = enumerate(rest.split("\n")[1:], head.count("\n") + 2)
    numbers = [number for number, line in lines if line.strip()[:1] not in ("", "%")]
    what = f"{len(numbers):,} rows of {len(declared):,} attributes"
    mlw.reserve(_BYTES_PER_CELL * len(numbers) * len(declared), what)
    try:
        found = arff.loads(_ATTRIBUTE.sub(_simplified, head).expandtabs(1) + rest)
    except arff.ArffException as error:
        fault = _FAULTS.get(type(error).__name__, "is not valid ARFF")
        raise mlw.Problem(f"line {error.line} {fault}") from None
    except (ValueError, IndexError):
        raise mlw.Problem("this is not valid ARFF") from None
    columns: list[pl.Series] = []
    types: dict[str, mlw.ColumnType] = {}
    for at, ((name, kind), written) in enumerate(zip(found["attributes"], declared, strict=True)):
        column = column_of(name, [row[at] for row in found["data"]], reading)
        if written.lower().startswith("date"):
            column, types[name] = _dates(column, written[4:].strip()), "date"
        elif kind == "STRING" or (
            isinstance(kind, list) and {str(level).lower() for level in kind} != {"true", "false"}
        ):
            types[name] = "text"
        columns.append(column)
    return mlw.RawTable(pl.DataFrame(columns), notes, types, np.array(numbers))


def _simplified(attribute: re.Match[str]) -> str:
    """liac-arff knows no dates or ranges, and cuts the fraction off an `integer`."""
    name, kind = attribute[1], attribute[2].strip()
    if kind.lower().startswith(("integer", "real", "numeric")):
        kind = "numeric"
    elif kind.lower().startswith(("date", "string")):
        kind = "string"
    return f"@attribute {name} " + re.sub(r"(?<=})\s*%[^}]*$", "", kind)


def _dates(column: pl.Series, pattern: str) -> pl.Series:
    """By the declared pattern if that fits; otherwise left for the usual typing."""
    written_as = re.sub("|".join(_JAVA_DATE), lambda part: _JAVA_DATE[part[0]], pattern)
    try:
        return column.cast(pl.String).str.to_datetime(written_as) if pattern else column
    except pl.exceptions.PolarsError:
        return column
