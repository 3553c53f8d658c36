"""What all kinds of `chart` share: the page, its axes, and the colours of groups."""

import calendar
import datetime
import re
from typing import Any

import numpy as np
import polars as pl
from matplotlib import dates
from matplotlib.axis import Axis
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

import mlflowlang as mlw
from mlw_report.chart_options import ChartOptions
from mlw_report.drawing import COLOURS, OTHERS, label

INK = "#1c2430"
CHARACTER = 0.072
"""About the width of a character of a label, in inches."""
_MOST_CATEGORIES = 400
_MOST_TICKS = 40
_DAYS = [name.lower() for name in calendar.day_name]
_MONTHS = [name.lower() for name in calendar.month_name[1:]]


def tint(colour: str, strength: float) -> str:
    red, green, blue = (1 - strength * (1 - part) for part in to_rgb(colour))
    return to_hex((red, green, blue))


_PALETTE = (*COLOURS, *(tint(colour, 0.5) for colour in COLOURS))


class Canvas:
    def __init__(self, options: ChartOptions, rows: pl.DataFrame, context: mlw.Context) -> None:
        self.options, self.rows, self.context = options, rows, context
        self.figure = Figure(figsize=(8, 4.5))
        self.figure.set_layout_engine("constrained", w_pad=0.12, h_pad=0.12)
        self.axes = self.figure.add_subplot()
        self.axes.set(xlabel=label(options.x), ylabel=label(options.y or "rows"))
        self.axes.set_title(label(options.title), loc="left", size=13, weight="bold", pad=12)
        self.legend: dict[str, str] = {}

    def categories(self, option: str) -> tuple[mlw.Array, list[Any]]:
        """Each row's position among the categories, and those."""
        column = self.rows[option]
        distinct = column.unique(maintain_order=True)
        if len(distinct) > _MOST_CATEGORIES:
            message = f'"{getattr(self.options, option)}" has {len(distinct):,} values'
            hint = "keep fewer with `where`, or merge them with `group`"
            raise mlw.Problem(f"{message}; a chart shows {_MOST_CATEGORIES}", hint, at=option)
        if column.dtype == pl.String:
            distinct = pl.Series(_in_order(distinct.to_list(), option == "colour"), dtype=pl.String)
        elif self.options.kind == "grid" and option == "x" and column.dtype in (pl.Int64, pl.Date):
            distinct = _with_empty_days(distinct.sort())
        else:
            distinct = distinct.sort(nulls_last=True)
        places = column.replace_strict(distinct, range(len(distinct)), return_dtype=pl.Int64)
        return places.to_numpy(), distinct.to_list()

    def groups(self, strength: float = 1) -> list[tuple[mlw.Array, str]]:
        """The rows and the colour of each value of `colour`, which go into the legend."""
        if "colour" not in self.rows:
            return [(np.arange(len(self.rows)), tint(COLOURS[0], strength))]
        places, names = self.categories("colour")
        colours = [
            tint(OTHERS if name is None else _PALETTE[at % len(_PALETTE)], strength)
            for at, name in enumerate(names)
        ]
        if len(names) <= len(_PALETTE):
            self.legend = dict(zip(map(text_of, names), colours, strict=True))
        else:
            self.context.note(f"{len(names)} groups share {len(_PALETTE)} colours, with no legend")
        return [(np.flatnonzero(places == at), colour) for at, colour in enumerate(colours)]

    def colours(self, strength: float = 1) -> list[str]:
        """For each row. Numbers with more values than there are colours get a scale of shades."""
        column = self.rows.get_column("colour", default=None)
        if column is not None and column.dtype.is_numeric() and column.n_unique() > len(_PALETTE):
            from matplotlib.cm import ScalarMappable
            from matplotlib.colors import LinearSegmentedColormap

            ends = [tint(COLOURS[0], 0.2 * strength), tint(COLOURS[0], min(1, 1.5 * strength))]
            shades = LinearSegmentedColormap.from_list("", ends).with_extremes(bad=OTHERS)
            scale, numbers = ScalarMappable(cmap=shades), np.ma.masked_invalid(column.to_numpy())
            colours = scale.to_rgba(numbers)
            self.figure.colorbar(scale, ax=self.axes, label=label(self.options.colour), aspect=30)
            return [to_hex(colour) for colour in colours]
        chosen = np.empty(len(self.rows), object)
        for rows, colour in self.groups(strength):
            chosen[rows] = colour
        return list(chosen)

    def places(self, option: str, axis: Axis) -> mlw.Array:
        """Where each row lies along an axis of numbers, dates or categories."""
        column = self.rows[option]
        if column.dtype.is_temporal():
            locator = dates.AutoDateLocator(minticks=3, maxticks=10)
            axis.set_major_locator(locator)
            axis.set_major_formatter(dates.ConciseDateFormatter(locator))
            return np.asarray(dates.date2num(column.to_numpy()))
        if not column.dtype.is_numeric():
            places, names = self.categories(option)
            self.name_ticks(axis, names, -(-len(names) // _MOST_TICKS))
            return places
        self.number_ticks(axis, column.dtype.is_integer())
        return column.cast(pl.Float64).to_numpy()

    def number_ticks(self, axis: Axis, are_whole: bool) -> None:
        axis.set_major_locator(MaxNLocator(8, integer=are_whole, steps=[1, 2, 5, 10]))

        def written(number: float, _: float) -> str:
            # Below 10,000 a comma would spoil a year.
            is_large = np.abs(axis.get_view_interval()).max() >= 10_000
            return f"{round(number, 12) + 0:{',' * int(is_large)}.12g}"

        axis.set_major_formatter(written)

    def name_ticks(self, axis: Axis, names: list[Any], step: int = 1) -> None:
        texts = [text_of(name) for name in names[::step]]
        room = (self.figure.get_figwidth() - 2) / len(texts)
        is_crowded = axis is self.axes.xaxis and CHARACTER * max(map(len, texts)) > room
        slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        axis.set_ticks(range(0, len(names), step), texts, **(slant if is_crowded else {}))

    def labels(self) -> list[str]:
        cells = self.rows["label"] if "label" in self.rows else [None] * len(self.rows)
        return ["" if cell is None else text_of(cell) for cell in cells]

    def add_legend(self) -> None:
        if self.legend:
            self.axes.legend(
                [Patch(color=colour) for colour in self.legend.values()],
                list(self.legend),
                title=label(self.options.colour, 30),
                loc="upper left",
                bbox_to_anchor=(1.01, 1),
                alignment="left",
                frameon=False,
                handlelength=1,
                borderaxespad=0,
                ncols=1 + int(len(self.legend) > 4 * self.figure.get_figheight() - 3),
            )


def _in_order(names: list[str | None], always_sort: bool) -> list[str | None]:
    """Days, months and numbered names have an order. Others keep the table's."""
    words = [name for name in names if name is not None]
    for known in (_DAYS, _MONTHS):
        places = {w: at for w in words for at, k in enumerate(known) if w.lower() in (k, k[:3])}
        if len(places) == len(words):
            return [*sorted(words, key=places.__getitem__), *[None] * (None in names)]
    if always_sort or len({re.sub(r"[0-9]+", "0", word) for word in words}) == 1:
        words.sort(key=lambda word: re.sub(r"[0-9]+", lambda n: n[0].zfill(20), word.casefold()))
    return [*words, *[None] * (None in names)]


def _with_empty_days(days: pl.Series) -> pl.Series:
    """A day on which nobody works still has its column in a roster."""
    numbers = days.to_physical()
    is_daily = (numbers.diff() == 1).any() and numbers[-1] - numbers[0] < 2 * len(days)
    return pl.Series(range(numbers[0], numbers[-1] + 1)).cast(days.dtype) if is_daily else days


def text_of(value: Any) -> str:
    if isinstance(value, datetime.datetime):
        return value.strftime("%Y-%m-%d %H:%M")
    return label(str(value) if type(value) is int else value, 40)
