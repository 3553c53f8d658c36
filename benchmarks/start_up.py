"""Whole processes on a small job, where starting is most of the work."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from unittest import mock

from benchmarks.measuring import MLW, ROOT, Bound, Ratio, Row, best_of, output_of, process_seconds

WORKFLOW = """
dataset penguins { path = "penguins.csv", missing = ["NA"] }
tree species { data = penguins, target = "species" }
evaluate cv { learner = species, folds = 10 }
"""
SCRIPT = """
import pandas as pd
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier, export_text

penguins = pd.read_csv("penguins.csv")
x, y = pd.get_dummies(penguins.drop(columns="species")), penguins["species"]
tree = DecisionTreeClassifier(criterion="entropy", random_state=0)
export_text(tree.fit(x, y))
print(cross_val_score(tree, x, y, cv=StratifiedKFold(10, shuffle=True, random_state=0)).mean())
"""


def bench_small_workflow() -> Iterator[Row]:
    run, script = [*MLW, "run", "f.mlw", "--no-cache"], [sys.executable, "-c", SCRIPT]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copy(ROOT / "workflows" / "data" / "penguins.csv", folder)
        Path("f.mlw").write_text(WORKFLOW)
        theirs, ours = process_seconds(script), process_seconds(run)
        check = process_seconds([*MLW, "check", "f.mlw"])
        accuracy = json.loads(output_of([*run, "--json"]))["values"]["cv"]["accuracy"]
        quality = f"accuracy {accuracy:.3f} against {float(output_of(script)):.3f}"
        with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(Path(folder, "no-kernels"))):
            first, _ = best_of(lambda: output_of(run), 1, warm=False)
    peer = "scikit-learn script"
    yield Ratio("Process: `mlw run`, 10-fold tree on 344 rows", peer, ours, theirs, 1, quality)
    yield Ratio("Process: `mlw check` of the same", peer, check, theirs, 2, "")
    work = "The very first run, which compiles, over that script"
    yield Bound(work, first / theirs, 15, note=f"{first:.1f} s")
