"""How far off a constraint is, which is what leads a search to the feasible."""

import pytest
from support import value_of

import mlflowlang as mlw


@pytest.mark.parametrize(
    ("condition", "violation"),
    [
        ("if x[0] == 3 then sum(x) <= 4 else true", 6),
        ("if x > 5 then x <= 5 else x >= 4", 3),
        ("not sum(x) > 4", 6),
        ("not (x[0] > 1 and x[1] > 1)", 2),
        ("not (x[0] > 1 or x[1] > 1)", 8),
        ("any(x >= 9)", 2),
        ("any(x[x > 9] > 0)", 1),
        ("not any(x > 1)", 8),
        ("not all(x > 1)", 2),
        ("not near(x[0], 4, 5)", 4),
        ("not x in [3]", 1),
        ("not x > 7", 0),
        ("small", 6),
    ],
)
def test_violation(condition, violation):
    source = f"""ga g {{
      genes {{ x = integer([3, 7], [3, 7]) }}, define {{ small = sum(x) <= 4 }}
      maximize = x[0], subject_to = [{condition}], generations = 0
    }}"""
    assert value_of("g.violation", source) == violation


@pytest.mark.parametrize(
    ("condition", "warnings"),
    [
        ("sum(w) == 1", 0),
        ("sum(w * w) == 1", 1),
        ("w[0] > 0 and 1 == total * w[1]", 1),
        ("sum(w > 0.5) == 1", 0),
        ("n / 2 == 1", 0),
    ],
)
def test_an_equality_of_reals_is_warned_of(condition, warnings):
    run = mlw.run_source(f"""ga g {{
      genes {{ w = real(0, 1, size = 3), n = integer(0, 4) }}, define {{ total = sum(w) }}
      maximize = w[0], subject_to = [{condition}], generations = 0
    }}""")
    assert sum("exactly equal" in found.message for found in run.diagnostics) == warnings
