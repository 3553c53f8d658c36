"""A tree as boxes and edges, for the report and for Graphviz."""

import mlflowlang as mlw
from mlw_trees.conditions import branches
from mlw_trees.layout import SIZE
from mlw_trees.rules import Wording
from mlw_trees.structure import TreeStructure


def diagram(model: TreeStructure, schema: mlw.Schema) -> mlw.Diagram:
    """Branches that no training row took are left out."""
    wording, shown, parents, edges = Wording(model, schema), [0], [-1], [""]
    boxes: list[str] = []
    groups: list[str | None] = []
    for box, at in enumerate(shown):
        if not model.nodes["branches"][at]:
            boxes.append("\n".join([wording.answer(at), *wording.evidence(at).split(", ")]))
            groups.append(None if model.regress else wording.answer(at))
            continue
        feature, rows = int(model.nodes["feature"][at]), round(model.tallies[at, SIZE])
        boxes.append(f"{schema.features[feature].name}\n{mlw.text.counted(rows, 'row')}")
        groups.append(None)
        for child, condition in branches(model, at):
            if not model.is_empty[child]:
                shown.append(child)
                parents.append(box)
                edges.append(wording.condition(feature, condition))
    return mlw.Diagram("The tree", boxes, parents, edges, groups, model.tallies[shown, SIZE])


def dot(model: TreeStructure, schema: mlw.Schema) -> str:
    drawn = diagram(model, schema)
    tests = set(drawn.parents)
    lines = ["digraph tree {", "  node [shape=box];"]
    for box, (text, parent, edge) in enumerate(
        zip(drawn.boxes, drawn.parents, drawn.edges, strict=True)
    ):
        lines.append(
            f"  n{box} [label={mlw.dot_label(text)}{', style=rounded' * (box not in tests)}];"
        )
        if parent >= 0:
            lines.append(f"  n{parent} -> n{box} [label={mlw.dot_label(edge)}];")
    return "\n".join([*lines, "}", ""])
