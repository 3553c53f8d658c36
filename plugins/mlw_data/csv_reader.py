"""Delimited text."""

import polars as pl

import mlflowlang as mlw


def read_csv(content: bytes, reading: mlw.Reading) -> mlw.RawTable:
    text = mlw.decode_text(content, reading)
    try:
        frame = pl.read_csv(text.encode(), separator=reading.separator or ",", infer_schema=False)
    except pl.exceptions.PolarsError as error:
        message = "this is not a table with a header and the same number of cells in every row"
        raise mlw.Problem(message) from error
    return mlw.RawTable(frame)
