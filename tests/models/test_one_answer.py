"""The same rows get the same answers from every interface, however `derive` changed them."""

import datetime
import io
import shutil
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import given, settings, strategies as st
from support import error_of

import mlflowlang as mlw
from mlflowlang.cli import main
from mlflowlang.estimators import Classifier

GRAMS = {"k": [f"r{n}" for n in range(30)], "w": [1000, 5000] * 15, "n": [1000] * 30}
GRAMS["y"] = ["light", "heavy"] * 15
KILOS = """dataset raw {}
dataset d { from = raw, derive { w = row.w / 1000 } }
tree m { data = d, target = "y", features = ["w"] }
"""
STEPS = {
    "row.{0} / 1000": lambda a, b: a / 1000,
    "row.{0} + 1": lambda a, b: a + 1,
    "0 - row.{0}": lambda a, b: -a,
    "row.{0} * scale": lambda a, b: a * 3,
    "row.{0} - row.{1}": lambda a, b: a - b,
    "abs(row.{0}) + row.{1}": lambda a, b: abs(a) + b,
    "if row.{0} > 0 then row.{1} else 2": lambda a, b: np.where(a > 0, b, 2),
}


def answers_of(printed):
    assert printed.exit_code == 0, printed.output
    return pl.read_csv(io.StringIO(printed.stdout))["prediction"].to_list()


@st.composite
def chains(draw):
    """For each of up to three datasets, the columns that it derives."""
    names, datasets = ["a", "b", "c"], []
    for _ in range(draw(st.integers(1, 3))):
        entries = {}
        for name in draw(st.lists(st.sampled_from("abcpq"), min_size=1, max_size=3, unique=True)):
            inputs = [draw(st.sampled_from(names)) for _ in range(2)]
            entries[name] = draw(st.sampled_from(list(STEPS))), inputs
            names += [name] * (name not in names)
        datasets.append(entries)
    return datasets


@settings(max_examples=20)
@given(chains(), st.integers(0, 99))
def test_random_chains_give_one_answer(datasets, seed):
    rng = np.random.default_rng(seed)
    raw = pl.DataFrame({name: rng.normal(size=60).round(6) for name in "abc"})
    raw = raw.with_columns(y=pl.Series(rng.choice(["u", "v", "w"], 60)), key=pl.arange(60))
    source, columns = 'param scale = 3\ndataset d0 { path = "raw.csv" }\n', raw.to_dict()
    for number, entries in enumerate(datasets, 1):
        written = [f"{name} = {step.format(*ins)}" for name, (step, ins) in entries.items()]
        source += (
            f"dataset d{number} {{ from = d{number - 1}, derive {{ {', '.join(written)} }} }}\n"
        )
        for name, (step, inputs) in entries.items():
            columns[name] = STEPS[step](*[np.asarray(columns[n]) for n in inputs])
    last = f"d{len(datasets)}"
    source += f'tree m {{ data = {last}, target = "y", method = "cart", prune = false }}\n'
    blocks = f"""dataset keys {{ columns {{ key = d0.key }} }}
    join j {{ left = keys, right = {last}, on = "key" }}
    predict from_raw {{ learner = m, data = d0 }}
    predict from_join {{ learner = m, data = j }}
    evaluate e {{ learner = m, test = d0 }}"""
    by_hand = 'dataset d {}\ntree m { data = d, target = "y", method = "cart", prune = false }'
    plain = pl.DataFrame(columns)
    expected = mlw.run_source(by_hand, data={"d": plain})["m"].predict(plain).tolist()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        raw.write_csv(folder / "raw.csv")
        run = mlw.run_source(source + blocks, base=folder, out=folder / "o")
        loaded = mlw.load(folder / "o" / "m.mlwm")
        estimator = Classifier(source, "m").fit(raw.drop("y"), raw["y"])
        found = {
            "the block": run["from_raw"]["prediction"],
            "after a join": run["from_join"]["prediction"],
            "evaluate": run["e"].predictions["prediction"],
            "raw rows": run["m"].predict(raw),
            "dicts": loaded.predict(raw.to_dicts()),
            "its own frame": loaded.predict(run[last]),
            "the estimator": estimator.predict(raw.drop("y")),
        }
        for file in (folder / "raw.csv", folder / "o" / f"{last}.csv"):
            printed = CliRunner().invoke(main, ["predict", str(folder / "o" / "m.mlwm"), str(file)])
            found[file.name] = answers_of(printed)
    assert {how: list(answers) for how, answers in found.items()} == dict.fromkeys(found, expected)


def test_only_the_steps_that_a_table_lacks_are_applied():
    more = """dataset e { from = d, derive { w = row.w + 10 } }
    group g { data = d, by = ["k", "w", "y"] }
    split s { data = d }
    expect predict(learner = m(data = e), data = d).prediction == d.y
    expect predict(learner = m(data = e), data = raw).prediction == d.y
    expect predict(learner = m, data = g).prediction == g.y
    expect predict(learner = m, data = s.test).prediction == s.test.y"""
    assert mlw.run_source(KILOS + more, data={"raw": GRAMS}).ok


def test_a_copy_of_the_formula_counts_as_done_and_another_formula_is_a_question():
    test = "dataset t { from = raw, derive { w = FORMULA } }\n"
    test += "expect predict(learner = m, data = t).prediction == d.y"
    assert mlw.run_source(KILOS + test.replace("FORMULA", "row.W/1e3"), data={"raw": GRAMS}).ok
    other = KILOS + test.replace("FORMULA", "row.w * 0.001")
    assert 'already_derived = ["w"]' in error_of(other, data={"raw": GRAMS})
    said = other.replace("0.001 }", '0.001 }, already_derived = ["w"]')
    assert mlw.run_source(said, data={"raw": GRAMS}).ok


def test_a_formula_of_the_right_table_of_a_join_reads_that_tables_columns():
    source = """dataset l { columns { k = range(40), a = range(40) * 0, y = range(40) % 2 } }
    dataset r { columns { k = range(40), a = range(40) % 2 }, derive { z = row.a * 2 } }
    join j { left = l, right = r, on = "k" }
    tree m { data = j, target = "y", features = ["z"] }"""
    assert mlw.run_source(source)["m"].predict({"a": [0, 1], "a_right": [1, 0]}).tolist() == [1, 0]


def test_rows_that_lost_their_lineage_are_recognised_or_asked_about(cli, folder):
    run = mlw.run_source(KILOS, data={"raw": GRAMS}, out="o")
    assert run["m"].predict(run["d"].head(2).to_pandas()).tolist() == ["light", "heavy"]
    shutil.copy("o/d.csv", "copy.csv")
    assert answers_of(cli("predict", "o/m.mlwm", "copy.csv")) == GRAMS["y"]
    (folder / "new.csv").write_text("w\n0.9\n4.7\n")
    assert "--already-derived w" in cli("predict", "o/m.mlwm", "new.csv").stderr
    settled = cli("predict", "o/m.mlwm", "new.csv", "--already-derived", "w")
    assert answers_of(settled) == ["light", "heavy"]
    assert run["m"].predict({"w": [0.9, 4.7]}, raw=["w"]).tolist() == ["light", "light"]


def test_a_reversed_scale_is_known_by_its_file_or_by_its_rows(cli, folder):
    rng = np.random.default_rng(0)
    rows = {"q": rng.integers(1, 6, 200), "z": rng.random(200)}
    rows["y"] = np.where(rows["q"] > 2, "yes", "no")
    source = 'dataset d { derive { q = 6 - row.q } }\ntree m { data = d, target = "y" }'
    run = mlw.run_source(source, data={"d": rows}, out="o")
    assert answers_of(cli("predict", "o/m.mlwm", "o/d.csv")) == rows["y"].tolist()
    assert run["m"].predict(run["d"].to_pandas()).tolist() == rows["y"].tolist()
    assert run["m"].predict({"q": [1, 5], "z": [0.5, 0.5]}).tolist() == ["no", "yes"]


def test_a_formula_whose_input_is_absent_is_not_skipped():
    model = mlw.run_source(KILOS.replace("/ 1000", "/ row.n"), data={"raw": GRAMS})["m"]
    with pytest.raises(mlw.WorkflowError, match='no column "n"'):
        model.predict({"w": [1000, 5000]})


@pytest.fixture
def churn(folder):
    days = list(range(5, 125, 3))
    last = [datetime.date(2024, 6, 30) - datetime.timedelta(n) for n in days]
    source = """param cutoff = date("2024-06-30")
    param share = 0.5
    let end = cutoff + 1
    dataset raw {}
    dataset d { from = raw, derive { recency = end - row.last, z = mean(raw.n[raw.n > share]) } }
    tree m { data = d, target = "left", features = ["recency"] }"""
    rows = {"last": last, "n": days, "left": [n > 60 for n in days]}
    mlw.run_source(source, data={"raw": rows}, out="o")
    (folder / "new.csv").write_text("last\n2024-06-15\n2024-09-25\n")
    return folder


def test_a_saved_model_keeps_its_params_and_takes_new_ones(churn, cli):
    assert answers_of(cli("predict", "o/m.mlwm", "new.csv")) == [False, False]
    later = cli("predict", "o/m.mlwm", "new.csv", "--set", "cutoff=2024-09-30")
    assert answers_of(later) == [True, False]
    model = mlw.load("o/m.mlwm", params={"cutoff": datetime.date(2024, 9, 30)})
    assert model.predict(pl.read_csv("new.csv")).tolist() == [True, False]
    assert "`cutoff`" in cli("predict", "o/m.mlwm", "new.csv", "--set", "cutof=1").stderr
    assert "in training" in cli("predict", "o/m.mlwm", "new.csv", "--set", "share=1").stderr
    stale = cli("predict", "o/m.mlwm", "o/d.csv", "--set", "cutoff=2024-09-30")
    assert "--raw recency" in stale.stderr


def test_a_supplied_value_is_not_overwritten(churn, cli):
    (churn / "new.csv").write_text("last,recency\n2024-06-15,107\n2024-06-25,\n")
    assert "is 107 in row 1" in cli("predict", "o/m.mlwm", "new.csv").stderr
    assert answers_of(cli("predict", "o/m.mlwm", "new.csv", "--raw", "recency")) == [False, False]
    (churn / "new.csv").write_text("recency\n107\n5\n")
    assert answers_of(cli("predict", "o/m.mlwm", "new.csv")) == [True, False]


def test_the_block_uses_the_missing_codes_of_training():
    source = """dataset raw {}
    dataset d { from = raw, missing = ["-999"] }
    tree m { data = d, target = "y" }
    expect predict(learner = m, data = raw).prediction[-1] == "b" """
    rows = {"w": [1, 9, 9] * 10 + [-999], "y": [*"abb" * 10, "b"]}
    assert mlw.run_source(source, data={"raw": rows}).ok


@pytest.mark.parametrize("learner", ["tree", "naive_bayes", "cbr"])
@pytest.mark.parametrize("derive", ["", 'derive { it = row.plan == "KNOWN" }, drop = ["plan"]'])
@pytest.mark.parametrize(
    ("known", "typed"), [("Basic", "basic "), ("σκούρο", "ΣΚΟΥΡΟ"), ("Łódź", "lodz")]
)
def test_a_category_typed_in_another_way(learner, derive, known, typed):
    rows = {"plan": [known, "Gold", "Plus"] * 20, "y": ["leaves", "stays", "stays"] * 20}
    source = f"dataset d {{ {derive.replace('KNOWN', known)} }}\n"
    source += f'{learner} m {{ data = d, target = "y" }}'
    with warnings.catch_warnings(action="error", category=mlw.DataWarning):
        answers = mlw.run_source(source, data={"d": rows})["m"].predict([{"plan": typed}])
    assert answers.tolist() == ["leaves"]


def test_every_interface_reports_unknown_values_and_blank_columns(cli, folder):
    rows = {"plan": ["Basic", "Gold"] * 20, "n": range(0, 400, 10), "y": ["go", "stay"] * 20}
    (folder / "new.csv").write_text("plan,n,y\nPlatinum,,go\nPlatinum,,go\nGold,,stay\n")
    source = """dataset d {}
    dataset new { path = "new.csv" }
    tree m { data = d, target = "y" }
    predict p { learner = m, data = new }
    evaluate e { learner = m, test = new }"""
    run = mlw.run_source(source, data={"d": rows}, out="o")
    new, old = pl.read_csv("new.csv").drop("y"), pl.DataFrame(rows)
    reports = [cli("predict", "o/m.mlwm", "new.csv").stderr]
    reports += [" ".join(d.message for d in run.diagnostics if d.line == n) for n in (4, 5)]
    for model in (run["m"], Classifier(source, "m").fit(old.drop("y"), old["y"])):
        with pytest.warns(mlw.DataWarning) as caught:
            model.predict(new)
        reports.append(" ".join(str(warning.message) for warning in caught))
    for report in reports:
        assert 'in 2 of 3 rows: "Platinum" (2)' in report
        assert '"n" is blank in all of 3 rows' in report


def test_a_misspelt_optional_column_is_reported():
    rows = {"weight": [1, 2, 8, 9], "size": [1, 2, 8, 9], "y": list("aabb")}
    model = mlw.run_source('dataset d {}\ncbr m { data = d, target = "y" }', data={"d": rows})["m"]
    with pytest.warns(mlw.DataWarning, match='"wieght"'):
        model.predict({"wieght": [1], "size": [9]})


def test_an_estimator_keeps_a_feature_that_is_named_like_the_target():
    points = pl.DataFrame(np.random.default_rng(0).random((300, 2)), schema=["x", "y"])
    estimator = Classifier('dataset d {}\ntree m { data = d, target = "y" }')
    assert estimator.fit(points, points["y"] > 0.5).score(points, points["y"] > 0.5) == 1
