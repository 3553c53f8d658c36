import numpy as np
import polars as pl
import pytest

import mlflowlang as mlw


@pytest.fixture(scope="session")
def grow():
    """Grows a tree `t` for the column "y", and gives its result."""

    def run(data, options=""):
        source = f'dataset d {{}}\ntree t {{ data = d, target = "y", {options} }}'
        return mlw.run_source(source, data={"d": data})["t"]

    return run


@pytest.fixture(scope="session")
def mixed():
    """Makes noisy classes from numbers and categories, with a share of missing values."""

    def make(seed, rows=400, gaps=0.0, classes=3):
        rng = np.random.default_rng(seed)
        a, b = rng.normal(size=rows).round(2), rng.integers(0, 30, rows)
        c, d = rng.integers(0, 4, rows), rng.integers(0, 7, rows)
        score = a + b / 15 + np.array([0, 1.5, -1, 0.4])[c] + (d % 3 == 0) * (a > 0)
        y = np.floor(score + rng.normal(0, 0.5, rows)).astype(int) % classes
        features = {"a": a, "b": b, "c": [f"c{n}" for n in c], "d": [f"d{n}" for n in d]}
        columns = [
            pl.Series(name, cells).scatter(np.flatnonzero(rng.random(rows) < gaps), None)
            for name, cells in features.items()
        ]
        return pl.DataFrame([*columns, pl.Series("y", [f"class{n}" for n in y])])

    return make
