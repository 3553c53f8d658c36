"""The `sklearn` block."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

import mlflowlang as mlw
from mlw_sklearn.estimators import build


@dataclass(frozen=True)
class EstimatorFitted(mlw.Event):
    name = "sklearn.fitted"
    estimator: str
    rows: int
    inputs: int


@dataclass
class SklearnModel(mlw.Model):
    unsaved = "scikit-learn's models can only be stored as pickles, which mlflowlang never writes"

    scaler: mlw.Scaler
    estimator: Any

    def predict(self, rows: mlw.Rows) -> mlw.Array:
        answers = self._ask("predict", rows) if len(rows) else np.empty(0)
        return answers.ravel().astype(np.int64 if rows.schema.task == "classify" else float)

    def probabilities(self, rows: mlw.Rows) -> mlw.Array | None:
        if not hasattr(self.estimator, "predict_proba"):
            return None
        # A fold may lack some classes, and the estimator has columns only for those it saw.
        chances = np.zeros((len(rows), len(rows.schema.target.categories)))
        if len(rows):
            chances[:, self.estimator.classes_] = self._ask("predict_proba", rows)
        return chances

    def _ask(self, method: str, rows: mlw.Rows) -> mlw.Array:
        inputs = self.scaler.transform(rows)
        with _translated(type(self.estimator).__name__, "predict"):
            return np.asarray(getattr(self.estimator, method)(inputs))


class Sklearn(mlw.Learner):
    """One of scikit-learn's own classifiers or regressors. Its model is not saved.

    It sees numbers standardised, categories one-hot coded, and gaps filled with the mean.
    """

    model = SklearnModel
    outputs = {"importance": "A record of each feature's share, if the estimator reports one."}

    estimator: str = Field(description='The name of its class, as in "RandomForestClassifier".')
    options: dict[str, Any] = Field({}, description="Its parameters, as scikit-learn names them.")
    scale: bool = Field(True, description="Standardise numbers; counts need false.")

    def check(self, checker: mlw.Checker) -> None:
        from sklearn.base import is_classifier

        super().check(checker)
        with warnings.catch_warnings(action="ignore"):
            task = "classify" if is_classifier(build(self.estimator, self.options)) else "regress"
        if task != self.rows.schema.task:
            kind, use = (
                ("classifier", "regressed") if task == "classify" else ("regressor", "classified")
            )
            message = f'{self.estimator} is a {kind}, but "{self.rows.schema.target.name}" is {use}'
            checker.error(message, f'choose another, or give `task = "{task}"`', at="estimator")

    def fit(self, rows: mlw.Rows, weights: mlw.Array, rng: np.random.Generator) -> SklearnModel:
        with _translated(self.estimator, "be made"):
            estimator = build(self.estimator, self.options)
        scaler = mlw.Scaler.fit(rows, self.scale)
        if "random_state" in estimator.get_params() and "random_state" not in self.options:
            estimator.set_params(random_state=int(rng.integers(2**32)))
        keywords = {}
        if np.ptp(weights) and "sample_weight" in inspect.signature(estimator.fit).parameters:
            keywords["sample_weight"] = weights / weights.mean()
        elif np.ptp(weights):
            rows = rows.take(rng.choice(len(rows), len(rows), p=weights / weights.sum()))
        inputs = scaler.transform(rows)
        with _translated(self.estimator, "be fitted"):
            estimator.fit(inputs, rows.y.copy(), **keywords)
        mlw.current_context().emit(EstimatorFitted(self.estimator, *inputs.shape))
        return SklearnModel(scaler, estimator)

    def outputs_of(self, model: SklearnModel, rows: mlw.Rows) -> dict[str, Any]:
        each_input = getattr(model.estimator, "feature_importances_", None)
        if each_input is None:
            return {}
        names = [feature.name for feature in rows.schema.features]
        shares = np.bincount(model.scaler.feature, each_input, len(names)).tolist()
        return {"importance": dict(sorted(zip(names, shares, strict=True), key=lambda p: -p[1]))}

    def summary(self, result: mlw.Result) -> Iterator[mlw.View]:
        given = ", ".join(f"{key} = {mlw.text.show(value)}" for key, value in self.options.items())
        facts = {"estimator": f"{self.estimator}({given})"}
        if "importance" in result:
            first = list(result["importance"].items())[:5]
            facts["importance"] = ", ".join(f"{name} {share:.0%}" for name, share in first)
        yield mlw.Facts(facts)

    def figures(self, result: mlw.Result) -> Iterator[mlw.Figure]:
        if "importance" in result:
            shares = result["importance"]
            yield mlw.Bars("Importance", "share", list(shares), {"share": list(shares.values())})


@contextmanager
def _translated(name: str, action: str) -> Iterator[None]:
    """Turns scikit-learn's refusals and warnings into the workflow's own."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            yield
        except (ValueError, TypeError) as error:
            hint = "give `scale = false`" if "Negative values" in str(error) else None
            message = f"{name} cannot {action}: {_first_line(error)}"
            raise mlw.Problem(message, hint, at="estimator") from error
    for text in dict.fromkeys(_first_line(warning.message) for warning in caught):
        mlw.current_context().warn(f"{name}: {text}", at="estimator")


def _first_line(error: object) -> str:
    return str(error).strip().partition("\n")[0]
