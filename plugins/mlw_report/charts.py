"""Figures that are mostly users' words, laid out by the browser so that they wrap."""

import base64
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlw_report.drawing import COLOURS, OTHERS, Drawing, Palette, label, shown_of

_MOST_BARS = 20
_MOST_CELLS_ACROSS = 26
_MOST_PATTERNS = 10
_LARGEST_PATTERN = 64


def bars(figure: mlw.Bars) -> Drawing:
    count = min(len(figure.labels), _MOST_BARS)
    given = np.array([np.asarray(v, float)[:count] for v in figure.series.values()], ndmin=2).T
    values = np.where(np.isfinite(given), given, 0)
    totals = values.sum(axis=1)
    spread = np.zeros(count) if figure.spread is None else np.nan_to_num(figure.spread[:count])
    above, below = values.clip(min=0).cumsum(axis=1), values.clip(max=0).cumsum(axis=1)
    low = min(below.min(initial=0), (totals - spread).min(initial=0))
    scale = 100 / (max(above.max(initial=0), (totals + spread).max(initial=0)) - low or 1)
    starts = np.where(values < 0, below, above - values)
    palette = Palette(figure.series, keep_order=True)

    largest = np.abs(totals).max(initial=0)
    decimals = (
        0 if (totals % 1 == 0).all() and not spread.any() else 3 - int(np.log10(largest or 1))
    )

    def written(value: float) -> str:
        """To the same place on every bar, so that the digits line up."""
        is_ordinary = np.isfinite(value) and 1e-4 < largest < 1e12
        return f"{value:,.{max(0, decimals)}f}" if is_ordinary else label(value)

    def bar(n: int) -> dict[str, Any]:
        total = written(totals[n] if np.isfinite(given[n]).any() else given[n].sum())
        pieces = [
            ((start - low) * scale, abs(value) * scale, palette[name], f"{name}: {label(value)}")
            for name, start, value in zip(figure.series, starts[n], values[n], strict=True)
            if abs(value) * scale > 0.1
        ]
        return {
            "label": label(figure.labels[n], 80),
            "value": total + (f" ± {written(spread[n])}" if spread[n] else ""),
            "pieces": pieces,
            "spread": spread[n] and ((totals[n] - spread[n] - low) * scale, 2 * spread[n] * scale),
        }

    parts = {"bars": [bar(n) for n in range(count)], "x": label(figure.x_label)}
    legend = palette.legend if len(figure.series) > 1 else {}
    return Drawing("bars", figure.title, parts, legend, shown_of(count, len(figure.labels), "bars"))


def wheel(figure: mlw.Wheel) -> Drawing:
    shares = np.nan_to_num(np.asarray(figure.shares, float))
    shares = shares / (shares.sum() or 1)
    largest = np.sort(np.argsort(-shares, kind="stable")[: len(COLOURS)])
    slices = [
        (label(figure.labels[n], 40), shares[n], colour)
        for n, colour in zip(largest, COLOURS, strict=False)
    ]
    if others := len(shares) - len(largest):
        slices.append((mlw.text.counted(others, "other"), 1 - shares[largest].sum(), OTHERS))
    ends = np.cumsum([share for _, share, _ in slices])
    stops = [f"{s[2]} {end - s[1]:.3%} {end:.3%}" for s, end in zip(slices, ends, strict=True)]
    return Drawing("wheel", figure.title, {"slices": slices, "gradient": ", ".join(stops)})


def is_table(figure: mlw.Heatmap) -> bool:
    is_labelled = figure.rows is not None and figure.columns is not None
    return is_labelled and max(np.shape(figure.cells)) <= _MOST_CELLS_ACROSS


def shaded_table(figure: mlw.Heatmap) -> Drawing:
    assert figure.rows is not None
    assert figure.columns is not None
    cells = np.asarray(figure.cells)
    known = cells[np.isfinite(cells)]
    is_signed = known.min(initial=0) < 0
    floor = 0 if is_signed or not known.size else known.min()
    depth = np.nan_to_num(np.abs(cells - floor) / (np.abs(known - floor).max(initial=0) or 1))

    def cell(r: int, c: int) -> tuple[str, str]:
        text = label(figure.marks[r][c] if figure.marks else cells[r, c], 20)
        return text, f"{COLOURS[int(cells[r, c] < 0)]}{int(150 * min(1, depth[r, c])):02x}"

    columns = [label(name, 28) for name in figure.columns]
    parts = {
        "columns": columns,
        "rows": [
            (label(name, 28), [cell(r, c) for c in range(len(columns))])
            for r, name in enumerate(figure.rows)
        ],
        "upright": len(columns) * max(map(len, columns), default=0) > 32,
        "x": label(figure.x_label),
        "y": label(figure.y_label),
    }
    return Drawing("matrix", figure.title, parts, wide=len(columns) > 9)


def picture(figure: mlw.Picture) -> Drawing:
    content = base64.b64encode(figure.svg.encode(errors="replace")).decode()
    parts = {"content": content, "description": label(figure.description)}
    return Drawing("picture", figure.title, parts, wide=True)


def patterns(figure: mlw.Patterns) -> Drawing:
    rows = [
        (label(name), [_pattern(each) for each in pictures[:_MOST_PATTERNS]])
        for name, pictures in figure.rows.items()
    ]
    longest = max(map(len, figure.rows.values()), default=0)
    note = shown_of(_MOST_PATTERNS, longest, "patterns")
    return Drawing("patterns", figure.title, {"rows": rows}, note=note, wide=longest > 5)


def _pattern(pattern: mlw.Array) -> dict[str, Any]:
    cells = np.atleast_2d(np.asarray(pattern, float))
    step = -(-max(cells.shape) // _LARGEST_PATTERN)
    cells = cells[::step, ::step]
    paths = {"on": _squares(cells > 0), "unknown": _squares(np.isnan(cells))}
    return {"height": cells.shape[0], "width": cells.shape[1], **paths}


def _squares(filled: mlw.Array) -> str:
    return "".join(f"M{column} {row}h1v1h-1z" for row, column in np.argwhere(filled))
