"""Draws a run in the terminal. Users' text only ever goes in as `Text`, never as markup."""

import textwrap
from collections.abc import Iterator
from typing import Any

from rich.console import Console, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from mlflowlang.diagnostics import counted, printable
from mlflowlang.engine.display import brief, duration
from mlflowlang.engine.output import REPORT
from mlflowlang.engine.reporting import Section
from mlflowlang.engine.run import Run, Status
from mlflowlang.sdk.views import Facts, Lines, Listing, View

_WIDTH_WHEN_PIPED = 120
_WIDEST_CELL = 44
_COLOURS = {Status.DONE: "green", Status.INTERRUPTED: "yellow"}


def terminal() -> Console:
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = max(console.width, _WIDTH_WHEN_PIPED)
    return console


def print_summary(run: Run, quiet: bool) -> None:
    if run.status == Status.INVALID:
        return
    console = terminal()
    if not quiet:
        for section in run.sections:
            _print_section(console, section, run.request.explain)
        if run.values:
            console.print(Text("values", "bold cyan"))
            print_view(console, Facts(run.values))
            console.print()
    shown = [expectation for expectation in run.expectations if not (quiet and expectation.passed)]
    for expectation in shown:
        mark = (
            Text("✓ ", "green")
            if expectation.passed
            else Text(f"✗ line {expectation.line}: ", "red")
        )
        detail = _text(f"  {expectation.detail}", "dim" if expectation.passed else "red")
        console.print(mark + _text(expectation.text) + detail, soft_wrap=True)
    for section in run.sections:
        if section.unmet:
            console.print(_text(f"✗ {section.name}: {section.unmet}", "red"), soft_wrap=True)
    if not quiet:
        console.print(Text("\n" * bool(shown)) + _last_line(run), soft_wrap=True)


def _last_line(run: Run) -> Text:
    remarks = ["--resume continues it"] if run.status == Status.INTERRUPTED else []
    if run.files and run.request.out:
        remarks.append(f"{counted(len(run.files), 'file')} in {run.request.out}")
        remarks += [f"open {run.request.out / REPORT}"] if REPORT in run.files else []
    if run.last_complete:
        remarks.append(f"the last complete run is in {run.last_complete}")
    verdict = Text(run.verdict, f"bold {_COLOURS.get(run.status, 'red')}")
    return verdict + _text("".join(f"; {remark}" for remark in remarks), "dim")


def _print_section(console: Console, section: Section, explain: bool) -> None:
    outcome = section.outcome
    heading = Text(f"{section.type} ", "cyan") + _text(section.name, "bold cyan")
    effort = ", ".join(filter(None, [duration(outcome.seconds), outcome.provenance]))
    console.print(heading + _text(f"  {effort}", "dim"), soft_wrap=True)
    for note in outcome.notes:
        _print_indented(console, _text(note, "dim"))
    views = section.summary()
    views += section.explanation(explain) if explain else []
    for view in views:
        print_view(console, view)
    console.print()


def print_view(console: Console, view: View) -> None:
    if view.title:
        _print_indented(console, _text(view.title, "bold"))
    for part in _parts(view, max(20, console.width - 4)):
        _print_indented(console, part, 4 if view.title else 2)


def _parts(view: View, width: int) -> Iterator[RenderableType]:
    if isinstance(view, Facts):
        grid = Grid.grid(padding=(0, 2))
        grid.add_column(style="dim", overflow="fold")
        grid.add_column(overflow="fold")
        for label, value in view.values.items():
            grid.add_row(_text(label), _text(brief(value)))
        yield from [grid] if view.values else []
    elif isinstance(view, Lines):
        yield from (_hanging(line, width) for line in view.lines[: view.rows])
        yield from _more(len(view.lines) - view.rows, "line")
    else:
        yield from _listing(view, width)


def _listing(view: Listing, width: int) -> Iterator[RenderableType]:
    """Columns that do not fit are dropped from the right, so that none is squeezed."""
    grid = Grid(box=None, padding=(0, 2, 0, 0), header_style="dim", pad_edge=False)
    head = view.table.frame.head(view.rows)
    kept: list[list[Text]] = []
    for column in head:
        header, *cells = [_cell(value) for value in [column.name, *column.to_list()]]
        width -= max(cell.cell_len for cell in [header, *cells]) + 2
        if width < -2 and kept:
            break
        grid.add_column(
            header, justify="right" if column.dtype.is_numeric() else "left", no_wrap=True
        )
        kept.append(cells)
    for row in zip(*kept, strict=True):
        grid.add_row(*row)
    yield grid
    yield from _more(head.width - len(kept), "column")
    yield from _more(len(view.table) - view.rows, "row")


def _cell(value: Any) -> Text:
    cell = _text("–" if value is None else " ".join(brief(value, 6).split("\n")))
    cell.truncate(_WIDEST_CELL, overflow="ellipsis")
    return cell


def _more(count: int, noun: str) -> list[Text]:
    return [Text(f"… {counted(count, f'more {noun}')}", "dim")] if count > 0 else []


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _print_indented(console: Console, part: RenderableType, indent: int = 2) -> None:
    """Without the trailing spaces that Rich pads with, which spoil copying and diffs."""
    options = console.options.update(width=max(20, console.width - indent))
    for segments in console.render_lines(part, options, pad=False):
        line = Text.assemble(" " * indent, *[(s.text, s.style or "") for s in segments])
        line.rstrip()
        console.print(line, soft_wrap=True)


def _hanging(line: str, width: int) -> Text:
    """A long line wraps with its later parts indented, so that each still reads as one."""
    if len(line) <= width:
        return _text(line)
    return _text(textwrap.fill(line, width, subsequent_indent="    ", break_on_hyphens=False))
