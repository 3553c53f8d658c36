import numpy as np
import polars as pl
import pytest
from sklearn import calibration, metrics

import mlflowlang as mlw

LINE = 'linear_model line { data = d, target = "y" }\n'


def risks(rows, seed=0):
    """A column whose logistic is the true probability, twice, which makes naive Bayes too sure."""
    rng = np.random.default_rng(seed)
    x = rng.normal(-1, 1.5, rows)
    y = np.where(rng.random(rows) < 1 / (1 + np.exp(-x)), "yes", "no")
    return pl.DataFrame({"x": x, "again": x * 2, "noise": rng.normal(size=rows), "y": y})


@pytest.mark.parametrize("classes", [2, 3])
def test_scores_are_scikit_learns(classes, run, table):
    new = table(classes, 300, 1, gaps=0)
    done = run(
        'tree t { data = d, target = "y" }\nevaluate it { learner = t, test = new }',
        table(classes),
        new=new,
    )
    chances, y, it = done["t"].probabilities(new), new["y"].to_numpy(), done["it"]
    assert it.log_loss == pytest.approx(metrics.log_loss(y, chances))
    assert it.brier == pytest.approx(metrics.brier_score_loss(y, chances, pos_label="c1"))
    each = [metrics.average_precision_score(y == f"c{n}", chances[:, n]) for n in range(classes)]
    assert it.average_precision == pytest.approx(each[1] if classes == 2 else np.mean(each))


def test_the_tables_count_the_held_out_rows(run):
    new = risks(500, 1)
    done = run(
        LINE + "evaluate it { learner = line, test = new, importance = true }", risks(500), new=new
    )
    chance, has, it = (
        done["line"].probabilities(new)[:, 1],
        (new["y"] == "yes").to_numpy(),
        done["it"],
    )
    row = it.thresholds.row(30, named=True)
    assert [row[n] for n in ("tn", "fp", "fn", "tp")] == list(
        metrics.confusion_matrix(has, chance >= 0.3).ravel()
    )
    rates = has[np.argsort(-chance)].reshape(10, -1).mean(axis=1)
    assert it.lift["lift"].to_numpy() == pytest.approx(rates / has.mean())
    observed, predicted = calibration.calibration_curve(has, chance, n_bins=10)
    assert it.calibration["observed"].to_numpy() == pytest.approx(observed)
    assert it.calibration["predicted"].to_numpy() == pytest.approx(predicted)
    sure, row = np.maximum(chance, 1 - chance) >= 0.8, it.abstention.row(80, named=True)
    assert row["coverage"] == sure.mean()
    assert row["accuracy"] == pytest.approx(((chance > 0.5) == has)[sure].mean())
    assert it.importance["feature"][-1] == "noise"
    assert abs(it.importance["importance"][-1]) < 0.01 < it.importance["importance"][0]


def test_decide_calibrates_and_finds_the_break_even_point(run):
    source = 'naive_bayes b { data = d, target = "y" }\n'
    source += 'decide it { learner = b, positive = "yes", maximize = 80 * tp - 20 * fp }'
    done, new = run(source, risks(8000)), risks(500, 1)
    truth = 1 / (1 + np.exp(-new["x"].to_numpy()))
    ours, raw = (done[name].probabilities(new)[:, 1] for name in ("it", "b"))
    assert np.abs(ours - truth).mean() < 0.02 < 0.05 < np.abs(raw - truth).mean()
    assert done["it"].threshold == pytest.approx(0.2, abs=0.05)
    assert ((done["it"].predict(new) == "yes") == (ours >= done["it"].threshold)).all()


def test_a_formula_may_divide_by_zero_at_some_thresholds(run):
    formula = "if tp / (tp + fp) >= 0.8 then tp else 0"
    source = f'{LINE}decide call {{ learner = line, positive = "yes", maximize = {formula} }}\n'
    source += "evaluate it { learner = call, test = new }"
    assert run(source, risks(4000), new=risks(4000, 1))["it"].precision == pytest.approx(
        0.8, abs=0.06
    )


def test_min_confidence_trades_coverage_for_accuracy(run):
    source = (
        LINE + "evaluate it { learner = decide(learner = line, min_confidence = 0.85), folds = 3 }"
    )
    it = run(source, risks(1500))["it"]
    assert 0.1 < it.coverage < 0.7
    assert it.answered_accuracy == pytest.approx(it.accuracy / it.coverage)
    assert it.answered_accuracy > 0.85


@pytest.mark.parametrize("copies", [1, 3])
def test_inner_folds_are_not_fooled_by_a_learner_that_memorises(copies, run):
    rows = pl.concat([risks(300)] * copies)
    memory = 'tree(data = d, target = "y", method = "cart", prune = false)'
    done = run(
        f"{LINE}blend mix {{ learners = [{memory}, line] }}\n"
        f'decide call {{ learner = {memory}, positive = "yes", threshold = 0.5 }}\n'
        'forest woods { data = d, target = "y", trees = 30 }',
        rows,
    )
    assert done["mix"].weights["weight"][1] > 0.8
    assert done["call"].probabilities(rows).max() < 0.9
    assert done["woods"].out_of_bag < 0.82


def test_a_blend_joins_learners_of_different_features(run):
    a, b = np.random.default_rng(0).normal(size=(2, 400))
    parts = ", ".join(f'linear_model(data = d, target = "y", features = ["{n}"])' for n in "ab")
    it = run(f"blend it {{ learners = [{parts}] }}", {"a": a, "b": b, "y": a + b})["it"]
    assert it.predict({"a": [2, 0], "b": [0, 2]}) == pytest.approx([1, 1], abs=0.25)


def test_the_winner_is_a_block(run):
    source = LINE + (
        'compare contest { learners = [tree(data = d, target = "y"), line], metric = "brier" }\n'
        "predict it { learner = contest.winner, data = d }\n"
        "expect it.confidence == predict(learner = line, data = d).confidence"
    )
    done = run(source, risks(300))
    assert done["contest"].best == "line"
    assert done["it"]["confidence"].to_numpy() == pytest.approx(
        done["line"].probabilities(risks(300)).max(axis=1)
    )


@pytest.fixture
def saved(folder):
    risks(400).write_csv(folder / "old.csv")
    risks(200, 1).write_csv(folder / "new.csv")
    (folder / "train.mlw").write_text(
        'dataset d { path = "old.csv", derive { twice = 2 * row.x } }\n'
        'gradient_boost risk { data = d, target = "y" }\n'
        'evaluate score { learner = risk, test = dataset(path = "new.csv") }'
    )
    trained = mlw.run(folder / "train.mlw", out=folder / "out")

    def use(source):
        head = 'model m { path = "out/risk.mlwm" }\ndataset new { path = "new.csv" }\n'
        (folder / "use.mlw").write_text(head + source)
        return mlw.run(folder / "use.mlw")

    return trained, use


def test_a_saved_model_is_used_as_a_trained_one(saved):
    trained, use = saved
    done = use(
        "evaluate score { learner = m, test = new }\n"
        'decide call { learner = m, positive = "yes", threshold = 0.2 }\n'
        "predict why { learner = call, data = new, reasons = 1 }\n"
        'export code { learner = m, format = "sql" }'
    )
    assert done["score"].log_loss == trained["score"].log_loss
    chance = trained["risk"].probabilities(risks(200, 1))[:, 1]
    assert list(done["why"]["prediction"] == "yes") == list(chance >= 0.2)
    assert "probability_yes" in done["code"].text


@pytest.mark.parametrize(
    "block",
    [
        "evaluate it { learner = m }",
        "compare it { learners = [m] }",
        "boost it { learner = m }",
        "blend it { learners = [m] }",
    ],
)
def test_a_saved_model_cannot_be_trained_again(block, saved):
    with pytest.raises(mlw.WorkflowError, match="saved"):
        saved[1](block)


def test_drift_is_reported_only_where_it_is_large(saved):
    def warnings(change):
        data = f'dataset(path = "new.csv", derive {{ noise = row.noise + {change} }})'
        done = saved[1](f"predict it {{ learner = m, data = {data} }}")
        return [d.message for d in done.diagnostics if "drifted" in d.message]

    assert warnings(0.1) == []
    (message,) = warnings(2)
    assert '"noise"' in message
    assert '"x"' not in message


def test_a_saved_model_has_the_functions_of_the_run(folder):
    given = {"functions": {"twice": lambda x: 2 * x}, "data": {"d": risks(60)}, "base": folder}
    source = "dataset d { derive { z = twice(row.x) } }\n"
    source += 'tree t { data = d, target = "y", features = ["z"] }'
    tree = mlw.run_source(source, out=folder / "out", **given)["t"]
    source = 'dataset d {}\npredict it { learner = model(path = "out/t.mlwm"), data = d }'
    found = mlw.run_source(source, **given)["it"]["prediction"]
    assert list(found) == list(tree.predict(risks(60)))
