import datetime

import numpy as np
import polars as pl
import pytest

import mlflowlang as mlw


@pytest.fixture(scope="session")
def run():
    """Runs a workflow in which `d` is the given table, and any other keyword a dataset too."""

    def go(source, d, **others):
        data = {"d": d, **others}
        return mlw.run_source("".join(f"dataset {n} {{}}\n" for n in data) + source, data=data)

    return go


@pytest.fixture(scope="session")
def table():
    """Makes a target "y" of so many classes (0 for a number), from every kind of column."""

    def make(classes, rows=400, seed=0, gaps=0.1):
        rng = np.random.default_rng(seed)
        a, b, flag = rng.normal(size=rows), rng.integers(40, size=rows), rng.random(rows) < 0.4
        few, many = rng.integers(4, size=rows), rng.integers(40, size=rows)
        score = a + b / 20 + (few == 2) * a + flag + many % 2 + rng.normal(0, 0.5, rows)
        features = {
            "a": a,
            'the "day"': [datetime.date(2020, 1, 1) + datetime.timedelta(int(n)) for n in b],
            "flag": flag,
            "few": [f"it's {n}" for n in few],
            "many": [f"shop {n}" for n in many],
        }
        columns = [
            pl.Series(name, cells).scatter(np.flatnonzero(rng.random(rows) < gaps), None)
            for name, cells in features.items()
        ]
        edges = np.quantile(score, np.linspace(0, 1, classes + 2)[2:-1])
        y = [f"c{n}" for n in np.searchsorted(edges, score)] if classes else np.exp(score / 2)
        return pl.DataFrame([*columns, pl.Series("y", y)])

    return make
