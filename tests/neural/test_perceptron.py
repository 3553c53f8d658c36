import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression

AND = {"a": [1, 1, -1, -1], "b": [1, -1, 1, -1], "y": [1, -1, -1, -1]}


def test_hebbs_rule_gives_the_textbook_table(block):
    unit = block("perceptron", AND, 'rule = "hebb", shuffle = false, trace = true')
    after = [(1, 1, 1), (0, 2, 0), (1, 1, -1), (2, 2, -2)]
    assert unit.steps["w_a", "w_b", "bias"].rows() == after
    assert (unit.weights.tolist(), unit.bias, unit.converged) == ([2, 2], -2, True)


def test_the_trace_has_every_update_of_a_naive_perceptron(block):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 3))
    targets = np.where(x @ [1, -2, 0.5] > 0.3, 1, -1)
    options = "rate = 0.5, shuffle = false, scale = false, trace = true"
    unit = block("perceptron", pl.DataFrame(x, ["a", "b", "c"]).with_columns(y=targets), options)
    weights, updates = np.zeros(4), []
    for epoch in range(1, unit.epochs + 1):
        for row, inputs in enumerate(np.column_stack([x, np.ones(30)])):
            if (weights @ inputs > 0) != (targets[row] > 0):
                weights = weights + 0.5 * targets[row] * inputs
                updates.append([epoch, row, *weights])
    found = unit.steps["epoch", "row", "w_a", "w_b", "w_c", "bias"].to_numpy()
    assert found == pytest.approx(np.array(updates))
    assert unit.converged


def test_a_batch_adds_up_changes_from_the_given_weights(block):
    options = (
        'rule = "delta", batch = "all", rate = 0.1, epochs = 1, weights = [0.2, 0], bias = 0.1'
    )
    unit = block("perceptron", AND, options)
    x = np.column_stack([AND["a"], AND["b"], np.ones(4)])
    start = np.array([0.2, 0, 0.1])
    assert [*unit.weights, unit.bias] == pytest.approx(start + 0.1 * (AND["y"] - x @ start) @ x)


def test_the_delta_rule_regresses_as_least_squares_does(block):
    rng = np.random.default_rng(0)
    x = rng.normal(100, 10, (300, 3))
    y = x @ [3, -1, 0] + rng.normal(size=300)
    data = pl.DataFrame(x).with_columns(y=y)
    unit = block("perceptron", data)
    assert unit.converged
    assert unit.predict(data) == pytest.approx(LinearRegression().fit(x, y).predict(x), abs=0.3)


@pytest.mark.parametrize("transfer", ["step", "sign", "ramp", "linear", "sigmoid", "tanh", "relu"])
@pytest.mark.parametrize("rule", ["perceptron", "delta"])
def test_every_monotonic_transfer_function_learns_and(rule, transfer, block):
    unit = block("perceptron", AND, f'rule = "{rule}", transfer = "{transfer}"')
    assert unit.predict(AND).tolist() == AND["y"]


def test_it_keeps_the_best_weights_on_rows_that_it_cannot_separate(block, said, raw):
    data = raw.drop("amount", "big")
    unit = block("perceptron", data, "epochs = 50", target='"band"')
    assert unit.errors == unit.history["errors"][1:].min() < unit.history["errors"][1:].max()
    assert unit.errors == (unit.predict(data) != data["band"].to_numpy()).sum()
    assert "not be linearly separable" in said("perceptron", data, target='"band"')


def test_contradictory_rows_are_named(said):
    data = {"a": [0, 1, 1, 1], "y": [0, 1, 1, 0]}
    assert "3 rows contradict each other" in said("perceptron", data)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ('rule = "delta", rate = 5', "diverged"),
        ('rule = "delta", batch = "all", rate = 0.501', "diverged"),
        ("weights = [1, 2, 3]", "2 inputs (a, b) by 1 unit, but this is 3"),
        ("bias = [1, 2]", "expected 1 bias"),
        ('rule = "delta", transfer = "gaussian"', "flat at 0"),
        ('task = "regress", rule = "hebb"', "is for classes"),
    ],
)
def test_bad_input_names_its_cause(options, words, said):
    assert words in said("perceptron", AND, options)


@pytest.mark.parametrize("rule", ["perceptron", "delta"])
def test_many_categories_learn_as_their_one_hot_columns_do(block, rule):
    rng = np.random.default_rng(0)
    shops = pl.Series("shop", [f"s{n:02}" for n in rng.integers(0, 30, 200)]).scatter([3], None)
    rest = pl.DataFrame({"x": rng.normal(size=200), "y": rng.integers(0, 3, 200)})
    options = f'rule = "{rule}", shuffle = false, epochs = 5'
    coded = shops.to_dummies().drop("shop_null").hstack(rest)
    ours, plain = (block("perceptron", d, options) for d in (shops.to_frame().hstack(rest), coded))
    assert ours.weights == pytest.approx(plain.weights)
