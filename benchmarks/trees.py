"""Decision trees against scikit-learn and Weka."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import mlflowlang as mlw
from benchmarks.measuring import Bound, Ratio, Row, Skipped, best_of, peak_growth

_WEKA = Path("/usr/share/java/weka.jar")
_EXACT = 'data = d, target = "y", method = "cart", criterion = "gain", prune = false'
_UNPRUNED = f"dataset d {{}}\ntree t {{ {_EXACT} }}"
_FOLDS = f"dataset d {{}}\nlet score = evaluate(learner = tree({_EXACT}), folds = 10).accuracy"


def _problem(rows: int) -> tuple[Any, Any]:
    from sklearn.datasets import make_classification

    return make_classification(rows, 20, n_informative=10, n_classes=3, random_state=0)


def _frame(x: Any, y: Any = None) -> pl.DataFrame:
    columns = {f"x{i}": column.copy() for i, column in enumerate(x.T)}
    return pl.DataFrame(columns if y is None else columns | {"y": y})


def _peer() -> Any:
    from sklearn.tree import DecisionTreeClassifier

    return DecisionTreeClassifier(criterion="entropy", random_state=0)


def _fit_and_predict(rows: int, target: float, repeats: int) -> tuple[Ratio, Ratio]:
    x, y = _problem(rows + 200_000)
    train, test, peer = _frame(x[:rows], y[:rows]), _frame(x[rows:], y[rows:]), _peer()
    ours, run = best_of(lambda: mlw.run_source(_UNPRUNED, data={"d": train}), repeats + 1)
    theirs, _ = best_of(lambda: peer.fit(x[:rows], y[:rows]), repeats, warm=False)
    applying, answers = best_of(lambda: run["t"].predict(test), 7)
    peer_applying, peer_answers = best_of(lambda: peer.predict(x[rows:]), 7)
    right, peer_right = np.mean(answers == y[rows:]), np.mean(peer_answers == y[rows:])
    quality = (
        f"accuracy {right:.4f} against {peer_right:.4f}; "
        f"{run['t'].leaves:,} leaves against {peer.get_n_leaves():,}",
        # Tied splits are broken differently, which moves a small tree's accuracy either way.
        right >= peer_right - 0.5 / rows**0.5,
    )
    fitting, predicting = f"Unpruned entropy tree, {rows:,} × 20", "Predicting 200,000 rows with it"
    return (
        Ratio(fitting, "scikit-learn", ours, theirs, target, *quality),
        Ratio(predicting, "scikit-learn", applying, peer_applying, 2, *quality),
    )


def bench_exact_tree() -> Iterator[Row]:
    yield from _fit_and_predict(200_000, 10, 1)
    yield _fit_and_predict(2_000, 3, 10)[0]


def bench_tree_folds() -> Iterator[Row]:
    from sklearn.model_selection import cross_val_score

    for rows, repeats in ((300, 5), (20_000, 1)):
        x, y = _problem(rows)
        data = {"d": _frame(x, y)}
        ours, run = best_of(lambda data=data: mlw.run_source(_FOLDS, data=data), repeats + 1)
        theirs, scores = best_of(
            lambda x=x, y=y: cross_val_score(_peer(), x, y, cv=10), repeats, warm=False
        )
        quality = f"accuracy {run['score']:.3f} against {scores.mean():.3f}, on other folds"
        as_good = run["score"] >= scores.mean() - scores.std()
        work = f"10-fold evaluation of a tree, {rows:,} × 20"
        yield Ratio(work, "scikit-learn", ours, theirs, 2, quality, as_good)


def bench_regression_tree() -> Iterator[Row]:
    from sklearn.datasets import make_friedman1
    from sklearn.tree import DecisionTreeRegressor

    rows = 50_000
    x, y = make_friedman1(2 * rows, 20, noise=1, random_state=0)
    data, test = {"d": _frame(x[:rows], y[:rows])}, _frame(x[rows:], y[rows:])
    source = 'dataset d {}\ntree t { data = d, target = "y", min_leaf = 5, prune = false }'
    peer = DecisionTreeRegressor(min_samples_leaf=5, random_state=0)
    ours, run = best_of(lambda: mlw.run_source(source, data=data), 2)
    theirs, _ = best_of(lambda: peer.fit(x[:rows], y[:rows]), 1, warm=False)
    r2 = 1 - np.mean((run["t"].predict(test) - y[rows:]) ** 2) / y[rows:].var()
    peer_r2 = peer.score(x[rows:], y[rows:])
    quality = f"R² {r2:.4f} against {peer_r2:.4f}", r2 >= peer_r2 - 0.002
    yield Ratio(f"Regression tree, {rows:,} × 20", "scikit-learn", ours, theirs, 2, *quality)


def bench_tree_memory() -> Iterator[Row]:
    for name, options in (("an unpruned tree", _EXACT), ("C4.5", 'data = d, target = "y"')):
        setup = f"""
import mlflowlang as mlw
from benchmarks.trees import _frame, _problem
source = 'dataset d {{}}\\ntree t {{ {options} }}'
frame = _frame(*_problem(200_000))
mlw.run_source(source, data={{"d": frame[:500]}})
"""
        growth = peak_growth(setup, 'mlw.run_source(source, data={"d": frame})')
        ratio, note = 1 + growth / (200_000 * 20 * 8), "the data itself included"
        yield Bound(f"Peak memory of {name} over the data, 200,000 × 20", ratio, 5, note=note)


def bench_c45_tree() -> Iterator[Row]:
    """`ADULT_CSV` names the training file of the UCI Adult data, with its target in "income"."""
    work, path = "C4.5 on Adult", os.environ.get("ADULT_CSV")
    if not (path and _WEKA.exists() and shutil.which("java")):
        yield Skipped(work, "needs Debian's `weka`, and the data's path in `ADULT_CSV`")
        return
    data = {"d": pl.read_csv(path, null_values="?")}
    source = 'dataset d {}\ntree t { data = d, target = "income" }'
    ours, run = best_of(lambda: mlw.run_source(source, data=data))
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "adult.csv")
        data["d"].select(pl.exclude("income"), "income").write_csv(file, null_value="?")
        command = ["java", "-cp", _WEKA, "weka.classifiers.trees.J48", "-t", file, "-no-cv"]
        reports = [
            subprocess.check_output(command, text=True, stderr=subprocess.STDOUT) for _ in range(2)
        ]
    theirs = min(float(re.findall(r"build model: ([\d.]+)", report)[0]) for report in reports)
    leaves = int(re.findall(r"Number of Leaves\s*:\s*(\d+)", reports[0])[0])
    quality = f"{run['t'].leaves} leaves against {leaves}", run["t"].leaves == leaves
    yield Ratio(work, "Weka J48", ours, theirs, 5, *quality)
