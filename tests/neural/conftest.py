import datetime
import itertools

import numpy as np
import polars as pl
import pytest

import mlflowlang as mlw


@pytest.fixture
def block():
    """Runs one block on the table `d`. Gives its value, or with `whole` the run."""

    def run(kind, data, options="", target='"y"', more="", whole=False, **keywords):
        aim = f"target = {target}\n" if target else ""
        source = f"dataset d {{}}\n{kind} b {{ data = d\n{aim}{options} }}\n{more}"
        done = mlw.run_source(source, data={"d": data}, **keywords)
        return done if whole else done["b"]

    return run


@pytest.fixture
def said(block):
    """The errors and warnings of one block, with their hints."""

    def run(*arguments, **keywords):
        try:
            found = block(*arguments, whole=True, **keywords).diagnostics
        except mlw.WorkflowError as error:
            found = error.diagnostics
        return "\n".join(f"{one.severity}: {one.message} ({one.hint})" for one in found)

    return run


@pytest.fixture
def parity():
    def table(bits):
        x = np.array(list(itertools.product([0, 1], repeat=bits)))
        return pl.DataFrame(x, [f"x{at}" for at in range(bits)]).with_columns(y=x.sum(axis=1) % 2)

    return table


@pytest.fixture
def raw():
    """Every kind of column, with gaps and awkward names, and three kinds of target."""
    rng, count = np.random.default_rng(0), 150
    size, days = rng.normal(5e4, 2e4, count), rng.integers(0, 900, count)
    colour, flag = rng.choice(['r"ed', "gr\\een", "blue"], count), rng.random(count) < 0.5
    amount = size / 2e4 + days / 300 + 2 * (colour == "blue") + flag

    def with_gaps(values):
        return [None if rng.random() < 0.04 else value for value in values]

    start = datetime.date(2020, 1, 1)
    return pl.DataFrame(
        {
            'si"ze': with_gaps(size.tolist()),
            "colour": with_gaps(colour.tolist()),
            "flag": with_gaps(flag.tolist()),
            "day": with_gaps([start + datetime.timedelta(int(day)) for day in days]),
            "constant": [7] * count,
            "amount": 1000 * amount,
            "big": amount > 5,
            "band": np.array(["low", "mid", "top"])[np.digitize(amount, [4.3, 6])],
        }
    )
