import tracemalloc

import pytest
from hypothesis import given, settings, strategies as st
from support import ROOT, errors_of

import mlflowlang as mlw

GENES = "genes { x = bits(1000) }, maximize = sum(x)"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("let a = 9 ^ 9 ^ 9 ^ 9", "too large"),
        ("let a = range(10 ^ 12)", "8 TB of memory"),
        ("let a = bincount([10 ^ 12])", "8 TB of memory"),
        ("let x = range(10 ^ 6)\nlet a = distances(x, x)", "8 TB of memory"),
        (
            "let x = range(10 ^ 4)\nlet a = distances(x[:999], x[:999])[concat(x, x, x) * 0]",
            "limit",
        ),
        (f"ga g {{ {GENES}, population = 10 ^ 9 }}", "population"),
        ("let a = " + "[" * 50_000, "nested more than 50 deep"),
        ("let a = " + "-" * 5000 + "1", "nested more than 200 levels"),
        ("let a = 1" + " + 1" * 5000, "nested more than 200 levels"),
        ("#" + "x" * 2_000_000, "2,000,000 characters"),
    ],
    ids=lambda text: text[:30],
)
def test_input_past_a_limit_gets_a_located_refusal(source, words):
    (error,) = errors_of(source, max_memory=100_000_000)
    assert words in error.message
    assert error.line > 0


def test_a_large_batch_is_evaluated_in_chunks():
    source = "dataset d { derive { z = sum(range(20_000) * row.x) } }"
    tracemalloc.start()
    run = mlw.run_source(source, data={"d": {"x": [0.5] * 4000}}, max_memory=40_000_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(run["d"]["z"]) == {sum(range(20_000)) / 2}
    assert peak < 40_000_000 < 4000 * 20_000 * 8


def _gives_a_result_or_a_diagnostic(source, attempt=mlw.run_source):
    try:
        outcome = attempt(source, base=ROOT / "workflows", max_memory=50_000_000)
    except mlw.WorkflowError as error:
        outcome = error.diagnostics
        assert outcome
    for diagnostic in outcome if isinstance(outcome, list) else outcome.diagnostics:
        assert " raised " not in str(diagnostic), source
        assert diagnostic.line > 0


VALUES = [
    *(
        "0",
        "-1",
        "2.5",
        "1e300",
        "2 ^ 62",
        "true",
        "none",
        '""',
        '"a"',
        "[]",
        "[1, 2]",
        "[[1], [2]]",
    ),
    *(
        '["a", none]',
        "[1, [2]]",
        "[true, none]",
        "{}",
        "{ a = 1 }",
        "[{ a = 1 }]",
        "d",
        "d.a",
        "d.b",
    ),
    *('date("2024-01-31")', "1 / 0"),
]
FUNCTIONS = [
    *(
        "sum",
        "mean",
        "std",
        "min",
        "max",
        "all",
        "any",
        "abs",
        "sqrt",
        "exp",
        "log",
        "cos",
        "floor",
    ),
    *("round", "clip", "len", "range", "cumsum", "rolling_sum", "roll", "concat", "sort", "argmin"),
    *(
        "dot",
        "bincount",
        "date",
        "distinct",
        "near",
        "is_missing",
        "present",
        "coalesce",
        "decimal",
    ),
    *("matrix", "distances", "tour_length"),
]
SHAPES = [
    *[
        f"({{}} {sign} {{}})"
        for sign in ("+", "-", "*", "/", "//", "%", "^", "==", "<", "in", "and")
    ],
    *("(not {})", "(-{})", "({}).a", "({})[{}]", "({})[{}, {}]", "({})[{}:{}]", "[{}, {}]"),
    "(if {} then {} else {})",
    *[f"{name}({slots})" for name in FUNCTIONS for slots in ("{}", "{}, {}", "{}, {}, {}")],
]
DATA = 'dataset d { columns = ["a", "b"], rows = [[1, "x"], [none, "y"]] }\n'


def _expressions(values):
    return st.recursive(
        st.sampled_from(values),
        lambda inner: st.builds(str.format, st.sampled_from(SHAPES), inner, inner, inner),
        max_leaves=7,
    )


@given(st.text() | st.text('letpar x=1"[]{}(),.:#\n\\^-'))
def test_any_text(source):
    _gives_a_result_or_a_diagnostic(source)


@settings(max_examples=300)
@given(_expressions(VALUES))
def test_any_expression(expression):
    _gives_a_result_or_a_diagnostic(f"{DATA}let x = {expression}")


@settings(max_examples=300)
@given(_expressions([*VALUES, *["row", "row.a", "row.b", "[row.a, 1]"] * 4]))
def test_any_formula(expression):
    _gives_a_result_or_a_diagnostic(
        f"{DATA}dataset e {{ from = d, derive {{ z = {expression} }} }}"
    )


TOUR = (ROOT / "workflows" / "tour.mlw").read_text("utf-8")


@settings(max_examples=150)
@given(
    st.integers(0, len(TOUR)), st.integers(0, 12), st.sampled_from(["", *'{}[](),=\n"', *VALUES])
)
def test_any_edit_of_a_real_workflow(start, length, typed):
    edited = TOUR[:start] + typed + TOUR[start + length :]
    _gives_a_result_or_a_diagnostic(edited, mlw.check_source)
