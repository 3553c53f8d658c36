import datetime

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler
from support import error_of

import mlflowlang as mlw
from mlw_learners.kmeans.kernels import settle


def test_the_bounds_change_nothing(numbers):
    x = numbers[0]
    centres = x[:12].copy()
    peer = KMeans(12, init=centres.copy(), n_init=1, tol=0).fit(x)
    settle(x, centres, 300, 0.0)
    assert centres == pytest.approx(peer.cluster_centers_)


def test_a_centre_without_points_finds_some():
    points, centres = np.array([[0.0], [1], [10], [11], [50]]), np.array([[0.0], [10], [1000]])
    settle(points, centres, 300, 0.0)
    assert sorted(centres.ravel()) == [0.5, 10.5, 50]


def test_the_outputs_agree_with_each_other_and_with_scikit_learn(learn, numbers):
    x, frame = numbers[0], numbers[2].drop("y")
    model, scaled = learn("kmeans it { data = d, k = 4 }", frame), StandardScaler().fit_transform(x)
    assert model.inertia < 1.005 * KMeans(4, n_init=10, random_state=0).fit(scaled).inertia_
    clusters = model.assignments["cluster"].to_numpy()
    assert (model.assignments["distance"] ** 2).sum() == pytest.approx(model.inertia)
    assert (model.predict(frame) == clusters).all()
    assert model.centres["size"].to_list() == sorted(np.bincount(clusters), reverse=True)
    means = np.array([x[clusters == cluster].mean(axis=0) for cluster in range(4)])
    assert model.centres.select(frame.columns).to_numpy() == pytest.approx(means, abs=0.03)


def test_text_dates_and_gaps(learn):
    days = [datetime.date(2024, 1, 1), datetime.date(2024, 1, 3), None, datetime.date(2025, 1, 1)]
    rows = {"size": [1, 1, 1, 9], "kind": ["a", "a", "a", "b"], "day": days}
    centres = learn("kmeans it { data = d, k = 2 }", rows).centres
    assert centres.row(1) == (1, 1, 9, 0, 1, days[3])
    assert centres.columns == ["cluster", "size", "input_size", "kind=a", "kind=b", "day"]


def test_the_number_of_cores_changes_nothing(learn, monkeypatch):
    rows = {f"x{n}": c for n, c in enumerate(np.random.default_rng(0).normal(size=(10, 5000)))}
    source, events = "kmeans it { data = d, k = 5, restarts = 3 }", []
    threaded = learn(source, rows, on_event=events.append)
    monkeypatch.setattr("mlflowlang.sdk.context._FEWEST_OPERATIONS_FOR_THREADS", np.inf)
    assert learn(source, rows).centres.equals(threaded.centres)
    assert min(e.inertia for e in events if e.name == "kmeans.restart") == threaded.inertia


def test_it_stops_when_asked(learn, numbers):
    events = []

    def stop(event):
        events.append(event.name)
        return mlw.STOP if event.name == "kmeans.restart" else None

    assert learn("kmeans it { data = d }", numbers[2], on_event=stop).inertia > 0
    assert events.count("kmeans.restart") == 1


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("[1, 2]", "3 clusters cannot be made from 2 rows"),
        ("[0.1, 0.1, 0.7, 0.7]", "3 clusters cannot be made from 2 different rows"),
        ("[none, none, none]", "no values"),
        ("[1, 2, 1e300, -1e300]", "too large"),
    ],
)
def test_refusals(values, message):
    assert message in error_of(f"kmeans it {{ data = dataset(columns {{ a = {values} }}) }}")
