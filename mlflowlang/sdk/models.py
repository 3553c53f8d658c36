"""What a learner gives: a model, and that model with what it needs to answer for raw rows."""

import dataclasses
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl

from mlflowlang.diagnostics import user_facing
from mlflowlang.expressions.values import as_objects
from mlflowlang.sdk import carried_lineage, deriving, drift, preparing
from mlflowlang.sdk.breaches import breach
from mlflowlang.sdk.forking import ForkSafe
from mlflowlang.tables.columns import GAPPED_TRUTH, Array, to_array
from mlflowlang.tables.lineage import Recipe
from mlflowlang.tables.options import ColumnType, Reading
from mlflowlang.tables.reading import read_rows
from mlflowlang.tables.rows import Rows
from mlflowlang.tables.schema import MOST_LISTED_CLASSES, Schema, Variable
from mlflowlang.tables.table import Table

Names = Sequence[str]
_CHANCES_AT_ONCE = 2_000_000


class DataWarning(UserWarning):
    """New rows have something that the model never saw, such as an unknown category."""


class Costs(NamedTuple):
    """The price of missing each class, and how the model stands to it."""

    prices: Array
    were_weights: bool
    """If so, its answers already follow the prices, and its probabilities lean with them."""

    def true_chances(self, chances: Array) -> Array:
        if not self.were_weights:
            return chances
        unweighted = chances / self.prices
        totals = unweighted.sum(axis=1, keepdims=True)
        return np.asarray(unweighted / np.where(totals > 0, totals, 1))


class Effects(NamedTuple):
    """Shapley values. A row's `effects`, one for each feature, and its `base` add up to a score."""

    base: Array
    effects: Array

    @classmethod
    def by_score(
        cls, explain: Callable[[Rows, int], tuple[float, Array]], rows: Rows, scores: Array
    ) -> Self:
        """Gathers what `explain` gives for the rows of each score."""
        found = cls(np.empty(len(rows)), np.empty((len(rows), len(rows.schema.features))))
        for score in np.unique(scores).tolist():
            own = scores == score
            found.base[own], found.effects[own] = explain(rows.take(own), score)
        return found


class Model(ABC):
    """What `fit` learned. Make it a dataclass of plain data, and saving needs no more code."""

    unsaved: ClassVar[str | None] = None
    """Why models of this type are not written to a file, if they are not."""
    needs_every_feature: ClassVar[bool] = True
    """If false, a feature column that is absent at prediction is taken as all missing."""
    formats: ClassVar[tuple[str, ...]] = ()
    """Those that `export` gives. List them, and any other is refused before training."""

    @abstractmethod
    def predict(self, rows: Rows) -> Array | list[Array]:
        """Class codes (-1 for no answer) or floats (NaN); with several targets, one array each."""

    def probabilities(self, rows: Rows) -> Array | None:
        """Of shape (rows, classes), where they have a meaning."""
        return None

    def details(self, rows: Rows) -> Mapping[str, Any]:
        """More columns for `predict` to show, such as the rule that decided each row."""
        return {}

    def export(self, format: str, schema: Schema, table: str) -> str | None:
        """The model as text in a format of `export`, or None if it has no such form."""
        return None

    def export_with_costs(
        self, format: str, schema: Schema, table: str, costs: Costs | None
    ) -> str | None:
        """Define it too if the export gives probabilities, since costs may have made them lean."""
        return self.export(format, schema, table)

    def effects(self, rows: Rows, classes: Array) -> Effects | None:
        """Exact Shapley values of the raw score of one class for each row (0 for a number).

        None, the default, has `predict` sample them.
        """
        return None

    def state(self) -> dict[str, Any]:
        """Plain data, arrays, tables, formulas, operators and other models."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}  # type: ignore[arg-type]

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """The inverse of `state`, and the place to migrate what an older release saved."""
        return cls(**state)

    def fits(self, schema: Schema) -> bool:
        """Whether a model read from a file is sound for these columns. If not, it is refused.

        Check here every shape and index that a kernel relies on, as kernels check no bounds.
        """
        return True

    def bind(self, schema: Schema, recipe: Recipe) -> "Fitted":
        """Override it with a subclass of `Fitted` to offer more methods in Python."""
        return Fitted(self, schema, recipe)


class Fitted(ForkSafe):
    """What `run["name"]` and `mlw.load` offer for a learner.

    `data` is a polars or pandas frame, a dict of columns or a list of dicts, as raw as the file
    that the model learned from: the dataset's `derive` formulas are applied here. Where it is
    unclear whether they have been, `raw` and `already_derived` list the columns of each kind.
    """

    def __init__(self, model: Model, schema: Schema, recipe: Recipe) -> None:
        self.model = model
        self.schema = schema
        self.recipe = recipe
        self.costs: Costs | None = None
        self.profile: drift.Profile = {}

    @property
    def classes(self) -> list[Any]:
        """In the order of the columns of `probabilities`."""
        return self.schema.target.categories if self.schema.targets else []

    @user_facing
    def predict(self, data: Any, *, raw: Names = (), already_derived: Names = ()) -> Array:
        """A prediction for each row; with several targets, a column for each."""
        rows = self.prepare(data, raw=raw, already_derived=already_derived)
        encoded = self.predict_encoded(rows)
        if len(encoded) == 1 and self.classes and encoded[0].min(initial=0) >= 0:
            # Converting each class once is much quicker than converting every answer.
            return self.schema.target.class_values.take(encoded[0])
        arrays = [to_array(column) for column in self._predicted(rows, encoded).values()]
        if len({array.dtype for array in arrays}) > 1 or arrays[0].dtype == GAPPED_TRUTH:
            arrays = [as_objects(array) for array in arrays]
        return arrays[0].copy() if len(arrays) == 1 else np.column_stack(arrays)

    @user_facing
    def probabilities(
        self, data: Any, *, raw: Names = (), already_derived: Names = ()
    ) -> Array | None:
        """For each row, the probability of each class; None if the model gives none."""
        return self.probabilities_for(self.prepare(data, raw=raw, already_derived=already_derived))

    @user_facing
    def predictions(
        self, data: Any, *, raw: Names = (), already_derived: Names = ()
    ) -> pl.DataFrame:
        """The rows with the columns that a `predict` block adds."""
        table = self.table_of(data)
        rows = self.prepare(table, raw=raw, already_derived=already_derived)
        return carried_lineage.marked_frame(self.predicted_table(table, rows))

    def prepare(self, data: Any, *, raw: Names = (), already_derived: Names = ()) -> Rows:
        """Python data as rows for the model, with a `DataWarning` for each of their `doubts`."""
        table = deriving.declared(self.table_of(data), raw=raw, already_derived=already_derived)
        rows = self.rows_of(table)
        for doubt in self.doubts(rows, table):
            warnings.warn(doubt, DataWarning, stacklevel=4)
        return rows

    def table_of(self, data: Any) -> Table:
        """Python data, typed as the training rows were."""
        if isinstance(data, Table):
            return data
        return carried_lineage.with_frame_lineage(read_rows(data, self.reading()), data)

    def reading(self) -> Reading:
        """How to read new rows so that they are typed as the training rows were."""
        reading = self.recipe.reading or Reading()
        variables = (*self.schema.features, *self.schema.targets)
        kinds = {v.name: {v.kind} for v in variables}
        for version in self.recipe.row_wise(self.recipe.id_of(v.name) for v in variables).values():
            kinds.setdefault(version.name, set()).add(version.kind)  # type: ignore[arg-type]
        # Where `derive` changes a column's type, the type that it comes with shows its state.
        known: dict[str, ColumnType] = {
            name: kind
            for name, (kind, *others) in kinds.items()
            if not others and kind != "list"  # type: ignore[comparison-overlap]
        }
        forced = {n: kind for n, kind in reading.types.items() if kind == "text" or n in known}
        return dataclasses.replace(reading, types={}, expected={**forced, **known})

    def rows_of(self, table: Table) -> Rows:
        """A table as rows for the model, with whatever it still lacks derived."""
        return applied(self.schema, self.recipe, table, self.model.needs_every_feature)

    def derived(self, table: Table, names: Collection[str]) -> Table:
        """The table with those of these training columns that it gives or implies."""
        known = {v.name: v for v in (*self.schema.features, *self.schema.targets)}
        return preparing.prepared(table, self.recipe, {name: known.get(name) for name in names})

    def doubts(self, rows: Rows, given: Table) -> list[str]:
        """What every interface reports about `rows_of(given)`: unknown values and blank columns."""
        return preparing.doubts(rows, given)

    def drift(self, rows: Rows) -> list[str]:
        """What `predict` and `mlw predict` report if these rows are far from the training rows."""
        return drift.drift_of(self.profile, rows)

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
        if self.costs and not self.costs.were_weights:
            chances = self.probabilities_for(rows)
            assert chances is not None
            cheapest = (chances * self.costs.prices).argmax(axis=1)
            return [np.where(arrays[0] < 0, arrays[0], cheapest)]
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
        return self.costs.true_chances(chances) if self.costs and chances is not None else chances

    def predicted_table(
        self, table: Table, rows: Rows, more: Mapping[str, Any] | None = None
    ) -> Table:
        """The table with the answers for its `rows`: predictions, probabilities and details."""
        encoded = self.predict_encoded(rows)
        columns: dict[str, Any] = self._predicted(rows, encoded)
        if parts := list(self._chance_columns(rows, encoded[0])):
            columns |= {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        columns |= {**self.model.details(rows), **(more or {})}
        targets = [target.name for target in self.schema.targets]
        return deriving.answered(table, Table(columns), self.recipe, targets)

    def _chance_columns(self, rows: Rows, predicted: Array) -> Iterator[dict[str, Array]]:
        """With very many classes, only `confidence` is kept, so the rows go a few at a time."""
        parts = [np.arange(len(rows))]
        if len(self.classes) > MOST_LISTED_CLASSES:
            parts = np.array_split(parts[0], 1 + len(rows) * len(self.classes) // _CHANCES_AT_ONCE)
        for part in parts:
            chances = self.probabilities_for(rows if len(parts) == 1 else rows.take(part))
            if chances is not None:
                yield self.schema.target.chance_columns(predicted[part], chances)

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
    features = {feature.name: feature for feature in schema.features}
    table = preparing.prepared(table, recipe, features, features if needs_every_feature else ())
    if absent := [name for name in features if name not in table]:
        gaps = pl.repeat(None, len(table), dtype=pl.String, eager=True)
        table = table.with_columns(dict.fromkeys(absent, gaps))
    for feature in schema.features:
        feature.encode(table)
    return Rows(schema, table)


def _are_codes(array: Array, target: Variable) -> bool:
    return array.dtype.kind in "iu" and int(array.max(initial=0)) < max(1, len(target.categories))
