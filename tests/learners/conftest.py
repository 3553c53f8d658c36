from importlib import metadata

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_classification

import mlflowlang as mlw
import mlw_sklearn


@pytest.fixture(scope="session")
def bridge():
    """What to give as `plugins` so that there is one `sklearn` block."""
    is_installed = "sklearn" in metadata.entry_points(group="mlflowlang").names
    return [] if is_installed else [mlw_sklearn]


@pytest.fixture(scope="session")
def learn(bridge):
    """The block called `it`, with the given rows as dataset `d`."""

    def run(source, rows, **keywords):
        source = f"dataset d {{}}\n{source}"
        return mlw.run_source(source, data={"d": rows}, plugins=bridge, **keywords)["it"]

    return run


@pytest.fixture(scope="session")
def numbers():
    """Three classes in six numbers, as a matrix, its classes and a frame of both."""
    x, y = make_classification(400, 6, n_informative=4, n_classes=3, random_state=1)
    # scikit-learn's trees work in float32.
    x = x.astype(np.float32).astype(float)
    return x, y, pl.DataFrame({f"x{n}": column for n, column in enumerate(x.T.copy())} | {"y": y})
