"""Many files, compressed files, other workbooks and SQLite."""

import gzip
import sqlite3
import zipfile
from contextlib import closing
from datetime import date, datetime

import pandas as pd
import polars as pl
import pytest
import xlwt
from support import error_of

import mlflowlang as mlw
from mlflowlang.tables.files import _zstd
from mlw_data import csv_columns, sqlite_reader


def read(options, **keywords):
    return mlw.run_source(f"dataset d {{ {options} }}", **keywords)["d"].rows()


def refusal(options, **keywords):
    return error_of(f"dataset d {{ {options} }}", **keywords)


@pytest.fixture
def files(folder):
    def write(**contents):
        for name, content in contents.items():
            (folder / f"{name}.csv").write_text(content)

    return write


def test_files_are_matched_by_name_and_typed_together(files):
    files(b="N;day;code\n2,5;13/02/2024;007\n", a="code,day,n\n12,01/02/2024,1\n", c="code,day,n\n")
    assert read('path = "*.csv", file_column = "file"') == [
        ("12", date(2024, 2, 1), 1.0, "a.csv"),
        ("007", date(2024, 2, 13), 2.5, "b.csv"),
    ]
    assert read('path = ["b.csv", "a.csv", "./a.csv"]') == read('path = "[ab].csv"')


def test_a_large_file_keeps_its_spelling_beside_text(files, monkeypatch):
    monkeypatch.setattr(csv_columns, "_LARGE_FILE", 0)
    files(a="k,x\n1,1.50\n2,2.25\n", b="k,x\n3,007\n4,1.10\n")
    assert [x for _, x in read('path = "*.csv"')] == ["1.50", "2.25", "007", "1.10"]


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ("k,y\n3,4\n", '"b.csv" has no column "x", which "a.csv" has'),
        ("k,x,y\n3,4,5\n", '"a.csv" has no column "y", which "b.csv" has'),
        ("k,x\n3,4\n4,lost\n", 'b.csv: row 3, column "x": "lost" is not a number'),
        ("k,x\n3,4\n5\n6,7\n", "b.csv: row 3 has 1 cell"),
    ],
)
def test_a_fault_names_its_file(files, second, words):
    files(a="k,x\n1,2\n2,3\n", b=second)
    assert words in refusal('path = "*.csv"')


def test_a_pattern_must_match(folder):
    assert 'no file matches "sales/*.csv"' in refusal('path = "sales/*.csv"')


def test_partitioned_parquet(folder):
    rows = pd.DataFrame(
        {"x": ["1", "2", "3"], "year": [2023, 2024, 2024], "town": ["a/b", None, "c"]}
    )
    rows.to_parquet("sales", partition_cols=["year", "town"])
    assert sorted(read('path = "sales"')) == [
        ("1", 2023, "a/b"),
        ("2", 2024, None),
        ("3", 2024, "c"),
    ]


def zipped(content):
    with zipfile.ZipFile("inner.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/t.csv", content)
        archive.writestr("__MACOSX/._t.csv", "?")
        archive.writestr("README.txt", "About")
    with open("inner.zip", "rb") as file:
        return file.read()


@pytest.mark.parametrize(
    ("name", "pack"),
    [("t.csv.gz", gzip.compress), ("t.csv.zst", _zstd().compress), ("t.zip", zipped)],
)
def test_compressed_files(folder, name, pack):
    path = f'path = "{name}"'
    (folder / name).write_bytes(pack(b"a;b\n1,5;x\n"))
    assert read(path) == [(1.5, "x")]
    (folder / name).write_bytes(pack(b"a,b\n" + b"1,2\n" * 5_000_000))
    assert "the limit is 10 MB" in refusal(path, max_memory="10MB")
    (folder / name).write_bytes(pack(b"a,b\n" + b"1,2\n" * 1000)[:-6])
    assert "damaged" in refusal(path)


def test_other_workbooks(folder):
    rows = [("a", 1.5, date(2024, 1, 31)), ("007", None, date(2024, 2, 1))]
    pd.DataFrame(rows, columns=["name", "x", "day"]).to_excel("t.ods", index=False)
    book = xlwt.Workbook()
    sheet, days = book.add_sheet("first"), xlwt.easyxf(num_format_str="yyyy-mm-dd")
    for r, row in enumerate([("name", "x", "day"), *rows]):
        for c, cell in enumerate(row):
            sheet.write(r, c, cell, *[days] * isinstance(cell, date))
    book.save("t.xls")
    assert read('path = "t.ods"') == read('path = "t.xls"') == rows
    merged = pd.DataFrame({"shop": ["a", "a", "b"], "day": [1, 2, 1], "x": [5, 6, 7]})
    merged.set_index(["shop", "day"]).to_excel("merged.ods")
    assert read('path = "merged.ods"') == [("a", 1, 5), ("a", 2, 6), ("b", 1, 7)]


def test_an_ods_formula_that_was_never_computed(folder):
    from odf import opendocument, table

    pd.DataFrame({"a": [1, 2], "b": [3, 4]}).to_excel("t.ods", index=False)
    book = opendocument.load("t.ods")
    book.getElementsByType(table.TableRow)[2].addElement(table.TableCell(formula="of:=1+1"))
    book.save("t.ods")
    assert "row 3 has a formula that was never computed" in refusal('path = "t.ods"')


@pytest.fixture
def shop(folder):
    def change(script):
        with closing(sqlite3.connect("shop#.db")) as database:
            database.executescript(script)

    change("""create table orders (code text, day text, amount real, photo blob);
        insert into orders values ('12', '2024-01-31', 1.5, x'ff'), ('it''s', '2024-03-01', 2, '');
        create table other (x)""")
    return change


def query(text, bind=""):
    return f'path = "shop#.db", query = "{text}"' + f", bind {{ {bind} }}" * bool(bind)


def test_sqlite(shop):
    assert read('path = "shop#.db", table = "Orders"')[0] == ("12", date(2024, 1, 31), 1.5, "ff")
    early = query("select code from orders where day < :d", 'd = date("2024-02-01")')
    assert read(early) == [("12",)]
    assert read(query("select amount from orders where code = :c", 'c = "it\'s"')) == [(2,)]
    assert read(query("select value from json_each('[1, 2]')")) == [(1,), (2,)]
    assert '"orders", "other"' in refusal('path = "shop#.db"')
    assert "no such column: cost" in refusal(query("select cost from orders"))


@pytest.mark.parametrize(
    "text",
    [
        "delete from orders",
        "select 1; delete from orders",
        "attach 'new.db' as new",
        "vacuum into 'new.db'",
        "create temp table t as select 1",
        "pragma user_version = 3",
        "update sqlite_master set name = 'x'",
        "select load_extension('none')",
    ],
)
def test_a_query_only_reads(shop, folder, text):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    message = refusal(query(text))
    assert any(words in message for words in ("only read", "one statement", "not be modified"))
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_query_without_end(shop, monkeypatch):
    endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select {} from n"
    assert "the limit is 5 MB" in refusal(query(endless.format("i")), max_memory="5MB")
    monkeypatch.setattr(sqlite_reader, "_MOST_STEPS", 2_000_000)
    assert "over 2,000,000 steps" in refusal(query(endless.format("count(*)")))


def test_the_cache_notices_changed_rows_and_the_model_reads_other_files(shop, cli, folder):
    (folder / "flow.mlw").write_text(
        'dataset d { path = "shop#.db", table = "orders", select = ["day", "amount"] }\n'
        'tree m { data = d, target = "amount" }'
    )
    assert "from the cache" not in cli("run", "flow.mlw").output
    assert "from the cache" in cli("run", "flow.mlw").output
    shop("update orders set amount = 7")
    assert "from the cache" not in cli("run", "flow.mlw").output
    (folder / "new.csv").write_text("day\n2024-05-01\n")
    assert "2024-05-01,7" in cli("predict", "runs/flow/m.mlwm", "new.csv").stdout


def test_a_workbook_keeps_text_as_text(folder):
    import openpyxl

    texts = ["=1+1", "{=A1}", "http://example.org", "<r>&</r>", "007"]
    rows = pl.DataFrame({"=t": texts, "n": [1, None, 10**17, 4, 5], "at": datetime(2024, 1, 2, 3)})
    (folder / "t.xlsx").write_bytes(mlw.data.table_file(rows, "xlsx"))
    first, second, third = openpyxl.load_workbook("t.xlsx").active.columns
    assert [(cell.value, cell.data_type) for cell in first] == [(t, "s") for t in ["=t", *texts]]
    assert [cell.value for cell in second] == ["n", 1, None, str(10**17), 4, 5]
    assert third[1].value == datetime(2024, 1, 2, 3)
