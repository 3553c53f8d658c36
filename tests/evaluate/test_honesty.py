"""Nothing is learned from coin flips, and scores speak of what matters."""

import numpy as np
import polars as pl
import pytest
from support import error_of

import mlflowlang as mlw

TREE = '\ntree m { data = u, target = "y" }\nevaluate e { learner = m }'
NEAREST = 'cbr m { data = DATA, target = "y", ignore = ["shop"], retrieve { k = 1 } }\n'


def flips(count=600):
    rng = np.random.default_rng(0)
    shops = [f"s{n}" for n in rng.integers(0, count // 3, count)]
    return pl.DataFrame(
        {"shop": shops, "x": rng.normal(size=count), "y": rng.integers(0, 2, count)}
    )


def run(source, **data):
    return mlw.run_source("".join(f"dataset {name} {{}}\n" for name in data) + source, data=data)


def features(source="", **data):
    model = run(source + '\ntree m { data = u, target = "y" }', **data)["m"]
    return [feature.name for feature in model.schema.features]


def said(run):
    return " ".join(f"{found.message} {found.hint}" for found in run.diagnostics)


JOINED = '\njoin u { left = t, right = g, on = "shop" }'
LEAKS = [
    "dataset u { from = t, derive { leak = row.y * 2 } }",
    'param c = "y"\ndataset u { from = t, derive { leak = row[c] * 2 } }',
    "dataset u { from = t, derive { leak = mean(t.y[t.shop == row.shop]) } }",
    "dataset u { from = t, derive { leak = mean(t[t.shop == row.shop].y) } }",
    "let ys = t.y\ndataset u { from = t, derive { leak = mean(ys[t.shop == row.shop]) } }",
    'dataset u { from = t, derive { z = row.y + 1, leak = row.z * row.x }, drop = ["z"] }',
    'group g { data = t, by = "shop", compute { leak = mean(rows.y) } }' + JOINED,
    'group g { data = t, by = "shop", compute { leak = len(rows[rows.y == 1]) } }' + JOINED,
    "dataset ones { from = t, where = row.y == 1 }\n"
    'group g { data = ones, by = "shop", compute { leak = len(rows) } }' + JOINED,
    'predict p { learner = tree(data = t, target = "y"), data = t }\n'
    'dataset u { from = p, derive { leak = row.prediction }, drop = ["rule"] }',
]


@pytest.mark.parametrize("source", LEAKS)
def test_a_column_computed_from_the_target_is_no_feature(source):
    assert features(source, t=flips()) == ["shop", "x"]


def test_nor_is_one_that_the_target_is_computed_from_unless_it_is_listed():
    source = "dataset u { from = t, derive { twice = row.x * 2, y = row.x > 0 } }"
    assert features(source, t=flips()) == ["shop"]
    assert (
        run(source + TREE.replace('"y"', '"y", features = ["x"]'), t=flips())["e"].accuracy > 0.95
    )


def test_honest_columns_stay():
    source = """dataset known { from = t, where = not is_missing(row.y) }
    dataset centred { from = known, derive { z = row.x - mean(known.x) } }
    group g { data = known, by = "shop", compute { size = len(rows) } }
    join u { left = centred, right = g, on = "shop" }"""
    assert features(source, t=flips()) == ["shop", "x", "z", "size"]


def test_a_later_period_may_give_the_target_and_an_earlier_one_the_features():
    rng = np.random.default_rng(0)
    sales = {"customer": rng.integers(0, 80, 400), "day": rng.integers(0, 99, 400)}
    source = """dataset early { from = t, where = row.day < 70 }
    group past { data = early, by = "customer", compute { last = max(rows.day) } }
    group future { data = t, by = "customer", compute { y = max(rows.day) < 70 } }
    join u { left = past, right = future, on = "customer" }"""
    assert features(source, t=sales) == ["last"]


@pytest.mark.parametrize("test", ["s.test", "dataset(from = t, limit = 200)", "copy"])
def test_test_rows_are_not_trained_on(test):
    source = "split s { data = t }\n" + NEAREST.replace("DATA", "t")
    source += f"evaluate e {{ learner = m, test = {test} }}"
    assert run(source, t=flips(), copy=flips()[300:])["e"].accuracy < 0.6


def test_rows_of_categories_are_known_by_their_place():
    rng = np.random.default_rng(0)
    rows = {name: rng.choice(list("pqrs"), 300) for name in ["shop", *"abcdefy"]}
    source = "split s { data = t }\n" + NEAREST.replace("DATA", "t")
    assert run(source + "evaluate e { learner = m, test = s.test }", t=rows)["e"].accuracy < 0.45


def test_training_rows_in_a_larger_test_table_are_not_scored_unless_it_is_the_same_table():
    source = "split s { data = t }\n" + NEAREST.replace("DATA", "s.train")
    source += "evaluate all { learner = m, test = t }\nevaluate own { learner = m, test = s.train }"
    done = run(source, t=flips())
    assert (len(done["all"].predictions), done["own"].accuracy) == (150, 1)


@pytest.mark.parametrize(
    ("data", "option"), [("t", "folds = 5"), ("t", 'folds = "all"'), ("s.train", "test = s.test")]
)
def test_copies_of_a_measured_row_stay_together(data, option):
    source = "split s { data = t }\n" + NEAREST.replace("DATA", data)
    rows = pl.concat([flips(200), flips(200)[:150], flips(200)[:150]])
    assert run(source + f"evaluate e {{ learner = m, {option} }}", t=rows)["e"].accuracy < 0.65


def test_rows_that_are_equal_by_chance_are_not_copies():
    ages = np.random.default_rng(0).integers(18, 80, 1000)
    assert run(TREE, u={"a": ages, "y": ages % 2})["e"].accuracy > 0.5
    assert mlw.learning.copy_groups(mlw.Table({"a": ages}), ["a"]) is None


KEYS = np.cumsum(np.random.default_rng(1).integers(1, 5, 600))


@pytest.mark.parametrize(
    ("name", "values", "is_feature"),
    [
        *[(name, KEYS, False) for name in ("customerid", "customer_no", "key", "index", "Kunde")],
        ("CustomerID", KEYS // 8, False),
        ("order id", KEYS * 1e3, False),
        ("Ticket", [f"t{n}" for n in KEYS // 3], False),
        ("n", np.arange(600), False),
        ("store_id", KEYS % 7, True),
        ("amount_paid", KEYS * 977, True),
        ("year", np.arange(1400, 2000), True),
        ("Jahr", np.arange(1990, 2025), True),
        ("age", np.arange(18, 70), True),
        ("ηλικία", np.arange(18, 70), True),
        ("Day", [f"D{n}" for n in range(14)], False),
    ],
)
def test_what_counts_as_an_identifier(name, values, is_feature):
    rows = flips()[: len(values)].select("x", "y").with_columns(pl.Series(name, values))
    assert (name in features(u=rows)) == is_feature


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (np.arange(18) * 11_000 + 90_000, "regress"),
        (np.tile(np.arange(18) * 11_000, 9), "regress"),
        ([23, 31, 38, 45, 52], "regress"),
        ([200, 404, 500] * 4, "classify"),
        (np.arange(10), "classify"),
        (np.tile(np.arange(3, 15), 9), "classify"),
    ],
)
def test_which_numbers_are_classes(values, task):
    rows = {"a": np.linspace(0, 1, len(values)), "y": values}
    assert run('tree m { data = u, target = "y" }', u=rows)["m"].schema.task == task


def test_na_in_a_target_is_a_question():
    data = {"u": {"a": [1.5, 2, 3, 4], "y": ["EU", "NA", "EU", "NA"]}}
    source = 'dataset u {}\ntree m { data = u, target = "y" }'
    assert 'missing = ["NA"]' in error_of(source, data=data)
    kept = mlw.run_source(source.replace('"y"', '"y", task = "classify"'), data=data)
    assert kept["m"].classes == ["EU", "NA"]


def rare(count=3000):
    rng = np.random.default_rng(0)
    x = rng.normal(size=count)
    is_bad = rng.random(count) < 1 / (1 + np.exp(3.5 - 1.2 * x))
    return {"x": x, "y": np.where(is_bad, "bad", "good")}


def test_scores_are_about_the_rarer_class_and_a_blind_model_does_not_win():
    source = """tree stump { data = u, target = "y", max_depth = 0 }
    cbr near { data = u, target = "y", retrieve { k = 1 } }
    compare c { learners = [stump, near], folds = 3 }
    evaluate e { learner = stump, folds = 3 }"""
    done = run(source, u=rare())
    assert (done["c"].best, done["e"].recall, done["e"].f1) == ("near", 0, 0)
    assert "`stump` is no better than always guessing the majority" in said(done)


def test_only_a_model_that_is_no_better_than_the_baseline_says_so():
    assert "no better" in said(run(TREE, u=flips()))
    assert "no better" in said(run(TREE, u=flips().with_columns(y=pl.col("x").shuffle(0))))
    assert not said(run(TREE, u=flips().with_columns(y=pl.col("x") > 0)))


@pytest.mark.parametrize(
    "learner",
    ["naive_bayes(ON)", "mlp(ON)", "tree(ON, max_depth = 3)", "cbr(ON, retrieve { k = 99 })"],
)
def test_costs_move_answers_and_leave_probabilities_true(learner, tmp_path):
    rows = rare()
    kind, options = learner[:-1].split("(", 1)
    options = options.replace("ON", 'data = u, target = "y", costs { bad = 15 }')
    source = f"dataset u {{}}\n{kind} m {{ {options} }}"
    mlw.run_source(source, data={"u": rows}, out=tmp_path / "o")
    answers = mlw.load(tmp_path / "o" / "m.mlwm").predictions(rows)
    assert answers["probability_bad"].mean() == pytest.approx(
        (rows["y"] == "bad").mean(), abs=0.015
    )
    assert (answers["prediction"] == "bad").mean() > 0.15


def test_declining_to_answer_is_no_false_alarm():
    rows = {"x": [*range(20), *range(100, 120), 300, 500, 700], "y": [*"a" * 20, *"b" * 22, "c"]}
    source = 'cbr m { data = u, target = "y", features = ["x"], retrieve { at_least = 0.9 } }\n'
    scores = run(source + 'evaluate e { learner = m, folds = "all" }', u=rows)["e"]
    assert scores.coverage < 1
    assert scores.classes["precision"].to_list()[:2] == [1, 1]


def test_very_many_classes_get_no_table_with_a_column_for_each():
    rows = {"x": np.arange(3000) / 7, "y": [f"c{n // 2}" for n in range(3000)]}
    source = 'cbr m { data = u, target = "y", retrieve { k = 1 } }\nevaluate e { learner = m }\n'
    done = run(source + "predict p { learner = m, data = u }", u=rows)
    assert done["p"].columns == ["x", "y", "prediction", "confidence"]
    assert done["e"].predictions.width == 5


def test_of_two_learners_that_never_find_a_rare_class_the_one_that_ranks_it_wins():
    rng = np.random.default_rng(0)
    x = rng.random(3000)
    rows = {
        "x": x,
        "noise": rng.random(3000),
        "y": np.where(rng.random(3000) < x / 8, "bad", "good"),
    }
    source = """dataset d {}
    naive_bayes blind { data = d, target = "y", features = ["noise"] }
    naive_bayes seeing { data = d, target = "y", features = ["x"] }
    compare c { learners = [blind, seeing], folds = 3 }"""
    found = mlw.run_source(source, data={"d": rows})["c"]
    assert (found.scores["score"].to_list(), found.best) == ([0.5, 0.5], "seeing")


@pytest.mark.parametrize(
    ("changes", "is_later"), [("x = -row.x, y = row.x < 0.3", True), ("x = -row.x", False)]
)
def test_the_same_rows_with_new_features_and_outcomes_are_another_occasion(changes, is_later):
    x = np.random.default_rng(0).random(200)
    source = f"""dataset d {{}}
    dataset later {{ from = d, where = row.id < 150, derive {{ {changes} }} }}
    tree m {{ data = d, target = "y", features = ["x"] }}
    evaluate e {{ learner = m, test = later }}"""
    done = mlw.run_source(source, data={"d": {"id": np.arange(200), "x": x, "y": x > 0.5}})
    remarks = " ".join([*done.sections[-1].outcome.notes, said(done)])
    assert ("trained again" not in remarks) == is_later
