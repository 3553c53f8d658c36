import pytest
from support import error_of

import mlflowlang as mlw
from mlw_data import csv_columns, csv_reader


@pytest.fixture
def saved(folder):
    """Saves a file, and gives the source of a dataset `d` that reads it."""

    def save(content, options="", name="t.csv"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return f'dataset d {{\npath = "{name}"\n{options}\n}}\n'

    return save


@pytest.fixture
def read(saved):
    return lambda *a, **k: mlw.run_source(saved(*a, **k))["d"].to_dict(as_series=False)


@pytest.fixture
def refusal(saved):
    return lambda *a, **k: error_of(saved(*a, **k))


@pytest.fixture(params=["small", "large"])
def either_size(request, monkeypatch):
    """Large files take short cuts, which must change nothing."""
    if request.param == "large":
        monkeypatch.setattr(csv_reader, "_MAPPED_FROM", 0)
        monkeypatch.setattr(csv_columns, "_LARGE_FILE", 0)
