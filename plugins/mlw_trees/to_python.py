"""A tree as a Python module that needs only the standard library.

The tree is a table that a loop walks, since Python limits how deep `if` statements may nest.
"""

import datetime
from typing import Any

import mlflowlang as mlw
from mlw_trees.conditions import Among, branches
from mlw_trees.structure import TreeStructure

_HEAD = '''"""A decision tree. `predict` takes a dict of column values, with None for a gap."""

import datetime

# A leaf is {"answer": ...}. A test names a column, and the nodes that its values lead to.
'''
_WALK = """

def _value(row, test):
    value = row[test["column"]]
    if value is None or value != value:
        return None
    if test["column"] in DATES:
        moment = datetime.datetime.fromisoformat(str(value)).replace(tzinfo=None)
        since = moment - datetime.datetime(1970, 1, 1)
        return since // datetime.timedelta(microseconds=1) / 86_400e6
    return float(value) if "up_to" in test else value


def _next(test, value):
    if value is None:
        return test["missing"]
    if "up_to" in test:
        return test["then"] if value <= test["up_to"] else test["else"]
    return test["values"].get(value, test["else"])


"""
_LEAF = """def _leaf(row):
    node = NODES[0]
    while "column" in node:
        node = NODES[_next(node, _value(row, node))]
    return node


"""
_NUMBER = f"""{_LEAF}def predict(row):
    return _leaf(row)["answer"]
"""
_ONE_PATH = f"""{_LEAF}def _chances(row):
    chances = _leaf(row)["chances"]
    return [chances.get(label, 0.0) for label in range(len(CLASSES))]


"""
_EVERY_PATH = """def _chances(row):
    # A missing value takes every branch, in the shares that training rows did.
    votes, pending = [0.0] * len(CLASSES), [(0, 1.0)]
    while pending:
        at, part = pending.pop()
        node = NODES[at]
        if "column" not in node:
            for label, chance in node["chances"].items():
                votes[label] += part * chance
            continue
        taken = _next(node, _value(row, node))
        shares = taken if isinstance(taken, dict) else {taken: 1.0}
        pending += [(child, part * share) for child, share in shares.items()]
    return votes


"""


def module(model: TreeStructure, schema: mlw.Schema, costs: mlw.Costs | None) -> str:
    lines, shown = ["NODES = {"], [0]
    for at in shown:
        if model.nodes["branches"][at]:
            node = _test(model, schema, at)
            shown += [child for child, _ in branches(model, at)]
        else:
            answer = model.answers[at].item()
            node = {"answer": answer if model.regress else schema.target.categories[answer]}
            if not model.regress:
                node["chances"] = {c: p for c, p in enumerate(model.chances[at].tolist()) if p}
        lines.append(f"    {at}: {mlw.exporting.python_literal(node)},")
    lines += ["}", f"DATES = {[f.name for f in schema.features if f.kind == 'date']!r}"]
    body = _NUMBER
    if not model.regress:
        body = (_EVERY_PATH if model.votes else _ONE_PATH) + mlw.exporting.python_answers(
            schema, costs
        )
    return _HEAD + "\n".join(lines) + "\n" + _WALK + body


def _test(model: TreeStructure, schema: mlw.Schema, at: int) -> dict[str, Any]:
    feature, found = schema.features[model.nodes["feature"][at]], list(branches(model, at))
    test: dict[str, Any] = {"column": feature.name}
    if feature.categorical:
        test["values"] = {
            _key(feature.categories[code]): child
            for child, condition in found[:-1]
            if isinstance(condition, Among)
            for code in sorted(condition.codes)
        }
    else:
        test |= {"up_to": float(model.nodes["threshold"][at]), "then": found[0][0]}
    test["else"] = found[-1][0]
    if model.shares_gaps[model.nodes["feature"][at]]:
        test["missing"] = {c: float(model.shares[c]) for c, _ in found if not model.is_empty[c]}
    else:
        test["missing"] = next(child for child, condition in found if condition.takes_gaps)
    return test


def _key(value: Any) -> Any:
    """Dates as the module's `_value` gives them."""
    if not isinstance(value, datetime.date):
        return value
    since = datetime.datetime.fromisoformat(str(value)) - datetime.datetime(1970, 1, 1)
    return since // datetime.timedelta(microseconds=1) / 86_400e6
