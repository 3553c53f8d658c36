import numpy as np
import polars as pl
import pytest
from scipy.stats import norm
from sklearn.metrics import mutual_info_score
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from support import error_of

import mlflowlang as mlw

BAYES = 'naive_bayes it { data = d, target = "y" }'


def test_numbers_agree_with_scikit_learn(learn, numbers):
    x, y, frame = numbers
    expected = GaussianNB(var_smoothing=0).fit(x, y).predict_proba(x)
    assert learn(BAYES, frame).probabilities(frame) == pytest.approx(expected)


def test_costs_choose_the_cheapest_answer(learn, numbers):
    x, y, frame = numbers
    expected = GaussianNB(var_smoothing=0).fit(x, y).predict_proba(x)
    model = learn('naive_bayes it { data = d, target = "y", costs { "2" = 5 } }', frame)
    assert model.probabilities(frame) == pytest.approx(expected)
    assert model.predict(frame).tolist() == (expected * [1, 1, 5]).argmax(axis=1).tolist()


@pytest.mark.parametrize("smoothing", [0.5, 1, 10])
def test_categories_agree_with_scikit_learn(smoothing, learn, numbers):
    x, y, _ = numbers
    codes = np.digitize(x, [-1, 0, 1])
    frame = {f"x{n}": [f"c{c}" for c in column] for n, column in enumerate(codes.T)} | {"y": y}
    model = learn(f'naive_bayes it {{ data = d, target = "y", smoothing = {smoothing} }}', frame)
    peer = CategoricalNB(alpha=smoothing).fit(codes, y)
    assert model.probabilities(frame) == pytest.approx(peer.predict_proba(codes))
    table = model.likelihoods.filter(feature="x0")["probability"].to_numpy()
    assert table == pytest.approx(np.exp(peer.feature_log_prob_[0]).T.ravel())


def test_information_is_mutual_information(learn):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=4000)
    colour = np.where(rng.random(4000) < 0.3 + 0.4 * y, "red", "blue")
    rows = {"colour": colour, "far": 100 * y + rng.normal(size=4000), "y": y}
    bits = learn('naive_bayes it { data = d, target = "y", smoothing = 0 }', rows).information
    assert bits["colour"] == pytest.approx(mutual_info_score(colour, y) / np.log(2))
    assert bits["far"] == pytest.approx(1, abs=0.01)


def test_a_missing_or_unseen_value_is_left_out(learn):
    rows = {"a": ["p", "p", "q", "q", "p"], "b": [1.0, 2, 4, 6, None], "y": [0, 0, 1, 1, 1]}
    model = learn(BAYES, rows)
    assert model.probabilities({"a": [None, "new"], "b": [None, None]}) == pytest.approx(
        np.array([[0.4, 0.6]] * 2)
    )
    assert model.gaussians["mean"].to_list() == [1.5, 5]


def test_large_values_close_together_keep_their_digits(learn, numbers):
    frame = numbers[2]
    shifted = frame.with_columns(pl.exclude("y") + 1.7e9)
    expected = learn(BAYES, frame).probabilities(frame)
    assert learn(BAYES, shifted).probabilities(shifted) == pytest.approx(expected, abs=1e-4)


def test_constant_classes_zero_counts_and_far_values_still_give_probabilities(learn):
    rows = {
        "a": [1.0, 1, 2, 2],
        "b": ["p", "p", "q", "q"],
        "c": ["r", "r", "s", "s"],
        "y": [0, 0, 1, 1],
    }
    model = learn('naive_bayes it { data = d, target = "y", smoothing = 0 }', rows)
    asked = {"a": [1, 2, 1e300], "b": ["p", "p", "p"], "c": ["s", "s", "s"]}
    assert model.predict(asked)[:2].tolist() == [0, 1]
    assert model.probabilities(asked).sum(axis=1) == pytest.approx(1)


def test_refusals():
    source = f"dataset d {{}}\n{BAYES}"
    assert "is for classes" in error_of(source, data={"d": {"a": [1, 2], "y": [0.5, 1.5]}})
    endless = {"a": [1, np.inf], "y": ["p", "q"]}
    assert 'column "a" has an infinite' in error_of(source, data={"d": endless})
    many = {"a": [f"v{n // 2}" for n in range(2000)], "y": [f"c{n % 500}" for n in range(2000)]}
    assert "probability tables" in error_of(source, data={"d": many}, max_memory=10**6)


def test_events(learn, numbers):
    events = []
    model = learn(BAYES, numbers[2], on_event=events.append)
    sent = {e.feature: e.information for e in events if e.name == "bayes.feature"}
    assert sent == mlw.values.to_python(model.information)


def rare_amounts(seed, count):
    """One row in 20 is bad. Thirty amounts are nearly always 0, and tell nothing."""
    rng = np.random.default_rng(seed)
    bad = rng.random(count) < 0.05
    amounts = rng.lognormal(0, 1.5, (count, 30)) * (rng.random((count, 30)) < 0.02)
    return pl.DataFrame(amounts).with_columns(rate=rng.normal(2 * bad), y=bad)


@pytest.mark.parametrize("usual", [0, -999])
def test_columns_that_are_nearly_always_one_value_do_not_drown_the_rest(usual, learn):
    train, test = (
        rare_amounts(seed, 2000).with_columns(pl.exclude("rate", "y") + usual) for seed in (0, 1)
    )
    assert np.mean(learn(BAYES, train).predict(test) == test["y"].to_numpy()) > 0.95


def test_a_spike_is_counted_and_the_curve_describes_the_rest(learn, folder):
    amount = [0] * 27 + [1, 2, 3] + [0] * 5 + [4, 5, 6, 7, 8] + [None]
    model = learn(BAYES, {"amount": amount, "y": ["a"] * 30 + ["b"] * 11}, out="out")
    zero = np.array([27 + 2 * 0.8, 5 + 2 * 0.8]) / [32, 12]
    assert model.likelihoods["value"].to_list() == ["0", "0", "not 0", "not 0"]
    assert model.likelihoods["probability"].to_numpy() == pytest.approx([*zero, *(1 - zero)])
    means = np.array([6 + 5 * 4.5, 30 + 5 * 4.5]) / [8, 10]
    stds = np.sqrt(np.array([2 + 5 * 5.25, 10 + 5 * 5.25]) / [8, 10])
    joint = np.array([zero, (1 - zero) * norm.pdf(5, means, stds), [1, 1]]) * [30, 11]
    for asked in (model, mlw.load("out/it.mlwm")):
        chances = asked.probabilities({"amount": [0, 5, None]})
        assert chances == pytest.approx(joint / joint.sum(axis=1, keepdims=True))


def test_a_rare_flag_is_described_as_a_category_is(learn, folder):
    flag, y = np.arange(400) % 20 == 0, np.arange(400) % 4 == 0
    model = learn(BAYES, {"flag": flag.astype(int), "y": y}, out="out", report=True, explain=True)
    assert model.information["flag"] == pytest.approx(mutual_info_score(flag, y) / np.log(2), 0.06)
    assert "0 (80%)" in (folder / "out/report.html").read_text("utf-8")
