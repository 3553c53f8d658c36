"""Draws each kind of `chart`. Unlike the report's own plots, these hold all their words."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from matplotlib.collections import PolyCollection
from matplotlib.transforms import Bbox

import mlflowlang as mlw
from mlw_report.chart_canvas import CHARACTER, INK, Canvas, text_of, tint
from mlw_report.chart_options import ChartOptions
from mlw_report.drawing import label
from mlw_report.plots import extremes, styled, svg_of

_MOST_LABELS = 200
_MOST_VECTOR_MARKS = 3_000
_MOST_BOXES = 20_000
_MOST_BINS = 60
_PALE = 0.42
"""The strength of a colour that has text on it."""
_SETTINGS = {"text.parse_math": False, "text.color": INK, "axes.labelcolor": "#5b6573"}
_SETTINGS |= {"xtick.labelcolor": INK, "ytick.labelcolor": INK, "font.family": "sans-serif"}


def drawn(options: ChartOptions, rows: pl.DataFrame, context: mlw.Context) -> str:
    """`rows` has a column named after each option that is given."""
    with styled(_SETTINGS), warnings.catch_warnings():
        # The viewer draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        canvas = Canvas(options, rows, context)
        _KINDS[options.kind](canvas)
        canvas.add_legend()
        return svg_of(canvas.figure, facecolor="white")


def _positions(canvas: Canvas) -> tuple[mlw.Array, mlw.Array]:
    canvas.axes.grid()
    return canvas.places("x", canvas.axes.xaxis), canvas.places("y", canvas.axes.yaxis)


def _label_marks(canvas: Canvas, x: mlw.Array, y: mlw.Array) -> None:
    """Each label takes the first corner of its mark that no earlier label covers."""
    if "label" not in canvas.rows:
        return
    marks = [mark for mark in dict.fromkeys(zip(x, y, canvas.labels(), strict=True)) if mark[2]]
    if len(marks) > _MOST_LABELS:
        canvas.context.note(f"{len(marks):,} labels would hide the marks, so none is written")
        return
    canvas.add_legend()
    canvas.figure.draw_without_rendering()
    taken: list[Bbox] = []
    for across, up, text in marks:
        mark = canvas.axes.transData.transform((across, up)) * 72 / canvas.figure.dpi
        size = np.array([65 * CHARACTER * len(text), 9])
        shifts = [(5, 4), (5, -13), (-5 - size[0], 4), (-5 - size[0], -13)]
        boxes = {shift: Bbox([mark + shift, mark + shift + size]) for shift in shifts}
        shift = min(shifts, key=lambda shift: boxes[shift].count_overlaps(taken))
        taken.append(boxes[shift])
        canvas.axes.annotate(text, (across, up), shift, "data", "offset points", size=8)


def _line(canvas: Canvas) -> None:
    x, y = _positions(canvas)
    for rows, colour in canvas.groups():
        rows = rows[np.argsort(x[rows], kind="stable")]
        if (np.diff(x[rows]) == 0).any():
            hint = "give `colour` for a line each, or make one row for each with `group`"
            canvas.context.warn("a line has several rows at one `x`", hint, at="x")
        rows = rows[extremes(y[rows])] if len(rows) > _MOST_VECTOR_MARKS else rows
        style = "o-" if len(rows) <= 40 else "-"
        canvas.axes.plot(x[rows], y[rows], style, color=colour, linewidth=1.8, markersize=4)
    _label_marks(canvas, x, y)


def _points(canvas: Canvas) -> None:
    x, y = _positions(canvas)
    colours, many = np.array(canvas.colours()), len(x) > _MOST_VECTOR_MARKS
    look: dict[str, Any] = {"markersize": 2, "markeredgewidth": 0, "alpha": 0.5, "rasterized": True}
    look = look if many else {"markersize": 7 if len(x) <= 100 else 5, "markeredgecolor": "white"}
    for colour in dict.fromkeys(colours.tolist()):
        canvas.axes.plot(x[colours == colour], y[colours == colour], "o", color=colour, **look)
    _label_marks(canvas, x, y)


def _path(canvas: Canvas) -> None:
    (x, y), axes = _positions(canvas), canvas.axes
    canvas.figure.set_size_inches(8, 6)
    for rows, colour in canvas.groups():
        size = 5 if len(x) <= 200 else 2 * (len(x) <= _MOST_VECTOR_MARKS)
        axes.plot(x[rows], y[rows], "o-", color=colour, linewidth=1.5, markersize=size)
        axes.plot(x[rows[0]], y[rows[0]], "s", color=INK, markersize=8, zorder=3)
        stops = np.column_stack([x[rows], y[rows]])
        arrow = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0, "linewidth": 0}
        for start, leg in zip(stops, np.diff(stops, axis=0), strict=False):
            if len(x) <= 200 and np.hypot(*leg) > max(np.ptp(x), np.ptp(y)) / 15:
                head, tail = tuple(start + 0.58 * leg), tuple(start + 0.5 * leg)
                axes.annotate("", head, tail, arrowprops=arrow | {"mutation_scale": 14})
    axes.set_aspect("equal", adjustable="datalim")
    _label_marks(canvas, x, y)


def _histogram(canvas: Canvas) -> None:
    axes = canvas.axes
    x, groups = canvas.places("x", axes.xaxis), canvas.groups()
    count = min(_MOST_BINS, max(5, round(2 * len(x) ** (1 / 3))))
    edges = np.histogram_bin_edges(x, count)
    if (x % 1 == 0).all():  # Each bin must hold as many whole numbers as the next.
        step = 1 if np.ptp(x) < _MOST_BINS / 2 else np.ceil((np.ptp(x) + 1) / count)
        edges = x.min() - 0.5 + step * np.arange(np.ptp(x) // step + 2)
    parts, colours = [x[rows] for rows, _ in groups], [colour for _, colour in groups]
    axes.hist(parts, edges.tolist(), stacked=True, color=colours, edgecolor="white", linewidth=0.6)
    canvas.number_ticks(axes.yaxis, True)
    axes.grid(axis="y")


def _bars(canvas: Canvas) -> None:
    """They lie down if the numbers are in `x`, and stand side by side for each `colour`."""
    axes = canvas.axes
    if "y" not in canvas.rows:
        keys = [key for key in ("x", "colour") if key in canvas.rows]
        canvas.rows = canvas.rows.group_by(keys, maintain_order=True).len("y")
    stands = canvas.rows["y"].dtype.is_numeric()
    by, along = ("x", "y") if stands else ("y", "x")
    (places, names), groups = canvas.categories(by), canvas.groups()
    lengths, labels = canvas.rows[along], canvas.labels()
    for rows, _ in groups:
        if (counts := np.bincount(places[rows])).max() > 1:
            message = f"there are several rows for the bar {mlw.text.show(names[counts.argmax()])}"
            raise mlw.Problem(message, "make one row for each bar with `group`", at=by)
    side_by_side = len(groups) if len(places) > len(names) else 1
    slots = len(names) * side_by_side
    _limit(slots, "bars")
    size = (min(max(8, 0.22 * slots), 30), 4.5) if stands else (8, min(1.4 + 0.28 * slots, 120))
    canvas.figure.set_size_inches(size)
    draw, width = axes.bar if stands else axes.barh, 0.78 / side_by_side
    for at, (rows, colour) in enumerate(groups):
        shift = (at % side_by_side - (side_by_side - 1) / 2) * width
        bars = draw(places[rows] + shift, lengths[rows].to_numpy(), width, color=colour)
        texts = [labels[row] or label(lengths[int(row)]) for row in rows]
        if not stands or CHARACTER * max(map(len, texts)) < (size[0] - 2) / slots:
            axes.bar_label(bars, texts, padding=3, size=8)
    canvas.name_ticks(axes.xaxis if stands else axes.yaxis, names)
    canvas.number_ticks(axes.yaxis if stands else axes.xaxis, lengths.dtype.is_integer())
    axes.margins(*((0.03, 0.1) if stands else (0.1, 0.03)))
    axes.yaxis.set_inverted(not stands)
    axes.grid(axis="y" if stands else "x")


def _gantt(canvas: Canvas) -> None:
    axes, (lanes, names) = canvas.axes, canvas.categories("y")
    _limit(len(lanes), "bars")
    end, start = canvas.places("until", axes.xaxis), canvas.places("x", axes.xaxis)
    if (end < start).any():
        row = canvas.rows.row(int((end < start).argmax()), named=True)
        message = f"a bar ends at {text_of(row['until'])}, before its start, {text_of(row['x'])}"
        raise mlw.Problem(message, at="until")
    # Bars that overlap in a lane get tracks of their own, so that none is hidden.
    tracks, ends = np.zeros(len(lanes)), [list[float]() for _ in names]
    for row in np.argsort(start, kind="stable"):
        own = ends[lanes[row]]
        free = (at for at, last in enumerate(own) if last <= start[row] + 1e-9)
        tracks[row] = track = next(free, len(own))
        own[track : track + 1] = [end[row]]
    edges = np.cumsum([0, *map(len, ends)])
    canvas.figure.set_size_inches(11, min(1.5 + 0.38 * edges[-1], 120))
    axes.set_yticks((edges[:-1] + edges[1:]) / 2, [text_of(name) for name in names])
    axes.set_yticks(edges, minor=True)
    axes.tick_params(which="minor", length=0)
    axes.grid(axis="x")
    axes.grid(axis="y", which="minor")
    span = f"{label(canvas.options.x)} to {label(canvas.options.until)}"
    axes.set(ylim=(edges[-1], 0), xlabel=span)
    top, colours = edges[lanes] + tracks, canvas.colours(_PALE)
    _boxes(canvas, start, end, top + 0.14, top + 0.86, colours, INK)
    axes.margins(x=0.01)
    canvas.add_legend()
    canvas.figure.draw_without_rendering()
    inches = axes.bbox.width / canvas.figure.dpi / np.ptp(axes.get_xlim())
    for left, right, at, text in zip(start, end, top, canvas.labels(), strict=True):
        room = int((right - left) * inches / (0.9 * CHARACTER))
        if text and room >= min(len(text), 4):
            _write(canvas, (left + right) / 2, at + 0.5, label(text, max(room, 4)))


def _grid(canvas: Canvas) -> None:
    """A cell that several rows share lists all their labels."""
    axes, (x, columns), (y, lanes) = canvas.axes, canvas.categories("x"), canvas.categories("y")
    _limit(len(x), "cells")
    texts, colours = canvas.labels(), canvas.colours(_PALE)
    if "label" not in canvas.rows and "colour" in canvas.rows:
        texts = ["" if cell is None else text_of(cell) for cell in canvas.rows["colour"]]
    cells: dict[tuple[int, int], list[int]] = {}
    for row, place in enumerate(zip(x.tolist(), y.tolist(), strict=True)):
        cells.setdefault(place, []).append(row)
    depth = max(map(len, cells.values()))
    wanted = max(0.32, CHARACTER * max(map(len, texts)) + 0.14)
    width = min(wanted, 22 / len(columns))
    height = 1.7 + (0.17 + 0.15 * depth) * len(lanes)
    canvas.figure.set_size_inches(max(5, 2.6 + width * len(columns)), min(height, 120))
    shares = [[*at, n, len(own), row] for at, own in cells.items() for n, row in enumerate(own)]
    across, up, number, count, order = np.transpose(shares)
    top, bottom = up - 0.5 + number / count, up - 0.5 + (number + 1) / count
    _boxes(canvas, across - 0.5, across + 0.5, top, bottom, [colours[at] for at in order], "white")
    if width == wanted:
        for place, middle, at in zip(across, (top + bottom) / 2, order, strict=True):
            _write(canvas, place, middle, texts[at])
    elif any(texts):
        canvas.context.note("the cells are too narrow for their text")
    if canvas.rows["x"].dtype == pl.Date and width > 0.3:
        months = [f"{day:%b}\n{day.year}" for day in columns]
        months = [new * (new != old) for old, new in zip(["", *months], months, strict=False)]
        days = [f"{d:%a}\n{d.day}\n{month}" for d, month in zip(columns, months, strict=True)]
        axes.set_xticks(range(len(columns)), days)
    else:
        canvas.name_ticks(axes.xaxis, columns, int(np.ceil(0.2 / width)))
    canvas.name_ticks(axes.yaxis, lanes)
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(lanes) - 0.5, -0.5))
    axes.set_facecolor(tint(INK, 0.04))
    axes.set_xticks(np.arange(len(columns)) + 0.5, minor=True)
    axes.set_yticks(np.arange(len(lanes)) + 0.5, minor=True)
    axes.grid(which="minor", color="white", linewidth=1.5)
    axes.tick_params(which="minor", length=0)
    axes.spines[:].set_visible(False)


def _boxes(
    canvas: Canvas,
    left: mlw.Array,
    right: mlw.Array,
    top: mlw.Array,
    bottom: mlw.Array,
    colours: list[str],
    edge: str,
) -> None:
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    boxes = PolyCollection(list(corners.transpose(2, 0, 1)), facecolors=colours, edgecolors=edge)
    boxes.set(linewidth=1.5 if edge == "white" else 0.4, rasterized=len(left) > _MOST_VECTOR_MARKS)
    canvas.axes.add_collection(boxes)


def _write(canvas: Canvas, x: float, y: float, text: str) -> None:
    canvas.axes.text(x, y, text, ha="center", va="center_baseline", size=8, in_layout=False)


def _limit(count: int, what: str) -> None:
    if count > _MOST_BOXES:
        message = f"there would be {count:,} {what}; a chart shows {_MOST_BOXES:,}"
        raise mlw.Problem(message, "keep fewer rows with `where`", at="data")


_KINDS: dict[str, Callable[[Canvas], None]] = {
    "line": _line,
    "points": _points,
    "bars": _bars,
    "histogram": _histogram,
    "path": _path,
    "gantt": _gantt,
    "grid": _grid,
}
