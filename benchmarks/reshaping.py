"""`group`, `join`, `pivot`, `window` and the text and date functions, against pandas.

Each side starts from a table in memory. Ours is the block's own time, as its event gives it.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

import mlflowlang as mlw
from benchmarks.measuring import Ratio, Row, best_of

_ROWS, _CUSTOMERS = 1_000_000, 50_000


def _tables() -> dict[str, pl.DataFrame]:
    rng, numbers = np.random.default_rng(0), pl.int_range(_ROWS, eager=True)
    cells = rng.permutation(_ROWS)
    sales = {
        "customer": cells // 20,
        "period": cells % 20,
        "day": np.datetime64("2022-01-01") + rng.integers(730, size=_ROWS),
        "amount": rng.random(_ROWS),
    }
    customers = {"customer": rng.permutation(_CUSTOMERS), "age": rng.integers(90, size=_CUSTOMERS)}
    mail = "Name." + numbers.cast(pl.String) + "@Shop" + (numbers % 97).cast(pl.String) + ".org"
    tables = {"sales": sales, "customers": customers, "people": {"mail": mail}}
    return {name: pl.DataFrame(columns) for name, columns in tables.items()}


def _ours(block: str, tables: dict[str, pl.DataFrame]) -> tuple[float, pl.DataFrame]:
    data, times = {name: rows for name, rows in tables.items() if f"= {name}" in block}, []

    def listen(event: Any) -> None:
        if type(event).__name__ == "BlockFinished" and event.block == "t":
            times.append(event.seconds)

    source = "".join(f"dataset {name} {{}}\n" for name in data) + block
    _, run = best_of(lambda: mlw.run_source(source, data=data, on_event=listen), 5)
    return min(times[1:]), run["t"]


def _ratio(
    work: str,
    block: str,
    tables: dict[str, pl.DataFrame],
    in_pandas: Callable[[], Any],
    in_polars: Callable[[], Any],
) -> Ratio:
    """The last column is compared with that of pandas."""
    ours, table = _ours(block, tables)
    theirs, peer = best_of(in_pandas, 5)
    last, expected = table[:, -1], peer.iloc[:, -1] if peer.ndim > 1 else peer
    expected = pl.from_pandas(expected).cast(last.dtype)
    same = (
        np.allclose(last, expected, equal_nan=True)
        if last.dtype.is_float()
        else last.equals(expected)
    )
    quality = "the same values" if same else "values differ"
    quality += f"; polars itself {1000 * best_of(in_polars, 5)[0]:.3g} ms"
    return Ratio(f"1,000,000 rows: {work}", "pandas", ours, theirs, 2, quality, same)


def bench_blocks() -> Iterator[Row]:
    tables = _tables()
    sales, customers = tables["sales"], tables["customers"]
    frame, ages, amount = sales.to_pandas(), customers.to_pandas(), pl.col("amount")
    yield _ratio(
        "`group` into 50,000, with a count, a maximum and a sum",
        'group t { data = sales, by = "customer", compute {\n'
        "n = len(rows), most = max(rows.amount), total = sum(rows.amount) } }",
        tables,
        lambda: frame.groupby("customer")["amount"].agg(["size", "max", "sum"]),
        lambda: (
            sales.group_by("customer")
            .agg(pl.len(), a=amount.max(), b=amount.sum())
            .sort("customer")
        ),
    )
    yield _ratio(
        "`join` to 50,000",
        'join t { left = sales, right = customers, on = "customer" }',
        tables,
        lambda: frame.merge(ages, how="left", on="customer"),
        lambda: sales.join(customers, "customer", how="left", maintain_order="left"),
    )
    yield _ratio(
        "`pivot` to 50,000 × 20",
        'pivot t { data = sales, rows = "customer", columns = "period", values = "amount" }',
        tables,
        lambda: frame.pivot(index="customer", columns="period", values="amount"),
        lambda: sales.pivot("period", index="customer", values="amount").sort("customer"),
    )


def bench_windows() -> Iterator[Row]:
    tables = _tables()
    sales, frame, amount = tables["sales"], tables["sales"].to_pandas(), pl.col("amount")

    def groups() -> Any:
        return frame.sort_values("day", kind="stable").groupby("customer")

    def recent() -> Any:
        ordered = frame.sort_values(["customer", "day"], kind="stable")
        counts = ordered.groupby("customer").rolling("30D", on="day")["amount"].count()
        return counts.set_axis(ordered.index) - 1

    cases = {
        "before.amount[-1]": (lambda: groups()["amount"].shift(), amount.shift()),
        "sum(before.amount) + row.amount": (lambda: groups()["amount"].cumsum(), amount.cum_sum()),
        "rank(rows.amount)[len(before)]": (
            lambda: frame.groupby("customer")["amount"].rank(method="min"),
            amount.rank("min"),
        ),
        "sum(before.day > row.day - 30)": (
            recent,
            amount.is_not_null().rolling_sum_by("day", "30d"),
        ),
    }
    for formula, (peer, own) in cases.items():
        yield _ratio(
            f"`window`, `{formula}`",
            'window t { data = sales, by = "customer", order_by = "day", '
            f"compute {{ x = {formula} }} }}",
            tables,
            lambda peer=peer: peer().reindex(frame.index),
            lambda own=own: sales.select(own.over("customer", order_by="day")),
        )


def bench_text_and_dates() -> Iterator[Row]:
    import pandas as pd

    tables = _tables()
    mail, day = tables["people"]["mail"], tables["sales"]["day"]
    words, days = mail.to_pandas(), day.to_pandas()
    cases = {
        "lower(row.mail)": (words.str.lower, mail.str.to_lowercase),
        'contains(row.mail, "p7.")': (
            lambda: words.str.contains("p7.", regex=False),
            lambda: mail.str.contains("p7.", literal=True),
        ),
        'replace(row.mail, ".", "_")': (
            lambda: words.str.replace(".", "_"),
            lambda: mail.str.replace_all(".", "_", literal=True),
        ),
        'extract(row.mail, "@([A-z0-9]+)")': (
            lambda: words.str.extract("@([A-z0-9]+)"),
            lambda: mail.str.extract("@([A-z0-9]+)"),
        ),
        'split_text(row.mail, "@")[1]': (
            lambda: words.str.split("@").str[1],
            lambda: mail.str.split("@").list.get(1),
        ),
        "month(row.day)": (lambda: days.dt.month, day.dt.month),
        'start_of(row.day, "month")': (
            lambda: days.dt.to_period("M").dt.start_time,
            lambda: day.dt.truncate("1mo"),
        ),
        "add_months(row.day, 3)": (
            lambda: days + pd.DateOffset(months=3),
            lambda: day.dt.offset_by("3mo"),
        ),
    }
    for formula, peers in cases.items():
        source = "people" if "mail" in formula else "sales"
        block = f"dataset t {{ from = {source}, derive {{ x = {formula} }} }}"
        yield _ratio(f"`{formula}`", block, tables, *peers)
