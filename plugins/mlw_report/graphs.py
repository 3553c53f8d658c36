"""Graphs in layers: a network's units, and a workflow's names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from rich.cells import cell_len

import mlflowlang as mlw
from mlw_report.drawing import COLOURS, Drawing, label, shown_of

_MOST_UNITS = 16
_MOST_LAYERS = 12
_MOST_WEIGHTS_WRITTEN = 14
_WEIGHT_ROOM = (50, 18)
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
    boxes, parts = _placed(layers, 24, *((150, 66) if is_small else (110, 8)))
    links = [link for link in figure.links if link[0] in boxes and link[1] in boxes]
    heaviest = max((abs(weight) for *_, weight in links), default=0) or 1
    least = 0.25 if is_small else 0
    parts["links"] = [
        {
            "path": "M{:.0f} {:.0f}L{:.0f} {:.0f}".format(*_ends(boxes[start], boxes[end])),
            "colour": COLOURS[int(weight < 0)],
            "strength": least + (1 - least) * abs(weight) / heaviest,
        }
        for start, end, weight in links
    ]
    parts["weights"] = _written_weights(links, boxes) if is_small else []
    legend = {"positive weight": COLOURS[0], "negative weight": COLOURS[1]}
    note = shown_of(len(boxes), sum(map(len, figure.layers)), "units")
    return Drawing("graph", figure.title, parts, legend, note, wide=parts["width"] > 600)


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
        {"path": _curve(*_ends(boxes[used], boxes[name])), "colour": "#5b6573", "strength": 0.3}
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
    for layer in layers:
        longest = max((cell_len(line) for lines in layer.values() for line in lines), default=0)
        width = max(height, 16 + _CHARACTER * longest)
        for row, (key, lines) in enumerate(layer.items()):
            top = 1 + (row + (tallest - len(layer)) / 2) * (height + down)
            place = {"x": left, "y": top, "width": width, "height": height}
            boxes[key] = {**place, "lines": lines}
        left += width + across
    size = {"width": left - across + 1, "height": tallest * (height + down) - down + 2}
    return boxes, {"boxes": list(boxes.values()), **size}


def _ends(start: Box, end: Box) -> tuple[float, float, float, float]:
    middle = start["height"] / 2
    return start["x"] + start["width"], start["y"] + middle, end["x"], end["y"] + middle


def _curve(x1: float, y1: float, x2: float, y2: float) -> str:
    middle = (x1 + x2) / 2
    return f"M{x1:.0f} {y1:.0f}C{middle:.0f} {y1:.0f} {middle:.0f} {y2:.0f} {x2:.0f} {y2:.0f}"


def _written_weights(links: list[tuple[int, int, float]], boxes: dict[int, Box]) -> list[Box]:
    """Each stands on its link, where it is furthest from the other links and weights."""
    ends = np.array([_ends(boxes[start], boxes[end]) for start, end, _ in links]).reshape(-1, 4)
    along = np.linspace(0.15, 0.85, 29)[:, None]
    spots = ends[:, None, :2] * (1 - along) + ends[:, None, 2:] * along
    taken = [(box["x"] + box["width"] / 2, box["y"] + 12) for box in boxes.values()]
    written = []
    for number, (*_, weight) in enumerate(links):
        own, others = spots[number], np.delete(spots, number, axis=0).reshape(-1, 2)
        from_text = (np.abs(own[:, None] - taken) / _WEIGHT_ROOM).max(axis=2).min(axis=1)
        from_links = (np.abs(own[:, None] - others) / _WEIGHT_ROOM).max(axis=2).min(1, initial=1)
        merit = 3 * np.minimum(from_text, 1) + from_links - 0.1 * np.abs(along[:, 0] - 0.5)
        x, y = own[merit.argmax()].tolist()
        taken.append((x, y))
        text = f"{weight:.2g}"
        written.append({"x": x, "y": y, "text": text, "width": 6 + _CHARACTER * len(text)})
    return written
