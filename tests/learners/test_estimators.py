import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import PENGUINS_CSV, ROOT

import mlflowlang as mlw
from mlflowlang.estimators import Classifier, Regressor

BAYES = 'dataset d {}\nnaive_bayes b { data = d, target = "y" }'
TREE = 'param depth = 9\ndataset d {}\ntree t { data = d, target = "y", max_depth = depth }'


@parametrize_with_checks([Classifier(BAYES), Regressor(TREE)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [np.array, list])
def test_a_column_of_an_array_that_counts_the_rows_is_still_a_feature(form):
    x, y = form([[step, step % 2] for step in range(40)]), np.arange(40) > 25
    assert Classifier(TREE).fit(x, y).score(x, y) == 1


def test_in_a_pipeline_it_scores_as_its_peer_does(numbers):
    x, y, _ = numbers
    ours, theirs = (
        cross_val_score(make_pipeline(PCA(3), last), x, y, scoring="neg_log_loss")
        for last in (Classifier(BAYES), GaussianNB())
    )
    assert ours == pytest.approx(theirs)


@pytest.mark.parametrize("name", ["params__depth", "options__max_depth"])
def test_a_grid_search_sets_params_and_options(name, numbers):
    grid = {f"classifier__{name}": np.array([0, 1, 5])}
    search = GridSearchCV(make_pipeline(PCA(4), Classifier(TREE)), grid, error_score="raise")
    scores = search.fit(*numbers[:2]).cv_results_["mean_test_score"]
    assert scores[0] < scores[1] < scores[2]
    assert search.best_estimator_.get_params()[f"classifier__{name}"] == 5


def test_a_wrapper_in_a_file_learns_from_a_frame_with_text_and_gaps():
    frame = pd.read_csv(PENGUINS_CSV).dropna(subset="sex")
    x, path = frame.drop(columns="sex"), ROOT / "workflows/learners/boost.mlw"
    model = Classifier(path, "vote").fit(x, frame["sex"])
    assert (model.predict(x) == mlw.run(path, only="vote")["vote"].predict(x)).all()


def test_derive_applies_and_the_rest_of_the_workflow_does_not():
    source = """
    dataset raw { path = "absent.csv" }
    dataset d { from = raw, derive { area = row.w * row.h } }
    dataset other { path = "absent.csv" }
    tree t { data = d, target = "cost", features = ["area"], prune = false }
    expect evaluate(learner = t, test = other).rmse < 0"""
    x = pd.DataFrame({"w": [1, 2, 3, 4], "h": [2, 2, 2, 2]})
    model = Regressor(source).fit(x, [1, 2, 3, 4])
    assert model.predict(pd.DataFrame({"w": [2], "h": [3]})).tolist() == [3.0]


@pytest.mark.parametrize("classes", [["10", "9"], [False, True], [-1.0, 2.0], ["NA", "b"]])
def test_classes_come_back_as_they_were_given(classes):
    y = np.repeat(classes, 3)
    x = np.array([[0.0], [0.1], [0.2], [5], [5.1], [5.2]])
    assert Classifier(BAYES).fit(x, y).predict(x).tolist() == y.tolist()


@pytest.mark.parametrize("classes", [["?", "b"], ["a ", "a"]])
def test_classes_that_a_dataset_would_lose_are_refused(classes):
    with pytest.raises(ValueError, match="rename them"):
        Classifier(BAYES).fit([[0], [1]], classes)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Classifier(f"{BAYES}\ntree t {{ data = d }}"), "it has `b`, `t`"),
        (Classifier(BAYES, "bb"), "no learner `bb`"),
        (Classifier(TREE, params={"dept": 1}), "did you mean `depth`"),
        (Classifier(TREE, options={"max_dept": 1}), "did you mean `max_depth`"),
        (Classifier("absent.mlw"), "cannot read"),
        (Classifier("dataset d {}\nkmeans k { data = d }"), "no `target`"),
        (Classifier(BAYES.replace("d {}", "d { derive { y = row.x0 > 0 } }")), "is derived"),
        (Classifier(BAYES.replace("= d", "= split(data = d).train")), "one dataset"),
        (Classifier(TREE.replace("max_depth = depth", 'task = "regress"')), "does not classify"),
        (Regressor(BAYES), "is for classes"),
    ],
)
def test_refusals(estimator, message, numbers):
    with pytest.raises(mlw.WorkflowError, match=message):
        estimator.fit(*numbers[:2])


@pytest.mark.parametrize("kind", ["mlp", "perceptron", "som", "neuroevolution"])
def test_a_fitted_network_can_be_pickled(kind):
    x, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 1, 1]
    fitted = Classifier(BAYES.replace("naive_bayes", kind)).fit(x, y)
    assert pickle.loads(pickle.dumps(fitted)).predict(x).tolist() == y
