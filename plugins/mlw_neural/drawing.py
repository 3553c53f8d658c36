"""A network as units and links, for the report and for Graphviz."""

from collections.abc import Iterator

import numpy as np

import mlflowlang as mlw
from mlw_neural.network import FeedForward, units_for

_MOST_UNITS_LINKED = 32
"""A figure shows only the first units of a layer, so the links of the rest are not listed."""


def output_names(schema: mlw.Schema) -> list[str]:
    names = []
    for target in schema.targets:
        classes = [f"{target.name}={mlw.text.class_name(value)}" for value in target.categories]
        names += classes if units_for(target) > 1 else classes[-1:] or [target.name]
    return names


def unit_names(model: FeedForward, schema: mlw.Schema) -> list[list[str]]:
    layers, count = [model.scaler.names], 0
    for biases in model.biases[:-1]:
        layers.append([f"h{count + unit + 1}" for unit in range(len(biases))])
        count += len(biases)
    return [*layers, output_names(schema)]


def links(model: FeedForward, most: int | None = None) -> Iterator[tuple[int, int, float]]:
    """Those that are not 0, between the first `most` units of each layer."""
    sizes = [len(model.scaler.names), *map(len, model.biases)]
    firsts, places = np.cumsum([0, *sizes]), np.concatenate([np.arange(size) for size in sizes])
    for layer, weights in enumerate(model.weights):
        starts, ends = np.nonzero(weights[:, :most])
        values = weights[starts, ends]
        starts, ends = starts + (0 if model.cascade else firsts[layer]), ends + firsts[layer + 1]
        kept = places[starts] < (most or len(places))
        yield from zip(*(a[kept].tolist() for a in (starts, ends, values)), strict=True)


def diagram(model: FeedForward, schema: mlw.Schema) -> mlw.Network:
    layers = unit_names(model, schema)
    return mlw.Network("The network", layers, list(links(model, _MOST_UNITS_LINKED)))


def weight_table(model: FeedForward, schema: mlw.Schema) -> mlw.Listing:
    """A row for each unit: its bias, and its heaviest links."""
    names = [name for layer in unit_names(model, schema) for name in layer]
    inputs: dict[int, list[tuple[float, str]]] = {}
    for start, end, weight in links(model):
        inputs.setdefault(end, []).append((weight, names[start]))
    units = range(len(model.scaler.names), len(names))
    texts = []
    for unit in units:
        fed = sorted(inputs.get(unit, []), key=lambda link: -abs(link[0]))
        more = f" and {len(fed) - 4} more" if len(fed) > 4 else ""
        texts.append(", ".join(f"{weight:.3g} × {name}" for weight, name in fed[:4]) + more)
    columns = {"unit": names[units.start :], "bias": np.concatenate(model.biases), "inputs": texts}
    return mlw.Listing(mlw.Table(columns), "Units", rows=12)


def dot(model: FeedForward, schema: mlw.Schema) -> str:
    lines, count = ["digraph network {", "  rankdir=LR;"], 0
    for layer, names in enumerate(unit_names(model, schema)):
        lines.append("  { rank=same;")
        for unit, name in enumerate(names):
            bias = model.biases[layer - 1][unit] if layer else 0
            label = mlw.dot_label(f"{name}\nbias {bias:.4g}" if bias else name)
            lines.append(f"    n{count + unit} [label={label}{'' if layer else ', shape=box'}];")
        lines.append("  }")
        count += len(names)
    for start, end, weight in links(model):
        style = ", style=dashed" if weight < 0 else ""
        lines.append(f'  n{start} -> n{end} [label="{weight:.4g}"{style}];')
    return "\n".join([*lines, "}", ""])


def curve(history: mlw.Table, title: str, y_label: str, *names: str) -> Iterator[mlw.Curves]:
    """Columns of a history against its first, if there is enough of it to draw."""
    if len(history) > 1:
        step = history.columns[0]
        series = {name: history.values(name) for name in names if name in history}
        values = np.concatenate(list(series.values()))
        is_steep = bool(0 < 100 * values.min() < values.max())
        yield mlw.Curves(title, step, y_label, history.values(step), series, log_y=is_steep)
