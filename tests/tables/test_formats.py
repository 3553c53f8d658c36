"""Workbooks, Parquet, JSON Lines, ARFF and Python data."""

import io
import json
import zipfile
from datetime import date, datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from support import error_of

import mlflowlang as mlw

VALUES = {
    "code": ["007", "012", "100"],
    "count": [1, 20, 3],
    "amount": [1.234, None, 2.5],
    "day": [date(2024, 1, 31), None, date(2023, 12, 25)],
    "paid": [True, False, None],
}
FRAME = pl.DataFrame(VALUES)
ROWS = [FRAME.columns, *FRAME.rows()]
ARFF = """% A comment
@RELATION sales
@attribute code {007, 012, 100} % nominal
@attribute 'count'\tINTEGER [0, 99]
@attribute amount integer
@attribute day date "dd/MM/yyyy"
@attribute paid {TRUE, FALSE}
@data
007,1,1.234,31/01/2024,TRUE
% Another
'012',20,?,?,FALSE
{0 100, 1 3, 2 2.5, 3 25/12/2023, 4 ?}
"""


def workbook(merged=(), **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(file)
    return file.getvalue()


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


FILES = {
    "plain.xlsx": workbook(sales=ROWS),
    "titled.xlsx": workbook(sales=[["Sales"], [], *[[None, *row] for row in ROWS]]),
    "plain.parquet": parquet(FRAME),
    "narrow.parquet": parquet(FRAME.cast({"code": pl.Categorical, "count": pl.UInt8})),
    "plain.jsonl": FRAME.write_ndjson(),
    "windows.jsonl": FRAME.write_ndjson().replace("\n", "\r\n\r\n").encode("utf-16"),
    "list.json": json.dumps(FRAME.to_dicts(), default=str, indent=2),
    "plain.arff": ARFF,
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_table(name, saved):
    frame = mlw.run_source(saved(FILES[name], name=name))["d"]
    assert frame.to_dict(as_series=False) == VALUES
    assert frame.schema == FRAME.schema


@pytest.mark.parametrize(
    "rows",
    [
        VALUES,
        FRAME,
        FRAME.to_dicts(),
        pd.DataFrame(VALUES),
        pd.DataFrame(VALUES).convert_dtypes(),
        pd.DataFrame(VALUES).astype({"code": "category", "day": "datetime64[ns]"}),
        pd.DataFrame(VALUES).set_index("code"),
        FRAME.cast(pl.String),
    ],
)
def test_python_data_gets_the_same_types(rows):
    assert mlw.run_source("dataset d {}", data={"d": rows})["d"].to_dict(as_series=False) == VALUES


@pytest.mark.parametrize("dtype", [str, object, int])
def test_long_numpy_columns_keep_their_values_and_codes(dtype):
    numbers = np.random.default_rng(0).integers(-20, 20, 30_000) * 3
    numbers[-1] = 1_000
    column = numbers if dtype is int else np.char.add("w", numbers.astype(str)).astype(dtype)
    table = mlw.data.read_rows({"a": column}, mlw.Reading())
    distinct, codes = np.unique(column, return_inverse=True)
    assert table.series("a").to_list() == column.tolist()
    assert table.codes("a")[0].tolist() == codes.tolist()
    assert table.codes("a")[1].to_list() == distinct.tolist()


def test_a_stray_word_in_a_frame_is_located():
    message = error_of("dataset d {}", data={"d": {"a": [1, 2, "lost", 4]}})
    assert 'row 3, column "a": "lost" is not a number' in message


def test_sheets(read, refusal):
    book = workbook(cover=[["Read me"]], first=[["a", "b"], [1, 2]], second=[["c"], [3]])
    assert read(book, name="t.xlsx") == {"a": [1], "b": [2]}
    assert (
        read(book, 'sheet = "Second"', "t.xlsx") == read(book, "sheet = 4", "t.xlsx") == {"c": [3]}
    )
    assert '"first", "second"' in refusal(book, 'sheet = "third"', "t.xlsx")


def test_merged_cells_and_times(read):
    noon = datetime(2024, 1, 1, 12)
    book = workbook(["A2:A3"], s=[["a", "b"], ["x", noon], [None, date(2024, 1, 2)]])
    assert read(book, name="t.xlsx") == {"a": ["x", "x"], "b": [noon, datetime(2024, 1, 2)]}


def test_inner_records_become_columns(read):
    rows = [{"a": {"b": 1}, "tags": ["x", "y"]}, {"a": {"b": 2}, "tags": []}]
    flat = {"a.b": [1, 2], "tags": [["x", "y"], []]}
    assert read("\n".join(map(json.dumps, rows)), name="t.jsonl") == flat
    assert read(parquet(pl.DataFrame(rows)), name="t.parquet") == flat


BROKEN = [
    ("t.xlsx", workbook(s=[["a"], [1], [2], ["#DIV/0!"]]), 'row 4, column "a": "#DIV/0!"'),
    ("t.xlsx", workbook(s=[["a", "b"], ["x", 1], ["y", 2], ["Total", 3]]), "row 4 looks like"),
    ("t.xlsx", workbook(s=[["a"], [1], ["=A2"]]), "cell A3 has a formula"),
    ("t.xlsx", "a,b\n1,2\n", "not an Excel workbook"),
    ("t.parquet", "a,b\n1,2\n", "not a Parquet file"),
    ("t.parquet", FILES["plain.parquet"][:-30], "not a Parquet file"),
    ("t.jsonl", '{"a": 1}\n\n{"a": }\n', "line 3, character 7"),
    ("t.jsonl", '{"a": 1}\n[2]\n', "line 2 is not a record"),
    ("t.jsonl", '{"a": 1, "a": 2}', 'key "a" twice'),
    ("t.jsonl", '{"a": 1}\n{"A": 2}', 'row 2 spells the key "a" as "A"'),
    ("t.jsonl", '{"a": [1]}\n{"a": 2}', "several shapes"),
    ("t.jsonl", '{"a":' + "[" * 50_000 + "]" * 50_000 + "}", "deep"),
    ("t.arff", ARFF.replace("'012'", "013"), "line 11 has a value that its attribute"),
    ("t.arff", ARFF.replace(",FALSE", ""), "line 11 does not have one value"),
    ("t.arff", "a,b\n1,2\n", "no @data"),
    ("t.doc", "a", "no reader knows"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BROKEN, ids=[row[2] for row in BROKEN])
def test_a_broken_file_names_the_cause(name, content, cause, refusal):
    assert cause in refusal(content, name=name)


def zipped_zeros():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(10_000_000))
    return file.getvalue()


BOMBS = {
    "zeros.xlsx": zipped_zeros,
    "corner.xlsx": lambda: workbook(s=[["a"], *[[]] * 2_000, {"XFD": 1}]),
    "rows.parquet": lambda: parquet(pl.select(a=pl.repeat(1, 2_000_000))),
    "text.parquet": lambda: parquet(pl.DataFrame({"a": ["x" * 10_000_000]})),
    "keys.jsonl": lambda: "".join(f'{{"k{n}": 1}}\n' for n in range(2_000)),
    "lines.csv": lambda: ",".join(f"c{n}" for n in range(2_000)) + "\n" * 2_000,
    "sparse.arff": lambda: (
        "@relation r\n"
        + "".join(f"@attribute a{n} real\n" for n in range(2_000))
        + "@data\n"
        + "{}\n" * 2_000
    ),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_small_file_that_unpacks_past_the_limit_is_refused(name, cli, saved):
    Path("f.mlw").write_text(saved(BOMBS[name](), name=name))
    done = cli("run", "f.mlw", "--max-memory", "5MB")
    assert Path(name).stat().st_size < 100_000
    assert done.exit_code == 2
    assert "would need" in done.output


def test_json_records_wrapped_in_a_record(read):
    text = '{"count": 2, "page": {"results": [{"a": 1}, {"a": 2, "b": {"c": "x"}}]}}'
    assert read(text, name="t.json") == {"a": [1, 2], "b.c": [None, "x"]}
