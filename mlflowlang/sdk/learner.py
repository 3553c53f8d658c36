"""The learner contract: `fit` gives a model, and a model predicts."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, TypeVar

import numpy as np
from pydantic import AfterValidator, Field

from mlflowlang.diagnostics import Problem, counted, suggest
from mlflowlang.sdk import drift, preparing
from mlflowlang.sdk.blocks import Block, BlockRef, Result
from mlflowlang.sdk.breaches import breach
from mlflowlang.sdk.checker import Checker
from mlflowlang.sdk.context import Context
from mlflowlang.sdk.models import Costs, Fitted, Model, applied
from mlflowlang.sdk.options import Column
from mlflowlang.tables.columns import Array, match_name
from mlflowlang.tables.rows import Rows
from mlflowlang.tables.schema import (
    Schema,
    Selection,
    Task,
    Variable,
    class_name,
    feature_variable,
    quoted,
    select_features,
    target_variable,
)
from mlflowlang.tables.table import Table

M = TypeVar("M", bound=Model)


class Trainable(Block):
    """Whatever `evaluate` and `predict` accept. Subclass `Learner`, unless it wraps another."""

    input_option = "data"
    model: ClassVar[type[Model]]
    """The class that `fit` returns, by which saved models are opened."""
    releases_gil: ClassVar[bool] = False
    """Whether `fit` is safe in threads and spends its time in kernels, so folds can share cores."""
    aims_elsewhere: ClassVar[bool] = False
    """Whether it gives up accuracy or rmse on purpose, so that losing to a guess is no fault."""
    can_learn: ClassVar[bool] = True
    """False for a model that comes trained. Its `rows` are then none, and only give the schema."""

    @property
    @abstractmethod
    def rows(self) -> Rows:
        """All the rows to learn from."""

    @abstractmethod
    def weights_for(self, rows: Rows) -> Array:
        """The weights to fit these rows with."""

    @abstractmethod
    def fit(self, rows: Rows, weights: Array, rng: np.random.Generator) -> Model:
        """Learn from these rows alone; they may be one fold. Do not change the arguments."""

    def outputs_of(self, model: Any, rows: Rows) -> dict[str, Any]:
        """The block's outputs, for the model fitted on all rows. By default, its attributes."""
        return {name: getattr(model, name) for name in self.outputs}

    def leave_one_out(self) -> Array | list[Array] | tuple[Array, Array | None] | None:
        """For each of `self.rows`, what a model fitted on all the others would predict.

        Give what `Model.predict` gives, or a tuple of that and the true probabilities. None, the
        default, has `evaluate` fit a model for each row.
        """
        return None

    def class_costs(self) -> Array | None:
        """The price of missing each class, if prices were given."""
        return None

    def remarks(self) -> list[str]:
        """What the summary should say about how the data is used."""
        return []

    def require_features(self, table: Table) -> None:
        """Raises a `Problem` if a model of this learner could not be applied to the table."""
        self.rows_of(table.take([]))

    def rows_of(self, table: Table) -> Rows:
        """Another table as rows for this learner's models, with whatever it lacks derived."""
        rows = self.rows
        return applied(rows.schema, rows.whole.recipe, table, self.model.needs_every_feature)

    def labelled_rows_of(self, table: Table) -> Rows:
        """As `rows_of`, with the targets too, for a table to be scored on."""
        targets = {target.name: target for target in self.rows.schema.targets}
        schema, recipe = self.rows.schema, self.rows.whole.recipe
        both = {feature.name: feature for feature in schema.features} | targets
        return self.rows_of(preparing.prepared(table, recipe, both, targets))

    @property
    def weighs_by_costs(self) -> bool:
        """Whether `costs` reach `fit` as weights. If not, they are applied to its probabilities.

        That keeps the probabilities truest, but an exported model would know nothing of them.
        """
        model = self.model
        return model.probabilities is Model.probabilities or model.export is not Model.export

    def train(self, rows: Rows, rng: np.random.Generator) -> Fitted:
        weights, prices = self.weights_for(rows), self.class_costs()
        if prices is not None and not self.weighs_by_costs:
            fitted = self.fitted_on(rows, weights / prices[rows.y], rng)
            if fitted.probabilities_for(rows.take(np.arange(1))) is not None:
                fitted.costs = Costs(prices, were_weights=False)
                return fitted
        fitted = self.fitted_on(rows, weights, rng)
        fitted.costs = None if prices is None else Costs(prices, were_weights=True)
        return fitted

    def fitted_on(self, rows: Rows, weights: Array, rng: np.random.Generator) -> Fitted:
        if not (np.isfinite(weights).all() and weights.min(initial=0) >= 0 and weights.any()):
            raise Problem("row weights must be finite, not negative, and not all 0")
        model = self.fit(rows, weights, rng)
        if not isinstance(model, Model):
            raise breach(self, f"`fit` must return an mlw.Model, not {type(model).__name__}")
        return model.bind(rows.schema, rows.whole.recipe)

    def run(self, context: Context) -> Result:
        for remark in self.remarks():
            context.note(remark)
        fitted = self.train(self.rows, context.rng)
        if self.can_learn and (context.named or not context.inner):
            fitted.profile = drift.profile_of(self.rows)
        return Result(self.outputs_of(fitted.model, self.rows), fitted=fitted)


class Learner(Trainable):
    """A block that learns from a table."""

    several_targets: ClassVar[bool] = False
    reads_free_text: ClassVar[bool] = False
    """Whether a column of sentences is a feature for it, and not taken for an identifier."""

    data: Table = Field(description="The rows to learn from.")
    target: Column | list[Column] = Field(description="The column to predict.")
    features: list[Column] | None = Field(
        None,
        min_length=1,
        description="The columns to use; by default all but identifiers and leaks.",
    )
    ignore: list[Column] = Field([], description="Columns to leave out.")
    task: Task | None = Field(
        None, description="By default text, booleans and codes such as 1 to 5 are classified."
    )
    costs: dict[str, Annotated[float, Field(gt=0)]] = Field(
        {}, description="The price of missing each class; 1 for those not listed."
    )
    weight: Column | None = Field(
        None, description="A column that says how much each row counts in training."
    )

    @property
    def target_names(self) -> list[str]:
        return [self.target] if isinstance(self.target, str) else list(self.target or [])

    def listed_features(self) -> Sequence[str] | None:
        """The features that the user chose, if they did."""
        return self.features

    def reserved_columns(self) -> Sequence[str]:
        """Columns that have another role, and so are not features by default."""
        return [*self.target_names, *self.ignore, *([self.weight] if self.weight else [])]

    @cached_property
    def _columns(self) -> Selection:
        if (listed := self.listed_features()) is not None:
            return Selection([n for n in dict.fromkeys(listed) if n not in self.ignore], [], [])
        reserved = set(self.reserved_columns())
        return select_features(self.data, reserved, self.target_names, self.reads_free_text)

    @cached_property
    def rows(self) -> Rows:
        if not len(self.data):
            raise Problem(f"{self.data.label} has no rows", at="data")
        features = tuple(feature_variable(self.data, name) for name in self._columns.features)
        targets = tuple(target_variable(self.data, name, self.task) for name in self.target_names)
        rows = Rows(Schema(features, targets), self.data).labelled()
        if not len(rows):
            raise Problem("no row has a value for every target", at="target")
        return rows

    def class_costs(self) -> Array | None:
        if not self.costs:
            return None
        if self.rows.schema.task != "classify":
            raise Problem("`costs` are for classes, but this target is regressed", at="costs")
        classes = [class_name(value) for value in self.rows.schema.target.categories]
        costs = np.ones(len(classes))
        for name, cost in self.costs.items():
            found = match_name(name, classes)
            if found is None:
                hint = suggest(name, classes, '"')
                raise Problem(f'the target has no class "{name}"', hint, at=("costs", name))
            costs[classes.index(found)] = cost
        return costs

    def weights_for(self, rows: Rows) -> Array:
        costs, weights = self.class_costs(), self.row_weights(rows)
        return weights if costs is None else np.asarray(weights * costs[rows.y])

    def row_weights(self, rows: Rows) -> Array:
        """Ones, or the `weight` column scaled so that those above 0 have a mean of 1."""
        if self.weight is None:
            return np.ones(len(rows))
        weights = rows.column(Variable(self.weight, "number"))
        return weights / (weights[weights > 0].mean() if weights.any() else 1)

    def _check_weights(self) -> None:
        if self.weight is None:
            return
        if self.data.kind(self.weight) != "number":
            raise Problem(f'the weight "{self.weight}" is not numbers', at="weight")
        weights = self.rows.column(Variable(self.weight, "number"))
        faults = {
            "missing": np.isnan(weights),
            "negative": weights < 0,
            "infinite": np.isinf(weights),
        }
        for fault, found in faults.items():
            if found.any():
                message = f'the weight "{self.weight}" is {fault} in {counted(found.sum(), "row")}'
                raise Problem(message, "mend it with `derive`, or use `where`", at="weight")
        if not weights.any():
            raise Problem(f'the weight "{self.weight}" is 0 in every row', at="weight")

    def check(self, checker: Checker) -> None:
        if len(self.target_names) > 1 and not self.several_targets:
            raise Problem("this learner takes one target column", at="target")
        if self.target == []:
            raise Problem("`target` names no column", at="target")
        for position, name in enumerate(self.features or []):
            if name in self.target_names:
                checker.error(
                    f'"{name}" is the target, so it cannot be a feature', at=("features", position)
                )
        if not self.rows.schema.features:
            _, keys, leaks = self._columns
            hint = f"{quoted(keys + leaks)} would mislead it; to use any, list it in `features`"
            message = f"{self.data.label} has no column left to learn from"
            checker.error(message, hint if keys or leaks else None, at="data")
        self.class_costs()
        self._check_weights()

    def remarks(self) -> list[str]:
        rows = self.rows
        aims = [
            f'classifies "{target.name}" into {counted(len(target.categories), "class", "classes")}'
            if target.categorical
            else f'regresses "{target.name}"'
            for target in rows.schema.targets
        ]
        using = f"{counted(len(rows.schema.features), 'feature')} of {counted(len(rows), 'row')}"
        remarks = [f"{' and '.join(aims) or 'learns'} from {using}"]
        _, keys, leaks = self._columns
        if keys:
            remarks.append(f"left out, as only identifying rows: {quoted(keys)}")
        if leaks:
            why = "as giving the target away, unless `features` lists them"
            remarks.append(f"left out, {why}: {quoted(leaks)}")
        if len(rows) < len(self.data):
            remarks.append(
                f"left out {counted(len(self.data) - len(rows), 'row')} without a target"
            )
        return remarks


def model_of(result: Result, kind: type[M]) -> M:
    """The model in a learner's result, for its views."""
    assert result.fitted is not None
    assert isinstance(result.fitted.model, kind)
    return result.fitted.model


def learner_of(reference: BlockRef) -> Trainable:
    """The options of a block that must be a learner."""
    if not isinstance(reference.block, Trainable):
        raise Problem(f"expected a learner, but this is {reference.label}")
    return reference.block


def _require_learner(reference: BlockRef) -> BlockRef:
    learner_of(reference)
    return reference


LearnerRef = Annotated[BlockRef, AfterValidator(_require_learner)]
"""An option that takes a learner. `mlw.learner_of` gives its options."""
