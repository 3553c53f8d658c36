"""The cache, workers and checkpoints."""

import os
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

import mlflowlang as mlw
from benchmarks.measuring import MLW, ROOT, Bound, Ratio, Row, best_of, process_seconds
from mlflowlang.engine.checkpoints import BlockCheckpoint

COSTLY = """
param length = 1
ga answer {
  genes { x = real(0, 1, size = 4) }
  minimize = simulate(x), generations = 5 * length - 1
}
"""
SWEEP = """
param length = 1
ga g { genes { x = real(-5, 5, size = 30) }, minimize = sum(x ^ 2), generations = 9000 }
experiment sweep { block = g, vary { population = [190, 200, 210, 220] }, repeats = 6 * length }
let answer = { fitness = sweep.runs.fitness }
"""
LONG = """
ga g {
  genes { x = real(-5, 5, size = 100) }
  minimize = sum(x ^ 2), population = 2000, generations = 20_000
}
"""


def simulate(x: np.ndarray) -> float:
    """Some 30 ms of plain Python."""
    return float(x @ x) + 0 * sum(n * n for n in range(1_000_000))


def bench_cached_rerun() -> Iterator[Row]:
    tour = ROOT / "workflows" / "tour.mlw"
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, MLW_CACHE=folder):
        rerun = process_seconds([*MLW, "run", tour, "--out", Path(folder, "out")])
        check = process_seconds([*MLW, "check", tour])
    note = f"{rerun:.2f} s against {check:.2f} s"
    yield Bound("Cached rerun of the tour over `mlw check`", rerun / check, 1.3, note=note)


def _answer(source: str, length: int, jobs: int) -> object:
    given = {"params": {"length": length}, "functions": {"simulate": simulate}}
    return mlw.run_source(source, only=["answer"], jobs=jobs, **given).to_dict()


def bench_workers() -> Iterator[Row]:
    """Workers are started inside the timed run, which a short job feels more."""
    mlw.run_source(COSTLY, functions={"simulate": np.sum})
    for work, source in [("Costly fitness", COSTLY), ("A sweep of GA runs", SWEEP)]:
        for job, length in [("short", 1), ("long", 4)]:
            one, serial = best_of(partial(_answer, source, length, 1), 1, warm=False)
            two, pooled = best_of(partial(_answer, source, length, 2), 1, warm=False)
            quality = "the same result" if serial == pooled else "different results"
            title = f"{work} on 2 workers, {job} job"
            yield Ratio(title, "1 process", two, one, 1.7, quality, serial == pooled)


def bench_checkpoints() -> Iterator[Row]:
    """Timed inside the run, since two whole runs differ by more than the cost in question."""
    save, spent = BlockCheckpoint.save, []

    def timed(*arguments: object, **keywords: object) -> None:
        started = time.perf_counter()
        save(*arguments, **keywords)
        spent.append(time.perf_counter() - started)

    with tempfile.TemporaryDirectory() as folder, mock.patch.object(BlockCheckpoint, "save", timed):
        seconds = mlw.run_source(LONG, out=Path(folder, "out")).seconds
    work = "Checkpoints' share of a GA of 2,000 × 100 reals"
    yield Bound(work, 100 * sum(spent) / seconds, 2, "%", f"in a run of {seconds:.0f} s")
