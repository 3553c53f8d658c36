"""A tree as one SELECT.

There is one flat WHEN for each leaf, since databases limit how deep expressions may nest. The
tests read `v`, a row of the features as the model would see them.
"""

import math
import sys
from typing import Any

import mlflowlang as mlw
from mlw_trees.conditions import Among, Condition, Path, moment, paths
from mlw_trees.structure import TIE, TreeStructure

_LONGEST_CHAIN = 50
_EXACT_IN_A_DOUBLE = 2**53
_LONGEST_DECIMAL = 15
_NAN = "NULLIF(CAST('NaN' AS DOUBLE PRECISION), 0)"
"""SQLite has no NaN and casts this text to 0, so there it is NULL, which equals nothing."""
_IS_SINGLE = "COALESCE(16777217, {}) - 16777216 = 0"
"""The constant takes the column's type, and only a 4-byte float rounds it."""


def query(model: TreeStructure, schema: mlw.Schema, table: str) -> str:
    leaves = [(at, path) for at, path in paths(model) if not model.nodes["branches"][at]]
    source = ".".join(map(_name, table.split(".")))
    if len(leaves) == 1:
        return f"SELECT t.*, {_answer(model, schema, 0)} AS prediction\nFROM {source} AS t\n"
    lines = ["SELECT t.*,", "  (SELECT CASE"]
    for at, path in leaves:
        tests = [_holds(schema.features[f], condition) for f, condition in path.items()]
        lines.append(f"    WHEN {_chain(tests, ' AND ')} THEN {_answer(model, schema, at)}")
    if model.votes:
        lines += _vote(model, schema, leaves)
    tested = [schema.features[f] for f in sorted({f for _, path in leaves for f in path})]
    lines += [
        "  END FROM (SELECT",
        "    -- Numbers become doubles: a 4-byte REAL by way of its digits, and NaN as missing.",
        ",\n".join(f"    {_value(feature)} AS {_name(feature.name)}" for feature in tested),
        "  ) AS v) AS prediction",
    ]
    return "\n".join([*lines, f"FROM {source} AS t", ""])


def _value(feature: mlw.Variable) -> str:
    # Unqualified, SQLite would take the name of an absent column for text.
    column = f"t.{_name(feature.name)}"
    if feature.kind != "number" or any(map(_is_long_integer, feature.categories)):
        return column
    return (
        f"NULLIF(CASE WHEN {_IS_SINGLE.format(column)}\n"
        f"      THEN CAST(CAST({column} AS CHAR(32)) AS DOUBLE PRECISION)\n"
        f"      ELSE CAST({column} AS DOUBLE PRECISION) END, {_NAN})"
    )


def _is_long_integer(category: Any) -> bool:
    """As a category it is matched exactly, whereas a threshold is compared with its double."""
    return isinstance(category, int) and abs(category) >= _EXACT_IN_A_DOUBLE


def _vote(model: TreeStructure, schema: mlw.Schema, leaves: list[tuple[int, Path]]) -> list[str]:
    """For a row that no rule takes: each leaf votes with the part of the row that reaches it."""
    terms: dict[int, list[str]] = {}
    shares = _shares_by_feature(model)
    for at, path in leaves:
        factors = []
        for f, condition in path.items():
            feature = schema.features[f]
            if_gap = f"WHEN {_column(feature)} IS NULL THEN {_real(shares[at][f])} "
            if_held = f"WHEN {_holds(feature, condition)} THEN 1 ELSE 0"
            factors.append(f"CASE {if_gap if model.shares_gaps[f] else ''}{if_held} END")
        reach = _chain(factors, " * ")
        for label, chance in enumerate(model.chances[at].tolist()):
            if chance > 0:
                terms.setdefault(label, []).append(f"{_real(chance)} * {reach}")
    labels = sorted(terms)
    lines = ["    -- A missing value takes every branch, in the shares that the training rows did."]
    lines.append("    ELSE (SELECT CASE")
    for position, label in enumerate(labels):
        beats = [f"votes.v{label} >= votes.v{other} - {TIE}" for other in labels[position + 1 :]]
        answer = _literal(schema.target.categories[label])
        lines.append(f"      WHEN {_chain(beats, ' AND ') or '1 = 1'} THEN {answer}")
    plus = "\n        + "
    sums = ",\n".join(f"        {_chain(terms[label], plus)} AS v{label}" for label in labels)
    return [*lines, "      END FROM (SELECT", sums, "      ) AS votes)"]


def _shares_by_feature(model: TreeStructure) -> list[dict[int, float]]:
    """For each node, the part of a row that is left by the tests of a feature that it lacks."""
    shares: list[dict[int, float]] = [{}]
    features = model.nodes["feature"].tolist()
    for parent, share in zip(model.parents[1:].tolist(), model.shares[1:].tolist(), strict=True):
        above, feature = shares[parent], features[parent]
        shares.append(above | {feature: above.get(feature, 1.0) * share})
    return shares


def _holds(feature: mlw.Variable, condition: Condition) -> str:
    column = _column(feature)
    if not condition.takes_values:
        return f"{column} IS NULL" if condition.takes_gaps else "1 = 0"
    if isinstance(condition, Among):
        tests = _among(column, [feature.categories[c] for c in sorted(condition.codes)], condition)
    else:
        tests = [
            _compared(column, sign, moment(bound) if feature.kind == "date" else bound)
            for sign, bound in ((">", condition.low), ("<=", condition.high))
            if bound is not None
        ]
    test = " AND ".join(tests) or f"{column} IS NOT NULL"
    return f"({test} OR {column} IS NULL)" if condition.takes_gaps else test


def _among(column: str, values: list[Any], condition: Among) -> list[str]:
    listed = ", ".join(_literal(value) for value in values if value not in (math.inf, -math.inf))
    tests = [f"{column} {'NOT IN' if condition.negated else 'IN'} ({listed})"] * bool(listed)
    if math.inf in values:
        tests.append(_compared(column, "<=" if condition.negated else ">", sys.float_info.max))
    if -math.inf in values:
        tests.append(_compared(column, ">" if condition.negated else "<=", -math.inf))
    return tests if condition.negated or len(tests) < 2 else [f"({' OR '.join(tests)})"]


def _compared(column: str, sign: str, bound: Any) -> str:
    if bound == -math.inf:
        # No literal is infinite in every database.
        sign, bound = ">=" if sign == ">" else "<", -sys.float_info.max
    return f"{column} {sign} {_literal(bound)}"


def _chain(terms: list[str], operator: str) -> str:
    """Long chains are bracketed in groups, which keeps the expression shallow."""
    while len(terms) > _LONGEST_CHAIN:
        starts = range(0, len(terms), _LONGEST_CHAIN)
        terms = [f"({operator.join(terms[at : at + _LONGEST_CHAIN])})" for at in starts]
    return operator.join(terms)


def _answer(model: TreeStructure, schema: mlw.Schema, at: int) -> str:
    answer = model.answers[at].item()
    return _real(answer) if model.regress else _literal(schema.target.categories[answer])


def _column(feature: mlw.Variable) -> str:
    return f"v.{_name(feature.name)}"


def _name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _real(value: float) -> str:
    """With an exponent, so that it is a float and not a decimal whose digits could overflow."""
    return repr(value) if "e" in repr(value) else f"{value!r}e0"


def _literal(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        # DuckDB reads a long number as a decimal, and rounds that to the wrong double.
        is_long = isinstance(value, float) and len(repr(value)) > _LONGEST_DECIMAL
        return _real(value) if is_long else repr(value)
    return "'" + str(value).replace("'", "''") + "'"
