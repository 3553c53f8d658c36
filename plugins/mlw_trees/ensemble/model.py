"""Trees that add up, as a model."""

from dataclasses import dataclass, fields
from typing import Any, Self

import mlflowlang as mlw
from mlflowlang import Array
from mlw_trees.ensemble import exports
from mlw_trees.ensemble.structure import Trees


@dataclass
class Ensemble(mlw.ScoredModel):
    trees: Trees
    link: mlw.Link
    gains: Array
    """How much the tests of each feature lowered the loss in training."""

    def scores(self, rows: mlw.Rows) -> Array:
        return self.trees.scores(rows)

    def score_effects(self, rows: mlw.Rows, score: int) -> tuple[float, Array]:
        return self.trees.shapley(rows, score)

    def sql_scores(self, schema: mlw.Schema) -> list[str]:
        return exports.sql_scores(self.trees, schema)

    def python_scores(self, schema: mlw.Schema) -> str:
        return exports.python_scores(self.trees, schema)

    def importance(self, schema: mlw.Schema) -> dict[str, float]:
        """Each feature's share of the gains, the largest first."""
        shares = self.gains / (self.gains.sum() or 1)
        pairs = zip((feature.name for feature in schema.features), shares.tolist(), strict=True)
        return dict(sorted(pairs, key=lambda pair: -pair[1]))

    def state(self) -> dict[str, Any]:
        trees = {field.name: getattr(self.trees, field.name) for field in fields(self.trees)}
        return super().state() | {"trees": trees}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        return super().restore(state | {"trees": Trees(**state["trees"])})

    def fits(self, schema: mlw.Schema) -> bool:
        return (
            self.trees.is_sound(schema)
            and self.link_fits(schema, len(self.trees.base))
            and mlw.is_floats(self.gains, len(schema.features))
        )
