import numpy as np
import polars as pl
import pytest

SQUARE = pl.DataFrame(np.random.default_rng(0).random((400, 2)), ["a", "b"])


def hexagon_neighbours(x, y):
    """Odd rows are shifted right."""
    sides = (x, x + 1) if y % 2 else (x - 1, x)
    return {(x - 1, y), (x + 1, y)} | {(side, y + step) for side in sides for step in (-1, 1)}


@pytest.mark.parametrize("grid", [[7, 3], [3, 8], [2, 5]])
def test_a_hexagonal_map_that_is_not_square_has_the_right_errors_and_u_matrix(grid, block):
    data = SQUARE.with_columns(c=np.random.default_rng(1).random(400))
    found = block("som", data, f'grid = {grid}, topology = "hex", scale = false', target=None)
    places, weights = found.units["x", "y"].rows(), found.units["a", "b", "c"].to_numpy()
    assert set(places) == set(np.ndindex(*grid))
    distances = np.linalg.norm(data.to_numpy()[:, None] - weights, axis=2)
    ranked = distances.argsort(axis=1)
    apart = [places[two] not in hexagon_neighbours(*places[one]) for one, two in ranked[:, :2]]
    assert found.topographic_error == pytest.approx(np.mean(apart))
    assert found.quantization_error == pytest.approx(distances.min(axis=1).mean(), rel=1e-5)
    assert found.assignments["unit"].to_list() == ranked[:, 0].tolist()
    for unit, place in enumerate(places):
        near = [other in hexagon_neighbours(*place) for other in places]
        mean = np.linalg.norm(weights[near] - weights[unit], axis=1).mean()
        assert found.units["u_distance"][unit] == pytest.approx(mean)


@pytest.mark.parametrize(
    ("kind", "closeness"),
    [
        ("gaussian", lambda d: np.exp(-(d**2) / 2)),
        ("bubble", lambda d: d <= 1),
        ("mexican_hat", lambda d: (1 - d**2 / 4) * np.exp(-(d**2) / 2)),
    ],
)
def test_an_epoch_matches_a_naive_one(kind, closeness):
    from mlw_neural.som import kernels as kohonen

    rng = np.random.default_rng(0)
    x, weights = rng.random((20, 3), np.float32), rng.random((3, 12), np.float32)
    places, naive = np.indices((4, 3), np.float32).reshape(2, -1), weights.T.astype(float)
    schedule = getattr(kohonen, kind.upper()), np.full(20, 1.2), np.full(20, 0.3)
    kohonen.epoch(weights, places, x, np.ones(20), np.arange(20), *schedule)
    for point in x:
        winner = np.linalg.norm(naive - point, axis=1).argmin()
        pulls = closeness(np.linalg.norm(places.T - places.T[winner], axis=1) / 1.2)
        naive += 0.3 * pulls[:, None] * (point - naive)
    assert naive == pytest.approx(weights.T, abs=1e-5)


@pytest.mark.parametrize("kind", ["gaussian", "bubble", "mexican_hat"])
def test_a_map_unfolds_over_a_square(kind, block):
    found = block("som", SQUARE, f'grid = [6, 6], neighbourhood = "{kind}"', target=None)
    assert found.topographic_error < 0.05
    assert found.quantization_error < 0.33


def test_any_number_of_axes_works(block):
    line = block("som", SQUARE["a",], "grid = [10]", target=None).units["a"].to_numpy()
    assert abs(np.sign(np.diff(line)).sum()) == 9
    assert block("som", SQUARE, "grid = [2, 3, 2, 2]", target=None).units["axis_4"].sum() == 12
    assert block("som", SQUARE, "grid = [1]", target=None).topographic_error == 0


def test_competitive_learning_finds_the_centres(block):
    centres = np.array([[0, 0], [0, 10], [10, 5]])
    points = centres.repeat(50, axis=0) + np.random.default_rng(0).normal(0, 0.3, (150, 2))
    found = block("som", pl.DataFrame(points, ["x", "y"]), "grid = [3], radius = 0", target=None)
    assert sorted(found.units["input_x", "y"].to_numpy().round().tolist()) == centres.tolist()


def test_seeds_hold_and_a_gap_is_the_mean(block):
    first, again, other = (block("som", SQUARE, target=None, seed=seed) for seed in (1, 1, 2))
    assert first.units.equals(again.units)
    assert not first.units.equals(other.units)
    units = first.predict({"a": [None, SQUARE["a"].mean()], "b": [0.9, 0.9]})
    assert units[0] == units[1]


def test_hexagons_need_two_axes_and_a_huge_map_is_refused(said):
    assert "two axes" in said("som", SQUARE, 'grid = [4], topology = "hex"', target=None)
    assert "of memory" in said("som", SQUARE, "grid = [1000000, 1000000]", target=None)
