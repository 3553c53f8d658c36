import os
import shutil
import subprocess
import sys

import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import ROOT, error_of

import mlflowlang as mlw
from mlflowlang.testing import check_learner

PACKAGE = ROOT / "plugins" / "sklearn_bridge"


def block(estimator, more=""):
    return f'sklearn it {{ data = d, target = "y", estimator = "{estimator}", {more} }}'


def test_it_gives_scikit_learns_answers(learn, numbers):
    x, y, frame = numbers
    peer = make_pipeline(StandardScaler(), LogisticRegression(C=0.1)).fit(x, y)
    model = learn(block("LogisticRegression", "options { C = 0.1 }"), frame)
    assert model.probabilities(frame) == pytest.approx(peer.predict_proba(x), abs=1e-6)
    model = learn(block("Ridge", 'task = "regress", scale = false'), frame)
    assert model.predict(frame) == pytest.approx(Ridge().fit(x, y).predict(x))


@pytest.mark.parametrize(
    "options",
    [
        '"RandomForestClassifier", options { n_estimators = 3 }',
        '"KNeighborsClassifier"',
        '"LinearSVC"',
        '"Ridge"',
    ],
)
def test_it_passes_the_kit(options, bridge):
    assert check_learner("sklearn", f"estimator = {options}", plugins=bridge)


@pytest.mark.parametrize("estimator", ["LogisticRegression", "KNeighborsClassifier"])
def test_costs_count_whether_or_not_it_takes_weights(estimator, learn, numbers):
    frame = numbers[2]
    plain, priced = (learn(block(estimator, more), frame) for more in ("", 'costs { "2" = 20 }'))
    assert (priced.predict(frame) == 2).sum() > 1.3 * (plain.predict(frame) == 2).sum()


def test_it_can_be_boosted_without_a_warning(bridge, numbers, folder):
    source = f"dataset d {{}}\n{block('DecisionTreeClassifier', 'options { max_depth = 2 }')}"
    source += "\nboost b { learner = it, rounds = 20 }"
    run = mlw.run_source(source, data={"d": numbers[2]}, plugins=bridge, out="out")
    errors = run["b"].history["training_error"]
    assert errors[-1] < errors[0] - 0.05
    assert run.diagnostics == []


def test_its_warnings_point_at_the_workflow(bridge, numbers, recwarn):
    source = f"dataset d {{}}\n{block('LogisticRegression', 'options { max_iter = 1 }')}"
    (warning,) = mlw.run_source(source, data={"d": numbers[2]}, plugins=bridge).diagnostics
    assert "failed to converge" in warning.message
    assert (warning.line, len(recwarn)) == (2, 0)


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        ("RandomForestClasifier", "", 'did you mean "RandomForestClassifier"'),
        ("collections.Counter", "", "no classifier or regressor called"),
        ("sklearn.svm.SVC", "", "no classifier or regressor called"),
        ("FunctionTransformer", "", "no classifier or regressor called"),
        ("Pipeline", "", "no classifier or regressor called"),
        ("VotingClassifier", "", "built from other estimators"),
        ("SelfTrainingClassifier", "", "built from other estimators"),
        ("Ridge", "", 'is a regressor, but "y" is classified'),
        ("SVC", "kernal = 1", "did you mean `kernel`"),
        ("SVC", 'kernel = "math.sin"', "'kernel' parameter of SVC must be"),
        ("SVC", "kernel = d", "holds only numbers"),
        ("SVC", "verbose = true", "cannot be set"),
        ("SVC", "class_weight { a = 1 }", "`costs`"),
        ("BaggingClassifier", 'estimator = "SVC"', "'estimator' parameter"),
        ("BaggingClassifier", "estimator__C = 1", "has no option"),
        ("RandomForestClassifier", "n_jobs = 2", "cannot be set"),
        ("MultinomialNB", "", "MultinomialNB cannot be fitted: Negative values"),
    ],
)
def test_refusals(estimator, options, message, bridge, numbers):
    source = f"dataset d {{}}\n{block(estimator, f'options {{ {options} }}')}"
    assert message in error_of(source, data={"d": numbers[2]}, plugins=bridge)


def test_installed_by_pip_it_runs_its_example_and_says_why_there_is_no_model(folder):
    shutil.copytree(PACKAGE, "package")
    install = ["-q", "--no-index", "--no-deps", "--no-build-isolation", "--target=site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *install, "./package"], check=True)

    def python(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(folder / "site")}
        return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)

    summary = python("-m", "mlflowlang", "run", PACKAGE / "example.mlw", "--out", "out", "--report")
    assert "forest.mlwm is not written" in summary
    assert "cannot be shown" not in summary + (folder / "out/report.html").read_text("utf-8")
    assert "pickle" in (folder / "out/forest.not-saved.txt").read_text()
    loading = "import sys, mlflowlang as m; m.run_source('let a = 1'); print(*sys.modules)"
    assert {"mlw_sklearn", "sklearn"} & set(python("-c", loading).split()) == {"mlw_sklearn"}
