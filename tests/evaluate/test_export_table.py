"""`export { data, format }`."""

import json
from datetime import date

import pandas as pd
from support import error_of

ROWS = 'dataset d { columns { name = ["=A1", none], day = ["2024-01-31", none], x = [1.5, 2] } }\n'


def test_each_format_holds_the_rows_also_from_the_cache(cli, folder):
    (folder / "flow.mlw").write_text(
        ROWS
        + """export book { data = d }
        export columns { data = d, format = "parquet" }
        export results { data = d, format = "json" }"""
    )
    for is_cached in (False, True):
        assert ("from the cache" in cli("run", "flow.mlw").output) == is_cached
        book = pd.read_excel("runs/flow/book.xlsx")
        assert book.iloc[0].tolist() == ["=A1", pd.Timestamp("2024-01-31"), 1.5]
        assert pd.read_parquet("runs/flow/columns.parquet")["day"][0] == date(2024, 1, 31)
        records = json.loads((folder / "runs/flow/results.table.json").read_text())
        assert records[1] == {"name": None, "day": None, "x": 2}


def test_refusals():
    assert "either `learner` or `data`" in error_of("export e {}")
    assert 'cannot be exported as "sql"' in error_of(ROWS + 'export e { data = d, format = "sql" }')
