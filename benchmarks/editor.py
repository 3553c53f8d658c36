"""What the language server does after an edit, without the protocol's own cost."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measuring import Bound, Row
from mlflowlang.diagnostics import Source
from mlflowlang.editor.analysis import Analysis
from mlflowlang.editor.completion import offers
from mlflowlang.editor.place import Place

ROWS = 1_000_000
DATA = """dataset sales { path = "sales.csv" }
dataset large { from = sales, where = row.price > 0.5, derive { total = row.price * row.units } }
"""
PART = """
# Part NUMBER.
param depthNUMBER = 3
tree modelNUMBER {
  data = large
  target = "region"
  max_depth = depthNUMBER
}
evaluate cvNUMBER { learner = modelNUMBER, folds = 5 }
let meanNUMBER = mean(sales.price) + NUMBER
expect cvNUMBER.accuracy > 0.1
"""


def bench_edit() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    columns = {"price": rng.random(ROWS), "units": rng.integers(9, size=ROWS)}
    frame = pl.DataFrame(columns | {"region": rng.choice(["north", "south", "west"], ROWS)})
    text = DATA + "".join(PART.replace("NUMBER", str(number)) for number in range(18))
    with tempfile.TemporaryDirectory() as folder:
        frame.write_csv(Path(folder, "sales.csv"))
        analysis, times = Analysis(Path(folder, "flow.mlw")), []
        for edit in range(12):
            typed = f"{text}let last{edit} = large."
            started = time.perf_counter()
            analysis.update(Source(typed))
            found = offers(Place(analysis, len(typed)))
            times.append(1000 * (time.perf_counter() - started))
            assert len(found) == 4
            assert [d.code for d in analysis.diagnostics if d.severity == "error"] == ["syntax"]
    work = "Errors and completion after an edit: 200 lines, a million rows"
    yield Bound(work, statistics.median(times[1:]), 50, " ms", f"{times[0]:.0f} ms on opening")
