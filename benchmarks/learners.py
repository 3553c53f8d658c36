"""The further learners against scikit-learn and mlxtend."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import mlflowlang as mlw
from benchmarks.measuring import Bound, Ratio, Row, best_of, peak_growth
from benchmarks.trees import _frame, _problem

_BAYES = 'naive_bayes it { data = d, target = "y" }'
_BOOST = """boost it {{
  learner = tree(data = d, target = "y", method = "cart", max_depth = {}, prune = false)
  rounds = {}
}}"""
_KMEANS = 'kmeans it {{ data = d, ignore = ["y"], k = {} }}'
_BASKETS = 'associations it {{ data = d, basket = "basket", item = "item", support = {} }}'
_BYTES_EACH = 160
"""A row of 20 numbers, or a basket of 10 items at 8 bytes for each of their two cells."""


def _learned(block: str, frame: pl.DataFrame) -> Any:
    return mlw.run_source(f"dataset d {{}}\n{block}", data={"d": frame})["it"]


def _accuracies(ours: Any, theirs: Any, truth: Any) -> tuple[str, bool]:
    right, peer_right = np.mean(ours == truth), np.mean(theirs == truth)
    return f"accuracy {right:.4f} against {peer_right:.4f}", right >= peer_right - 0.002


def bench_naive_bayes() -> Iterator[Row]:
    from sklearn.naive_bayes import CategoricalNB, GaussianNB

    for rows, kind in ((200_000, "numbers"), (200_000, "text columns"), (2_000, "numbers")):
        x, y = _problem(2 * rows)
        x = x if kind == "numbers" else np.digitize(x, [-1.5, -0.5, 0.5, 1.5])
        frame, peer = _frame(x, y), GaussianNB() if kind == "numbers" else CategoricalNB()
        if kind == "text columns":
            frame = frame.with_columns(
                pl.format("c{}", pl.col(c)).alias(c) for c in frame.columns[:-1]
            )
            peer = _on_text(peer)
            x = frame.drop("y")
        train, test = frame[:rows], frame[rows:]
        ours, answers = best_of(lambda: _learned(_BAYES, train).predict(test), 5)  # noqa: B023
        theirs, peers = best_of(lambda: peer.fit(x[:rows], y[:rows]).predict(x[rows:]), 3)  # noqa: B023
        work = f"Naive Bayes, fit and predict, {rows:,} × 20 {kind}"
        yield Ratio(work, "scikit-learn", ours, theirs, 2, *_accuracies(answers, peers, y[rows:]))


def _on_text(peer: Any) -> Any:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder

    return make_pipeline(OrdinalEncoder(), peer)


def bench_boost() -> Iterator[Row]:
    from sklearn.ensemble import AdaBoostClassifier
    from sklearn.tree import DecisionTreeClassifier

    for rows, depth, rounds, repeats in ((20_000, 3, 30, 1), (20_000, 1, 50, 1), (500, 1, 50, 5)):
        x, y = _problem(rows + 20_000)
        tree = DecisionTreeClassifier(max_depth=depth)
        peer = AdaBoostClassifier(tree, n_estimators=rounds, random_state=0)
        train = partial(_learned, _BOOST.format(depth, rounds), _frame(x[:rows], y[:rows]))
        ours, model = best_of(train, repeats + 1)
        theirs, _ = best_of(partial(peer.fit, x[:rows], y[:rows]), repeats, warm=False)
        answers = model.predict(_frame(x[rows:], y[rows:])), peer.predict(x[rows:])
        work = f"Boosting {rounds} trees of depth {depth}, {rows:,} × 20"
        yield Ratio(work, "scikit-learn", ours, theirs, 2, *_accuracies(*answers, y[rows:]))


def bench_kmeans() -> Iterator[Row]:
    from sklearn.cluster import KMeans
    from sklearn.datasets import load_digits, make_blobs
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    digits = load_digits(return_X_y=True)
    for name, (x, y), k, repeats in (
        ("blobs", make_blobs(200_000, 10, centers=8, cluster_std=3, random_state=0), 8, 2),
        ("overlapping", _problem(50_000), 10, 1),
        ("wide", make_blobs(10_000, 100, centers=20, cluster_std=15, random_state=0), 50, 1),
        # Columns of only 0 and 1 are not scaled here, so they are doubled for both.
        ("digits", (2 * digits[0], digits[1]), 10, 5),
    ):
        peer = make_pipeline(StandardScaler(), KMeans(k, n_init=10, random_state=0))
        ours, model = best_of(partial(_learned, _KMEANS.format(k), _frame(x, y)), repeats)
        theirs, _ = best_of(partial(peer.fit, x), repeats, warm=False)
        inertia = peer[-1].inertia_
        quality = f"inertia {model.inertia:,.0f} against {inertia:,.0f}"
        work = f"k-means, k = {k}, 10 restarts, {name} {len(x):,} × {x.shape[1]}"
        yield Ratio(
            work, "scikit-learn", ours, theirs, 1, quality, model.inertia <= 1.005 * inertia
        )


def _shop(baskets: int, items: int, each: int) -> pl.DataFrame:
    """Each basket has one of 200 bundles of four items, and others drawn by Zipf's law."""
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, items + 1)
    loose = rng.choice(items, (baskets, each), p=shares / shares.sum())
    bundled = rng.integers(items, size=(200, 4))[(200 * rng.random(baskets) ** 2).astype(int)]
    bought = np.hstack([loose, bundled])
    frame = pl.DataFrame({"basket": np.arange(bought.size) // (each + 4), "item": bought.ravel()})
    return frame.with_columns(item=pl.format("item {}", "item"))


def bench_associations() -> Iterator[Row]:
    import pandas as pd
    from mlxtend.frequent_patterns import association_rules, fpgrowth

    for name, shop, support in (
        ("sparse", _shop(50_000, 1_000, 6), 0.002),
        ("dense", _shop(3_000, 40, 40), 0.15),
        ("small", _shop(1_000, 100, 4), 0.01),
    ):
        # The peer is given its one-hot table for free.
        baskets, items = (shop[c].rank("dense").to_numpy() - 1 for c in shop.columns)
        marks = np.zeros((baskets.max() + 1, items.max() + 1), bool)
        marks[baskets, items] = True
        table = pd.DataFrame(marks)

        def peer(table: Any = table, support: float = support) -> tuple[int, int]:
            itemsets = fpgrowth(table, support)
            return len(itemsets), len(association_rules(itemsets, min_threshold=0.5))

        ours, found = best_of(partial(_learned, _BASKETS.format(support), shop))
        theirs, counts = best_of(peer, 1, warm=False)
        own = len(found.itemsets), len(found.rules)
        quality = "{:,} itemsets and {:,} rules against {:,} and {:,}".format(*own, *counts)
        work = f"Association rules, {len(marks):,} {name} baskets, support {support}"
        as_good = own[0] == counts[0] and own[1] >= counts[1]
        yield Ratio(work, "mlxtend FP-growth", ours, theirs, 5, quality, as_good)


def bench_learners_memory() -> Iterator[Row]:
    numbers = "_frame(*_problem({}))"
    for name, block, data in (
        ("naive Bayes", _BAYES, numbers),
        ("boosting", _BOOST.format(2, 5), numbers),
        ("k-means", _KMEANS.format("4, restarts = 2"), numbers),
        ("association rules", _BASKETS.format(0.002), "_shop({}, 1_000, 6)"),
    ):
        shares = []
        for rows in (40_000, 400_000):
            setup = f"""
from benchmarks.learners import _frame, _learned, _problem, _shop
frame = {data.format(rows)}
_learned({block!r}, {data.format(10_000)})
"""
            growth = peak_growth(setup, f"_learned({block!r}, frame)")
            shares.append(growth / rows)
        note = f"{shares[0]:,.0f} bytes a row or basket at 40,000, {shares[1]:,.0f} at 400,000"
        yield Bound(
            f"Peak memory of {name} over the data, 400,000 rows",
            shares[1] / _BYTES_EACH,
            5,
            note=note,
        )
