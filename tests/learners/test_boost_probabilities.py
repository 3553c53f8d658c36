import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss

import mlflowlang as mlw
from mlflowlang.estimators import Classifier
from mlw_trees.block import Tree


def boost(options):
    weak = f'tree weak {{ data = d, target = "y", method = "cart", prune = false, {options} }}'
    return f"{weak}\nboost it {{ learner = weak, rounds = 25 }}"


def noisy(classes, shift=0.0):
    """Rows, and the true probabilities that their classes were drawn from."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 6))
    scores = x[:, :classes] + shift * np.arange(classes)
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return pl.DataFrame(x).with_columns(y=y), np.exp(scores) / np.exp(scores).sum(axis=1)[:, None]


@pytest.mark.parametrize("options", ["max_depth = 1", "max_depth = 6", "min_leaf = 1"])
@pytest.mark.parametrize(("classes", "shift"), [(2, 0), (2, 3), (4, 0)])
def test_confidence_matches_accuracy_on_new_rows(options, classes, shift, learn):
    frame, truth = noisy(classes, shift)
    model, new = learn(boost(options), frame[:600]), frame[600:]
    chances, answers, y = model.probabilities(new), model.predict(new), new["y"].to_numpy()
    assert (chances.argmax(axis=1) == answers).all()
    assert chances.max(axis=1).mean() == pytest.approx(np.mean(answers == y), abs=0.06)
    assert chances.mean(axis=0) == pytest.approx(np.bincount(frame["y"][:600]) / 600, abs=0.04)
    assert log_loss(y, chances) < log_loss(y, truth[600:]) + 0.15 * classes / 2


def test_a_perfect_vote_is_sure_but_not_certain(learn):
    for count, evidence in ((4, 4), (200, 100)):
        rows = {"a": np.arange(count) % 2, "y": np.arange(count) % 2}
        chance = learn(boost("max_depth = 1"), rows).probabilities({"a": [1]})[0, 1]
        assert chance == pytest.approx((evidence + 1) / (evidence + 2), abs=1e-4)


def test_the_extra_fits_wait_for_probabilities_and_are_made_once(learn, monkeypatch):
    frame, fits, fit = noisy(2)[0][:300], [], Tree.fit
    monkeypatch.setattr(Tree, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    model = learn(boost("max_depth = 1"), frame)
    model.predict(frame)
    assert len(fits) == 1 + 25
    model.probabilities(frame)
    model.probabilities(frame)
    assert len(fits) == 1 + 25 * 5


def test_saved_and_pickled_models_give_the_same_probabilities(learn, folder):
    frame, source = noisy(2)[0][:300], boost("max_depth = 4")
    expected = learn(source, frame).probabilities(frame)
    learn(source, frame, out="out")
    assert (mlw.load("out/it.mlwm").probabilities(frame) == expected).all()
    estimator = Classifier(f"dataset d {{}}\n{source}", "it").fit(frame.drop("y"), frame["y"])
    assert (pickle.loads(pickle.dumps(estimator)).predict_proba(frame.drop("y")) == expected).all()
