"""How a tree is shown."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

import mlflowlang as mlw
from mlw_trees.conditions import paths
from mlw_trees.drawing import diagram
from mlw_trees.layout import SIZE
from mlw_trees.model import TreeModel

_MOST_RULES = 12
_MOST_NODES_EXPLAINED = 40
_MOST_IMPORTANT = 5


def summary(result: mlw.Result, model: TreeModel, rows: mlw.Rows) -> Iterator[mlw.View]:
    size = f"{mlw.text.counted(result['leaves'], 'leaf', 'leaves')}, depth {result['depth']}"
    rules, title = result["rules"], "Rules"
    if len(rules) > _MOST_RULES:
        ends = [at for at, _ in paths(model) if not model.children(at) and not model.is_empty[at]]
        order = np.argsort(-model.tallies[ends, SIZE], kind="stable")
        rules, title = [rules[position] for position in order], "Rules, largest first"
    yield mlw.Lines(rules, f"{title} ({size})", _MOST_RULES)
    if ranked := _ranked(result["importance"])[:_MOST_IMPORTANT]:
        yield mlw.Lines([", ".join(f"{name} {share:.0%}" for name, share in ranked)], "Importance")
    facts = {}
    if model.window is not None:
        facts["window"] = f"{result['window_rows']:,} of {len(rows):,} rows"
    if model.left_out:
        names = ", ".join(rows.schema.features[at].name for at in model.left_out)
        facts["not used"] = f"{names}: too many small categories, which misled it on held-out rows"
    if result["inseparable"]:
        facts["inseparable"] = (
            f"{result['inseparable']:,} rows have the features of a row with another target"
        )
    if facts:
        yield mlw.Facts(facts)


def explanation(steps: mlw.Table, prunes: bool) -> Iterator[mlw.View]:
    """Each node as a textbook works it: its impurity, every gain, and the choice."""
    impurity, merits = steps.columns[3], steps.columns[5:-2]
    first = steps.take(steps.values("node") < _MOST_NODES_EXPLAINED).frame.iter_rows(named=True)
    lines = []
    for _, group in groupby(first, lambda step: step["node"]):
        tried = list(group)
        node = tried[0]
        where = "All rows" if node["node"] == 0 else node["path"]
        size = f"{node['rows']:,.2f}".rstrip("0").rstrip(".")
        head = (
            f"{where}: {size} {'row' if size == '1' else 'rows'}, {impurity} {node[impurity]:.4f}"
        )
        if node["feature"] is None:
            lines.append(f"{head}, so a leaf: {node['answer']}")
            continue
        lines.append(head)
        width = max(len(step["feature"]) for step in tried)
        for step in tried:
            scores = "  ".join(
                f"{name.replace('_', ' ')} {step[name]:.{0 if name == 'pure_leaves' else 4}f}"
                for name in merits
            )
            lines.append(f"    {step['feature']:<{width}}  {scores}{'  ← split' * step['chosen']}")
    if (more := int(steps.values("node")[-1]) + 1 - _MOST_NODES_EXPLAINED) > 0:
        lines.append(f"… and {mlw.text.counted(more, 'more node')}, in the `steps` table")
    yield mlw.Lines(lines, "How the tree grew" + ", before pruning" * prunes, len(lines))


def figures(result: mlw.Result, model: TreeModel, schema: mlw.Schema) -> Iterator[mlw.Figure]:
    yield diagram(model, schema)
    gain = "variance removed" if model.regress else "information gain (bits)"
    for output, title, label in (
        ("gains", "Gain at the root", gain),
        ("importance", "Importance", "share of the impurity removed"),
    ):
        if ranked := _ranked(result[output]):
            names, values = zip(*ranked, strict=True)
            yield mlw.Bars(title, label, names, {output: values})


def _ranked(values: dict[str, float]) -> list[tuple[str, float]]:
    return sorted((item for item in values.items() if item[1] > 0), key=lambda item: -item[1])
