"""Cuts delimited text into rows and cells, and finds its separator."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

NO_SEPARATOR = "\x1f"
SPACES = " "
"""As a separator, any run of spaces and tabs."""
_SEPARATORS = "\t;,|"
_ONE_NUMBER = re.compile(r"[-+]?\d[\d.]*(,\d+)?|\d{1,3}(,\d{3})+(\.\d+)?|")
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_ALIGNED = re.compile(r"[^\s,;|] {2,}[^\s,;|]")
_UNSPACED = re.compile(r"[^ \t\n]+")


class Row(NamedTuple):
    cells: list[str]
    end: int
    """Where the next row starts in the text."""
    has_open_quote: bool = False


def split_rows(text: str, separator: str, quotes: bool | None = None) -> Iterator[Row]:
    """Lines end in "\\n". If `quotes` is False, a quote cannot hold the end of a line."""
    mark, pad = (r" \t", r"[ \t]*") if separator == SPACES else (re.escape(separator), " *")
    quoted = r'[^"\n]' if quotes is False else '[^"]'
    cell = re.compile(rf'{pad}(?:"((?:{quoted}++|"")*+)"|([^{mark}\n]*)){pad}(\n|\Z|[{mark}])')
    plainly_quoted = re.compile(rf'(?:(?:"[^"{mark}]++"|[^"{mark}]*+)(?:[{mark}]|$))++')
    at = 0
    while at < len(text):
        end = text.find("\n", at) + 1 or len(text)
        line = text[at:end].removesuffix("\n")
        if '"' not in line or plainly_quoted.fullmatch(line):
            at, line = end, line.replace('"', "")
            cells = _UNSPACED.findall(line) if separator == SPACES else line.split(separator)
            yield Row(cells or [""], at)
            continue
        cells, is_open = [], False
        for found in cell.finditer(text, at):
            cells.append(found[2] if found[1] is None else found[1].replace('""', '"'))
            is_open = is_open or (found[1] is None and found[2].startswith('"'))
            if found[3] in ("\n", ""):
                break
        at = found.end()
        yield Row(cells, at, is_open)


def find_separator(top: str) -> tuple[str, list[str]]:
    """The one that cuts the most of the first rows into the same number of cells, and a note."""
    lines = [line.strip() for line in top.split("\n") if line.strip()] or [""]
    opens_with_none = not any(separator in lines[0] for separator in _SEPARATORS)
    if opens_with_none and all(map(_ONE_NUMBER.fullmatch, lines[1:])):
        return NO_SEPARATOR, []

    def agreeing(separator: str) -> float:
        rows = split_rows(top, separator) if separator == SPACES or separator in top else ()
        widths = Counter(len(row.cells) for row in rows if any(row.cells))
        total, alone = widths.total(), widths.pop(1, 0)
        most = max(widths.values(), default=0)
        return 0 if opens_with_none and alone > 2 * most else most / max(1, total)

    scores = {separator: agreeing(separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if scores[best] == 1 and best != "\t":
        return best, []
    spaced = agreeing(SPACES)
    if spaced > 0.5 and spaced >= scores[best]:
        is_aligned = 2 * sum(bool(_ALIGNED.search(line)) for line in lines) > len(lines)
        if (is_aligned and best == "\t") or (
            spaced > scores[best] and (is_aligned or _are_spaced_cells(lines, spaced))
        ):
            return SPACES, ["its cells are divided by spaces; `separator` names another mark"]
    if scores[best]:
        return best, []
    note = 'it is read as one column; if spaces divide its cells, say separator = " "'
    return NO_SEPARATOR, [note] if spaced == 1 else []


def _are_spaced_cells(lines: list[str], agreeing: float) -> bool:
    """Single spaces prove little: "Net weight" over "12 kg" is one column."""
    rows = [line.split() for line in lines[len(lines) // 2 :]]
    numbers = [sum(bool(_NUMBER.fullmatch(cell)) for cell in row) for row in rows]
    is_thousands = all(re.fullmatch(r"\S{1,4}( \d{3})*([.,]\d+)?", line) for line in lines[1:])
    is_even = agreeing == 1 and ("\t" in lines[-1] or (min(numbers) > 0 and len(rows[0]) > 3))
    return not is_thousands and (min(numbers) >= 2 or is_even)
