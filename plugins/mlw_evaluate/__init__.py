"""Blocks that score and apply any learner."""

import mlflowlang as mlw
from mlw_evaluate.compare import Compare
from mlw_evaluate.evaluate import Evaluate
from mlw_evaluate.experiment import Experiment
from mlw_evaluate.export import Export
from mlw_evaluate.predict import Predict
from mlw_evaluate.saved import Saved


@mlw.hookimpl
def mlw_register(registry: mlw.Registry) -> None:
    registry.block("evaluate", Evaluate)
    registry.block("compare", Compare)
    registry.block("experiment", Experiment)
    registry.block("export", Export)
    registry.block("predict", Predict)
    registry.block("model", Saved)
