"""What the SQL and Python exports of models share."""

import math
from typing import Any

import numpy as np

from mlflowlang.sdk.models import Costs
from mlflowlang.tables.columns import Array
from mlflowlang.tables.schema import Schema, Variable, class_name

LARGEST_POWER = 600
TIE = 1e-9
"""Classes whose chances differ by less are tied, and the first of them is the answer."""
_LONGEST_CHAIN = 50
_EXACT_IN_A_DOUBLE = 2**53
_LONGEST_DECIMAL = 15
_NAN = "NULLIF(CAST('NaN' AS DOUBLE PRECISION), 0)"
"""SQLite has no NaN and casts this text to 0, so there it is NULL, which equals nothing."""
_IS_SINGLE = "COALESCE(16777217, {}) - 16777216 = 0"
"""The constant takes the column's type, and only a 4-byte float rounds it."""
_HEAD = """\"""A model. Its functions take a dict of column values, with None for a gap.\"""

import datetime
import math


def _number(row, column):
    value = row[column]
    if value is None or value != value:
        return None
    if column in DATES:
        moment = datetime.datetime.fromisoformat(str(value)).replace(tzinfo=None)
        since = moment - datetime.datetime(1970, 1, 1)
        return since // datetime.timedelta(microseconds=1) / 86_400e6
    return float(value)


"""
_LINKS = {
    "identity": "def predict(row):\n    return _scores(row)[0]",
    "exp": f"def predict(row):\n    return math.exp(min(_scores(row)[0], {LARGEST_POWER}))",
    "logistic": f"""def _chances(row):
    odds = math.exp(max(-{LARGEST_POWER}, min(_scores(row)[0], {LARGEST_POWER})))
    return [1 / (1 + odds), odds / (1 + odds)]""",
    "softmax": """def _chances(row):
    scores = _scores(row)
    powers = [math.exp(score - max(scores)) for score in scores]
    return [power / sum(powers) for power in powers]""",
    "shares": "_chances = _scores",
}
_ANSWERS = f"""

def probabilities(row):
    chances = [chance / lean for chance, lean in zip(_chances(row), LEANS)]
    return {{name: chance / sum(chances) for name, chance in zip(CLASSES, chances)}}


def predict(row):
    merits = [chance * price for chance, price in zip(_chances(row), PRICES)]
    return next(name for name, merit in zip(CLASSES, merits) if merit >= max(merits) - {TIE})
"""


def likeliest(chances: Array) -> Array:
    """The code of each row's likeliest class, with ties broken as the exports break them."""
    return np.asarray((chances >= chances.max(axis=1, keepdims=True) - TIE).argmax(axis=1))


def python_module(scores: str, link: str, schema: Schema, costs: Costs | None) -> str:
    dates = [feature.name for feature in schema.features if feature.kind == "date"]
    answers = f"\n\n{python_answers(schema, costs)}" if schema.task == "classify" else ""
    return f"{_HEAD}DATES = {dates!r}\n{scores}\n\n{_LINKS[link]}\n{answers}"


def python_answers(schema: Schema, costs: Costs | None) -> str:
    """Code for `probabilities` and `predict`, which call `_chances(row)`."""
    leans, prices = _leans_and_prices(schema, costs)
    classes = python_literal(schema.target.categories)
    return f"CLASSES = {classes}\nLEANS = {leans}\nPRICES = {prices}\n{_ANSWERS}"


def _leans_and_prices(schema: Schema, costs: Costs | None) -> tuple[list[float], list[float]]:
    """What chances are divided by to be true, and multiplied by to choose an answer."""
    ones = [1.0] * len(schema.target.categories)
    if costs is None:
        return ones, ones
    return (costs.prices.tolist(), ones) if costs.were_weights else (ones, costs.prices.tolist())


def sql_query(scores: list[str], link: str, schema: Schema, table: str, costs: Costs | None) -> str:
    """One SELECT, which adds the raw scores, any probabilities and `prediction`."""
    classes = schema.target.categories
    names = [f"raw_score_{class_name(c)}" for c in classes] if len(scores) > 1 else ["raw_score"]
    inner = ",\n".join(
        f"  {_over_features(score, schema)} AS {sql_name(name)}"
        for score, name in zip(scores, names, strict=True)
    )
    raw = [f"s.{sql_name(name)}" for name in names]
    if classes:
        columns = _sql_answers(_sql_chances(raw, link), schema, costs)
    else:
        columns = [f"{_power(raw[0]) if link == 'exp' else raw[0]} AS prediction"]
    source, added = ".".join(map(sql_name, table.split("."))), ",\n  ".join(columns)
    return f"SELECT s.*,\n  {added}\nFROM (SELECT t.*,\n{inner}\nFROM {source} AS t) AS s\n"


def _over_features(expression: str, schema: Schema) -> str:
    used = [feature for feature in schema.features if sql_column(feature) in expression]
    values = ",\n".join(f"    {sql_value(f)} AS {sql_name(f.name)}" for f in used)
    return f"(SELECT {expression}\n  FROM (SELECT\n{values}\n  ) AS v)" if used else expression


def _power(x: str) -> str:
    """Some databases raise an error where EXP would overflow or underflow."""
    most = sql_real(float(LARGEST_POWER))
    return f"EXP(CASE WHEN {x} > {most} THEN {most} WHEN {x} < -{most} THEN -{most} ELSE {x} END)"


def _sql_chances(raw: list[str], link: str) -> list[str]:
    if link == "shares":
        return raw
    raw = ["0", *raw] if link == "logistic" else raw
    odds = [["1e0" if a == b else _power(f"{b} - {a}") for b in raw] for a in raw]
    return [f"(1e0 / ({sql_chain(terms, ' + ')}))" for terms in odds]


def sql_probabilities(chances: list[str], schema: Schema, costs: Costs | None) -> dict[str, str]:
    """The quoted name and the expression of each class's column, without the lean of any costs."""
    if costs and costs.were_weights:
        pairs = zip(chances, costs.prices.tolist(), strict=True)
        parts = [f"{chance} / {sql_real(lean)}" for chance, lean in pairs]
        chances = [f"{part} / ({sql_chain(parts, ' + ')})" for part in parts]
    names = [sql_name(f"probability_{class_name(value)}") for value in schema.target.categories]
    return dict(zip(names, chances, strict=True))


def _sql_answers(chances: list[str], schema: Schema, costs: Costs | None) -> list[str]:
    classes, merits = schema.target.categories, chances
    if costs and not costs.were_weights:
        pairs = zip(chances, costs.prices.tolist(), strict=True)
        merits = [f"{chance} * {sql_real(price)}" for chance, price in pairs]
    choice = ["CASE"]
    for at, value in enumerate(classes):
        beats = [f"{merits[at]} >= {other} - {TIE}" for other in merits[at + 1 :]]
        choice.append(f"WHEN {sql_chain(beats, ' AND ') or '1 = 1'} THEN {sql_literal(value)}")
    columns = [f"{p} AS {name}" for name, p in sql_probabilities(chances, schema, costs).items()]
    return [*columns, "\n    ".join(choice) + "\n  END AS prediction"]


def sql_value(feature: Variable) -> str:
    """A column of the table `t`, as the model would see it."""
    # Unqualified, SQLite would take the name of an absent column for text.
    column = f"t.{sql_name(feature.name)}"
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


def sql_chain(terms: list[str], operator: str) -> str:
    """Long chains are bracketed in groups, which keeps the expression shallow."""
    while len(terms) > _LONGEST_CHAIN:
        starts = range(0, len(terms), _LONGEST_CHAIN)
        terms = [f"({operator.join(terms[at : at + _LONGEST_CHAIN])})" for at in starts]
    return operator.join(terms)


def sql_column(feature: Variable) -> str:
    """A feature in `v`, the row of every `sql_value`."""
    return f"v.{sql_name(feature.name)}"


def sql_name(name: str) -> str:
    """A quoted identifier."""
    return '"' + name.replace('"', '""') + '"'


def sql_real(value: float) -> str:
    """With an exponent, so that it is a float and not a decimal whose digits could overflow."""
    return repr(value) if "e" in repr(value) else f"{value!r}e0"


def sql_literal(value: Any) -> str:
    """A number, a truth or quoted text."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        # DuckDB reads a long number as a decimal, and rounds that to the wrong double.
        is_long = isinstance(value, float) and len(repr(value)) > _LONGEST_DECIMAL
        return sql_real(value) if is_long else repr(value)
    return "'" + str(value).replace("'", "''") + "'"


def python_literal(value: Any) -> str:
    """As `repr`, but infinities can be read back."""
    if isinstance(value, dict):
        return (
            "{"
            + ", ".join(f"{python_literal(k)}: {python_literal(v)}" for k, v in value.items())
            + "}"
        )
    if isinstance(value, list):
        return "[" + ", ".join(map(python_literal, value)) + "]"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value)
