"""Reading, typing and grouping tables, against pandas."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import mlflowlang as mlw
from benchmarks.measuring import Bound, Ratio, Row, best_of, output_of, peak_growth

_ROWS = 1_000_000
_GROUPED = """
dataset sales {}
group totals {
  data = sales, by = "customer"
  compute { total = sum(rows.amount), most = max(rows.amount), count = len(rows) }
}
"""


def _mixed(rows: int) -> pl.DataFrame:
    """Ten columns of decimals, five of whole numbers and five of categories."""
    rng = np.random.default_rng(0)
    words = pl.Series([f"kind {code}" for code in range(12)])
    return pl.DataFrame(
        {f"x{i}": rng.normal(50, 20, rows).round(4) for i in range(10)}
        | {f"n{i}": rng.integers(100_000, size=rows) for i in range(5)}
        | {f"c{i}": words.gather(rng.integers(12, size=rows)) for i in range(5)}
    )


def _files() -> Iterator[tuple[str, pl.DataFrame, dict[str, Any]]]:
    """What each holds, its rows, and how it is written."""
    rng, mixed = np.random.default_rng(1), _mixed(_ROWS)
    yield "decimals, whole numbers and categories", mixed, {}
    export = mixed.with_columns(
        x0=pl.when(pl.Series(rng.random(_ROWS) > 0.05)).then("x0"),
        c0=pl.Series(np.datetime64("2015-01-01") + rng.integers(3_000, size=_ROWS)),
        c1=pl.format("ID{}", pl.int_range(_ROWS)),
        c2=pl.Series(["Zürich", "Genève", "Bern"]).gather(rng.integers(3, size=_ROWS)),
    )
    written = {"quote_style": "non_numeric", "include_bom": True, "line_terminator": "\r\n"}
    yield "an export with dates, identifiers, accents, gaps and quotes", export, written
    words = pl.Series([f"word{code}" for code in range(200)])
    for name, column in {
        "only categories": lambda i: words.gather(rng.integers(3 + 10 * i, size=_ROWS)),
        "only whole numbers": lambda i: rng.integers(10 ** (1 + i % 6), size=_ROWS),
        "only decimals of 17 digits": lambda i: rng.normal(size=_ROWS),
    }.items():
        yield name, pl.DataFrame({f"x{i}": column(i) for i in range(20)}), {}


def _first_call(setup: str, work: str) -> float:
    """The best of five new processes, imports aside."""
    script = f"{setup}\nimport timeit\nprint(timeit.timeit(lambda: {work}, number=1))"
    return min(float(output_of([sys.executable, "-c", script])) for _ in range(5))


def bench_csv() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, frame, written) in enumerate(_files()):
            path = Path(folder, "rows.csv")
            frame.write_csv(path, **written)
            yield from _read_csv(name, path, frame, first_read=not number)


def _read_csv(name: str, path: Path, frame: pl.DataFrame, first_read: bool) -> Iterator[Row]:
    import pandas as pd

    source = f'dataset rows {{ path = "{path.as_posix()}" }}'
    ours, table = best_of(lambda: mlw.run_source(source)["rows"], 10)
    theirs, _ = best_of(lambda: pd.read_csv(path), 10)
    same = table.equals(frame)
    quality = "every value as written" if same else "values differ"
    work = f"Read a CSV of 1,000,000 × 20: {name}"
    yield Ratio(work, "pandas.read_csv", ours, theirs, 1, quality, same)
    setup = 'import mlflowlang as mlw\nmlw.run_source("dataset d { columns { a = [1] } }")'
    if first_read:
        ours = _first_call(setup, f"mlw.run_source({source!r})")
        theirs = _first_call("import pandas as pd", f"pd.read_csv({str(path)!r})")
        work = "The same, as the first read of a process"
        yield Ratio(work, "pandas.read_csv", ours, theirs, 1, quality, same)
    peak, size = peak_growth(setup, f"mlw.run_source({source!r})"), path.stat().st_size
    yield Bound("Peak memory of that, over the file", peak / size, 4, note=f"{size / 1e6:.0f} MB")


def bench_supplied() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    large = _mixed(_ROWS).select(pl.nth(*range(6), *range(16, 20)))
    forms = {
        "a polars frame of 1,000,000 × 10": (large, 100),
        "NumPy columns, 1,000,000 × 10": ({f"x{i}": rng.random(_ROWS) for i in range(10)}, 100),
        "NumPy columns, 2,000 × 20": ({f"x{i}": rng.random(2_000) for i in range(20)}, 2),
    }
    for form, (rows, limit) in forms.items():
        seconds, _ = best_of(lambda rows=rows: mlw.run_source("dataset d {}", data={"d": rows}), 5)
        yield Bound(f"A run that only takes {form}", 1000 * seconds, limit, " ms")


def bench_group() -> Iterator[Row]:
    import pandas as pd

    rng = np.random.default_rng(0)
    sales = {"customer": rng.integers(50_000, size=_ROWS), "amount": rng.random(_ROWS)}
    frame = pd.DataFrame(sales)
    ours, table = best_of(lambda: mlw.run_source(_GROUPED, data={"sales": sales})["totals"])
    theirs, peer = best_of(lambda: frame.groupby("customer")["amount"].agg(["sum", "max", "size"]))
    same = np.allclose(table.drop("customer").to_numpy(), peer.to_numpy())
    quality = "the same figures" if same else "figures differ"
    yield Ratio(
        "1,000,000 rows into 50,000 groups", "pandas groupby", ours, theirs, 2, quality, same
    )
