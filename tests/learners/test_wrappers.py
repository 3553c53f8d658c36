import signal

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.tree import DecisionTreeClassifier
from support import PENGUINS, error_of

import mlflowlang as mlw
from mlw_trees import training
from mlw_trees.block import Tree

STUMP = 'tree(data = d, target = "y", method = "cart", max_depth = 1, prune = false)'
BAYES = 'naive_bayes(data = d, target = "y")'
NEAREST = 'cbr(data = d, target = "y")'
SVM = 'sklearn(data = d, target = "y", estimator = "LinearSVC")'


def partly(frame):
    return frame.with_columns(y=pl.when(pl.int_range(pl.len()) % 4 == 0).then("y"))


@pytest.mark.parametrize("rate", [1, 0.3])
def test_boosting_agrees_with_scikit_learn(rate, learn, numbers):
    x, y, frame = numbers
    model = learn(f"boost it {{ learner = {STUMP}, rounds = 20, rate = {rate} }}", frame)
    stump = DecisionTreeClassifier(max_depth=1)
    peer = AdaBoostClassifier(stump, n_estimators=20, learning_rate=rate).fit(x, y)
    assert model.history["error"].to_numpy() == pytest.approx(peer.estimator_errors_)
    assert model.history["weight"].to_numpy() == pytest.approx(peer.estimator_weights_)
    assert (model.predict(frame) == peer.predict(x)).all()
    assert model.history["training_error"][-1] == pytest.approx(1 - peer.score(x, y))


def test_boosted_trees_sort_each_feature_once(learn, numbers, monkeypatch):
    sorts, sort = [], training._sorted_lane
    monkeypatch.setattr(training, "_sorted_lane", lambda *a: sorts.append(a) or sort(*a))
    learn(f"let it = evaluate(learner = boost(learner = {STUMP}, rounds = 5)).accuracy", numbers[2])
    assert len(sorts) == 6


def test_boosting_ends_at_a_perfect_or_a_useless_model(learn):
    source = f"boost it {{ learner = {STUMP} }}"
    perfect = learn(source, {"a": [1, 2, 3, 4], "y": [0, 0, 1, 1]})
    assert (perfect.rounds, perfect.predict({"a": [0, 9]}).tolist()) == (1, [0, 1])
    assert learn(source, {"a": [1, 1, 1, 1], "y": [0, 1, 0, 1]}).rounds == 1
    assert learn(source, {"a": [1, 2], "y": [1, 1]}).predict({"a": [5]}).tolist() == [1]


def test_a_learner_that_ignores_weights_is_boosted_by_resampling(learn, numbers, monkeypatch):
    fit = Tree.fit
    monkeypatch.setattr(
        Tree, "fit", lambda self, rows, weights, rng: fit(self, rows, weights**0, rng)
    )
    errors = learn(f"boost it {{ learner = {STUMP} }}", numbers[2]).history["training_error"]
    assert errors[-1] < errors[0] - 0.1


def test_boosting_stops_when_asked_and_resumes_exactly(learn, numbers, folder):
    source = f"boost it {{ learner = {STUMP}, rounds = 12, resample = true }}"

    def at_five(action):
        return lambda event: action() if event.name == "boost.round" and event.round == 5 else None

    assert learn(source, numbers[2], on_event=at_five(lambda: mlw.STOP)).rounds == 5
    with pytest.raises(KeyboardInterrupt):
        learn(
            source,
            numbers[2],
            out="out",
            on_event=at_five(lambda: signal.raise_signal(signal.SIGINT)),
        )
    events = []
    resumed = learn(source, numbers[2], out="out", resume=True, on_event=events.append)
    assert resumed.history.equals(learn(source, numbers[2]).history)
    assert [event.round for event in events if event.name == "boost.round"] == list(range(6, 13))


def test_self_training_agrees_with_scikit_learn(learn, numbers):
    x, frame = numbers[0], partly(numbers[2])
    model = learn(f"self_training it {{ learner = {BAYES}, confidence = 0.8 }}", frame)
    peer = SelfTrainingClassifier(GaussianNB(var_smoothing=0), threshold=0.8)
    peer.fit(x, frame["y"].fill_null(-1).to_numpy())
    added = np.flatnonzero(peer.labeled_iter_ > 0)
    assert model.labels["row"].to_list() == added.tolist()
    assert model.labels["round"].to_list() == peer.labeled_iter_[added].tolist()
    assert model.labels["label"].to_list() == peer.transduction_[added].tolist()
    assert model.probabilities(frame) == pytest.approx(peer.predict_proba(x))


def test_a_self_trained_tree_is_exported(learn, numbers):
    source = f"export it {{ learner = self_training(learner = {STUMP}, confidence = 0.5) }}"
    assert learn(source, partly(numbers[2])).text.startswith("IF x")


@pytest.mark.parametrize("wrapper", ["boost", "self_training"])
def test_a_wrapper_is_saved_when_its_learner_is(wrapper, learn, numbers, folder):
    frame = partly(numbers[2])
    model = learn(f"{wrapper} it {{ learner = {STUMP} }}", frame, out="a")
    assert mlw.load("a/it.mlwm").predictions(frame).equals(model.predictions(frame))
    inner = 'sklearn(data = d, target = "y", estimator = "GaussianNB")'
    learn(f"{wrapper} it {{ learner = {inner}, rounds = 3 }}", frame, out="b")
    assert "pickle" in (folder / "b/it.not-saved.txt").read_text()
    assert not (folder / "b/it.mlwm").exists()


def test_refusals(bridge, numbers):
    def error(source, frame):
        return error_of(f"dataset d {{}}\n{source}", data={"d": frame}, plugins=bridge)

    frame = numbers[2]
    regressed = frame.with_columns(y="x0")
    assert "is for classes" in error(f"boost b {{ learner = {STUMP} }}", regressed)
    assert "one target" in error("boost b { learner = kmeans(data = d) }", frame)
    assert "no probabilities" in error(f"self_training s {{ learner = {SVM} }}", partly(frame))
    source = f"dataset d {{}}\nself_training s {{ learner = {BAYES} }}"
    (warning,) = mlw.check_source(source, data={"d": frame})
    assert "none can be labelled" in warning.message


def test_self_training_exports_only_the_formats_of_its_learner():
    learner = 'self_training(learner = mlp(data = penguins, target = "sex", epochs = 2))'
    message = error_of(f'{PENGUINS}export e {{ learner = {learner}, format = "sql" }}')
    assert 'cannot be exported as "sql"' in message
