"""The rules that a similarity measure must keep."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlflowlang.sdk.registry import Registry
from mlflowlang.sdk.similarity import Measure
from mlflowlang.tables.columns import Array, objects
from mlflowlang.testing.rules import Audit, registry_of, reloaded, require, same, written_operator

_COLUMNS: dict[str, list[tuple[list[Any], list[Any]]]] = {
    "number": [
        ([-3.5, 0.0, 1.0, 2.0, 10.0, 250.0], [0.5, -1e9, 1e9]),
        ([7.0], [8.0]),
        ([0.0], [1.0]),
        ([1.7e12, 1.7e12 + 1], [0.0]),
    ],
    "date": [([19_000.0, 19_001.0, 19_365.5], [0.0, 30_000.0])],
    "text": [
        (["a", "blue, red", "dark red", "red", "ήλιος", "東京", "…"], ["never seen", "reed", "!"]),
        (["only"], ["other"]),
    ],
    "boolean": [([False, True], []), ([True], [False])],
}
"""For each kind of column: its values, and queries that are not among them."""
_ROUNDING = 1e-6


def check_measure(
    call: str, *, plugins: Sequence[Any] = (), values: Sequence[Any] | None = None
) -> None:
    """Check a similarity measure, such as `"linear(range = 10)"`.

    It is tried on columns of each of its `column_kinds`, or on `values` and some unseen ones.
    """
    registry, measure = registry_of(plugins), written_operator(call, Measure, plugins)
    columns = [(kind, *column) for kind in measure.column_kinds for column in _COLUMNS[kind]]
    if values is not None:
        kind = {str: "text", bool: "boolean"}.get(type(values[0]), "number")
        columns = [(kind, sorted(set(values)), _COLUMNS[kind][0][1])]
    audit = Audit(call)
    for kind, known, unseen in columns:
        make = objects if kind in ("text", "boolean") else lambda cells: np.array(cells, float)
        column = _Column(measure, make(known), make([*known, *unseen]), registry)
        audit.apply(_RULES, f"the {kind} values {known}", column)
    audit.close()


class _Column:
    def __init__(self, measure: Measure, values: Array, queries: Array, registry: Registry) -> None:
        self.measure = measure
        self.values = values
        self.queries = queries
        """Each of the values, and then others."""
        self.registry = registry

    def scores(self, measure: Measure | None = None) -> Array:
        """A row for each query."""
        values = self.values.copy()
        fitted = (measure or self.measure).fit(values)
        rows = [np.asarray(fitted.score(query, values)) for query in self.queries.tolist()]
        require(same(values, self.values), "it wrote to `values`")
        for row in rows:
            require(row.shape == values.shape, f"it gave shape {row.shape}, not {values.shape}")
        return np.array(rows, float)


def _scores_are_from_0_to_1(column: _Column) -> None:
    scores = column.scores()
    for query, at in np.argwhere(~((scores >= 0) & (scores <= 1))):
        pair = f"{column.queries.tolist()[query]!r} and {column.values.tolist()[at]!r}"
        require(False, f"{pair} score {scores[query, at]}")


def _equal_values_score_1(column: _Column) -> None:
    for value, score in zip(column.values.tolist(), column.scores().diagonal(), strict=True):
        require(abs(score - 1) < _ROUNDING, f"{value!r} scores {score} against itself")


def _scores_repeat(column: _Column) -> None:
    require(same(column.scores(), column.scores()), "the same query got two results")


def _scorer_and_falloff_agree_with_score(column: _Column) -> None:
    fitted, scores = column.measure.fit(column.values), column.scores()
    require(
        same(scores, fitted.scorer(column.values)(column.queries), _ROUNDING), "`scorer` differs"
    )
    if column.values.dtype == float and (falloff := fitted.falloff()):
        gaps = column.values - column.queries[:, None]
        with np.errstate(all="ignore"):
            x = np.where(gaps == 0, 0, abs(gaps) / np.where(gaps < 0, falloff.below, falloff.above))
            shapes = {
                "linear": (1 - x).clip(0),
                "gaussian": np.exp(-x * x / 2),
                "threshold": x <= 1,
            }
        require(same(scores, shapes[falloff.shape], _ROUNDING), "`falloff` differs")


def _saving_and_loading_agree(column: _Column) -> None:
    loaded = reloaded(column.measure.fit(column.values), "measure", column.registry)
    require(same(column.scores(), column.scores(loaded)), "the loaded measure scores differently")


_RULES = (
    _scores_are_from_0_to_1,
    _equal_values_score_1,
    _scores_repeat,
    _scorer_and_falloff_agree_with_score,
    _saving_and_loading_agree,
)
