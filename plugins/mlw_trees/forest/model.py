"""A finished forest."""

from dataclasses import dataclass

from mlw_trees.ensemble.model import Ensemble


@dataclass
class ForestModel(Ensemble):
    out_of_bag: float | None
