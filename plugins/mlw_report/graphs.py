"""Graphs in layers: a network's units, and a workflow's names."""

from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len

import mlflowlang as mlw
from mlw_report.drawing import COLOURS, Drawing, label, shown_of

_MOST_UNITS = 16
_MOST_LAYERS = 12
_MOST_WEIGHTS_WRITTEN = 14
_MOST_NAMES = 60
_CHARACTER = 7.3
"""The width in pixels of one cell of the 12-pixel fixed-width font."""

Box = dict[str, Any]


def network(figure: mlw.Network) -> Drawing:
    layers, first = [], 0
    for names in figure.layers[:_MOST_LAYERS]:
        units = enumerate(names[:_MOST_UNITS], first)
        layers.append({unit: [label(name, 18)] for unit, name in units})
        first += len(names)
    is_small = len(figure.links) <= _MOST_WEIGHTS_WRITTEN
    boxes, parts = _placed(layers, height=24, across=110, down=44 if is_small else 8)
    links = [link for link in figure.links if link[0] in boxes and link[1] in boxes]
    heaviest = max((abs(weight) for *_, weight in links), default=0) or 1
    parts["links"] = [
        {
            **_link(boxes[start], boxes[end], curved=False),
            "colour": COLOURS[int(weight < 0)],
            "strength": abs(weight) / heaviest,
            "text": f"{weight:.2g}" if is_small else "",
        }
        for start, end, weight in links
    ]
    legend = {"positive weight": COLOURS[0], "negative weight": COLOURS[1]}
    note = shown_of(len(boxes), sum(map(len, figure.layers)), "units")
    return Drawing("graph", figure.title, parts, legend, note, wide=parts["width"] > 520)


def workflow(origin: mlw.Origin, chapters: Sequence[str]) -> Drawing:
    """Each name stands just left of the first that uses it."""
    names = list(origin.statements)[:_MOST_NAMES]
    depths: dict[str, int] = {}
    for name in names:
        depths[name] = 1 + max((depths[used] for used in origin.uses[name]), default=-1)
    for name in reversed(names):
        users = [depths[user] for user in names if name in origin.uses[user]]
        depths[name] = min(users) - 1 if users else depths[name]
    layers = [
        {name: [label(name, 22), origin.statements[name]] for name in names if depths[name] == n}
        for n in range(1 + max(depths.values(), default=0))
    ]
    boxes, parts = _placed(layers, height=42, across=56, down=14)
    for name in set(chapters) & boxes.keys():
        boxes[name]["target"] = name
    parts["links"] = [
        {**_link(boxes[used], boxes[name], curved=True), "colour": "#5b6573", "strength": 0.3}
        for name in names
        for used in origin.uses[name]
    ]
    note = shown_of(len(names), len(origin.statements), "names")
    return Drawing("graph", "What uses what", parts, note=note, wide=True)


def _placed(
    layers: Sequence[dict[Any, list[str]]], height: int, across: int, down: int
) -> tuple[dict[Any, Box], dict[str, Any]]:
    """A box for each key of each layer, and the parts of the picture that holds them."""
    tallest, left, boxes = max(map(len, layers), default=0), 1.0, {}
    for number, layer in enumerate(layers):
        longest = max((cell_len(line) for lines in layer.values() for line in lines), default=0)
        width = max(height, 16 + _CHARACTER * longest)
        for row, (key, lines) in enumerate(layer.items()):
            top = 1 + (row + (tallest - len(layer)) / 2) * (height + down)
            place = {"x": left, "y": top, "width": width, "height": height}
            boxes[key] = {**place, "lines": lines, "layer": number, "row": row}
        left += width + across
    size = {"width": left - across + 1, "height": tallest * (height + down) - down + 2}
    return boxes, {"boxes": list(boxes.values()), **size}


def _link(start: Box, end: Box, curved: bool) -> dict[str, Any]:
    x1, y1 = start["x"] + start["width"], start["y"] + start["height"] / 2
    x2, y2 = end["x"], end["y"] + end["height"] / 2
    middle = (x1 + x2) / 2
    bend = f"C{middle:.0f} {y1:.0f} {middle:.0f} {y2:.0f} " if curved else "L"
    # Weights sit near the start, where links that will cross are still apart.
    along = (0.3 + 0.42 * (end["row"] % 2)) / max(1, end["layer"] - start["layer"])
    place = {"x": x1 + along * (x2 - x1), "y": y1 + along * (y2 - y1)}
    return {"path": f"M{x1:.0f} {y1:.0f}{bend}{x2:.0f} {y2:.0f}", **place}
