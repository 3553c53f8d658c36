"""No answer depends on the order of rows or columns."""

from collections import Counter
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st

import mlflowlang as mlw


def reasoner(rows, options=""):
    source = f'dataset d {{}}\ncbr m {{ data = d, target = "y"\n{options} }}'
    return mlw.run_source(source, data={"d": rows})["m"]


def exact_shares(cases, query, k):
    """Each class's part of the vote, in fractions, where a step of 0.1 is a tenth of the range."""
    scored = [
        (1 - sum(Fraction(abs(a - b), 30) for a, b in zip(case, query, strict=True)), label)
        for *case, label in cases
    ]
    last = sorted(score for score, _ in scored)[-k]
    ahead, level = (sum(test(score) for score, _ in scored) for test in (last.__lt__, last.__eq__))
    votes = Counter()
    for score, label in scored:
        votes[label] += score * (Fraction(k - ahead, level) if score == last else score > last)
    return [float(votes[label] / votes.total()) for label in "pqr"]


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 7), st.sampled_from([30, 400]))
def test_tied_cases_share_the_last_place(seed, k, count):
    rng = np.random.default_rng(seed)
    steps, labels = rng.integers(0, 3, (count + 20, 3)), [*"pqr", *rng.choice([*"pqr"], count + 17)]
    rows = pl.DataFrame(steps / 10, schema=[*"abc"]).with_columns(y=pl.Series(labels))
    options = "similarity { a = linear(1), b = linear(1), c = linear(1) }"
    found = reasoner(rows[:count], f"{options}, retrieve {{ k = {k} }}").probabilities(rows[count:])
    cases = [(*case, label) for case, label in zip(steps[:count].tolist(), labels, strict=False)]
    expected = [exact_shares(cases, query, k) for query in steps[count:].tolist()]
    assert found == pytest.approx(np.array(expected))


@pytest.mark.parametrize(
    "options",
    [
        "",
        'task = "regress"',
        'maintain = "edit"',
        'maintain = "condense"',
        "reuse { adapt { y = case.y + query.a - case.a } }",
        "revise { require = [solution.y != query.b] }",
    ],
)
def test_shuffling_rows_and_columns_changes_no_answer(options):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(rng.integers(0, 4, (400, 5)), schema=[*"abcdy"])
    cases, queries = rows[:250], rows[250:].drop("y")
    answers = [
        reasoner(each, options).predict(queries).tolist()
        for each in (cases, cases.sort("y").select(*"dcbay"), cases.reverse())
    ]
    assert answers[0] == pytest.approx(answers[1], abs=1e-12, nan_ok=True)
    assert answers[0] == pytest.approx(answers[2], abs=1e-12, nan_ok=True)


@pytest.mark.parametrize("folds", ["10", '"all"'])
def test_a_file_sorted_by_its_answer(folds):
    rows = {"member": [*"y" * 90, *"n" * 10, *"y" * 10, *"n" * 90], "y": [*"a" * 100, *"b" * 100]}
    source = (
        f'dataset d {{}}\nevaluate e {{ learner = cbr(data = d, target = "y"), folds = {folds} }}'
    )
    assert mlw.run_source(source, data={"d": rows})["e"].accuracy == 0.9
