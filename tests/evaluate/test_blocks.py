"""`compare`, `predict` and `export`."""

import numpy as np
import pytest
from support import PENGUINS

import mlflowlang as mlw

ROWS = {"y": list("aabb") * 5, "say_y": list("aaab") * 5}
PARROT = 'parrot p { data = d, target = "y" }\n'


def test_compare_gives_every_learner_the_same_folds(bench):
    run = bench.run("compare c { learners = [p, p(seed = 1)], folds = 4 }\n" + PARROT, d=ROWS)
    folds = [tuple(training) for training in bench.fits if len(training) < 20]
    assert folds[:4] == folds[4:]
    assert run["c"].scores.columns == ["learner", "score", "std", "seconds"]
    assert run["c"].scores["score"].to_list() == [0.75, 0.75]
    assert run["c"].best == "p"


@pytest.mark.parametrize("metric", ["rmse", "r2"])
def test_compare_ranks_the_best_first_and_agrees_with_evaluate(metric):
    source = f"""{PENGUINS}
        tree stump {{ data = penguins, target = "body_mass_g", max_depth = 1, prune = false }}
        tree deeper {{ data = penguins, target = "body_mass_g", max_depth = 3, prune = false }}
        compare c {{ learners = [stump, deeper], metric = "{metric}", seed = 5 }}
        evaluate e {{ learner = deeper, seed = 5 }}
    """
    run = mlw.run_source(source)
    best = run["c"].scores.row(0, named=True)
    assert (best["learner"], best["score"]) == ("deeper", getattr(run["e"], metric))
    assert best["std"] == pytest.approx(run["e"].folds[metric].std())


def test_a_learner_that_fails_inside_compare_fails_the_run_and_comes_last(bench):
    with pytest.raises(mlw.WorkflowError, match="no luck") as caught:
        bench.run(PARROT + 'compare c { learners = [broken(data = d, target = "y"), p] }', d=ROWS)
    scores = caught.value.run["c"].scores
    assert scores["learner"][0] == "p"
    assert scores["score"].to_list() == [0.75, None]


def test_compare_refuses_learners_of_other_targets(bench):
    with pytest.raises(mlw.WorkflowError, match="other rows or targets"):
        bench.run(PARROT + 'compare c { learners = [p, p(target = "say_y")] }', d=ROWS)


def test_predict_adds_its_columns_and_loses_none(bench):
    data = {"y": ["a", "b"], "say_y": ["b", None], "p0": [0.3, 0.5], "p1": [0.7, 0.5]}
    source = PARROT + "predict out { learner = p, data = d }"
    table = bench.run(source, d=data | {"prediction": [1, 2]})["out"]
    assert table["input_prediction"].to_list() == [1, 2]
    assert table["prediction"].to_list() == ["b", None]
    assert table["confidence"].to_list() == [0.7, None]
    assert table["probability_a"].to_list() == data["p0"]


def test_predictions_keep_the_type_of_the_target():
    data = {
        "x": [1, 2, 8, 9] * 3,
        "flag": [True, True, False, False] * 3,
        "n": [10, 10, 30, 30] * 3,
    }
    for target, kind in (("flag", bool), ("n", int)):
        source = f'dataset d {{}}\ntree t {{ data = d, target = "{target}", features = ["x"] }}'
        answers = mlw.run_source(source, data={"d": data})["t"].predict(data).tolist()
        assert answers == data[target]
        assert type(answers[0]) is kind


def test_export_refuses_a_learner_without_the_format_before_training(bench):
    with pytest.raises(mlw.WorkflowError, match="cannot be exported"):
        bench.run(PARROT + 'export x { learner = p, format = "sql" }', d=ROWS)
    assert not bench.fits


def test_export_writes_its_text_to_the_output_folder(tmp_path):
    source = (
        PENGUINS + 'export x { learner = tree(data = penguins, target = "sex"), format = "sql" }'
    )
    run = mlw.run_source(source, out=tmp_path / "out")
    assert (tmp_path / "out" / "x.sql").read_text("utf-8") == run["x"].text


def test_figures_hold_the_scores():
    source = f"""{PENGUINS}
        tree sexer {{ data = penguins, target = "sex" }}
        evaluate classes {{ learner = sexer }}
        evaluate numbers {{ learner = sexer(target = "body_mass_g"), folds = 3 }}
        compare both {{ learners = [sexer, sexer(max_depth = 1)] }}
    """
    run = mlw.run_source(source)
    (confusion, roc, *decisions), (residuals,), (bars,) = (
        list(run[name]._reference.block.figures(run[name]._result))
        for name in ("classes", "numbers", "both")
    )
    assert [f.title for f in decisions] == ["Thresholds", "Lift", "Calibration", "Abstention"]
    assert np.trace(confusion.cells) / 333 == run["classes"].accuracy
    area = np.trapezoid(next(iter(roc.series.values())), roc.x)
    assert area == pytest.approx(run["classes"].auc, abs=0.01)
    assert np.abs(residuals.y).mean() == pytest.approx(run["numbers"].mae)
    assert list(bars.spread) == run["both"].scores["std"].to_list()
