import signal
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from mlflowlang.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
# A shell ignores Ctrl-C in its background jobs, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def folder(tmp_path, monkeypatch) -> Path:
    """An empty current folder, with a cache of its own."""
    work = tmp_path / "work"
    work.mkdir()
    monkeypatch.chdir(work)
    monkeypatch.setenv("MLW_CACHE", str(tmp_path / "cache"))
    return work


@pytest.fixture
def cli(folder):
    """Runs `mlw` in this process, in `folder`."""

    def invoke(*arguments, input=None):
        return CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)

    return invoke
