"""Input that is odd or wrong, and what the user is shown."""

import numpy as np
import polars as pl
import pytest
from support import PENGUINS, error_of

import mlflowlang as mlw

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
methods = pytest.mark.parametrize("method", ['method = "id3"', 'method = "c45"', 'method = "cart"'])


@methods
def test_one_class_gives_one_leaf(grow, method):
    tree = grow({"x": [1, 2, 3], "y": ["a"] * 3}, f"{method}, trace = true")
    assert (tree.root, tree.leaves, tree.depth, tree.entropy) == (None, 1, 0, 0)
    assert tree.gains == tree.importance == {"x": 0}
    assert len(tree.steps) == 1


@methods
def test_empty_constant_and_id_columns_are_not_used(grow, method):
    y = ["a", "b"] * 20
    data = {"id": [f"k{n}" for n in range(40)], "same": [7] * 40, "x": y, "y": y}
    gaps = {"no_number": pl.Series([None] * 40, dtype=pl.Float64), "no_text": [None] * 40}
    tree = grow(pl.DataFrame(gaps | data), method)
    assert (tree.root, tree.leaves) == ("x", 2)
    assert "id" not in tree.gains


@methods
def test_infinities_are_values_like_any_other(grow, method):
    data = {"x": [-np.inf, 0.0, np.inf] * 10, "y": list("abc") * 10}
    assert grow(data, method).predict(data).tolist() == data["y"]


@methods
def test_a_row_that_matches_no_branch_is_answered(grow, method):
    tree = grow({"x": list("pppppqqq"), "y": list("aaaaabbb")}, method)
    assert tree.predict({"x": ["never seen", None]}).tolist() == ["a", "a"]


def test_c45_shares_a_row_with_a_gap_between_branches(grow):
    tree = grow({"x": [*"ppppppqq", None], "y": list("aaaaaabbb")}, "prune = false")
    assert list(tree.rules) == [
        "IF x = p THEN y = a (support 6.75, confidence 89%)",
        "IF x = q THEN y = b (support 2.25, confidence 100%)",
    ]
    shown = tree.predictions({"x": [None, "q"]})
    assert shown["probability_a"].to_list() == pytest.approx([2 / 3, 0])
    assert shown["rule"][0].startswith("IF x is missing THEN y = a (by a vote")
    assert shown["rule"][1] == tree.rules[1]


@methods
def test_a_category_with_thousands_of_values(grow, method):
    codes = np.arange(12_000) % 2000
    x = pl.Series([f"v{n}" for n in codes]).scatter(np.arange(0, 12_000, 101), None)
    data = pl.DataFrame({"x": x, "y": codes * 7 % 11 % 3})
    known = data.drop_nulls()
    assert grow(data, method).predict(known).tolist() == known["y"].to_list()


def test_close_large_numbers_are_told_apart(grow):
    data = {"x": 1e15 + np.arange(40) / 8, "y": 1e9 + (np.arange(40) > 12) / 1000}
    assert grow(data).predict(data).tolist() == data["y"].tolist()


def test_bounds_on_one_feature_are_merged(grow):
    data = {"x": np.arange(30), "y": np.arange(30) // 10}
    rule = grow(data, 'method = "cart"').rules[1]
    assert rule == "IF 9.5 < x <= 19.5 THEN y = 1 (support 10, confidence 100%)"


def test_rows_that_no_feature_separates_are_counted(grow):
    assert grow({"x": [1, 1, 1, 2, 2, None, None], "y": list("aabccab")}).inseparable == 5


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ('target = "species", method = "id3"', '"c45"'),
        ('target = "body_mass_g", method = "c45"', 'use "cart"'),
        ('target = "body_mass_g", criterion = "gini"', "is regressed"),
        ('target = "body_mass_g", window = 10', "`window` is for classes"),
        ('target = "species", criterion = "variance"', "is for regression"),
        ('target = "species", complexity = 0.1', 'is for "cart"'),
    ],
)
def test_options_that_do_not_fit_are_refused(options, words):
    assert words in error_of(f"{PENGUINS}tree t {{ data = penguins, {options} }}")


@pytest.mark.parametrize("target", ["species", "body_mass_g"])
def test_figures_and_events_describe_the_tree(target):
    source, events = f'{PENGUINS}tree t {{ data = penguins, target = "{target}" }}', []
    tree = mlw.run_source(source, on_event=events.append)["t"]
    drawn, gains, importance = tree._reference.block.figures(tree._result)
    splits = [event for event in events if event.name == "tree.split"]
    assert len(drawn.boxes) == len(splits) + len(tree.rules)
    assert drawn.boxes[0].startswith(tree.root)
    assert splits[0].feature == tree.root
    assert gains.labels[0] == max(tree.gains, key=tree.gains.get)
    assert sum(importance.series["importance"]) == pytest.approx(1)


def test_a_name_is_left_out_even_if_a_row_was_entered_twice(grow, mixed):
    names = [f"name {n}" for n in [0, *range(99)]]
    assert "name" not in grow(mixed(0, 100).with_columns(name=pl.Series(names))).gains


@pytest.mark.parametrize("matters", [False, True])
def test_cart_keeps_many_small_categories_only_if_they_matter(grow, matters):
    rng = np.random.default_rng(0)
    shop, x = rng.integers(0, 150, 900), rng.normal(size=900)
    y = (3 * (shop % 2) if matters else np.sin(3 * x)) + rng.normal(0, 0.7, 900)
    tree = grow({"shop": [f"s{n}" for n in shop], "x": x, "y": y}, "trace = true")
    assert (tree.importance["shop"] > 0) == matters
    assert ("shop" in tree.steps["feature"]) == matters


def test_a_target_too_large_to_square_is_refused(grow):
    with pytest.raises(mlw.WorkflowError, match="too large to square"):
        grow({"x": [1, 2, 3, 4], "y": [0.5, 0.5, 1e200, 2e200]})
