"""The decision boundary of any classifier of two numeric features."""

from collections.abc import Iterator

import numpy as np

from mlflowlang.diagnostics import Problem
from mlflowlang.sdk.blocks import Block, Result
from mlflowlang.sdk.learner import Trainable
from mlflowlang.sdk.views import Points, Regions
from mlflowlang.tables.columns import Array
from mlflowlang.tables.table import Table

_CELLS_ACROSS = 120
_MARGIN = 0.08


def decision_boundary(block: Block, result: Result) -> Iterator[Points]:
    fitted = result.fitted
    if not (fitted and isinstance(block, Trainable)):
        return
    schema = fitted.schema
    is_plane = [feature.kind for feature in schema.features] == ["number", "number"]
    if not (is_plane and len(schema.targets) == 1 and schema.task == "classify"):
        return
    table, (across, up) = block.rows.table, [feature.name for feature in schema.features]
    x, y = (table.values(name).astype(float) for name in (across, up))
    if not (np.isfinite(x) & np.isfinite(y)).any():
        return
    xs, ys = _grid_line(x), _grid_line(y)
    grid = Table({across: np.tile(xs, len(ys)), up: np.repeat(ys, len(xs))})
    grid = grid.labelled(table.label, table.recipe)
    try:
        cells = fitted.predict_encoded(fitted.rows_of(grid))[0].reshape(len(ys), len(xs))
    except Problem:
        # The model's own formulas need more columns than the two.
        return
    groups = np.array(fitted.classes, dtype=object)[block.rows.y].tolist()
    regions = Regions(xs, ys, cells, fitted.classes)
    yield Points("Decision boundary", across, up, x, y, groups, regions=regions)


def _grid_line(values: Array) -> Array:
    known = values[np.isfinite(values)]
    margin = _MARGIN * (np.ptp(known) or 1.0)
    line: Array = np.linspace(known.min() - margin, known.max() + margin, _CELLS_ACROSS)
    return line
