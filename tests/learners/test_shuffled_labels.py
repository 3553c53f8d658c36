"""A learner that beat the baseline on random labels would be seeing its held-out rows."""

import numpy as np
import pytest

import mlflowlang as mlw

REGISTRY = mlw.current_context().registry
PLAIN = [
    f'{name}(data = d, target = "y")'
    for name in REGISTRY.names("block")
    if "target" in REGISTRY.find("block", name).model_fields
    and REGISTRY.owner("block", name).built_in
]
OTHERS = [
    'blend(learners = [tree(data = d, target = "y"), cbr(data = d, target = "y")])',
    'decide(learner = tree(data = d, target = "y"), positive = true, maximize = tp + tn)',
    'boost(learner = tree(data = d, target = "y"), rounds = 10)',
    'boost(learner = cbr(data = d, target = "y"), rounds = 3)',
    'self_training(learner = naive_bayes(data = d, target = "y"), confidence = 0.5)',
    'self_training(learner = cbr(data = d, target = "y", retrieve { k = 1 }))',
    'sklearn(data = d, target = "y", estimator = "RandomForestClassifier", '
    "options { n_estimators = 10 })",
    "ebl(data = d, theory { y = row.b0 == 1 or row.b1 == 1 and row.b2 == 1 })",
]
LABELLED = 300


@pytest.mark.parametrize("learner", PLAIN + OTHERS)
def test_no_learner_beats_the_baseline(learner, learn):
    # Every learner takes bits, and twenty of them tell the rows apart.
    rng = np.random.default_rng(0)
    rows = {f"b{n}": bits for n, bits in enumerate(rng.integers(2, size=(20, LABELLED + 100)))}
    rows["y"] = rng.permutation(np.array([True, False] * (LABELLED // 2) + [None] * 100)).tolist()
    scores = learn(f"evaluate it {{ learner = {learner}, folds = 3 }}", rows)
    three_standard_errors = 3 * 0.5 / LABELLED**0.5
    assert scores.accuracy < scores.baseline + three_standard_errors
