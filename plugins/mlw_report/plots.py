"""Figures with numeric axes, drawn by Matplotlib.

It draws only marks and numbers. Titles, legends and axis names are users' text, and go in the
page, where they wrap, in any script, and a `$` is not mathematics.
"""

import io
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

import mlflowlang as mlw
from mlw_report.drawing import COLOURS, OTHERS, Drawing, Palette, label, shown_of

_CURVE_BUCKETS = 300
_MOST_POINTS = 5000
_MOST_VECTOR_MARKS = 250
_MOST_CELLS_ACROSS = 200
_SETTINGS: Any = {
    **{key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"},
    "svg.fonttype": "none",
    "svg.hashsalt": "mlw",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#c5cbd4",
    "axes.formatter.limits": (-3, 6),
    "axes.axisbelow": True,
    "grid.color": "#eceef2",
    "xtick.color": "#5b6573",
    "ytick.color": "#5b6573",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}
_settings_lock = threading.Lock()
"""Matplotlib's settings are global."""


def curves(figure: mlw.Curves) -> Drawing:
    x = np.asarray(figure.x, float)
    solid = [name for name in figure.series if name not in figure.dashed][: len(COLOURS)]
    references = [name for name in figure.series if name in figure.dashed][: len(COLOURS)]
    names, palette = solid + references, Palette(solid)
    # Several references each take the colour of the series in the same position.
    partners = solid if len(references) > 1 else []
    colours = dict.fromkeys(names, OTHERS) | {name: palette[name] for name in solid}
    colours |= {name: palette[other] for name, other in zip(references, partners, strict=False)}

    def draw(axes: Axes) -> None:
        for name in reversed(names):
            y = np.asarray(figure.series[name], float)
            if len(y) != len(x):
                raise ValueError(f"{name} has {len(y)} values, but x has {len(x)}")
            kept = extremes(y)
            style = "--" if name in figure.dashed else ".-" if len(x) <= 15 else "-"
            axes.plot(x[kept], y[kept], style, color=colours[name], linewidth=1.6)
            if figure.log_y and (y > 0).any():
                axes.set_yscale("log")
        if (x == np.round(x)).all():
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes.grid()

    legend = {label(n) + " (dashed)" * (n in figure.dashed): colours[n] for n in names}
    note = shown_of(len(names), len(figure.series), "series")
    return _plot(figure, draw, legend if len(names) > 1 else {}, note)


def points(figure: mlw.Points) -> Drawing:
    x, y = np.asarray(figure.x, float), np.asarray(figure.y, float)
    kept = np.unique(np.linspace(0, len(x) - 1, min(len(x), _MOST_POINTS)).astype(int))
    groups = [] if figure.groups is None else [figure.groups[position] for position in kept]
    regions = figure.regions
    palette = Palette([*groups, *(regions.groups if regions else [])])

    def draw(axes: Axes) -> None:
        if regions:
            shades = ListedColormap([palette[group] for group in regions.groups])
            extent = (regions.x[0], regions.x[-1], regions.y[0], regions.y[-1])
            image = shades(np.ma.masked_less(regions.cells, 0), alpha=0.2)
            axes.imshow(image, extent=extent, origin="lower", aspect="auto", interpolation="none")
        else:
            axes.grid()
        if figure.level is not None:
            axes.axhline(figure.level, color=OTHERS, linewidth=1)
        _dots(axes, x[kept], y[kept], [palette[group] for group in groups] or COLOURS[0])

    return _plot(figure, draw, palette.legend, shown_of(len(kept), len(x), "points"))


def shaded_map(figure: mlw.Heatmap) -> Drawing:
    """Marks are dots in their label's colour, since words would not fit in the cells."""
    step = -(-max(np.shape(figure.cells)) // _MOST_CELLS_ACROSS)
    cells = np.asarray(figure.cells, float)[::step, ::step]
    row, column = np.indices(cells.shape).reshape(2, -1)
    marks = [
        figure.marks[r * step][c * step] for r, c in zip(row, column, strict=True) if figure.marks
    ]
    marked = [position for position, mark in enumerate(marks) if mark]
    palette = Palette(marks[position] for position in marked)
    sides, x, y = 4, column.astype(float), row.astype(float)
    if figure.hexagonal:
        sides, x, y = 6, column + row % 2 / 2, row * np.sqrt(3) / 2
    angles = (2 * np.arange(sides) + 1) * np.pi / sides
    outline = np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * np.cos(np.pi / sides))

    def draw(axes: Axes) -> None:
        corners: Any = np.column_stack([x, y])[:, None] + outline
        tiles = PolyCollection(corners, array=cells.ravel(), cmap="Greys" if marked else "Blues")
        tiles.set(edgecolor="face", rasterized=cells.size > _MOST_VECTOR_MARKS)
        axes.add_collection(tiles)
        _dots(axes, x[marked], y[marked], [palette[marks[position]] for position in marked])
        axes.set(aspect="equal" if min(cells.shape) * 8 > max(cells.shape) else "auto")
        axes.margins(0.01)
        axes.invert_yaxis()
        axes.set_axis_off()
        axes.figure.subplots_adjust(left=0.01, right=0.9, bottom=0.03)
        axes.figure.colorbar(tiles, ax=axes, fraction=0.04).outline.set_linewidth(0)

    return _plot(figure, draw, palette.legend, shown_of(cells.size, np.size(figure.cells), "cells"))


def _dots(axes: Axes, x: mlw.Array, y: mlw.Array, colours: Any) -> None:
    many = len(x) > _MOST_VECTOR_MARKS
    size = 42 if len(x) <= 60 else 20 if len(x) <= 1000 else 7
    axes.scatter(x, y, size, colours, edgecolors="white", linewidths=size / 60, rasterized=many)


def extremes(y: mlw.Array) -> mlw.Array:
    """The positions to draw: each stretch's lowest and highest, so that no spike is lost."""
    if len(y) <= 2 * _CURVE_BUCKETS:
        return np.arange(len(y))
    kept = [0, len(y) - 1]
    for stretch in np.array_split(np.arange(len(y)), _CURVE_BUCKETS):
        kept += [stretch[np.argmin(y[stretch])], stretch[np.argmax(y[stretch])]]
    return np.unique(kept)


@contextmanager
def styled(settings: Mapping[str, Any]) -> Iterator[None]:
    with _settings_lock, mpl.rc_context(_SETTINGS | settings):
        yield


def svg_of(canvas: Figure, **options: Any) -> str:
    file = io.StringIO()
    canvas.savefig(file, format="svg", dpi=170, metadata={"Date": None}, **options)
    return file.getvalue()


def _plot(
    figure: mlw.Curves | mlw.Points | mlw.Heatmap,
    draw: Callable[[Axes], None],
    legend: dict[str, str],
    note: str,
) -> Drawing:
    with styled({}):
        canvas = Figure(figsize=(4.6, 2.9))
        canvas.subplots_adjust(left=0.14, right=0.955, bottom=0.14, top=0.935)
        draw(canvas.add_subplot())
        svg = svg_of(canvas, transparent=True)
    # Its style sheet would apply to the whole page, and its metadata is of no use inside one.
    body = svg[svg.index("<svg") : svg.index("<metadata>")] + svg[svg.index('<g id="figure_1">') :]
    parts = {"svg": Markup(body), "x": label(figure.x_label), "y": label(figure.y_label)}
    return Drawing("plot", figure.title, parts, legend, note)
