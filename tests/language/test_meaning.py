"""A formula gives the answer that it seems to ask for, or an error."""

import math

import numpy as np
import pytest
from support import error_of, value_of

import mlflowlang as mlw

SALES = (
    "dataset d {{ columns {{ x = [2, 6, 12], ok = [true, false, true] }}, derive {{ z = {} }} }}"
)


def derived(formula, **keywords):
    return value_of("d.z", SALES.format(formula), **keywords)


@pytest.mark.parametrize("total", ["sum", "mean", "max", "min", "std"])
def test_a_total_of_one_rows_value_is_refused(total):
    assert f"{total}(rows.x)" in error_of(SALES.format(f"row.x / {total}(row.x)"))


def test_totals_of_the_table_and_of_several_fields_are_meant():
    assert derived("row.x / sum(rows.x)") == [0.1, 0.3, 0.6]
    assert derived("max(row.x, 5)") == [5, 6, 12]
    assert derived("sum([row.x, row.x])") == [4, 12, 24]


def test_a_whole_column_is_not_given_to_every_row():
    assert "row.x" in error_of(SALES.format("rows.x"))


def test_long_whole_numbers_stay_exact_beside_a_gap():
    keys = {"key": [2**60 + 1, None, 2**60 + 2]}
    source = f"dataset d {{ where = row.key == {2**60 + 2} }}"
    assert mlw.run_source(source, data={"d": keys})["d"]["key"].to_list() == [2**60 + 2]


def test_truth_and_numbers_are_never_confused():
    assert sum(derived("if row.x > 2 then row.ok else 5")) == 6
    half = mlw.batched(lambda x: (x / 8).astype(np.float16))
    assert derived("half(row.x)", functions={"half": half}) == [0.25, 0.75, 1.5]


@pytest.mark.parametrize("name", ["sin", "cos", "tanh"])
def test_trigonometry_agrees_with_the_standard_library(name):
    expected = [getattr(math, name)(x) for x in (2, 6, 12)]
    assert derived(f"{name}(row.x)") == pytest.approx(expected, abs=1e-15)


def search(entries, **keywords):
    return mlw.run_source(f"ga g {{ {entries} }}", **keywords)


@pytest.mark.parametrize("rule", ['sum(s == "lat") <= 1', 's[0] != "lat"', 's[0] in ["lat"]'])
def test_a_misspelt_choice_is_refused(rule):
    genes = 'genes { s = choice(["early", "late"], size = 3) }, maximize = sum(s == "late")'
    assert '"late"' in error_of(f"ga g {{ {genes}, subject_to = [{rule}] }}")


def test_a_budget_in_decimals_can_be_spent_in_full():
    budget = "subject_to = [sum(x * [0.1, 0.2, 0.4]) <= 0.7]"
    assert search(f"genes {{ x = bits(3) }}, maximize = sum(x), {budget}")["g"].fitness == 3


def test_naming_conditions_changes_nothing():
    start = "genes { x = real(0, 50, size = 8) }, maximize = x[1], generations = 60"
    written = search(f"{start}, subject_to = [sum(x) < 9 and x[0] > 2]")["g"]
    named = search(f"{start}, define {{ a = sum(x) < 9, b = x[0] > 2 }}, subject_to = [a and b]")
    assert (named["g"].feasible, named["g"].fitness) == (True, written.fitness)


@pytest.mark.parametrize("most", [7, 60, 333])
def test_a_limit_on_evaluations_is_kept(most):
    run = search(
        f"genes {{ x = real(0, 1, size = 5) }}, minimize = sum(x), until = evaluations >= {most}"
    )
    assert run["g"].evaluations <= most


def test_only_a_search_that_is_still_improving_warns():
    long = search("genes { r = permutation(150) }, minimize = sum(abs(r - range(150)) ^ 0.5)")
    assert "improving" in long.diagnostics[0].message
    assert search("genes { x = bits(8) }, maximize = sum(x)").diagnostics == []
