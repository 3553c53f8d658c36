"""The `model` block."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array

_TYPES = {"number": pl.Float64(), "date": pl.Datetime("us"), "boolean": pl.Boolean()}


class Saved(mlw.Trainable):
    """A saved model, for `predict`, `export`, `decide`, and `evaluate` with `test`.

    It has no rows, so it cannot be cross-validated or trained again.
    """

    reads_files = True
    can_learn = False
    input_option = None  # type: ignore[assignment]

    path: str = Field(description="A `.mlwm` file, relative to the workflow.")

    @cached_property
    def _opened(self) -> list[mlw.Fitted]:
        """The check fills it, since other blocks need the model's columns for their checks."""
        return []

    @property
    def _fitted(self) -> mlw.Fitted:
        if not self._opened:
            context = mlw.current_context()
            self._open(context.path(self.path), context.registry)
        return self._opened[0]

    def _open(self, path: Path, registry: mlw.Registry) -> None:
        with mlw.located("path"):
            self._opened[:] = [mlw.learning.open_model(path, registry)]

    @property
    def model(self) -> type[mlw.Model]:  # type: ignore[override]
        return type(self._fitted.model)

    @cached_property
    def rows(self) -> mlw.Rows:
        schema = self._fitted.schema
        columns = {
            v.name: pl.Series([], dtype=_TYPES[v.kind]) if v.levels is None else v.levels.clear()
            for v in (*schema.features, *schema.targets)
        }
        return mlw.Rows(schema, mlw.Table(columns, f'"{self.path}"', self._fitted.recipe))

    def check(self, checker: mlw.Checker) -> None:
        self._open(checker.base / self.path, checker.registry)

    def is_repeatable(self) -> bool:
        return False

    def rows_of(self, table: mlw.Table) -> mlw.Rows:
        return self._fitted.rows_of(table)

    def weights_for(self, rows: mlw.Rows) -> Array:
        return np.ones(len(rows))

    def class_costs(self) -> Array | None:
        return self._fitted.costs.prices if self._fitted.costs else None

    def fit(self, rows: mlw.Rows, weights: Array, rng: np.random.Generator) -> mlw.Model:
        return self._fitted.model

    def train(self, rows: mlw.Rows, rng: np.random.Generator) -> mlw.Fitted:
        return self._fitted

    def run(self, context: mlw.Context) -> mlw.Result:
        return mlw.Result(fitted=self._fitted)

    def summary(self, result: mlw.Result) -> Iterable[mlw.View]:
        schema = self._fitted.schema
        targets = ", ".join(target.name for target in schema.targets) or "nothing"
        return [mlw.Facts({"predicts": targets, "features": len(schema.features)})]
