"""Boosting and forests against LightGBM, XGBoost and scikit-learn, with two threads each."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

import mlflowlang as mlw
from benchmarks.measuring import Bound, Ratio, Row, best_of, peak_growth

_THREADS, _TEST_ROWS = 2, 50_000
_BOOSTED = 'dataset d {}\ngradient_boost m { data = d, target = "y", trees = 100, leaves = 31 }'
_FOREST = 'dataset d {}\nforest m { data = d, target = "y", trees = 100 }'


def _problem(rows: int, columns: int = 20) -> tuple[Any, Any]:
    from sklearn.datasets import make_classification

    return make_classification(rows, columns, n_informative=12, flip_y=0.05, random_state=0)


def _frame(x: Any, y: Any) -> pl.DataFrame:
    return pl.DataFrame({f"x{i}": column.copy() for i, column in enumerate(x.T)} | {"y": y})


def _boosters() -> dict[str, Any]:
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    same = {"n_estimators": 100, "learning_rate": 0.1, "reg_lambda": 1, "n_jobs": _THREADS}
    return {
        "LightGBM": LGBMClassifier(num_leaves=31, verbose=-1, **same),
        "XGBoost": XGBClassifier(max_leaves=31, max_depth=0, grow_policy="lossguide", **same),
    }


def _fitting(
    work: str, source: str, peers: dict[str, Any], shape: tuple[int, int], target: float
) -> Ratio:
    from sklearn.metrics import log_loss

    (rows, columns), repeats = shape, 3 if shape[0] < 100_000 and len(peers) > 1 else 1
    x, y = _problem(rows + _TEST_ROWS, columns)
    train, test = _frame(x[:rows], y[:rows]), _frame(x[rows:], y[rows:])
    mlw.run_source(source, data={"d": train[:500]})
    ours, run = best_of(lambda: mlw.run_source(source, data={"d": train}), repeats, warm=False)
    times = {}
    for name, peer in peers.items():
        peer.fit(x[:500], y[:500])
        times[name] = best_of(lambda p=peer: p.fit(x[:rows], y[:rows]), repeats, warm=False)[0]  # type: ignore[misc]
    name = min(times, key=times.__getitem__)
    loss = log_loss(y[rows:], run["m"].probabilities(test))
    its_loss = log_loss(y[rows:], peers[name].predict_proba(x[rows:]))
    quality = f"log loss {loss:.4f} against {its_loss:.4f}", loss <= 1.01 * its_loss
    return Ratio(f"{work}, {rows:,} × {columns}", name, ours, times[name], target, *quality)


def bench_boosting() -> Iterator[Row]:
    for rows in (2_000, 30_000, 200_000):
        yield _fitting("100 boosted trees of 31 leaves", _BOOSTED, _boosters(), (rows, 20), 3)


def bench_a_million_rows() -> Iterator[Row]:
    yield _fitting("100 boosted trees of 31 leaves", _BOOSTED, _boosters(), (1_000_000, 20), 2)
    setup = (
        "from benchmarks.ensembles import _BOOSTED, _frame, _problem, mlw\n"
        "rows = _frame(*_problem(1_000_000))\n"
        'mlw.run_source(_BOOSTED, data={"d": rows[:500]})'
    )
    growth = peak_growth(setup, 'mlw.run_source(_BOOSTED, data={"d": rows})')
    yield Bound("Its peak memory, with the numeric data, over that data", 1 + growth / 160e6, 2)


def bench_forest() -> Iterator[Row]:
    from sklearn.ensemble import RandomForestClassifier

    peers = {"scikit-learn": RandomForestClassifier(100, n_jobs=_THREADS, random_state=0)}
    yield _fitting("A forest of 100 trees", _FOREST, peers, (30_000, 28), 5)


def bench_answers_and_reasons() -> Iterator[Row]:
    x, y = _problem(130_000)
    train, test = _frame(x[:30_000], y[:30_000]), _frame(x[30_000:], y[30_000:])
    model = mlw.run_source(_BOOSTED, data={"d": train})["m"]
    peer = _boosters()["LightGBM"].fit(x[:30_000], y[:30_000])
    ours, answers = best_of(lambda: model.predict(test))
    theirs, its_answers = best_of(lambda: peer.predict(x[30_000:]))
    right, its_right = np.mean(answers == y[30_000:]), np.mean(its_answers == y[30_000:])
    quality = f"accuracy {right:.4f} against {its_right:.4f}", right >= its_right - 0.003
    yield Ratio("Predicting 100,000 rows with 100 trees", "LightGBM", ours, theirs, 2, *quality)

    source = f"{_BOOSTED}\ndataset new {{}}\npredict why {{ learner = m, data = new, reasons = 3 }}"
    ours, _ = best_of(lambda: mlw.run_source(source, data={"d": train, "new": test[:5_000]}), 2)
    theirs, _ = best_of(lambda: peer.predict(x[-5_000:], pred_contrib=True), 1, warm=False)
    yield Ratio("Reasons for 5,000 rows", "LightGBM", ours, theirs, 2, "exact; ours also trains")
