"""Training a `som`, labelling its units, and its tables."""

import math
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_neural.learning import Watch, relative
from mlw_neural.som import kernels as kohonen, model as maps
from mlw_neural.som.model import MapModel
from mlw_neural.som.options import SomOptions

_KINDS = {
    "gaussian": kohonen.GAUSSIAN,
    "bubble": kohonen.BUBBLE,
    "mexican_hat": kohonen.MEXICAN_HAT,
}
_LAST_RADIUS = {"gaussian": 0.7, "bubble": 1.0, "mexican_hat": 0.8}
_LAST_RATE = 0.04
"""As a share of the first."""
_FEWEST_STEPS, _STEPS_PER_UNIT, _MOST_EPOCHS = 10_000, 100, 1_000
_STEPS_AT_ONCE = 2_000
_MOST_SAMPLED = 500
_AXES = "xyz"


def organise(som: SomOptions, rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> MapModel:
    scaler, inputs = som.encoded(rows, np.float32)
    low, high = inputs.min(axis=0)[:, None], inputs.max(axis=0)[:, None]
    if max(-low.min(), high.max()) > 1e15:
        raise mlw.Problem("the numbers are too large for a map", "leave out `scale = false`")
    som.reserve(inputs.shape[1])
    places, row_weights = maps.places(som.grid, som.topology == "hex"), relative(weights)
    radius = max(1.0, max(som.grid) / 3) if som.radius is None else som.radius
    last_radius = min(radius, _LAST_RADIUS[som.neighbourhood])
    last_radius = last_radius if som.final_radius is None else som.final_radius
    units = _spread_out(inputs, places, rng) if radius else _sampled(inputs, places.shape[1], rng)
    steps = max(_FEWEST_STEPS, _STEPS_PER_UNIT * places.shape[1])
    limit = som.epochs or min(_MOST_EPOCHS, math.ceil(steps / len(rows)))

    watch, everyone, history = Watch(som.until, limit), np.arange(len(rows)), []
    for epoch in range(1, limit + 1):
        order, total = som.order(everyone, rng), 0.0
        for start in range(0, len(rows), _STEPS_AT_ONCE):
            part = order[start : start + _STEPS_AT_ONCE]
            done = (epoch - 1 + (start + 1 + np.arange(len(part))) / len(rows)) / limit
            radii = last_radius + (radius - last_radius) * (1 - done) ** 3
            rates = som.rate * (1 - (1 - _LAST_RATE) * done)
            kind = _KINDS[som.neighbourhood]
            total += kohonen.epoch(units, places, inputs, row_weights, part, kind, radii, rates)
            # The Mexican hat pushes units away, without end if nothing holds them.
            np.clip(units, low, high, out=units)
        history.append((epoch, total / len(rows), radii[-1], rates[-1]))
        watch.announce(epoch, total / len(rows))
        if watch.step(epoch, watch.is_met(epoch, total / len(rows))):
            break

    model = MapModel(
        scaler=scaler, grid=som.grid, hexagonal=som.topology == "hex", weights=units.astype(float)
    )
    winners, distances = model.nearest(inputs)
    if rows.schema.targets:
        model.votes = _votes(model, rows, winners[:, 0], row_weights)
    columns = zip(("epoch", "loss", "radius", "rate"), zip(*history, strict=True), strict=True)
    recorded = {name: np.array(column) for name, column in columns}
    model.outputs = {
        "quantization_error": float(distances.mean()),
        "topographic_error": lambda: float(1 - model.are_neighbours(*winners.T).mean()),
        "epochs": len(history),
        "units": lambda: _units(model, rows.schema, winners[:, 0]),
        "assignments": lambda: _assignments(model, rows, winners[:, 0], distances),
        "history": lambda: mlw.Table(recorded),
    }
    return model


def _sampled(inputs: Array, count: int, rng: np.random.Generator) -> Array:
    """Units on rows that lie far apart (as k-means++ picks them), so that none starts dead."""
    rows = inputs[rng.permutation(len(inputs))[: max(_MOST_SAMPLED, 2 * count)]]
    chosen, squares = [0], np.full(len(rows), np.inf)
    while len(chosen) < count:
        squares = np.minimum(squares, np.square(rows - rows[chosen[-1]]).sum(axis=1))
        edges = squares.cumsum()
        chosen.append(min(len(rows) - 1, int(edges.searchsorted(rng.random() * edges[-1]))))
    return np.ascontiguousarray(rows[chosen].T)


def _spread_out(inputs: Array, places: Array, rng: np.random.Generator) -> Array:
    """The grid laid along the main directions of the rows, so that it starts without a twist."""
    sample = inputs[rng.permutation(len(inputs))[:_MOST_SAMPLED]].astype(float)
    centre, spans = sample.mean(axis=0), np.ptp(places, axis=1)
    sample -= centre
    directions = rng.normal(size=(sample.shape[1], len(places)))
    with mlw.learning.one_blas_thread():
        for _ in range(8):
            directions = np.linalg.qr(sample.T @ (sample @ directions))[0]
        axes = np.argsort(-spans, kind="stable")[: directions.shape[1]]
        across = 2 * places[axes] / np.maximum(spans[axes, None], 1) - (spans[axes, None] > 0)
        units = centre[:, None] + directions * (sample @ directions).std(axis=0) @ across
    return np.ascontiguousarray(units, np.float32)


def _votes(model: MapModel, rows: mlw.Rows, winners: Array, weights: Array) -> Array:
    """A unit that won no row answers as the nearest one that did."""
    units, classes = model.weights.shape[1], len(rows.schema.target.categories)
    mlw.reserve(16 * units * classes, f"{units:,} units of {classes:,} classes", at="target")
    if classes:
        totals = np.bincount(winners * classes + rows.y, weights, units * classes)
    else:
        totals = np.bincount(winners, weights * rows.y, units)
    mass = np.bincount(winners, weights, units)
    used, vectors = np.flatnonzero(mass), model.weights.astype(np.float32)
    nearest = np.empty((units, 2), np.int64)
    kohonen.best_two(vectors.take(used, axis=1), vectors.T.copy(), nearest, np.empty(units))
    source = np.where(mass > 0, np.arange(units), used[nearest[:, 0]])
    return np.asarray(totals.reshape(units, -1)[source] / mass[source, None])


def _positions(model: MapModel, units: Array) -> dict[str, Any]:
    axes = len(model.grid)
    names = _AXES[:axes] if axes <= len(_AXES) else [f"axis_{axis + 1}" for axis in range(axes)]
    return {"unit": units} | dict(zip(names, maps.cells(model.grid)[:, units], strict=True))


def _units(model: MapModel, schema: mlw.Schema, winners: Array) -> mlw.Table:
    count, scaler = model.weights.shape[1], model.scaler
    columns = _positions(model, np.arange(count))
    columns |= {"rows": np.bincount(winners, minlength=count), "u_distance": model.u_matrix()}
    if model.votes is not None:
        is_classes = schema.task == "classify"
        columns["label"] = schema.target.decode(
            model.votes.argmax(axis=1) if is_classes else model.votes[:, 0]
        )
    raw = model.weights * scaler.spread[:, None] + scaler.centre[:, None]
    return _joined(columns, dict(zip(scaler.names, raw, strict=True)))


def _assignments(model: MapModel, rows: mlw.Rows, winners: Array, distances: Array) -> mlw.Table:
    columns = {"row": rows.numbers} | _positions(model, winners) | {"distance": distances}
    return _joined(columns, {name: rows.table.series(name) for name in rows.table.columns})


def _joined(own: dict[str, Any], inputs: dict[str, Any]) -> mlw.Table:
    """The user's columns follow ours, and give way where a name is taken."""
    columns = dict(own)
    for name, column in inputs.items():
        free = name
        while free.lower() in own or free in columns:
            free = f"input_{free}"
        columns[free] = column
    return mlw.Table(columns)
