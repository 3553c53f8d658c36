"""Stacking, joins, pivots and windows, against pandas and plain Python."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from support import error_of

import mlflowlang as mlw
from mlflowlang.sdk.windows import Windows
from mlflowlang.tables.lineage import leaks

key = st.none() | st.integers(0, 3)
amount = st.none() | st.integers(-9, 9).map(lambda n: n / 2)
triples = st.lists(st.tuples(key, key, amount), min_size=1, max_size=14)
SALES = """dataset s { columns {
  shop = ["a", "b", "a", "a"], day = [1, 1, 2, 3], amount = [1, 2, 4, 8]
} }
"""


def frame(rows, names):
    return pd.DataFrame(rows, columns=list(names), dtype=float)


def table(source, **data):
    blocks = "".join(f"dataset {name} {{}}\n" for name in data)
    return mlw.run_source(blocks + source, data=data)["t"]


def assert_same(ours, theirs):
    ours, theirs = ours.cast(pl.Float64).to_numpy(), np.asarray(theirs, float)
    np.testing.assert_allclose(ours, theirs.reshape(ours.shape), atol=1e-12)
    assert len(ours) == len(theirs)


def recipe_of(source):
    return mlw.run_source(source + "\nlet whole = t[:]").values["whole"].recipe


@given(triples, triples)
def test_stacking_and_unique_by(first, second):
    a, b = frame(first, "kjx"), frame(second, "xkj")
    source = 'dataset t { from = [a, b], select = ["x", "k"], rename { k = "n" }, unique_by = "n" }'
    found = table(source, a=a, b=b)
    assert found.columns == ["x", "n"]
    assert_same(found, pd.concat([a, b])[["x", "k"]].drop_duplicates("k"))


@given(triples, triples, st.sampled_from(["left", "matched", "unmatched", "all"]))
def test_joins(left, right, keep):
    a, b = frame(left, "kjx"), frame(right, "kjy")
    found = table(
        f'join t {{ left = a, right = b, on = ["k", "j"], many = true, keep = "{keep}" }}', a=a, b=b
    )
    # pandas would match a gap with a gap.
    both = a.merge(b.dropna(subset=["k", "j"]).reset_index(), how="left", on=["k", "j"])
    expected = {
        "left": both,
        "matched": both[both["index"].notna()],
        "unmatched": both[both["index"].isna()],
        "all": pd.concat([both, b[~b.index.isin(both["index"])]]),
    }[keep]
    assert_same(found, expected[list("kjx" if keep == "unmatched" else "kjxy")])


@given(st.lists(key, min_size=1), st.lists(st.integers(-2, 5), min_size=1, unique=True))
def test_a_join_on_whole_numbers(left, right):
    a, b = {"k": left}, {"k": right, "at": range(len(right))}
    found = table('join t { left = a, right = b, on = "k" }', a=a, b=b)
    assert found["at"].to_list() == [right.index(k) if k in right else None for k in left]


@given(triples, triples)
def test_as_of(left, right):
    a, b = frame(left, "kjx"), frame(right, "kjy").drop_duplicates(["k", "j"])
    found = table('join t { left = a, right = b, on = "k", as_of = "j" }', a=a, b=b)
    sides = [side.dropna(subset=["k", "j"]).sort_values("j") for side in (a.reset_index(), b)]
    latest = pd.merge_asof(*sides, on="j", by="k").set_index("index")
    assert_same(found, a.assign(y=latest["y"]))


@given(triples)
def test_group(rows):
    a = frame(rows, "kjx")
    formulas = "n = len(rows), s = sum(rows.x), m = mean(present(rows.x)), top = max(rows.x)"
    found = table(f'group t {{ data = a, by = ["k", "j"], compute {{ {formulas} }} }}', a=a)
    x = a.groupby(["k", "j"], dropna=False)["x"]
    figures = [x.size(), x.sum(skipna=False), x.mean(), x.max(skipna=False)]
    assert_same(found, pd.concat(figures, axis=1, keys=range(4)).reset_index())


@given(triples, st.sampled_from([None, 0.25]))
def test_pivot_and_back(rows, fill):
    a = frame(rows, "kjx").drop_duplicates(["k", "j"])
    filling = "" if fill is None else f", fill = {fill}"
    wide = f'{{ data = a, rows = "k", columns = "j", values = "x"{filling} }}'
    expected = a.fillna({"k": 9, "j": 9}).pivot(index="k", columns="j", values="x")
    names = ["none" if name == 9 else str(int(name)) for name in expected.columns]
    expected = expected.fillna(np.nan if fill is None else fill).rename(index={9: np.nan})
    found = table(f"pivot t {wide}", a=a)
    assert found.columns == ["k", *names]
    assert_same(found, expected.reset_index())
    long = table(f'pivot w {wide}\nunpivot t {{ data = w, keep = "k" }}', a=a)
    assert long["name"].to_list() == names * len(expected)
    assert_same(long.drop("name"), expected.stack().reset_index().iloc[:, [0, 2]])


@given(triples)
def test_windows(rows):
    a = frame(rows, "kjx")
    found = table(
        """window t { data = a, by = "k", order_by = "j", compute {
          lag = before.x[-1], lead = rows.x[len(before) + 1], visit = len(before)
          total = sum(before.x) + row.x, share = row.x / sum(present(rows.x))
          moving = if len(before) < 2 then none else mean(before.x[-2:])
          place = if is_missing(row.x) then none else sum(present(rows.x) > row.x) + 1
        } }""",
        a=a,
    )
    x = a.sort_values("j", kind="stable").groupby("k", dropna=False)["x"]
    expected = a.assign(
        lag=x.shift(),
        lead=x.shift(-1),
        visit=x.cumcount(),
        total=x.cumsum(skipna=False),
        share=a["x"] / x.transform("sum"),
        moving=(x.shift() + x.shift(2)) / 2,
        place=x.rank(method="min", ascending=False),
    )
    assert_same(found, expected)


QUICK = [
    *(f"{name}(before.x)" for name in ("sum", "mean", "min", "max", "len")),
    "sum(before.j >= row.j - 1)",
    "mean(row.j - before.j < 2)",
    "len(before[before.j > row.j - 2])",
    "sum(before.x[row.j - 1 <= before.j and before.j < row.j])",
    "max(before[before.x > 0 and before.j + 2 > row.j].x)",
    "sum(rows.x > row.x)",
    "sum(rows.x <= row.x - 1)",
    "len(rows[rows.x > row.x])",
    "sum(before.x * before.j)",
    'sum(present(before["x"])[-2:])',
    "any(before.x > 1)",
    "all(before[1:-1].x > -3)",
    "row.x - std(rows.x)",
    "cumsum(rows.x)[len(before)]",
]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 1), key, amount), min_size=1, max_size=14), st.booleans())
def test_the_quick_forms_give_what_the_evaluator_does(rows, as_long):
    formulas = "\n".join(f"f{n} = {text}" for n, text in enumerate(QUICK))
    source = f'window t {{ data = a, by = "k", order_by = "j", compute {{\n{formulas}\n}} }}'
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Windows, "_on_tables", None)
        patch.setattr("mlflowlang.expressions.stretches._SHORT", -1 if as_long else 64)
        quick = table(source, a=frame(rows, "kjx"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Windows, "_replaced", lambda self, term: term)
        assert_same(quick, table(source, a=frame(rows, "kjx")).cast(pl.Float64).to_numpy())


def test_a_count_over_the_last_days_of_one_large_group():
    days = np.sort(np.random.default_rng(0).integers(20_000, size=100_000)).astype("M8[D]")
    formula = "n = sum(before.day > row.day - 30), last = before[-1].day"
    found = table(
        f'window t {{ data = a, order_by = "day", compute {{ {formula} }} }}', a={"day": days}
    )
    expected = pd.Series(1, days).rolling("30D").count() - 1
    assert found["n"].to_list() == expected.tolist()
    assert found["last"].to_list() == [None, *days[:-1].tolist()]


def test_any_formula_works_in_a_window():
    found = table(
        SALES + 'window t { data = s, by = "shop", compute { d = distinct(before.day) } }'
    )
    assert found["d"].to_list() == [0, 0, 1, 2]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ('pivot t { data = s, rows = "shop", columns = "shop", values = "day" }', "both rows"),
        (
            "dataset d { from = s, derive { c = 1 } }\n"
            'pivot t { data = d, rows = "shop", columns = "c", values = "day" }',
            'two values for the cell "a", 1 (make one row for each cell first, with `group`)',
        ),
        (
            "dataset d { columns { k = range(100000), j = range(100000) } }\n"
            'pivot t { data = d, rows = "k", columns = "j", values = "j" }',
            '"j" has 100,000 values, and a pivot at most 16,384 columns',
        ),
        (
            "dataset d { columns { k = range(200000) * 0 } }\n"
            'join t { left = d, right = d, on = "k", many = true }',
            "its 40,000,000,000 rows would need",
        ),
        (
            "dataset d { columns { k = range(200000) } }\n"
            "window t { data = d, compute { n = distinct(before.k) } }",
            "would look at 19,999,900,000 rows",
        ),
        ("window t { data = s, compute { n = sort(rows.day) } }", "`[len(before)]`"),
        ("window t { data = s, compute { n = sum(before.amuont) } }", 'did you mean "amount"'),
        ("unpivot t { data = s }", 'is text in column "shop", but number in column "day"'),
        ('join t { left = s, right = s, on = "shop" }', "many = true"),
        ('dataset t { from = s, rename { shop = "day" } }', 'two columns "day"'),
        (
            'dataset d { from = s, drop = ["day"] }\ndataset t { from = [s, d] }',
            'dataset `d` has no column "day", which dataset `s` has',
        ),
        (
            'dataset d { from = s, types { day = "text" } }\ndataset t { from = [s, d] }',
            '"day" is number in dataset `s`, but text in dataset `d`',
        ),
    ],
)
def test_refusals(source, words):
    assert words in error_of(SALES + source)


@pytest.mark.parametrize(
    "source",
    [
        'window t { data = s, by = "shop", compute { x = sum(before.amount) } }',
        "window t { data = s, compute { x = sum(r.amount for r in before) } }",
        "window t { data = s, compute { y = row.amount, x = before.y[-1] } }",
        'dataset t { from = s, derive { y = row.amount * 2 }, rename { y = "x" } }',
        "dataset a { from = s, derive { x = 0 } }\n"
        "dataset b { columns { shop = ['c'], day = [1], amount = [5] }, derive { x = row.amount } }"
        "\ndataset t { from = [a, b] }".replace("'", '"'),
        'pivot w { data = s, rows = "shop", columns = "day", values = "amount" }\n'
        'unpivot u { data = w, keep = "shop", value = "x" }\n'
        'join t { left = s, right = u, on = "shop", many = true }',
    ],
)
def test_a_column_made_from_the_target_is_known_to_leak(source):
    assert leaks(recipe_of(SALES + source), ["amount"], ["x", "day"], []) == ["x"]


@pytest.mark.parametrize("names", ['size = "big", name = "Kind"', 'size = "day", day = "size"'])
def test_a_saved_model_repeats_what_made_its_stacked_rows(folder, names):
    days = [date(2024, 1, 1) + timedelta(20 * n) for n in range(18)]
    raw = pl.DataFrame({"size": range(100, 118), "day": days, "name": [" A", "b "] * 9})
    raw = raw.with_columns(y=pl.Series(["lo"] * 6 + ["mid"] * 6 + ["hi"] * 6))
    steps = "derive { month = month(row.day), short = lower(trim(row.name)) }"
    mlw.run_source(
        f"""dataset a {{ {steps} }}
        dataset b {{ {steps} }}
        dataset both {{ from = [a, b], rename {{ {names} }} }}
        tree m {{ data = both, target = "y", features = ["month", "short", "{names[8:11]}"] }}""",
        data={"a": raw[:9], "b": raw[9:]},
        out="out",
    )
    assert list(mlw.load("out/m.mlwm").predict(raw.drop("y"))) == raw["y"].to_list()


def test_a_long_table_gives_the_same_figures():
    rng, size = np.random.default_rng(0), 120_000
    a = pd.DataFrame({"k": rng.integers(9_000, size=size), "n": rng.integers(-9, 9, size)})
    a["x"] = np.where(rng.random(size) < 0.01, np.nan, rng.normal(size=size))
    names = [(name, column) for name in ("sum", "mean", "min", "max") for column in "nx"]
    formulas = ", ".join(f"{name}_{column} = {name}(rows.{column})" for name, column in names)
    found = table(f'group t {{ data = a, by = "k", compute {{ c = len(rows), {formulas} }} }}', a=a)
    groups = a.groupby("k")
    figures = [getattr(groups[column], name)(skipna=False) for name, column in names]
    assert_same(found, pd.concat([groups.size(), *figures], axis=1, keys=range(9)).reset_index())
    assert found["sum_n"].dtype == found["max_n"].dtype == pl.Int64


def test_joins_of_no_rows_and_of_a_column_that_looks_like_a_pattern():
    source = """dataset a { columns { k = [1, 2], "^x$" = [5, 6] } }
    dataset empty { from = a, where = false }
    join t { left = empty, right = a, on = "k", keep = "all" }"""
    assert table(source).rows() == [(1, None, 5), (2, None, 6)]
