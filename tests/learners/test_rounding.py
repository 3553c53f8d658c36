"""A column that is constant but for rounding changes no answer."""

import numpy as np
import pytest

import mlflowlang as mlw

ROUNDED = [
    (1.0, 0.9999999999999999),
    (1e6, 1e6 + 2e-10),
    (0.999999999999999, 1.00000000000001),
    (0.0, 0.1 + 0.2 - 0.3),
    (-1.11022302462516e-16, 2.22044604925031e-16),
    (1.0, float(np.float32(0.99999994))),
    (0.99999994, 1.0000001),
]
LEARNERS = ["cbr", "mlp", "naive_bayes", "perceptron", "neuroevolution", "som", "tree"]


def table(pair):
    x = np.random.default_rng(2).normal(size=60)
    x += np.sign(x) / 2
    # The rounding follows the class, which makes it as tempting as it can be.
    return {"total": np.where(x > 0, *pair), "x": x, "y": np.where(x > 0, "high", "low")}


@pytest.mark.parametrize("pair", ROUNDED)
def test_rounding_is_recognised(pair):
    assert mlw.learning.is_constant(*sorted(pair))


@pytest.mark.parametrize(
    "pair",
    [(0, 1), (0, 1.6e-19), (1.6e-19, 3.2e-19), (1.7e9, 1.7e9 + 0.01), (2**52, 2**52 + 1),
     (48.856613, 48.856614), (0, 0.5), (-np.inf, 0), (1e-300, 3e-300)],
)  # fmt: skip
def test_small_real_differences_are_not_rounding(pair):
    assert not mlw.learning.is_constant(*pair)


@pytest.mark.parametrize("pair", ROUNDED[:5])
@pytest.mark.parametrize("learner", LEARNERS)
def test_answers_follow_the_real_feature(learner, pair, learn):
    model = learn(f'{learner} it {{ data = d, target = "y" }}', table(pair))
    near = np.array([-1e-3, 1e-3]).repeat(2) * max(1, pair[0]) + pair[0]
    assert model.predict({"total": near, "x": [-2.0, 2.0] * 2}).tolist() == ["low", "high"] * 2


def test_clusters_follow_the_real_feature(learn):
    model = learn('kmeans it { data = d, ignore = ["y"], k = 2 }', table(ROUNDED[0]))
    low, high = model.predict({"total": [0.999, 0.999], "x": [-2.0, 2.0]})
    assert low != high


def test_a_network_ignores_a_column_that_never_varied(learn):
    model = learn('mlp it { data = d, target = "y" }', table((7, 7)))
    chances = model.probabilities({"total": [7, 700, -700], "x": [0.3] * 3})
    assert chances[1:] == pytest.approx(chances[[0, 0]])
