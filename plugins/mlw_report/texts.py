"""Facts, lines and tables, cut to what a page can hold."""

from typing import Any

import mlflowlang as mlw
from mlw_report.drawing import Drawing, label, shown_of

_MOST_FACTS = 60
_MOST_LINES = 200
_MOST_ROWS = 60
_MOST_COLUMNS = 24
_HEADLINE_FACTS = 3


def view(given: mlw.View) -> Drawing:
    if isinstance(given, mlw.Facts):
        facts = _facts(given.values, _MOST_FACTS, 600)
        note = shown_of(len(facts), len(given.values), "values")
        return Drawing("facts", given.title, {"facts": facts}, note=note)
    if isinstance(given, mlw.Lines):
        lines = [label(line, 800) for line in given.lines[:_MOST_LINES]]
        note = shown_of(len(lines), len(given.lines), "lines")
        return Drawing("lines", given.title, {"lines": lines}, note=note, wide=True)
    frame = given.table.frame
    head = frame[: max(_MOST_ROWS, min(given.rows, _MOST_LINES)), :_MOST_COLUMNS]
    parts = {
        "columns": [(label(c.name, 60), c.dtype.is_numeric()) for c in head],
        "rows": [
            ["–" if cell is None else label(cell, 160) for cell in row] for row in head.rows()
        ],
    }
    notes = [
        shown_of(head.height, frame.height, "rows"),
        shown_of(head.width, frame.width, "columns"),
    ]
    return Drawing("listing", given.title, parts, note=" ".join(notes).strip(), wide=head.width > 4)


def headline(chapter: mlw.Chapter) -> list[tuple[str, str]]:
    """The block's answer in a few words: the start of its summary."""
    found: list[tuple[str, str]] = []
    for given in chapter.summary:
        match given:
            case mlw.Facts(values=values):
                found += _facts(values, _HEADLINE_FACTS, 90)
            case mlw.Listing(table=table) if len(table) and not found:
                count = [("", f"first of {len(table):,} rows")] if len(table) > 1 else []
                return _facts(table.frame.row(0, named=True), _HEADLINE_FACTS, 90) + count
            case mlw.Lines(lines=[only], title=title):
                found += _facts({title: only}, 1, 90)
            case mlw.Lines(lines=[first, *_], title=title):
                found.append(("", label(title or first, 160)))
    return found[:_HEADLINE_FACTS]


def not_drawn(chapter: mlw.Chapter) -> list[mlw.View]:
    """A figure takes the place of a view with the same title."""
    drawn = {figure.title for figure in chapter.figures}
    return [given for given in chapter.summary if not given.title or given.title not in drawn]


def _facts(values: Any, count: int, room: int) -> list[tuple[str, str]]:
    return [(label(name, 60), label(value, room)) for name, value in list(values.items())[:count]]
