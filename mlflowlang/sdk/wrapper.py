"""The contract of a learner that is built from the models of another."""

import numpy as np
from pydantic import Field

from mlflowlang.diagnostics import Problem
from mlflowlang.sdk.context import current_context
from mlflowlang.sdk.learner import LearnerRef, Trainable, learner_of
from mlflowlang.sdk.models import Fitted
from mlflowlang.tables.columns import Array
from mlflowlang.tables.rows import Rows
from mlflowlang.tables.table import Table


class Wrapper(Trainable):
    """Takes its data, target and costs from `learner`. Its `fit` calls `fit_wrapped`."""

    input_option = "learner"

    learner: LearnerRef = Field(description="The learner to build on, with its data and target.")

    @property
    def wrapped(self) -> Trainable:
        return learner_of(self.learner)

    @property
    def releases_gil(self) -> bool:  # type: ignore[override]
        return self.wrapped.releases_gil

    @property
    def can_be_saved(self) -> bool:
        """Whether the models that it wraps can go in a file, such as a checkpoint."""
        wrapped = self.wrapped
        return wrapped.can_be_saved if isinstance(wrapped, Wrapper) else not wrapped.model.unsaved

    @property
    def rows(self) -> Rows:
        if not self.wrapped.can_learn:
            message = f"{self.learner.label} is a saved model, so it cannot be trained again"
            raise Problem(message, at="learner")
        return self.wrapped.rows

    def rows_of(self, table: Table) -> Rows:
        return self.wrapped.rows_of(table)

    def weights_for(self, rows: Rows) -> Array:
        return self.wrapped.weights_for(rows)

    def class_costs(self) -> Array | None:
        return self.wrapped.class_costs()

    def remarks(self) -> list[str]:
        return self.wrapped.remarks()

    def fit_wrapped(self, rows: Rows, weights: Array, rng: np.random.Generator) -> Fitted:
        """Fit it as inner work, with any failure pointing at its own lines."""
        with self.learner.blamed(), current_context().quietly():
            return self.wrapped.fitted_on(rows, weights, rng)
