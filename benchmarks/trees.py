"""Decision trees against scikit-learn."""

from collections.abc import Iterator

import numpy as np

import mlflowlang as mlw
from benchmarks.measuring import Ratio, Row, best_of

_UNPRUNED = """
dataset d {}
tree t { data = d, target = "y", criterion = "gain", min_leaf = 1, prune = false }
"""


def bench_exact_tree() -> Iterator[Row]:
    from sklearn.datasets import make_classification
    from sklearn.tree import DecisionTreeClassifier

    rows = 200_000
    x, y = make_classification(2 * rows, 20, n_informative=10, n_classes=3, random_state=0)
    train, test = (
        {f"x{i}": column.copy() for i, column in enumerate(part.T)} for part in (x[:rows], x[rows:])
    )
    ours, run = best_of(lambda: mlw.run_source(_UNPRUNED, data={"d": train | {"y": y[:rows]}}), 1)
    peer = DecisionTreeClassifier(criterion="entropy", random_state=0)
    theirs, _ = best_of(lambda: peer.fit(x[:rows], y[:rows]), 1, warm=False)
    right, peer_right = np.mean(run["t"].predict(test) == y[rows:]), peer.score(x[rows:], y[rows:])
    quality = f"accuracy {right:.4f} against {peer_right:.4f}"
    work = "Unpruned entropy tree, 200,000 × 20"
    yield Ratio(work, "scikit-learn", ours, theirs, 10, quality, right >= peer_right - 0.003)
