"""Each method against a textbook, a peer or a search of every split."""

import itertools
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from support import ROOT

import mlflowlang as mlw
from mlw_trees.block import Tree

WEKA = Path("/usr/share/java/weka.jar")
CART = 'method = "cart", prune = false'
TENNIS = mlw.run(ROOT / "workflows/trees/tennis.mlw", only="days")["days"].rename({"play": "y"})


def numbers(seed, rows=300):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4)).astype(np.float32).astype(float)
    return x, x[:, 0] + x[:, 1] * x[:, 2] + rng.normal(0, 0.5, rows)


def table(x, y):
    return pl.DataFrame({f"x{n}": column for n, column in enumerate(x.T)} | {"y": y})


def test_id3_gives_quinlans_gains_and_rules(grow):
    tree = grow(TENNIS, 'method = "id3"')
    assert tree.entropy == pytest.approx(0.940, abs=1e-3)
    published = {"outlook": 0.246, "temperature": 0.029, "humidity": 0.151, "wind": 0.048}
    assert tree.gains == pytest.approx(published, abs=1e-3)
    assert list(tree.rules) == [
        "IF outlook = overcast THEN y = yes (support 4, confidence 100%)",
        "IF outlook = rain AND wind = strong THEN y = no (support 2, confidence 100%)",
        "IF outlook = rain AND wind = weak THEN y = yes (support 3, confidence 100%)",
        "IF outlook = sunny AND humidity = high THEN y = no (support 3, confidence 100%)",
        "IF outlook = sunny AND humidity = normal THEN y = yes (support 2, confidence 100%)",
    ]


def test_the_trace_has_mitchells_gains_under_sunny(grow):
    steps = grow(TENNIS, 'method = "id3", trace = true').steps.filter(path="outlook = sunny")
    gains = dict(steps.select("feature", "gain").iter_rows())
    assert gains == pytest.approx(
        {"temperature": 0.570, "humidity": 0.970, "wind": 0.019}, abs=1e-3
    )
    assert steps["entropy"][0] == pytest.approx(0.971, abs=1e-3)
    assert steps.filter("chosen")["feature"].to_list() == ["humidity"]


def test_the_trace_has_the_published_gain_ratios(grow):
    steps = grow(TENNIS, "trace = true").steps.filter(node=0)
    assert steps["gain_ratio"].to_list() == pytest.approx([0.156, 0.019, 0.152, 0.049], abs=1e-3)


@pytest.mark.parametrize("options", ['method = "id3"', CART])
def test_a_split_without_gain_is_made_on_the_way_to_xor(grow, options):
    xor = {"a": ["f", "f", "t", "t"], "b": ["f", "t", "f", "t"], "y": [0, 1, 1, 0]}
    assert grow(xor, options).predict(xor).tolist() == xor["y"]


def test_id3_takes_a_gap_as_a_value_and_an_unseen_one_as_the_majority(grow):
    tree = grow({"x": [1, 1, 1, 2, None], "y": list("aaabc")}, 'method = "id3"')
    assert tree.predict({"x": [2, None, 1.5]}).tolist() == ["b", "c", "a"]
    assert tree.rules[-1].startswith("IF x is missing THEN y = c")


def test_pure_leaves_counts_pure_branches_where_gain_would_not(grow):
    data = {"halves": list("aaaaabbbbb"), "crumbs": list("pqrrrrrrrs"), "y": list("yyyyynnnny")}
    assert grow(data, 'method = "id3"').root == "halves"
    assert grow(data, 'method = "id3", criterion = "pure_leaves"').root == "crumbs"


@pytest.mark.skipif(not (WEKA.exists() and shutil.which("java")), reason="needs Debian's `weka`")
@pytest.mark.parametrize(("seed", "gaps", "prune"), [(0, 0, True), (1, 0.1, True), (2, 0.1, False)])
def test_c45_is_j48(grow, mixed, tmp_path, seed, gaps, prune):
    data, file = mixed(seed, 1500, gaps), tmp_path / "data.csv"
    data.write_csv(file, null_value="?")
    command = ["java", "-cp", WEKA, "weka.classifiers.trees.J48", "-t", file, "-T", file, "-p", "0"]
    report = subprocess.run([*command, *["-U"] * (not prune)], capture_output=True, text=True)
    theirs = np.array(re.findall(r"([\d.]+) *$", report.stdout, re.MULTILINE), float)
    ours = grow(data, f"prune = {str(prune).lower()}").probabilities(data).max(axis=1)
    assert ours == pytest.approx(theirs, abs=6e-4)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("ours", "theirs"), [("gini", "gini"), ("gain", "entropy")])
@pytest.mark.parametrize("weighted", [False, True])
def test_cart_classifies_as_scikit_learn_does(seed, ours, theirs, weighted):
    x, score = numbers(seed, 1000)
    y, rng = np.digitize(score, [-0.5, 0.7]), np.random.default_rng(seed)
    x[:, :seed] *= x[:, :seed] > 0.3  # Sparse columns are swept in another way.
    weights = rng.lognormal(0, 1.5, len(y)) if weighted else np.ones(len(y))
    options = {"method": "cart", "criterion": ours, "prune": False, "max_depth": 3, "min_leaf": 15}
    learner = Tree(data=mlw.Table(table(x, y)), target="y", **options)
    chances = learner.fit(learner.rows, weights, rng).probabilities(learner.rows)
    peer = DecisionTreeClassifier(criterion=theirs, max_depth=3, min_samples_leaf=15)
    assert chances == pytest.approx(peer.fit(x, y, weights).predict_proba(x))


@pytest.mark.parametrize("seed", range(3))
def test_cart_regresses_as_scikit_learn_does_with_missing_values(grow, seed):
    x, y = numbers(seed)
    x[np.random.default_rng(seed).random(x.shape) < 0.1 + 0.3 * (y[:, None] > 1)] = np.nan
    tree = grow(table(x, y), "prune = false, max_depth = 4, min_leaf = 8")
    peer = DecisionTreeRegressor(max_depth=4, min_samples_leaf=8).fit(x, y)
    assert tree.predict(table(x, y)) == pytest.approx(peer.predict(x))
    assert list(tree.importance.values()) == pytest.approx(peer.feature_importances_)


@pytest.mark.parametrize("complexity", [0.002, 0.01, 0.05])
def test_cost_complexity_pruning_is_scikit_learns(grow, complexity):
    x, y = numbers(0)
    tree = grow(table(x, y), f"complexity = {complexity}")
    peer = DecisionTreeRegressor(ccp_alpha=complexity * y.var()).fit(x, y)
    assert tree.leaves == peer.get_n_leaves()
    assert tree.predict(table(x, y)) == pytest.approx(peer.predict(x))


def test_default_pruning_finds_the_one_true_split_under_noise(grow):
    x, _ = numbers(1, 1000)
    y = (x[:, 2] > 0) ^ (np.random.default_rng(0).random(1000) < 0.15)
    assert grow(table(x, y), CART).leaves > 100
    pruned = grow(table(x, y), 'method = "cart"')
    assert (pruned.root, pruned.leaves) == ("x2", 2)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("classes", "min_leaf"), [(2, 1), (4, 1), (2, 50)])
def test_cart_finds_the_best_of_all_subsets(grow, seed, classes, min_leaf):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(0, 8, 120), rng.integers(0, classes, 120)

    def gini(side):
        return sum(len(p) - (np.bincount(p) ** 2).sum() / len(p) for p in (y[side], y[~side]))

    sides = [np.isin(x, s) for n in range(1, 5) for s in itertools.combinations(range(8), n)]
    best = min(gini(side) for side in sides if min_leaf <= side.sum() <= 120 - min_leaf)
    data = {"x": [f"v{n}" for n in x], "y": y}
    rules = grow(data, f"{CART}, max_depth = 1, min_leaf = {min_leaf}").predictions(data)["rule"]
    assert gini((rules == rules[0]).to_numpy()) == pytest.approx(best)


@pytest.mark.parametrize("method", ["id3", "c45", "cart"])
def test_ties_go_to_the_first_column_and_the_first_class(grow, method):
    x = np.arange(24) % 6
    twins = {"p": x * 0.1, "q": -x * 3.0, "y": x > 2}
    assert grow(twins, f'method = "{method}"').root == "p"
    assert grow(twins, f'method = "{method}", features = ["q", "p"]').root == "q"
    level = {"x": [1, 1], "y": ["b", "a"]}
    assert grow(level, f'method = "{method}"').predict(level).tolist() == ["a", "a"]


@pytest.mark.parametrize("method", ["id3", "c45", "cart"])
def test_pruning_removes_a_split_whose_leaves_agree(grow, method):
    data = {"x": ["p"] * 20 + ["q"] * 20, "y": ["a"] * 34 + ["b"] * 6}
    assert grow(data, f'method = "{method}", prune = true').leaves == 1


def test_windowing_ends_with_every_row_right(grow):
    x = np.random.default_rng(0).integers(0, 3, (3000, 5))
    data = table(x, (x[:, 0] == x[:, 1]) | (x[:, 4] == 0))
    tree = grow(data, 'method = "id3", window = 30')
    assert 30 < tree.window_rows < 3000
    assert tree.predict(data).tolist() == data["y"].to_list()


def test_costs_change_the_answer_but_not_the_stated_confidence(grow):
    data = {"x": [1] * 10, "y": ["no"] * 8 + ["yes"] * 2}
    rules = grow(data, "costs { yes = 10 }").rules
    assert list(rules) == ["IF true THEN y = yes (support 10, confidence 20%)"]


@pytest.mark.parametrize("method", ["c45", "cart"])
def test_very_uneven_weights_still_separate_the_lightest_rows(method):
    x, score = numbers(0)
    options = {"method": method, "criterion": "gain", "prune": False, "min_leaf": 1}
    learner = Tree(data=mlw.Table(table(x, score > 0)), target="y", **options)
    rng = np.random.default_rng(0)
    weights = 10.0 ** rng.uniform(-300, 0, 300) * (np.arange(300) > 9)
    model = learner.fit(learner.rows, weights, rng)
    assert model.probabilities(learner.rows).sum(axis=1) == pytest.approx(1)
    must_be_right = weights > (0 if method == "cart" else 1e-3)
    assert (model.predict(learner.rows) == learner.rows.y)[must_be_right].all()


@pytest.mark.parametrize("method", ["c45", "cart"])
def test_a_fold_with_repeated_rows_learns_as_a_table_of_them_would(mixed, method):
    data, rng = mixed(3, gaps=0.1), np.random.default_rng(0)
    chosen, options = rng.integers(0, 400, 300), {"method": method, "prune": method == "c45"}
    whole, part = (Tree(data=mlw.Table(d), target="y", **options) for d in (data, data[chosen]))
    of_fold, of_table = whole.train(whole.rows.take(chosen), rng), part.train(part.rows, rng)
    assert of_fold.probabilities(data[chosen]) == pytest.approx(
        of_table.probabilities(data[chosen])
    )
