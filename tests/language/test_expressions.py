import datetime
import math
import statistics

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support import error_of, value_of

import mlflowlang as mlw

M = "let m = [[1, 2, 3], [4, 5, 6]]"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1 + 2 * 3 ^ 2", 19),
        ("-2 ^ 2", -4),
        ("2 ^ 3 ^ 2", 512),
        ("2 ^ -1", 0.5),
        ("[7 // 2, -7 // 2, -7 % 3]", [3, -4, 2]),
        ("1_000 + 1e-3", 1000.001),
        ("true + true", 2),
        ("not 1 > 2 and false or true", True),
        ("2 ^ 62 * 4", 2.0**64),
        ("sum([2 ^ 62, 2 ^ 62, 2 ^ 62])", 3 * 2.0**62),
        ('["a", "z"] in ["a", "b"]', [True, False]),
        ("if [true, false] then [1, 2] else 0", [1, 0]),
        ("if true then 1 else [1][9]", 1),
        ('"a\\"\\u00e9"', 'a"é'),
        ('{ "unit price" = 2 }["unit price"]', 2),
        ("(1 +\n 2) *\n 3", 9),
        ("m[1, -1]", 6),
        ("m[:, [2, 0]]", [[3, 1], [6, 4]]),
        ("m[0][::-1]", [3, 2, 1]),
        ("m[m > 4]", [5, 6]),
        ("m + [10, 20, 30]", [[11, 22, 33], [14, 25, 36]]),
        ("sum(m, axis = 0)", [5, 7, 9]),
        ("max(m, axis = 1)", [3, 6]),
        ("min([1, 5], 3)", [1, 3]),
        ("dot(m, [1, 0, 1])", [4, 10]),
        ("std([2, 4, 4, 4, 5, 5, 7, 9])", 2),
        ("rolling_sum([1, 2, 3, 4], 2)", [3, 5, 7]),
        ("roll([1, 2, 3], 1)", [3, 1, 2]),
        ("cumsum(concat([1, 2], 3))", [1, 3, 6]),
        ("[argmin([3, 1, 1]), argmax([3, 1, 3])]", [1, 0]),
        ("bincount([0, 2, 2], 4)", [1, 0, 2, 0]),
        ("distinct([1, 1, 2, none])", 2),
        ("decimal([true, false, true, true])", 11),
        ("clip(round([0.4, 2.6, 9]), 1, 5)", [1, 3, 5]),
        ("tour_length([0, 1, 2], distances([0, 3, 0], [0, 0, 4]))", 12),
        ('date("2024-03-01") - date("2024-02-01")', 29),
        ('date("2024-02-28") + 2', datetime.date(2024, 3, 1)),
        ("near(0.1 + 0.2, 0.3)", True),
        ("sum([1, none])", None),
        ("sum(present([1, none]))", 1),
        ("[1, none] > 0", [True, None]),
        ("not none", None),
        ("if none then 1 else 2", 2),
        ("coalesce([1, none], 0)", [1, 0]),
        ("is_missing([sqrt(-1), 1])", [True, False]),
    ],
)
def test_value(expression, expected):
    assert value_of(expression, M) == expected


def test_order_and_script_of_names_do_not_matter():
    assert value_of("δένδρο", "let δένδρο = later + 1\nlet later = 2") == 3


def test_a_long_chain_of_names_does_not_overflow_the_stack():
    chain = "\n".join(f"let n{i} = n{i + 1} + 1" for i in range(3000))
    assert value_of("n0", chain + "\nlet n3000 = 0") == 3000


# Each form is written in the language, and in plain Python on one row's numbers.
LEAVES = st.sampled_from([("row.x", lambda r: r[0]), ("row.y", lambda r: r[1]), ("3", lambda r: 3)])
FORMS = [
    ("({} + {})", lambda a, b: a + b),
    ("({} - {})", lambda a, b: a - b),
    ("({} * {})", lambda a, b: a * b),
    ("({} // (abs({}) + 1))", lambda a, b: a // (abs(b) + 1)),
    ("({} % (abs({}) + 1))", lambda a, b: a % (abs(b) + 1)),
    ("max({}, {})", max),
    ("(1 * ({} < {}))", lambda a, b: int(a < b)),
    ("(if {0} > 0 then {1} else -{0})", lambda a, b: b if a > 0 else -a),
    ("sum([{}, {}, 1] * [1, 2, 3])", lambda a, b: a + 2 * b + 3),
    ("sort([{}, {}, 0])[1]", lambda a, b: statistics.median([a, b, 0])),
    ("[{0}, 5][1 * ({1} > 0)]", lambda a, b: 5 if b > 0 else a),
    ("len([{0}, {1}][[{0}, {1}] > 0])", lambda a, b: (a > 0) + (b > 0)),
    ("sum([{0}, {1}, 4][[{0}, {1}, 0] > 0])", lambda a, b: max(a, 0) + max(b, 0)),
    ("sum(2 * sort([5, 7][[{}, {}] > 0]))", lambda a, b: 10 * (a > 0) + 14 * (b > 0)),
    ("min(present([if {0} > 0 then {0} else none, {1}]))", lambda a, b: min(a, b) if a > 0 else b),
    ("distinct([{}, {}, 3])", lambda a, b: len({a, b, 3})),
    ("twice({}) * {}", None),
]


def _joined(form, left, right):
    text, meaning = form
    meaning = meaning or (lambda a, b: 2 * a * b)
    return f"({text.format(left[0], right[0])})", lambda row: meaning(left[1](row), right[1](row))


FORMULAS = st.recursive(
    LEAVES, lambda inner: st.builds(_joined, st.sampled_from(FORMS), inner, inner), max_leaves=6
)
ROWS = st.lists(st.tuples(st.integers(-9, 9), st.integers(-9, 9)), min_size=1, max_size=6)


@given(FORMULAS, ROWS)
def test_a_batch_gives_what_python_gives_for_each_row(formula, rows):
    text, meaning = formula
    run = mlw.run_source(
        f"dataset d {{ derive {{ z = {text} }} }}",
        data={"d": [{"x": x, "y": y} for x, y in rows]},
        functions={"twice": lambda value: 2 * value},
    )
    assert run["d"]["z"].to_list() == [meaning(row) for row in rows]


@pytest.mark.parametrize("name", ["sin", "cos", "tan", "exp", "log", "sqrt"])
def test_functions_agree_with_the_c_library(name):
    x = np.concatenate([np.random.default_rng(0).uniform(0.001, 700, 3000), [1e-300, math.pi / 2]])
    expected = [getattr(math, name)(value) for value in x]
    got = value_of(f"{name}(x)", "param x = 0", params={"x": x})
    assert got == pytest.approx(expected, rel=1e-14, abs=1e-15)


def test_a_branch_is_evaluated_only_for_the_rows_that_choose_it():
    source = "dataset d { derive { z = if row.i < 2 then [10, 20][row.i] else -1 } }"
    run = mlw.run_source(source, data={"d": {"i": [0, 7, 1]}})
    assert run["d"]["z"].to_list() == [10, -1, 20]


def test_a_batched_function_is_called_once_and_a_plain_one_for_each_row():
    calls = []

    def plain(x):
        calls.append(x)
        return x + 1

    source = "dataset d { derive { a = plain(row.x), b = whole(row.x) } }"
    functions = {"plain": plain, "whole": mlw.batched(lambda x: plain(x))}
    run = mlw.run_source(source, data={"d": {"x": [1, 2]}}, functions=functions)
    assert run["d"].rows() == [(1, 2, 2), (2, 3, 3)]
    assert [np.ndim(call) for call in calls] == [0, 0, 1]


def test_a_function_that_raises_is_named():
    message = error_of("let a = bad(1)", functions={"bad": lambda x: x / 0})
    assert "function `bad` raised ZeroDivisionError" in message
