"""A workflow's learner as a scikit-learn estimator. Only this module needs scikit-learn."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from mlflowlang.diagnostics import user_facing
from mlflowlang.engine.arguments import checked_path, request_from
from mlflowlang.engine.extraction import Extracted
from mlflowlang.sdk.forking import works_after_fork
from mlflowlang.syntax.files import read_source, source_of
from mlflowlang.tables.coding import MISSING
from mlflowlang.tables.columns import Array, match_name
from mlflowlang.tables.reading import read_rows
from mlflowlang.tables.schema import UNSEEN, Task

_GROUPS = ("params", "options")
_AS_THEY_COME = {"dtype": None, "ensure_all_finite": False}


class _Estimator(BaseEstimator):  # type: ignore[misc]
    _task: ClassVar[Task]

    def __init__(
        self,
        workflow: str | os.PathLike[str],
        learner: str | None = None,
        *,
        params: Mapping[str, Any] | None = None,
        options: Mapping[str, Any] | None = None,
        plugins: Sequence[Any] = (),
        functions: Mapping[str, Any] | None = None,
        seed: int = 0,
    ) -> None:
        self.workflow = workflow
        self.learner = learner
        self.params = params
        self.options = options
        self.plugins = plugins
        self.functions = functions
        self.seed = seed

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        own: dict[str, Any] = super().get_params(deep=False)
        groups = [group for group in _GROUPS if deep and isinstance(own[group], Mapping)]
        return own | {f"{g}__{key}": value for g in groups for key, value in own[g].items()}

    def set_params(self, **given: Any) -> Self:
        """`params__name` sets a param of the workflow, and `options__name` a learner's option."""
        inner = [key for key in given if key.startswith(("params__", "options__"))]
        super().set_params(**{key: value for key, value in given.items() if key not in inner})
        for key in inner:
            group, _, name = key.partition("__")
            setattr(self, group, {**(getattr(self, group) or {}), name: given[key]})
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fitted_")

    def _columns(self, X: Any, reset: bool) -> dict[str, Any]:
        """A frame's columns keep their names and types. An array's are x0, x1 and so on."""
        if hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            columns = [X[name] for name in X.columns]
        else:
            cells = np.array(X, object) if isinstance(X, list) else X
            cells = validate_data(self, cells, reset=reset, **_AS_THEY_COME)
            # An array has only features. As floats, none is taken for a counter of its rows.
            columns = [_as_floats(column) for column in cells.T]
        names = getattr(self, "feature_names_in_", [f"x{n}" for n in range(len(columns))])
        return dict(zip(names, columns, strict=True))

    @user_facing
    def _train(self, X: Any, y: Array) -> None:
        workflow = self.workflow
        if isinstance(workflow, str) and not workflow.endswith(".mlw"):
            source, base = source_of(workflow), Path.cwd()
        else:
            file = checked_path("workflow", workflow)
            source, base = read_source(file), file.absolute().parent
        names = ("params", "seed", "plugins", "functions")
        request = request_from(source, base, {name: getattr(self, name) for name in names})
        learner = Extracted(request, self.learner, self._task)
        columns, self._renamed = self._columns(X, reset=True), {}
        name = match_name(learner.target, columns)
        if name and not np.array_equal(np.asarray(columns[name]), y):
            # This is a feature that happens to have the name that the workflow gives to `y`.
            self._renamed = {name: f"{name} (feature)"}
        self.fitted_ = learner.train(self._named_apart(columns), y, self.options or {})

    def _named_apart(self, columns: dict[str, Any]) -> dict[str, Any]:
        return {self._renamed.get(name, name): column for name, column in columns.items()}

    @works_after_fork
    @user_facing
    def _ask(self, X: Any, chances: bool = False) -> tuple[Array, Array | None]:
        check_is_fitted(self)
        table = self.fitted_.table_of(self._named_apart(self._columns(X, reset=False)))
        # `X` is in the state that it had in `fit`, before any formula.
        rows = self.fitted_.prepare(table, raw=table.columns if self.fitted_.recipe.derive else ())
        (answers,) = self.fitted_.predict_encoded(rows)
        return answers, self.fitted_.probabilities_for(rows) if chances else None

    def _targets(self, X: Any, y: Any) -> Array:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        y = column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        return np.asarray(y)


def _as_floats(column: Array) -> Array:
    is_whole = column.dtype.kind in "iu" or all(type(cell) is int for cell in column)
    return column.astype(float) if is_whole else column


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A learner of `workflow`, which is a `.mlw` file or its text, that predicts classes.

    `learner` names the block, unless there is only one. `X` and `y` replace the rows of the dataset
    that it starts from. `params` sets the workflow's params, and `options` the block's options.
    """

    _task = "classify"

    def fit(self, X: Any, y: Any) -> Self:
        y = self._targets(X, y)
        check_classification_targets(y)
        self.classes_, counts = np.unique(y, return_counts=True)
        self._train(X, y)
        target = self.fitted_.schema.target
        codes = target.encode(read_rows({target.name: self.classes_}, self.fitted_.reading()))
        known = codes[codes != UNSEEN]
        if MISSING in known or len(set(known)) < len(known):
            del self.fitted_
            raise ValueError(
                f"the classes {self.classes_.tolist()} are read as a dataset's cells are, where "
                '"" and "?" are missing and outer spaces do not count; rename them'
            )
        # The last place is where -1, for no answer, lands.
        self._places = np.full(len(target.categories) + 1, counts.argmax())
        self._places[codes[codes >= 0]] = np.flatnonzero(codes >= 0)
        return self

    def predict(self, X: Any) -> Array:
        """Where the learner has no answer, the commonest class."""
        answers, _ = self._ask(X)
        return np.asarray(self.classes_[self._places[answers]])

    def predict_proba(self, X: Any) -> Array:
        """Where the learner gives no probabilities, 1 for the predicted class."""
        answers, chances = self._ask(X, chances=True)
        placed = np.zeros((len(answers), len(self.classes_)))
        if chances is not None:
            placed[:, self._places[:-1]] = chances
        unsure = np.flatnonzero(~(placed.sum(axis=1) > 0))
        placed[unsure] = 0
        placed[unsure, self._places[answers[unsure]]] = 1
        return placed


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """As `Classifier`, for a learner that predicts a number."""

    _task = "regress"

    def fit(self, X: Any, y: Any) -> Self:
        y = self._targets(X, y).astype(float)
        if not np.isfinite(y).all():
            raise ValueError("Input y contains NaN or infinity")
        self._train(X, y)
        self._mean = y.mean()
        return self

    def predict(self, X: Any) -> Array:
        """Where the learner has no answer, the mean."""
        answers, _ = self._ask(X)
        return np.where(np.isnan(answers), self._mean, answers)
