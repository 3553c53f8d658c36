"""The scores of trees as SQL and as Python."""

import math
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlw_trees.conditions import moment
from mlw_trees.ensemble.structure import Trees
from mlw_trees.layout import GAP

_WALK = """

def _value(row, column, is_category, encoding):
    if not is_category:
        return _number(row, column)
    value = row[column]
    code = -1 if value is None or value != value else CATEGORIES[column].get(value, -2)
    return encoding[code] if encoding else code


def _scores(row):
    values = {line: _value(row, *source) for line, source in LINES.items()}
    scores = list(BASE)
    for slot, nodes in TREES:
        node = nodes[0]
        while isinstance(node, tuple):
            line, test, gaps, first = node
            if isinstance(test, set):
                node = nodes[first + (values[line] not in test)]
            else:
                node = nodes[first + (gaps if values[line] is None else values[line] > test)]
        for score, value in enumerate(node, slot):
            scores[score] += value
    return scores
"""


def python_scores(trees: Trees, schema: mlw.Schema) -> str:
    """Each tree is a table that a loop walks, since Python limits how deep `if` may nest."""
    literal, owners = mlw.exporting.python_literal, trees.owners(schema)
    lines, categories = {}, {}
    for line in trees.tested:
        feature, encoding = schema.features[owners[line]], line - len(schema.features)
        table = trees.encodings[encoding].tolist() if encoding >= 0 else None
        lines[line] = [feature.name, feature.categorical, table]
        if feature.categorical:
            categories[feature.name] = {value: at for at, value in enumerate(feature.categories)}
    code = [f"CATEGORIES = {literal(categories)}", f"LINES = {literal(lines)}"]
    code += [
        f"BASE = {trees.base.tolist()}",
        "# A test is (line, threshold or codes, the branch of gaps, first child).",
        "TREES = [",
    ]
    for start, end, slot in zip(trees.starts[:-1], trees.starts[1:], trees.slots, strict=True):
        nodes = ", ".join(_python_node(trees, at) for at in range(start, end))
        code.append(f"    ({slot}, [{nodes}]),")
    return "\n".join([*code, "]", _WALK])


def _python_node(trees: Trees, at: int) -> str:
    node = trees.nodes[at]
    if not node["branches"]:
        return str(trees.values[at].tolist())
    listed = _listed(trees, node)
    test = (
        f"{{{str(listed)[1:-1]}}}"
        if listed
        else mlw.exporting.python_literal(float(node["threshold"]))
    )
    return f"({node['feature']}, {test}, {node['gaps']}, {node['first']})"


def _listed(trees: Trees, node: Any) -> list[int]:
    codes = trees.codes[node["codes_from"] : node["codes_to"]]
    return list(np.where(codes == GAP, mlw.MISSING, codes).tolist())


def sql_scores(trees: Trees, schema: mlw.Schema) -> list[str]:
    return [
        mlw.exporting.sql_chain(
            [mlw.exporting.sql_real(base)]
            + [_case(trees, schema, *tree) for tree in trees.each_tree(score)],
            "\n    + ",
        )
        for score, base in enumerate(trees.base.tolist())
    ]


def _case(trees: Trees, schema: mlw.Schema, root: int, values: mlw.Array) -> str:
    """One flat WHEN for each leaf, since databases limit how deep expressions may nest.

    Leaves come from left to right, so each needs only the tests at which its path turns left.
    """
    whens, pending = [], [(0, list[str]())]
    while pending:
        at, tests = pending.pop()
        node = trees.nodes[root + at]
        if node["branches"]:
            first = int(node["first"])
            pending += [(first + 1, tests), (first, [*tests, _goes_left(trees, schema, node)])]
        else:
            value = mlw.exporting.sql_real(float(values[at]))
            test = mlw.exporting.sql_chain(tests, " AND ")
            whens.append(f"WHEN {test} THEN {value}" if tests else f"ELSE {value}")
    return f"CASE {' '.join(whens)} END" if len(whens) > 1 else value


def _goes_left(trees: Trees, schema: mlw.Schema, node: Any) -> str:
    line, threshold = int(node["feature"]), float(node["threshold"])
    feature = schema.features[trees.owners(schema)[line]]
    column, literal = mlw.exporting.sql_column(feature), mlw.exporting.sql_literal
    if feature.categorical:
        is_left = np.zeros(len(feature.categories) + 2, bool)
        is_left[_listed(trees, node)] = True
        if line >= len(schema.features):
            is_left = trees.encodings[line - len(schema.features)] <= threshold
        takes_unseen, takes_gaps = is_left[mlw.UNSEEN], is_left[mlw.MISSING]
        named = [feature.categories[c] for c in np.flatnonzero(is_left[:-2] != takes_unseen)]
        test = f"{column} {'NOT IN' if takes_unseen else 'IN'} ({', '.join(map(literal, named))})"
        if not named:
            test = f"{column} IS NOT NULL" if takes_unseen else "1 = 0"
    else:
        takes_gaps, test = node["gaps"] == 0, f"{column} IS NOT NULL"
        if threshold < math.inf:
            test = (
                f"{column} <= {literal(moment(threshold) if feature.kind == 'date' else threshold)}"
            )
    return f"({test} OR {column} IS NULL)" if takes_gaps else test
