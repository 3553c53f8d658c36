"""scikit-learn's estimators as learners."""

import mlflowlang as mlw
from mlw_sklearn.block import Sklearn


@mlw.hookimpl
def mlw_register(registry: mlw.Registry) -> None:
    registry.block("sklearn", Sklearn)
