"""A model together with what it needs to be applied to raw rows."""

import dataclasses
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from mlflowlang.diagnostics import Problem, did_you_mean, user_facing
from mlflowlang.expressions.values import EachRow, as_objects
from mlflowlang.sdk.breaches import breach
from mlflowlang.tables.columns import LOGIC, Array, match_name, to_array
from mlflowlang.tables.options import Reading
from mlflowlang.tables.reading import read_rows
from mlflowlang.tables.rows import Rows
from mlflowlang.tables.schema import Schema, Variable
from mlflowlang.tables.table import Recipe, Table

if TYPE_CHECKING:
    from mlflowlang.sdk.learner import Model


class Fitted:
    """What `run["name"]` and `mlw.load` offer for a learner.

    `data` is a polars or pandas frame, a dict of columns or a list of dicts, as raw as the file
    that the model learned from: the dataset's `derive` formulas are applied here.
    """

    def __init__(self, model: "Model", schema: Schema, recipe: Recipe) -> None:
        self.model = model
        self.schema = schema
        self.recipe = recipe

    @property
    def classes(self) -> list[Any]:
        """In the order of the columns of `probabilities`."""
        return self.schema.target.categories if self.schema.targets else []

    @user_facing
    def predict(self, data: Any) -> Array:
        """A prediction for each row; with several targets, a column for each."""
        rows = self.prepare(data)
        encoded = self.predict_encoded(rows)
        if len(encoded) == 1 and self.classes and encoded[0].min(initial=0) >= 0:
            # Converting each class once is much quicker than converting every answer.
            return self._class_values.take(encoded[0])
        arrays = [to_array(column) for column in self._predicted(rows, encoded).values()]
        if len({array.dtype for array in arrays}) > 1 or arrays[0].dtype == LOGIC:
            arrays = [as_objects(array) for array in arrays]
        return arrays[0].copy() if len(arrays) == 1 else np.column_stack(arrays)

    @user_facing
    def probabilities(self, data: Any) -> Array | None:
        return self.probabilities_for(self.prepare(data))

    @user_facing
    def predictions(self, data: Any) -> pl.DataFrame:
        """The rows with the columns that a `predict` block adds."""
        return self.predicted_table(self.table_of(data)).frame

    def prepare(self, data: Any) -> Rows:
        """Python data as rows for the model."""
        return self.rows_of(self.table_of(data))

    def table_of(self, data: Any) -> Table:
        """Python data, typed as the training rows were."""
        return data if isinstance(data, Table) else read_rows(data, self.reading())

    def reading(self) -> Reading:
        """How to read new rows so that they are typed as the training rows were."""
        reading = self.recipe.reading or Reading()
        derived = {name for name, _ in self.recipe.derive}
        variables = (*self.schema.features, *self.schema.targets)
        known = {v.name: v.kind for v in variables if v.name not in derived}
        return dataclasses.replace(reading, types={}, expected={**known, **reading.types})

    def rows_of(self, table: Table) -> Rows:
        """A table as rows for the model, with whatever it still lacks derived."""
        return applied(self.schema, self.recipe, table, self.model.needs_every_feature)

    def predict_encoded(self, rows: Rows) -> list[Array]:
        """The model's predictions for each target, checked against the contract."""
        predicted = self.model.predict(rows)
        several = len(self.schema.targets) > 1
        arrays = [np.asarray(array) for array in (predicted if several else [predicted])]
        targets = self.schema.targets or (None,)
        if len(arrays) != len(targets) or any(array.shape != (len(rows),) for array in arrays):
            shapes = ", ".join(str(array.shape) for array in arrays[:3])
            raise breach(self.model, f"predict gave shape {shapes} for {len(rows)} rows")
        for target, array in zip(targets, arrays, strict=True):
            if target and target.categorical and not _are_codes(array, target):
                raise breach(self.model, "predict must give class codes: positions in `categories`")
        return arrays

    def decoded(self, rows: Rows, encoded: list[Array]) -> list[pl.Series]:
        """Each target's own values. Override it if a code of -1 can hide a class that is new."""
        return [t.decode(codes) for t, codes in zip(self.schema.targets, encoded, strict=True)]

    def probabilities_for(self, rows: Rows) -> Array | None:
        if self.schema.task != "classify" or len(self.schema.targets) > 1:
            return None
        chances = self.model.probabilities(rows)
        if chances is not None and np.shape(chances) != (len(rows), len(self.classes)):
            wanted = (len(rows), len(self.classes))
            raise breach(self.model, f"probabilities gave shape {np.shape(chances)}, not {wanted}")
        return chances

    def predicted_table(self, table: Table) -> Table:
        """The table with predictions, their probabilities and the model's details added."""
        rows = self.rows_of(table)
        encoded = self.predict_encoded(rows)
        columns: dict[str, Any] = self._predicted(rows, encoded)
        if (chances := self.probabilities_for(rows)) is not None:
            columns |= self.schema.target.chance_columns(encoded[0], chances)
        columns |= self.model.details(rows)
        kept = {
            name: _free_name(f"input_{name}", table) for name in columns if name in table.columns
        }
        frame = pl.concat([table.frame.rename(kept), Table(columns).frame], how="horizontal")
        return table.replaced(frame)

    @cached_property
    def _class_values(self) -> Array:
        values = to_array(self.schema.target.decode(np.arange(len(self.classes))))
        return as_objects(values) if values.dtype == LOGIC else values

    def _predicted(self, rows: Rows, encoded: list[Array]) -> dict[str, pl.Series]:
        targets = self.schema.targets
        if not targets:
            answers = pl.Series(encoded[0], nan_to_null=True)
            return {
                "prediction": answers.set(answers < 0, None)
                if answers.dtype.is_integer()
                else answers
            }
        names = [f"prediction_{t.name}" for t in targets] if len(targets) > 1 else ["prediction"]
        return dict(zip(names, self.decoded(rows, encoded), strict=True))


def applied(schema: Schema, recipe: Recipe, table: Table, needs_every_feature: bool) -> Rows:
    needed = [feature.name for feature in schema.features] if needs_every_feature else []
    table = _derived(table, recipe, needed)
    absent = [feature.name for feature in schema.features if feature.name not in table]
    if absent and needs_every_feature:
        hint = did_you_mean(absent[0], table.columns, '"')
        raise Problem(f'{table.label} has no column "{absent[0]}", which the model needs', hint)
    if absent:
        gaps = pl.repeat(None, len(table), dtype=pl.String, eager=True)
        table = table.with_columns(dict.fromkeys(absent, gaps))
    for feature in schema.features:
        feature.encode(table)
    return Rows(schema, table)


def _derived(table: Table, recipe: Recipe, needed: list[str]) -> Table:
    """Apply each formula whose inputs are there, unless the table has a version of its own."""
    done = {name for name, _ in table.recipe.derive}
    for name, formula in recipe.derive:
        if name in table and match_name(name, done):
            continue
        lacking = sorted(column for column in formula.fields_of("row") or () if column not in table)
        if not lacking:
            values = formula.evaluate({"row": EachRow(table)}, len(table))
            table = table.with_columns({name: values})
        elif name in needed and name not in table:
            raise Problem(
                f'{table.label} has no column "{lacking[0]}", from which "{name}" is derived'
            )
    return table


def _are_codes(array: Array, target: Variable) -> bool:
    return array.dtype.kind in "iu" and int(array.max(initial=0)) < max(1, len(target.categories))


def _free_name(name: str, table: Table) -> str:
    return _free_name(f"input_{name}", table) if name in table.columns else name
