"""A tree as IF-THEN rules."""

import numpy as np

import mlflowlang as mlw
from mlw_trees.model import TreeModel


def rules(tree: TreeModel, schema: mlw.Schema) -> list[str]:
    """One rule for each leaf that has rows. A later bound on a feature replaces an earlier one."""
    found = []
    pending: list[tuple[int, dict[tuple[int, int], str]]] = [(0, {})]
    while pending:
        node, conditions = pending.pop()
        counts = tree.counts[node]
        if not tree.branches[node] and counts.sum() > 0:
            answer = mlw.class_name(schema.target.categories[counts.argmax()])
            evidence = f"support {counts.sum():.4g}, confidence {counts.max() / counts.sum():.0%}"
            test = " AND ".join(conditions.values()) or "true"
            found.append(f"IF {test} THEN {schema.target.name} = {answer} ({evidence})")
        for branch in reversed(range(tree.branches[node])):
            feature, threshold = schema.features[tree.feature[node]], tree.threshold[node]
            if np.isnan(threshold):
                text = f"{feature.name} = {mlw.class_name(feature.categories[branch])}"
            else:
                text = f"{feature.name} {'>' if branch else '<='} {threshold:.12g}"
            pending.append(
                (
                    tree.first_child[node] + branch,
                    {**conditions, (tree.feature[node], branch): text},
                )
            )
    return found
