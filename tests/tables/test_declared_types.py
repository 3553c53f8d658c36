"""What a source says about its own columns holds."""

import io
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import mlflowlang as mlw

KEY = uuid.UUID(int=2**127 + 5)
FAR = [datetime(9999, 12, 31, 1), datetime(1500, 1, 1)]


def parquet(table, **options):
    pq.write_table(pa.table(table), file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("column", "values"),
    [
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["true", "20-11-45"], ["true", "20-11-45"]),
        (pa.array([0.3, -999.9], pa.float32()), [0.3, None]),
        (pa.array([Decimal(10**17 + 1), Decimal(10**17 + 2)]), [10**17 + 1, 10**17 + 2]),
        (pa.array([Decimal(10**20 + 1)], pa.decimal128(38, 0)), [str(10**20 + 1)]),
        (pa.array([Decimal("0.10"), Decimal("2")]), [0.1, 2]),
        (
            [Decimal("1234567890123456.01"), Decimal("1234567890123456.02")],
            ["1234567890123456.01", "1234567890123456.02"],
        ),
        (
            pa.array([datetime(2024, 1, 1, 3, tzinfo=UTC)], pa.timestamp("us", "+05:30")),
            [datetime(2024, 1, 1, 3)],
        ),
        (pa.array([KEY.bytes], pa.uuid()), [KEY.hex]),
    ],
)
@pytest.mark.parametrize("name", ["a", "^a$"])
def test_parquet(name, column, values, read):
    assert read(parquet({name: column}), 'missing = ["-999.9"]', "t.parquet") == {name: values}


def test_int96_dates(read):
    content = parquet({"a": FAR}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(content, name="t.parquet") == {"a": FAR}


@pytest.mark.parametrize(
    ("index", "columns"),
    [
        (pd.RangeIndex(11, 13, name="id"), {"id": [11, 12]}),
        (pd.Index([7, 3], name="id"), {"id": [7, 3]}),
        (pd.Index(["x", "y"]), {"index": ["x", "y"]}),
        (pd.Index([7, 3]), {}),
    ],
)
def test_a_pandas_frame_in_parquet(index, columns, read):
    quarters = pd.PeriodIndex(["2024Q2", None], freq="Q")
    frame = pd.DataFrame({"q": quarters.array, "c": pd.Categorical([1, 2])}, index)
    found = read(frame.to_parquet(), name="t.parquet")
    assert found == {"q": [date(2024, 4, 1), None], "c": ["1", "2"], **columns}


def test_json_text_is_text_but_for_dates(read):
    text = '{"v": "1.10", "d": "2024-01-31T10:00:00Z", "e": "31/01/2024", "^a$": 1.0}'
    found = {"v": ["1.10"], "d": [datetime(2024, 1, 31, 10)], "e": [date(2024, 1, 31)], "^a$": [1]}
    assert read(text, name="t.jsonl") == found
    assert read(text, 'types { v = "number" }', "t.jsonl") == found | {"v": [1.1]}


def test_the_summary_says_that_quoted_numbers_are_text(cli, saved):
    Path("f.mlw").write_text(saved('{"v": "1.10"}', name="t.jsonl"))
    assert '"v" is text, as in the file' in cli("run", "f.mlw").output


def test_a_model_keeps_declared_text_apart(cli, saved):
    source = saved(parquet({"v": ["1.1", "1.10"] * 4, "y": ["a", "b"] * 4}), name="t.parquet")
    Path("f.mlw").write_text(source + 'tree t { data = d, target = "y" }')
    assert cli("run", "f.mlw", "--out", "out").exit_code == 0
    Path("new.csv").write_text("v\n1.10\n1.1\n")
    lines = cli("predict", "out/t.mlwm", "new.csv").stdout.splitlines()
    assert [line.split(",")[:2] for line in lines[1:]] == [["1.10", "b"], ["1.1", "a"]]


@pytest.mark.parametrize(
    ("column", "values"),
    [
        (pd.array(["x", None], dtype="string"), ["x", None]),
        (pd.Categorical(["1", None, "2"]), ["1", None, "2"]),
        (pd.Categorical([1, 2]), ["1", "2"]),
        (pd.Categorical([True, False]), [True, False]),
        (pd.cut([1, 9], [0, 5, 10]), ["(0, 5]", "(5, 10]"]),
        (pd.period_range("2024-01", periods=2, freq="M"), [date(2024, 1, 1), date(2024, 2, 1)]),
        (np.array([0.3], np.float32), [0.3]),
        (pd.array([0.3, None], "Float32"), [0.3, None]),
        ([Decimal(10**17 + 1), Decimal(10**17 + 2)], [10**17 + 1, 10**17 + 2]),
        (
            [datetime(2024, 1, 1, 12, tzinfo=ZoneInfo(z)) for z in ("Europe/Athens", "Asia/Tokyo")],
            [datetime(2024, 1, 1, 10), datetime(2024, 1, 1, 3)],
        ),
    ],
)
def test_pandas_columns(column, values):
    run = mlw.run_source("dataset d {}", data={"d": pd.DataFrame({"a": column})})
    assert run["d"]["a"].to_list() == values


def test_polars_categories():
    frame = pl.DataFrame({"a": ["1", "2"]}, {"a": pl.Enum(["1", "2"])})
    assert mlw.run_source("dataset d {}", data={"d": frame})["d"]["a"].to_list() == ["1", "2"]


def test_arff_as_weka_reads_it(read, refusal):
    text = """@relation r
@attribute day date "M.d.yyyy 'at' h a"
@attribute mark {'?',b, 'it\\'s, 5%'} % three values
@attribute n numeric% a note
@data
'3.4.2001 at 1 PM','?',1
"""
    rows = "? b 2 % a note\n?\t'it\\'s, 5%',?,\n"
    assert read(text + rows, name="t.arff") == {
        "day": [datetime(2001, 3, 4, 13), None, None],
        "mark": ["?", "b", "it's, 5%"],
        "n": [1, 2, None],
    }
    assert 'line 7: "2001-03-04" is no date' in refusal(text + "2001-03-04,b,1", name="t.arff")


def workbook(**sheets):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                for at, cell in enumerate(row):
                    if isinstance(cell, tuple):
                        sheet.write_formula(number, at, cell[0], value=cell[1])
                    else:
                        sheet.write(number, at, cell)
    return file.getvalue()


def test_formulas_count_only_on_the_sheet_that_is_read(read, refusal):
    book = workbook(
        bare=[["a", "b"], [3, "=A2*2"]],
        computed=[["a", "b"], [3, ("=A2*2", 6)], [0, ("=A3*2", 0)]],
    )
    message = refusal(book, name="t.xlsx")
    assert "cell B2 has a formula that was never computed" in message
    assert '`sheet` names another: "computed"' in message
    assert read(book, 'sheet = "computed"', "t.xlsx") == {"a": [3, 0], "b": [6, 0]}


def test_a_question_mentions_the_other_sheets(refusal):
    book = workbook(
        first=[["a", "b"], ["x", 1], ["y", 2], ["z", "lost"]], second=[["c", "d"], [1, 2]]
    )
    assert '`sheet` names another: "second"' in refusal(book, name="t.xlsx")
