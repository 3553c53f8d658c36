"""With no options of training, an `mlp` tunes itself, and says so if it has not learned."""

import signal

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.metrics import log_loss

import mlflowlang as mlw
from mlw_neural.mlp.training import Descent


def houses(seed, count):
    """Prices that level off with the area, among many rare amounts that tell nothing."""
    rng = np.random.default_rng(seed)
    area = rng.lognormal(0, 0.6, count)
    rare = rng.lognormal(0, 1, (count, 20)) * (rng.random((count, 20)) < 0.03)
    price = 1e5 * (2 + np.tanh(area - 1) + rng.normal(0, 0.2, count))
    return pl.DataFrame(rare).with_columns(area=area, y=price)


@pytest.mark.parametrize("transfer", ["relu", "sigmoid"])
def test_two_hidden_units_learn_xor_from_any_seed(transfer, block, parity):
    for seed in range(10):
        network = block("mlp", parity(2), f'hidden = [2], transfer = "{transfer}"', seed=seed)
        assert network.predict(parity(2)).tolist() == [0, 1, 1, 0]


def test_a_truth_table_is_learned_whole(block, parity):
    assert block("mlp", parity(5)).predict(parity(5)).tolist() == parity(5)["y"].to_list()


def test_a_small_noisy_table_is_not_overfitted(block):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3200, 25))
    y = (x[:, :4].sum(axis=1) / 2 + rng.logistic(size=3200) > 1).astype(int)
    frame = pl.DataFrame(x).with_columns(y=y)
    ours = log_loss(y[200:], block("mlp", frame[:200]).probabilities(frame[200:]))
    peer = LogisticRegressionCV(scoring="neg_log_loss", l1_ratios=[0], use_legacy_attributes=False)
    assert ours < 1.05 * log_loss(y[200:], peer.fit(x[:200], y[:200]).predict_proba(x[200:]))


def test_far_out_rows_do_not_make_seeds_swing(block):
    train, test = houses(0, 300), houses(1, 3000)
    answers = [block("mlp", train, seed=seed).predict(test) for seed in range(4)]
    answers.append(RidgeCV().fit(train.drop("y"), train["y"]).predict(test.drop("y")))
    *errors, line = np.sqrt(np.mean((answers - test["y"].to_numpy()) ** 2, axis=1))
    assert max(errors) < min(line, 1.2 * min(errors))


def test_a_long_tail_that_is_linear_stays_linear(block):
    x = np.random.default_rng(0).lognormal(0, 1.2, 500)
    network = block("mlp", {"x": x, "y": 3 * x})
    assert network.predict({"x": [2 * x.max()]}) == pytest.approx(6 * x.max(), rel=0.1)


def test_compressed_tails_are_saved_and_exported(block, folder):
    more, module = 'export e { learner = b, format = "python" }', {}
    run = block("mlp", houses(0, 300), more=more, whole=True, out="out")
    far = houses(1, 20).with_columns(pl.col("area") * 50)
    exec(run["e"].text, module)
    assert module["TAIL"] == 3
    assert [module["predict"](row) for row in far.to_dicts()] == pytest.approx(
        run["b"].predict(far)
    )
    assert mlw.load("out/b.mlwm").predict(far).tolist() == run["b"].predict(far).tolist()


@pytest.mark.parametrize("step", ["_trial", "_advance"])
def test_an_interrupted_network_resumes_exactly(step, block, folder, monkeypatch):
    data, work, calls = houses(0, 300), getattr(Descent, step), []

    def interrupting(*arguments):
        calls.append(step)
        if len(calls) == 3:
            signal.raise_signal(signal.SIGINT)
        return work(*arguments)

    monkeypatch.setattr(Descent, step, interrupting)
    with pytest.raises(KeyboardInterrupt):
        block("mlp", data, out="out")
    resumed = block("mlp", data, out="out", resume=True)
    assert resumed.predict(data).tolist() == block("mlp", data).predict(data).tolist()


@pytest.mark.parametrize("options", ["epochs = 5", "l2 = 0", "batch = 300", 'optimizer = "sgd"'])
def test_an_option_of_training_turns_the_trials_off(options, block, monkeypatch):
    monkeypatch.setattr(Descent, "_trial", lambda *_: pytest.fail("it ran a trial"))
    assert block("mlp", houses(0, 100), f"hidden = [2], {options}").epochs


def test_a_failure_to_learn_is_never_silent(block, said, parity):
    assert "of its 4 training rows wrong" in said("mlp", parity(2), "hidden = [1]")
    assert said("mlp", parity(2)) == ""
    for seed in range(8):
        run = block("mlp", parity(2), "hidden = [2], epochs = 500", seed=seed, whole=True)
        assert bool(run.diagnostics) == (run["b"].predict(parity(2)).tolist() != [0, 1, 1, 0])
    x = np.linspace(-1, 1, 100)
    assert "learned nothing" in said("mlp", {"x": x, "y": x * x}, 'transfer = "linear"')
