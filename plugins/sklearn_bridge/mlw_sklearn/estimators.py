"""From a name and options to an estimator. A workflow is data, so neither may reach other code."""

import inspect
from collections.abc import Mapping
from functools import cache
from typing import Any

import mlflowlang as mlw

_REFUSED = {
    "memory": "it would write files",
    "n_jobs": "it would start processes; use --jobs",
    "verbose": "it would print among the results",
}


@cache
def _catalogue() -> dict[str, Any]:
    """Every command imports every plugin, so scikit-learn is not imported until here."""
    from sklearn.utils import all_estimators

    found = all_estimators(type_filter=["classifier", "regressor"])
    return {name: kind for name, kind in found if kind.__module__.startswith("sklearn.")}


def build(name: str, options: Mapping[str, Any]) -> Any:
    """Raises a `Problem` that points at `estimator` or at one of `options`."""
    if name not in _catalogue():
        message = f'scikit-learn has no classifier or regressor called "{name}"'
        raise mlw.Problem(message, mlw.text.suggest(name, _catalogue(), '"'), at="estimator")
    parameters = inspect.signature(_catalogue()[name]).parameters
    if name == "SelfTrainingClassifier" or any(p.default is p.empty for p in parameters.values()):
        message = f"{name} is built from other estimators, which a workflow cannot give it"
        raise mlw.Problem(message, "`boost` and `self_training` wrap any learner", at="estimator")
    for key, value in options.items():
        at = ("options", key)
        if key not in parameters:
            hint = mlw.text.suggest(key, [known for known in parameters if known not in _REFUSED])
            raise mlw.Problem(f"{name} has no option `{key}`", hint, at=at, on_key=True)
        if key in _REFUSED:
            raise mlw.Problem(f"`{key}` cannot be set", _REFUSED[key], at=at, on_key=True)
        if key == "class_weight" and isinstance(value, dict):
            raise mlw.Problem("classes are weighed with `costs`, beside `target`", at=at)
        if not _is_plain(value):
            raise mlw.Problem("an option holds only numbers, text, booleans or none", at=at)
        try:
            _catalogue()[name](**{key: value})._validate_params()
        except ValueError as error:
            raise mlw.Problem(str(error), at=at) from None
    return _catalogue()[name](**options)


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | dict):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return isinstance(value, bool | int | float | str | None)
