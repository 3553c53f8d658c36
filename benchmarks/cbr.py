"""Case retrieval against FAISS."""

from collections.abc import Iterator

import numpy as np
import polars as pl

import mlflowlang as mlw
from benchmarks.measuring import Ratio, Row, best_of

_MEASURES = [f"n{i} = linear(range = 1)" for i in range(6)] + [f"c{i} = equal()" for i in range(4)]
_MIXED = f"""
dataset cases {{}}
dataset asked {{}}
cbr base {{ data = cases, target = "y", similarity {{ {", ".join(_MEASURES)} }} }}
solve answers {{ reasoner = base, queries = asked }}
"""


def bench_million_cases() -> Iterator[Row]:
    import faiss

    rng, count = np.random.default_rng(0), 1_000_000
    numbers, codes = rng.random((count + 200, 6)), rng.integers(10, size=(count + 200, 4))
    words = pl.Series([f"kind {code}" for code in range(10)])
    frame = pl.DataFrame(
        {f"n{i}": numbers[:, i] for i in range(6)}
        | {f"c{i}": words.gather(codes[:, i]) for i in range(4)}
    )
    data = {"cases": frame[:count].with_columns(y=rng.random(count)), "asked": frame[count:]}
    # Halved one-hot columns make a differing category cost 1 in L1 distance, as `equal` does.
    vectors = np.hstack([numbers, np.eye(10)[codes].reshape(-1, 40) / 2]).astype(np.float32)

    def peer() -> np.ndarray:
        index = faiss.IndexFlat(vectors.shape[1], faiss.METRIC_L1)
        index.add(vectors[:count])
        return index.search(vectors[count:], 5)[1]

    ours, cases = best_of(lambda: mlw.run_source(_MIXED, data=data)["answers"]["cases"].to_list())
    theirs, neighbours = best_of(peer, 1, warm=False)
    same = np.mean(np.sort(cases) == np.sort(neighbours))
    work = "Top 5 for 200 queries in 1,000,000 cases"
    yield Ratio(work, "FAISS flat L1", ours, theirs, 25, f"{same:.1%} the same cases", same > 0.995)
