"""A tree as one SELECT.

There is one flat WHEN for each leaf, since databases limit how deep expressions may nest. The
tests read `v`, a row of the features as the model would see them.
"""

import math
import sys
from typing import Any

import mlflowlang as mlw
from mlw_trees.conditions import Among, Condition, Path, moment, paths
from mlw_trees.structure import TreeStructure

sql = mlw.exporting
_SHARED = "    -- A missing value takes every branch, in the shares that the training rows did."
_MOST_PROBABILITIES = 20
"""Each repeats the whole tree, so with more classes the query gives none."""


def query(model: TreeStructure, schema: mlw.Schema, table: str, costs: mlw.Costs | None) -> str:
    leaves = [(at, path) for at, path in paths(model) if not model.nodes["branches"][at]]
    tests = [
        sql.sql_chain([_holds(schema.features[f], held) for f, held in path.items()], " AND ")
        for _, path in leaves
    ]
    tested = [schema.features[f] for f in sorted({f for _, path in leaves for f in path})]
    votes = _votes(model, schema, leaves) if model.votes else []

    def column(name: str, values: list[str], of_votes: str) -> str:
        if len(leaves) == 1:
            return f"  {values[0]} AS {name}"
        whens = [f"    WHEN {test} THEN {value}" for test, value in zip(tests, values, strict=True)]
        lines = [
            "  (SELECT CASE",
            *whens,
            *([_SHARED, f"    ELSE (SELECT {of_votes} FROM (SELECT", *votes] if votes else []),
            "  END FROM (SELECT",
            "    -- Numbers become doubles: a 4-byte REAL by its digits, and NaN as missing.",
            ",\n".join(f"    {sql.sql_value(f)} AS {sql.sql_name(f.name)}" for f in tested),
            f"  ) AS v) AS {name}",
        ]
        return "\n".join(lines)

    columns, classes, ends = [], schema.target.categories, [at for at, _ in leaves]
    if 0 < len(classes) <= _MOST_PROBABILITIES:
        chances = costs.true_chances(model.chances[ends]) if costs else model.chances[ends]
        shares = [f"votes.v{label}" for label in range(len(classes))]
        voted = sql.sql_probabilities(shares, schema, costs)
        for (name, of_votes), own in zip(voted.items(), chances.T.tolist(), strict=True):
            columns.append(column(name, list(map(sql.sql_real, own)), of_votes))
    answers = [_answer(model, schema, at) for at in ends]
    columns.append(column("prediction", answers, _winner(schema) if votes else ""))
    source = ".".join(map(sql.sql_name, table.split(".")))
    return "SELECT t.*,\n" + ",\n".join(columns) + f"\nFROM {source} AS t\n"


def _votes(model: TreeStructure, schema: mlw.Schema, leaves: list[tuple[int, Path]]) -> list[str]:
    """For a row that no rule takes: each leaf votes with the part of the row that reaches it."""
    terms: list[list[str]] = [[] for _ in schema.target.categories]
    shares = _shares_by_feature(model)
    for at, path in leaves:
        factors = []
        for f, condition in path.items():
            feature = schema.features[f]
            if_gap = f"WHEN {sql.sql_column(feature)} IS NULL THEN {sql.sql_real(shares[at][f])} "
            if_held = f"WHEN {_holds(feature, condition)} THEN 1 ELSE 0"
            factors.append(f"CASE {if_gap if model.shares_gaps[f] else ''}{if_held} END")
        reach = sql.sql_chain(factors, " * ")
        for label, chance in enumerate(model.chances[at].tolist()):
            if chance > 0:
                terms[label].append(f"{sql.sql_real(chance)} * {reach}")
    sums = [sql.sql_chain(own, "\n        + ") or "0e0" for own in terms]
    return [
        ",\n".join(f"        {total} AS v{n}" for n, total in enumerate(sums)),
        "      ) AS votes)",
    ]


def _winner(schema: mlw.Schema) -> str:
    lines, classes = ["CASE"], schema.target.categories
    for label, value in enumerate(classes):
        others = range(label + 1, len(classes))
        beats = [f"votes.v{label} >= votes.v{other} - {sql.TIE}" for other in others]
        lines.append(
            f"WHEN {sql.sql_chain(beats, ' AND ') or '1 = 1'} THEN {sql.sql_literal(value)}"
        )
    return "\n      ".join([*lines, "END"])


def _shares_by_feature(model: TreeStructure) -> list[dict[int, float]]:
    """For each node, the part of a row that is left by the tests of a feature that it lacks."""
    shares: list[dict[int, float]] = [{}]
    features = model.nodes["feature"].tolist()
    for parent, share in zip(model.parents[1:].tolist(), model.shares[1:].tolist(), strict=True):
        above, feature = shares[parent], features[parent]
        shares.append(above | {feature: above.get(feature, 1.0) * share})
    return shares


def _holds(feature: mlw.Variable, condition: Condition) -> str:
    column = sql.sql_column(feature)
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
    listed = ", ".join(
        sql.sql_literal(value) for value in values if value not in (math.inf, -math.inf)
    )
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
    return f"{column} {sign} {sql.sql_literal(bound)}"


def _answer(model: TreeStructure, schema: mlw.Schema, at: int) -> str:
    answer = model.answers[at].item()
    return (
        sql.sql_real(answer) if model.regress else sql.sql_literal(schema.target.categories[answer])
    )
