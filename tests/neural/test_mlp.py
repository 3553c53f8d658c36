import math

import numpy as np
import polars as pl
import pytest
from sklearn import datasets

import mlflowlang as mlw

SMOOTH = {
    "linear": lambda x: x,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "softsign": lambda x: x / (1 + np.abs(x)),
    "gaussian": lambda x: np.exp(-(x**2)),
    "relu": lambda x: np.maximum(x, 0),
    "ramp": lambda x: np.clip(x, 0, 1),
    "softplus": lambda x: np.logaddexp(0, x),
}


class Softplus(mlw.Transfer):
    @staticmethod
    def value(x):
        return math.log1p(math.exp(x))

    @staticmethod
    def slope(x, y):
        return 1 - math.exp(-y)


class Uncompilable(Softplus):
    @staticmethod
    def value(x):
        return SMOOTH["tanh"](x)


class Plugin:
    @mlw.hookimpl
    def mlw_register(self, registry):
        registry.operator("softplus", Softplus)
        registry.operator("uncompilable", Uncompilable)


def naive_loss(layers, transfer, x, y, classes, row_weights):
    """Each layer has its biases as a last row."""
    for layer in layers[:-1]:
        x = transfer(x @ layer[:-1] + layer[-1])
    sums = x @ layers[-1][:-1] + layers[-1][-1]
    if not classes:
        return np.mean((sums[:, 0] - y) ** 2)
    sums = np.column_stack([0 * sums, sums]) if classes == 2 else sums
    losses = np.log(np.exp(sums).sum(axis=1)) - sums[np.arange(len(y)), y]
    return np.average(losses, weights=row_weights)


def finite_differences(loss, layers):
    slopes = [np.empty_like(layer) for layer in layers]
    for layer, slope in zip(layers, slopes, strict=True):
        for at in np.ndindex(layer.shape):
            layer[at] += 1e-6
            above = loss()
            layer[at] -= 2e-6
            slope[at] = (above - loss()) / 2e-6
            layer[at] += 1e-6
    return slopes


def given(layers):
    weights, biases = [w[:-1].tolist() for w in layers], [w[-1].tolist() for w in layers]
    return f"weights = {weights}, biases = {biases}, scale = false"


def learned(network):
    weights, biases = mlw.values.to_python(network.weights), mlw.values.to_python(network.biases)
    return [np.vstack(pair) for pair in zip(weights, biases, strict=True)]


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("name", SMOOTH)
def test_a_batch_step_follows_finite_differences(name, classes, block):
    """300 rows are more than the kernel takes at once."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(300, 3))
    y = rng.integers(classes, size=300) if classes else rng.normal(size=300)
    shapes = [(4, 4), (5, 2), (3, 3 if classes == 3 else 1)]
    layers = [rng.normal(0, 0.6, shape) for shape in shapes]
    options = f'transfer = "{name}", optimizer = "sgd", rate = 0.1, batch = "all", epochs = 1'
    options += ', costs { "1" = 3 }' if classes else ""
    data = pl.DataFrame(x).with_columns(y=y)
    network = block("mlp", data, f"{options}, {given(layers)}", plugins=[Plugin()])

    def loss():
        return naive_loss(layers, SMOOTH[name], x, y, classes, np.where(y == 1, 3, 1))

    assert network.history["loss"][0] == pytest.approx(loss(), rel=1e-5)
    slopes = finite_differences(loss, layers)
    for before, after, slope in zip(layers, learned(network), slopes, strict=True):
        assert (before - after) / 0.1 == pytest.approx(slope if classes else slope / 2, abs=1e-5)


@pytest.mark.parametrize(("optimizer", "batch"), [("sgd", 1), ("sgd", 4), ("adam", 4)])
def test_updates_match_a_naive_optimizer(optimizer, batch, block):
    rng = np.random.default_rng(2)
    x, y = rng.normal(size=(8, 2)), np.arange(8) % 2
    layers = [rng.normal(size=(3, 3)), rng.normal(size=(4, 1))]
    options = f'optimizer = "{optimizer}", batch = {batch}, rate = 0.05, momentum = 0.7, l2 = 0.1'
    options += f', transfer = "tanh", epochs = 3, shuffle = false, {given(layers)}'
    network = block("mlp", pl.DataFrame(x).with_columns(y=y), options)
    means, squares = [0 * w for w in layers], [0 * w for w in layers]
    for step, rows in enumerate(np.tile(np.arange(8), 3).reshape(-1, batch), 1):
        slopes = finite_differences(
            lambda rows=rows: naive_loss(layers, np.tanh, x[rows], y[rows], 2, None), layers
        )
        for layer, slope, mean, square in zip(layers, slopes, means, squares, strict=True):
            slope[:-1] += 0.1 * layer[:-1]
            mean[:] = 0.7 * mean + (1 if optimizer == "sgd" else 0.3) * slope
            square[:] = 0.999 * square + 0.001 * slope**2
            adam = mean / (1 - 0.7**step) / np.sqrt(square / (1 - 0.999**step))
            layer -= 0.05 * (mean if optimizer == "sgd" else adam)
    for ours, naive in zip(learned(network), layers, strict=True):
        assert ours == pytest.approx(naive, abs=1e-4)


def test_given_weights_are_recalled_exactly_and_a_step_unit_fires_above_zero(block):
    data = {"x": [0.1, 0.1000000001, 0.3], "y": [0, 1, 1]}
    options = 'weights = [[[1]], [[1]]], biases = [[-0.1], [0]], transfer = "step", epochs = 0'
    assert block("mlp", data, f"{options}, scale = false").predict(data).tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("table", "score", "least"),
    [("wine", "accuracy", 0.95), ("digits", "accuracy", 0.95), ("diabetes", "r2", 0.42)],
)
def test_defaults_are_good_on_real_tables(table, score, least, block):
    x, y = getattr(datasets, f"load_{table}")(return_X_y=True)
    more = f"let score = evaluate(learner = b, folds = 3).{score}"
    assert block("mlp", pl.DataFrame(x).with_columns(y=y), more=more, whole=True)["score"] > least


def test_defaults_learn_xor_and_a_wave(block, parity):
    for seed in range(5):
        assert block("mlp", parity(2), seed=seed).predict(parity(2)).tolist() == [0, 1, 1, 0]
    x = np.linspace(0, 7, 200)
    wave = {"x": x, "y": 1e6 + 1e3 * np.sin(x)}
    network = block("mlp", wave)
    error = np.mean((network.predict(wave) - wave["y"]) ** 2)
    assert error < 0.02 * wave["y"].var()
    assert network.loss == pytest.approx(error, rel=1e-2)


def test_until_holds_for_the_final_network(block, parity):
    network = block("mlp", parity(2), "batch = 1, until = loss < 0.02")
    chances = network.probabilities(parity(2))[range(4), [0, 1, 1, 0]]
    assert network.stopped_by == "until"
    assert -np.log(chances).mean() == pytest.approx(network.loss, rel=1e-4)
    assert network.loss < 0.02


def test_validation_keeps_the_epoch_with_the_lowest_held_out_loss(block):
    rng = np.random.default_rng(0)
    noise = pl.DataFrame(rng.normal(size=(100, 20))).with_columns(y=rng.normal(size=100))
    options = "validation = 0.3, patience = 5, rate = 0.01, l2 = 0"
    network = block("mlp", noise, options)
    best = network.history["validation_loss"].arg_min()
    assert (network.stopped_by, network.epochs) == ("validation", best + 5)
    same = block("mlp", noise, f"{options}, epochs = {best}")
    assert network.predict(noise).tolist() == same.predict(noise).tolist()


@pytest.mark.parametrize(
    "options", ['optimizer = "sgd", rate = 5', "rate = 1e6", 'optimizer = "sgd", rate = 1e300']
)
def test_divergence_is_reported_as_divergence(options, said, raw):
    message = said("mlp", raw, options, target='"amount"')
    assert message.startswith("error")
    assert "diverged" in message
    assert "`rate`" in message


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ('transfer = "step"', "cannot pass through a step function"),
        ('transfer = "sign"', "cannot pass through a step function"),
        ('transfer = "tan"', "did you mean `tanh`"),
        ('transfer = "uncompilable"', "Uncompilable cannot be compiled"),
        ("hidden = [2], weights = [[[1, 1], [1, 1]]]", "has 1 layer, but the network has 2"),
        ("weights = [[[1, 1]], [[1], [1]]]", "2 inputs (x0, x1) by 2 units, but this is 1 × 2"),
        ("weights = [[[1, 1], [1]], [[1], [1]]]", "rows of one length"),
        ("weights = [[[1], [none]], [[1]]]", "missing"),
        ("hidden = [2], biases = [[1], [1]]", "a list of 2 biases"),
        ("hidden = [1000000, 1000000]", "of memory"),
        ("until = los < 1", "did you mean `loss`"),
        ("until = loss < 0, epochs = 5", "`until` was not met in 5 epochs"),
    ],
)
def test_bad_input_names_its_cause(options, words, said, parity):
    assert words in said("mlp", parity(2), options, plugins=[Plugin()])


def test_a_plugins_transfer_function_works_in_saved_models_and_exports(block, parity, folder):
    more, table = 'export e { learner = b, format = "python" }', parity(2)
    options = {"more": more, "whole": True, "plugins": [Plugin()], "out": "out"}
    run, module = block("mlp", table, 'transfer = "softplus"', **options), {}
    exec(run["e"].text, module)
    assert [module["predict"](row) for row in table.to_dicts()] == [0, 1, 1, 0]
    assert mlw.load("out/b.mlwm", plugins=[Plugin()]).predict(table).tolist() == [0, 1, 1, 0]
    with pytest.raises(mlw.WorkflowError, match="needs `softplus`"):
        mlw.load("out/b.mlwm")
