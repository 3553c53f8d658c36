"""A grown tree, as arrays with one entry for each node."""

from dataclasses import dataclass

import numpy as np

import mlflowlang as mlw


@dataclass
class TreeModel(mlw.Model):
    """Node 0 is the root. A node's children are adjacent, and come after it."""

    feature: mlw.Array
    threshold: mlw.Array
    """Values up to it take the first branch. NaN where there is a branch for each category."""
    first_child: mlw.Array
    branches: mlw.Array
    """0 for a leaf."""
    counts: mlw.Array
    """The weight of each class among the node's rows."""

    @property
    def depth(self) -> int:
        depths = np.zeros(len(self.feature), int)
        for node in np.flatnonzero(self.branches):
            depths[self.children(node)] = depths[node] + 1
        return int(depths.max())

    def children(self, node: int | np.integer) -> slice:
        return slice(self.first_child[node], self.first_child[node] + self.branches[node])

    def predict(self, rows: mlw.Rows) -> mlw.Array:
        return np.asarray(self.probabilities(rows).argmax(axis=1))

    def probabilities(self, rows: mlw.Rows) -> mlw.Array:
        from mlw_trees.routing import class_shares

        nodes = (self.feature, self.threshold, self.first_child, self.branches, self.counts)
        return class_shares(feature_matrix(rows), *nodes)


def feature_matrix(rows: mlw.Rows) -> mlw.Array:
    """One row for each feature, with NaN for a missing value or an unseen category."""
    matrix = np.empty((len(rows.schema.features), len(rows)))
    for line, feature in zip(matrix, rows.schema.features, strict=True):
        line[:] = rows.column(feature)
        if feature.categorical:
            line[line < 0] = np.nan
    return matrix
