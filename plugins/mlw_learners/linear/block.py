"""The `linear_model` block."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlw_learners.linear.model import LinearModel


class Linear(mlw.Learner):
    """Least squares for numbers, and logistic or multinomial regression for classes.

    The penalties are on the slopes of standardised columns, against the loss summed over the rows.
    """

    model = LinearModel
    outputs = {
        "coefficients": "A table of `feature`, any `class`, and `coefficient`, in the columns' "
        "own units.",
        "l2": "The penalty that was used.",
    }

    l2: float | None = Field(
        None, ge=0, le=1e15, description="The ridge penalty. By default it is cross-validated."
    )
    l1: float = Field(0.0, ge=0, description="The lasso penalty, which makes weak slopes 0.")

    @property
    def weighs_by_costs(self) -> bool:
        return False

    def fit(self, rows: mlw.Rows, weights: mlw.Array, rng: np.random.Generator) -> LinearModel:
        from mlw_learners.linear.learning import learn

        rows, weights = rows.take(weights > 0), weights[weights > 0]
        with mlw.learning.one_blas_thread():
            return learn(rows, weights / weights.mean(), self.l2, self.l1, rng)

    def outputs_of(self, model: LinearModel, rows: mlw.Rows) -> dict[str, Any]:
        return {"coefficients": model.coefficients(rows.schema), "l2": model.l2}

    def summary(self, result: mlw.Result) -> Iterable[mlw.View]:
        return [
            mlw.Listing(result["coefficients"], "Coefficients", 12),
            mlw.Facts({"l2": result["l2"]}),
        ]
