from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support import error_of


def block(options):
    return f'associations it {{ data = d, basket = "basket", item = "item", {options} }}'


def rows_of(baskets):
    pairs = [(number, item) for number, basket in enumerate(baskets) for item in basket]
    return {"basket": [number for number, _ in pairs], "item": [item for _, item in pairs]}


def by_brute_force(baskets, support, confidence, largest):
    """`support` and `confidence` are percentages, so that the comparisons are exact."""
    items, total = sorted({item for basket in baskets for item in basket}), len(baskets)
    every = [c for size in range(1, largest + 1) for c in combinations(items, size)]
    counts = {c: sum(set(c) <= set(basket) for basket in baskets) for c in every}
    counts = {c: count for c, count in counts.items() if 100 * count >= support * total}
    rules = {}
    for whole, count in counts.items():
        for first in (c for size in range(1, len(whole)) for c in combinations(whole, size)):
            then = tuple(item for item in whole if item not in first)
            if 100 * count >= confidence * counts[first]:
                share = count / counts[first]
                measures = count / total, share, share * total / counts[then]
                rules[", ".join(first), ", ".join(then)] = pytest.approx(measures)
    return {", ".join(c): count for c, count in counts.items()}, rules


def agree(learn, baskets, support, confidence, largest):
    options = f"support = {support / 100}, confidence = {confidence / 100}, max_size = {largest}"
    found = learn(block(options), rows_of(baskets))
    itemsets, rules = by_brute_force(baskets, support, confidence, largest)
    assert sorted(found.itemsets.select("items", "count").rows()) == sorted(itemsets.items())
    assert {row[:2]: row[2:] for row in found.rules.rows()} == rules
    assert len(found.rules) == len(rules)
    assert found.rules["lift"].is_sorted(descending=True)


@given(
    st.lists(st.lists(st.sampled_from("abcdeg"), min_size=1, max_size=8), min_size=1, max_size=20),
    st.sampled_from([1, 10, 25, 50, 100]),
    st.sampled_from([0, 50, 60, 100]),
    st.integers(1, 6),
)
def test_it_agrees_with_brute_force(learn, baskets, support, confidence, largest):
    agree(learn, baskets, support, confidence, largest)


def test_many_baskets_and_more_results_than_the_first_room(learn, monkeypatch):
    monkeypatch.setattr("mlw_learners.associations.itemsets._FIRST_ROOM", 2)
    rng = np.random.default_rng(0)
    agree(learn, [rng.choice(list("abcdeghi"), 6).tolist() for _ in range(300)], 3, 30, 8)


def test_support_is_inclusive(learn):
    found = learn(block("support = 0.07"), rows_of(["a"] * 7 + ["b"] * 93))
    assert found.itemsets["items"].to_list() == ["b", "a"]


def test_awkward_items_and_gaps(learn):
    rows = {"basket": [1, 1, 2, None], "item": ["cheese, hard", "ψωμί", None, "salt"]}
    found = learn(block("support = 0.5"), rows)
    assert found.baskets == 2
    assert found.itemsets.row(2) == ('"cheese, hard", ψωμί', 2, 1, 0.5)


@pytest.mark.parametrize(
    ("items", "options", "memory", "message"),
    [
        (70, "support = 0.5", None, "`support` is too low: over 2,000,000 itemsets"),
        (40, "limit = 100_000", None, "`support` is too low: over 100,000 itemsets"),
        (40, "support = 0.5", 10**7, "the itemsets at so low a `support` would need"),
        (12, "limit = 5000", None, "4,095 itemsets give over 5,000 rules"),
    ],
)
def test_too_low_a_support_is_stopped(items, options, memory, message):
    data = {"d": rows_of([range(items)] * 2)}
    assert message in error_of(f"dataset d {{}}\n{block(options)}", data=data, max_memory=memory)
