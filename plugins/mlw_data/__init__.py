"""Datasets, the readers behind them, and the blocks that reshape tables."""

import mlflowlang as mlw
from mlw_data.arff_reader import read_arff
from mlw_data.csv_reader import read_csv
from mlw_data.dataset import Dataset
from mlw_data.group import Group
from mlw_data.join import Join
from mlw_data.json_reader import read_json
from mlw_data.parquet_reader import read_parquet
from mlw_data.pivot import Pivot, Unpivot
from mlw_data.queries import Query
from mlw_data.split import Split
from mlw_data.sqlite_reader import read_sqlite
from mlw_data.window import Window
from mlw_data.xlsx_reader import read_xlsx


@mlw.hookimpl
def mlw_register(registry: mlw.Registry) -> None:
    registry.block("dataset", Dataset)
    registry.block("join", Join)
    registry.block("group", Group)
    registry.block("pivot", Pivot)
    registry.block("unpivot", Unpivot)
    registry.block("window", Window)
    registry.block("split", Split)
    registry.reader("csv", read_csv, [".csv", ".tsv", ".tab", ".txt", ".data"])
    registry.reader("xlsx", read_xlsx, [".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"])
    registry.reader("parquet", read_parquet, [".parquet", ".pq"])
    registry.reader("jsonl", read_json, [".jsonl", ".ndjson", ".json"])
    registry.reader("arff", read_arff)
    registry.reader("sqlite", read_sqlite, [".db", ".sqlite", ".sqlite3"], Query, reads_all=False)
