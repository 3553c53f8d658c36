"""Datasets, the readers behind them, and splits."""

import mlflowlang as mlw
from mlw_data.csv_reader import read_csv
from mlw_data.dataset import Dataset
from mlw_data.split import Split


@mlw.hookimpl
def mlw_register(registry: mlw.Registry) -> None:
    registry.block("dataset", Dataset)
    registry.block("split", Split)
    registry.reader("csv", read_csv)
