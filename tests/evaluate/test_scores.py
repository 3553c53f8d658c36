"""Scores against scikit-learn's metrics."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics


def answered(seed, classes, rows=200):
    rng = np.random.default_rng(seed)
    y = rng.choice(classes, rows, p=rng.dirichlet([5] * classes))
    votes = rng.integers(1, 5, (rows, classes)) + 2 * np.eye(classes)[y]
    chances = votes / votes.sum(axis=1, keepdims=True)
    columns = {"y": y, "say_y": chances.argmax(axis=1)}
    return pl.DataFrame(columns | {f"p{n}": p for n, p in enumerate(chances.T)}), chances


@pytest.mark.parametrize("options", ["folds = 7", "test = d", 'folds = "all"', "repeats = 2"])
@pytest.mark.parametrize("classes", [2, 4])
def test_class_scores(bench, options, classes):
    data, chances = answered(classes, classes)
    y, said, found = data["y"], data["say_y"], bench.evaluate(data, options)
    about = {"average": "macro"} if classes > 2 else {"average": "binary"}
    about |= {"pos_label": int(np.bincount(y).argmin())} if classes == 2 else {}
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(y, said, **about)
    expected = {
        "accuracy": metrics.accuracy_score(y, said),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, said),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "kappa": metrics.cohen_kappa_score(y, said),
        "auc": metrics.roc_auc_score(np.eye(classes)[y], chances),
    }
    assert {name: getattr(found, name) for name in expected} == pytest.approx(expected)
    times = 2 if "repeats" in options else 1
    assert np.array_equal(found.confusion, times * metrics.confusion_matrix(y, said))


def test_positive_and_costs(bench):
    data, chances = answered(0, 3)
    cheapest = (chances * [1, 1, 9]).argmax(axis=1)
    has, said, missed = data["y"] == 2, cheapest == 2, data["y"].to_numpy() != cheapest
    found = bench.evaluate(
        data, "positive = 2", 'parrot(data = d, target = "y", costs = {"2" = 9})'
    )
    expected = metrics.precision_recall_fscore_support(has, said, average="binary")[:3]
    assert (found.precision, found.recall, found.f1) == pytest.approx(expected)
    assert found.auc == pytest.approx(metrics.roc_auc_score(has, chances[:, 2]))
    assert found.cost == pytest.approx(np.mean(np.where(has, 9, 1) * missed))


def test_number_scores(bench):
    y, noise = np.random.default_rng(0).normal(size=(2, 100))
    found = bench.evaluate({"y": y, "say_y": y + noise}, "test = d")
    assert found.rmse == pytest.approx(metrics.root_mean_squared_error(y, y + noise))
    assert found.mae == pytest.approx(metrics.mean_absolute_error(y, y + noise))
    assert found.r2 == pytest.approx(metrics.r2_score(y, y + noise))
    assert found.baseline == pytest.approx(y.std())


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("positive", ["", "positive = 1"])
def test_withholding_an_answer_is_a_miss_and_no_false_alarm(bench, seed, positive):
    data, _ = answered(seed, 2 + seed % 3, 60)
    wrong = (data["y"] != data["say_y"]).arg_true()
    silent = data.with_columns(data["say_y"].clone().scatter(wrong[: 1 + 3 * seed], None))
    full, partial = (bench.evaluate(rows, f"test = d, {positive}") for rows in (data, silent))
    assert partial.coverage < full.coverage == 1
    for name in ("accuracy", "balanced_accuracy", "recall", "kappa"):
        assert getattr(partial, name) <= getattr(full, name) + 1e-12, name
    labels, said = np.unique(data["y"]), silent["say_y"].fill_null(-1)
    expected = metrics.precision_score(
        data["y"], said, labels=labels, average=None, zero_division=0
    )
    assert partial.classes["precision"].to_list() == pytest.approx(expected)
    assert partial.confusion.sum() == 60


def test_a_missing_number_is_scored_as_the_furthest_target(bench):
    found = bench.evaluate({"y": [0.5, 1.5, 9.5], "say_y": [0.5, None, 9.5]}, "test = d")
    assert (found.mae, found.coverage) == pytest.approx((8 / 3, 2 / 3))


def test_without_probabilities_there_is_no_auc(bench):
    found = bench.evaluate({"y": list("abab"), "say_y": list("abbb")})
    assert found.accuracy == 0.75
    assert found.auc is None or np.isnan(found.auc)
    assert "confidence" not in found.predictions.columns


def test_a_class_that_training_never_saw_is_missed(bench):
    train, test = ({"y": list(y), "say_y": list("abab")} for y in ("abab", "abzz"))
    found = bench.evaluate(train, "test = new", new=test)
    assert (found.accuracy, found.balanced_accuracy) == pytest.approx((0.5, 2 / 3))
    assert found.classes["class"].to_list() == ["a", "b", "z"]


def test_several_targets(bench):
    data = {"a": list("xyxy"), "say_a": list("xyxx"), "b": list("ppqq"), "say_b": list("qpqq")}
    data |= {"n": [0.5, 1.5, 2.5, 3.5], "say_n": [0.5, 1.5, 2.5, 5.5]}
    found = bench.evaluate(data, "folds = 2", 'parrot(data = d, target = ["a", "b", "n"])')
    assert (found.accuracy, found.rmse) == (0.5, 1)
    assert found.targets["accuracy"].to_list() == [0.75, 0.75, None]
    assert found.predictions["prediction_b"].to_list() == data["say_b"]
