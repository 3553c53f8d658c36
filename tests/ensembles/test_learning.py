import numpy as np
import polars as pl
import pytest
from sklearn import datasets, ensemble, linear_model, metrics
from sklearn.preprocessing import StandardScaler

import mlflowlang as mlw
from mlflowlang.testing import check_learner

NEW = ["gradient_boost", "forest", "linear_model"]
LINE = 'linear_model(data = sample, target = "y")'


def frame(x, y):
    return pl.DataFrame({f"x{n}": column for n, column in enumerate(x.T.copy())} | {"y": y})


@pytest.fixture
def fit(run):
    return lambda kind, rows, options="": run(
        f'{kind} it {{ data = d, target = "y", {options} }}', rows
    )["it"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("gradient_boost", ""),
        ("gradient_boost", 'trees = 5, loss = "absolute"'),
        ("forest", "trees = 10"),
        ("linear_model", ""),
        ("linear_model", "l1 = 1, l2 = 1"),
        ("blend", f'learners = [{LINE}, tree(data = sample, target = "y")]'),
        ("decide", f"learner = {LINE}, min_confidence = 0.6"),
    ],
)
def test_it_keeps_the_contract(name, options):
    assert check_learner(name, options)


@pytest.mark.parametrize("classes", [2, 4])
def test_boosting_and_the_forest_are_as_good_as_scikit_learns(classes, fit):
    x, y = datasets.make_classification(
        4000, 10, n_informative=6, n_classes=classes, random_state=0
    )
    train, test = frame(x[:2000], y[:2000]), frame(x[2000:], y[2000:])
    ours = fit("gradient_boost", train, "trees = 40")
    peer = ensemble.HistGradientBoostingClassifier(max_iter=40, l2_regularization=1).fit(
        x[:2000], y[:2000]
    )
    losses = [
        metrics.log_loss(y[2000:], p)
        for p in (ours.probabilities(test), peer.predict_proba(x[2000:]))
    ]
    assert ours.trees == 40
    assert losses[0] < 1.05 * losses[1]
    woods = fit("forest", train, "trees = 60")
    accuracy = np.mean(woods.predict(test) == y[2000:])
    peer = ensemble.RandomForestClassifier(60, random_state=0).fit(x[:2000], y[:2000])
    assert accuracy > peer.score(x[2000:], y[2000:]) - 0.02
    assert woods.out_of_bag == pytest.approx(accuracy, abs=0.04)


def test_one_stump_is_the_best_split_and_its_two_means(fit):
    rows = {"x": [1, 2, 3, 4, 5, None], "y": [1.5, 2.5, 2, 9.5, 10.5, 2]}
    model = fit("gradient_boost", rows, "trees = 1, rate = 1, leaves = 2, l2 = 0")
    assert model.predict({"x": [3.4, 3.6, None]}) == pytest.approx([2, 10, 2], abs=1e-6)


@pytest.mark.parametrize(
    ("options", "share"), [('"absolute"', 0.5), ('"quantile", quantile = 0.9', 0.9)]
)
def test_a_quantile_covers_its_share(options, share, fit):
    rng = np.random.default_rng(0)
    x = rng.random(6000)
    rows = pl.DataFrame({"x": x, "y": 5 * x + rng.exponential(1 + x)})
    answers = fit("gradient_boost", rows[:3000], f"loss = {options}").predict(rows[3000:])
    assert np.mean(rows["y"].to_numpy()[3000:] <= answers) == pytest.approx(share, abs=0.03)
    assert np.abs(answers - (5 * x - (1 + x) * np.log(1 - share))[3000:]).mean() < 0.4


def test_poisson_finds_the_rates(fit):
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=3000)
    rows = {"x": x, "y": rng.poisson(np.array([0.5, 3, 40])[x])}
    model = fit("gradient_boost", rows, 'loss = "poisson", task = "regress"')
    assert model.predict({"x": [0, 1, 2]}) == pytest.approx([0.5, 3, 40], rel=0.15)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "options", ["", "trees = 30", 'trees = 30, loss = "absolute"', 'loss = "poisson"']
)
def test_monotone_holds_against_the_data(options, seed, fit):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(500, 3))
    y = np.exp(np.sin(3 * x[:, 0]) + x[:, 0] / 2 + np.cos(2 * x[:, 1]) * x[:, 2] / 2 - x[:, 1] / 2)
    x[rng.random(x.shape) < 0.05] = np.nan
    model = fit("gradient_boost", frame(x, y), f"monotone {{ x0 = 1, x1 = -1 }}, {options}")
    for column, sign in ((0, 1), (1, -1)):
        grid = np.repeat(x[:40], 50, axis=0)
        grid[:, column] = np.tile(np.linspace(-3, 3, 50), 40)
        steps = sign * np.diff(model.predict(frame(grid, 0.0)).reshape(40, 50))
        assert steps.min() >= -1e-12
        assert steps.max() > 0


def test_no_leaf_has_fewer_rows_than_min_leaf(fit, table):
    trees = fit("gradient_boost", table(2), "trees = 50, min_leaf = 15").model.trees
    assert trees.covers.min() >= 15


@pytest.mark.parametrize("kind", NEW)
def test_the_number_of_cores_changes_nothing(kind, table):
    source = f'dataset d {{}}\nlet it = {kind}(data = d, target = "y")'
    rows, answers = table(2, 3000), []
    for threads in (1, 3):
        learner = mlw.learner_of(mlw.run_source(source, data={"d": rows}).values["it"])
        context = mlw.current_context()
        context.threads = threads
        with context.entered():
            answers.append(
                learner.train(learner.rows, np.random.default_rng(0)).probabilities(rows)
            )
    assert np.array_equal(*answers)


@pytest.mark.parametrize("classes", [2, 3])
def test_logistic_regression_is_scikit_learns(classes, fit):
    x, y = datasets.make_classification(300, 6, n_informative=4, n_classes=classes, random_state=0)
    x = x * [1, 10, 100, 1, 1, 1] + 5
    scaled = StandardScaler().fit_transform(x)
    peer = linear_model.LogisticRegression(C=0.5, tol=1e-10, max_iter=1000).fit(scaled, y)
    model = fit("linear_model", frame(x, y), "l2 = 2")
    assert model.probabilities(frame(x, y)) == pytest.approx(peer.predict_proba(scaled), abs=1e-5)
    slopes = model.coefficients["coefficient"].to_numpy().reshape(-1, 7)[:, 1:]
    assert slopes == pytest.approx(peer.coef_ / x.std(axis=0), abs=1e-4)


def test_the_lasso_is_scikit_learns(fit):
    x, y = datasets.make_regression(200, 8, n_informative=3, noise=5, random_state=0)
    peer = linear_model.Lasso(400 / 200, tol=1e-10).fit(StandardScaler().fit_transform(x), y)
    slopes = (
        fit("linear_model", frame(x, y), "l1 = 400, l2 = 0")
        .coefficients["coefficient"]
        .to_numpy()[1:]
    )
    assert slopes == pytest.approx(peer.coef_ / x.std(axis=0), abs=1e-3)
    assert ((slopes == 0) == (peer.coef_ == 0)).all()


def test_collinear_columns_share_a_slope(fit):
    x = np.array([4, 1, 7, 2.0])
    model = fit("linear_model", {"a": x, "b": x, "y": 2 * x + 3.5}, "l2 = 0")
    assert model.coefficients["coefficient"].to_list() == pytest.approx([3.5, 1, 1])


@pytest.mark.parametrize("kind", [*NEW, "tree", "naive_bayes", "mlp", "perceptron", "cbr"])
def test_weights_overrule_the_majority(kind, fit):
    rows = {"x": [0, 1] * 100, "y": ["a", "b"] * 70 + ["b", "a"] * 30, "w": [1] * 140 + [20] * 60}
    options = "retrieve { k = 100 }" * (kind == "cbr")
    assert list(fit(kind, rows, f'weight = "w", {options}').predict({"x": [0, 1]})) == ["b", "a"]


@pytest.mark.parametrize("kind", NEW)
def test_awkward_tables_give_sensible_models(kind, fit):
    x = np.arange(60.0)
    y = np.where(x < 30, "a", "b").tolist()
    listed = 'features = ["x", "same", "blank"]'
    columns = {"x": x, "same": [1.0] * 60, "blank": pl.Series([None] * 60, dtype=pl.Float64)}
    for target, wanted in ((y, ["a", "b"]), (["a"] * 60, ["a", "a"]), (["c", *y[1:]], ["a", "b"])):
        model = fit(kind, pl.DataFrame(columns | {"y": target}), listed)
        assert list(model.predict({"x": [12, 50], "same": [1, 2], "blank": [1, 1]})) == wanted
    assert fit(kind, {"x": [1, 1], "y": [2.5, 2.5]}, 'task = "regress"').predict(
        {"x": [3]}
    ) == pytest.approx([2.5])


@pytest.mark.parametrize("kind", NEW[:2])
def test_trees_take_infinities(kind, fit):
    rows = {"x": [-np.inf, 0.5, np.inf] * 30, "y": ["a", "b", "c"] * 30}
    assert list(fit(kind, rows).predict({"x": rows["x"][:3]})) == ["a", "b", "c"]


@pytest.mark.parametrize("kind", NEW)
def test_ten_thousand_categories_of_noise_do_no_harm(kind, fit):
    rng = np.random.default_rng(0)
    x, codes = rng.normal(size=22_000), rng.integers(10_000, size=22_000)
    rows = pl.DataFrame({"x": x, "c": [f"c{n}" for n in codes], "y": x + rng.normal(size=22_000)})
    options = {"forest": "trees = 20, min_leaf = 20"}.get(kind, "")
    model = fit(kind, rows[:20_000], f'features = ["x", "c"], {options}')
    with pytest.warns(mlw.DataWarning):
        assert np.std(model.predict(rows[20_000:]) - x[20_000:]) < 0.25


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("forest", 'weight = "signed"', "is negative in 1 row"),
        ("forest", 'weight = "gapped"', "is missing in 1 row"),
        ("forest", 'weight = "y"', "is not numbers"),
        ("linear_model", 'features = ["x"], l2 = 0', "separate the classes"),
        ("linear_model", 'features = ["endless"]', "infinite value"),
        ("gradient_boost", 'loss = "poisson"', "is for numbers"),
        ("gradient_boost", "monotone { nope = 1 }", "nope"),
        ("gradient_boost", "trees = 5, validation = 0.2", "no rows are held out"),
    ],
)
def test_bad_input_is_named(kind, options, cause, fit):
    rows = {"x": [1.5, 2, 3, 4], "signed": [1, -1, 1, 1], "gapped": [1, None, 1, 1]}
    with pytest.raises(mlw.WorkflowError, match=cause):
        fit(kind, rows | {"endless": [1, 2, 3, np.inf], "y": ["a", "a", "b", "b"]}, options)


def test_poisson_refuses_a_negative_target(fit):
    with pytest.raises(mlw.WorkflowError, match="negative in 1 row"):
        fit("gradient_boost", {"x": [1, 2, 3], "y": [1.5, -1, 2]}, 'loss = "poisson"')


@pytest.mark.parametrize("kind", NEW[:2])
@pytest.mark.parametrize("field", ["feature", "first", "branches", "gaps", "codes_to"])
def test_a_node_that_points_astray_does_not_fit(kind, field, fit, table):
    fitted = fit(kind, table(2), "trees = 3")
    assert fitted.model.fits(fitted.schema)
    fitted.model.trees.nodes[field][0] = 100_000
    assert not fitted.model.fits(fitted.schema)
