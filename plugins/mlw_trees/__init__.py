"""Decision trees, and ensembles of them."""

import mlflowlang as mlw
from mlw_trees.block import Tree
from mlw_trees.boosting.block import GradientBoost
from mlw_trees.forest.block import Forest


@mlw.hookimpl
def mlw_register(registry: mlw.Registry) -> None:
    registry.block("tree", Tree)
    registry.block("forest", Forest)
    registry.block("gradient_boost", GradientBoost)
