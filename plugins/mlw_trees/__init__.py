"""Decision trees."""

import mlflowlang as mlw
from mlw_trees.block import Tree


@mlw.hookimpl
def mlw_register(registry: mlw.Registry) -> None:
    registry.block("tree", Tree)
