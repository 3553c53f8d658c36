"""The sine and cosine that make trigonometric fitness quick."""

import numpy as np
import pytest

import mlflowlang.sdk.kernels  # noqa: F401 - hands over the compiled loop
from mlflowlang.expressions.functions import reductions, waves


@pytest.mark.parametrize(("quarters", "reference"), [(0.0, np.sin), (1.0, np.cos)])
def test_double_precision_and_the_same_bits_in_any_batch(quarters, reference):
    rng = np.random.default_rng(0)
    angles = np.concatenate(
        [
            rng.uniform(-40, 40, 20_000),
            10 ** rng.uniform(-300, 300, 2000),
            rng.integers(-700_000, 700_000, 20_000) * (np.pi / 2),
            [0, np.nan, np.inf],
        ]
    )
    with np.errstate(all="ignore"):
        whole = waves.sine(angles, quarters)
        parts = [waves.sine(part, quarters) for part in np.array_split(angles, 100)]
        np.testing.assert_array_max_ulp(whole, reference(angles), 2)
    np.testing.assert_array_equal(whole, np.concatenate(parts))
    assert np.nanmax(np.abs(whole)) == 1


def test_a_sum_does_not_depend_on_its_batch():
    for length in range(1, 140):
        rows = np.random.default_rng(length).normal(size=(90, length))
        assert reductions.total(rows).tolist() == [reductions.total(row[None])[0] for row in rows]
