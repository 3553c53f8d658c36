"""The text and date functions, against Python's own and pandas."""

import re
from datetime import date, datetime

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from support import error_of, value_of

import mlflowlang as mlw
from mlflowlang.expressions.functions import BUILT_IN
from mlflowlang.expressions.serialization import standalone
from mlflowlang.sdk.deriving import derived

TEXT = {
    "lower(row.x)": str.lower,
    "upper(trim(row.x))": lambda x: x.strip().upper(),
    'contains(row.x, ".")': lambda x: "." in x,
    'contains("a.b", row.x)': lambda x: x in "a.b",
    'starts_with(row.x, "a") or ends_with(row.x, "Ω")': lambda x: x[:1] == "a" or x[-1:] == "Ω",
    'replace(row.x, ".", "$0")': lambda x: x.replace(".", "$0"),
    'replace("a.b", ".", row.x)': lambda x: f"a{x}b",
    'split_text(row.x, ".")[-1]': lambda x: x.split(".")[-1],
    'join_text(split_text(row.x, "."), "--")': lambda x: x.replace(".", "--"),
    'format("<{}>{{}}", row.x)': lambda x: f"<{x}>{{}}",
    'matches(row.x, "^a+[.]")': lambda x: bool(re.search("^a+[.]", x)),
    'extract(row.x, "a(.)")': lambda x: (found := re.search("a(.)", x)) and found[1],
    **{
        f"row.x[{bounds}]": lambda x, bounds=bounds: eval(f"x[{bounds}]")
        for bounds in ("1:3", ":-1", "-2:", "2:", "-3:-1", "::-1")
    },
}
DATES = {
    **{f"{name}(row.x)": lambda x, n=name: getattr(x, n) for name in ("year", "month", "day")},
    "hour(row.x)": lambda x: x.hour,
    "weekday(row.x)": lambda x: x.isoweekday(),
    "week(row.x)": lambda x: x.week,
    **{
        f'start_of(row.x, "{name}")': lambda x, n=name: x.to_period(n[0].upper()).start_time.date()
        for name in ("week", "month", "quarter", "year")
    },
    "add_months(row.x, -13)": lambda x: x - pd.DateOffset(months=13),
    "add_months(row.x, day(row.x))": lambda x: x + pd.DateOffset(months=x.day),
}


def assert_agree(column, cells, references):
    """On whole columns, as a dataset does it, and in the evaluator, as a saved model does."""
    table = mlw.Table({"x": column})
    for text, reference in references.items():
        expected = [None if cell is None else reference(cell) for cell in cells]
        formula = standalone(text, BUILT_IN)
        assert derived(table, {"y": formula}).series("y").to_list() == expected, text
        values = formula.evaluate({"row": mlw.EachRow(table)}, len(table))
        assert mlw.values.to_python(values) == expected, text


@given(st.lists(st.none() | st.text("aB. Ωé", max_size=5), min_size=1, max_size=5))
def test_text(cells):
    assert_agree(pl.Series(cells, dtype=pl.String), cells, TEXT)


@given(st.lists(st.none() | st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)), min_size=1))
def test_dates(cells):
    stamps = [cell and pd.Timestamp(cell) for cell in cells]
    assert_agree(pl.Series(cells, dtype=pl.Datetime("us")), stamps, DATES)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ('format("{} {} {}", 0.1 + 0.2, 6 / 2, true)', "0.3 3 true"),
        ('format("{:02} {:,.2f} {:.0%}", 3, 1234.5, 0.25)', "03 1,234.50 25%"),
        ('format("m{}", [1, none])', ["m1", None]),
        ('format("on {}", date("2024-01-31"))', "on 2024-01-31"),
        ('format("plain")', "plain"),
        ('join_text([[1, 2], [3, 4]], "+")', ["1+2", "3+4"]),
        ('join_text([], "+")', ""),
        ('split_text(["a b", "c"], " ")', [["a", "b"], ["c"]]),
        ('extract(pattern = "[0-9]+", text = "a12")', "12"),
        ('add_months(date("2024-01-31"), [1, 2])', [date(2024, 2, 29), date(2024, 3, 31)]),
        ("lower(none)", None),
        ("lower([])", []),
        (f'matches("{"a" * 60}", "^(a+)+b")', False),
    ],
)
def test_values(expression, value):
    assert value_of(expression) == value


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("lower(3)", "`lower` takes text, not 3"),
        ("lower({ a = 1 })", "not a record|this is a record"),
        ('year("2024-01-01")', "`year` takes a date"),
        ('matches("a", "(")', "is not a pattern: unclosed group"),
        ('format("{} {}", 1)', "2 places for 1 value"),
        ('format("{0.real}", 1)', "is written {}"),
        ('start_of(date("2024-01-01"), "decade")', "no period"),
        ('add_months(date("2024-01-01"), 0.5)', "whole number of months"),
    ],
)
def test_mistakes(expression, words):
    assert re.search(words, error_of(f"let x = {expression}"))


def test_long_columns_give_what_short_ones_do():
    days = pl.Series([None, date(2024, 1, 31), date(2023, 12, 31)])
    for column, formulas in [(days, DATES), (pl.Series([None, "a.b", " Ω"]), TEXT)]:
        short, long = (mlw.Table({"x": pl.concat([column] * n)}) for n in (1, 35_000))
        for text in [text for text in formulas if "join_text" not in text]:
            few, many = (derived(t, {"y": standalone(text, BUILT_IN)}) for t in (short, long))
            assert many.series("y").to_list() == few.series("y").to_list() * 35_000, text
