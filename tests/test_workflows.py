"""Every example runs through the command line, and again from the cache with the same output."""

import json
import re

import pytest
from support import EXAMPLES, fresh_examples, written


def without_timings(summary):
    return re.sub(r"(  |after )[\d.]+ m?s\b.*", "", summary)


@pytest.mark.parametrize("example", EXAMPLES)
def test_example(example, cli, folder):
    fresh_examples()
    first = cli("run", example, "--out", "first", "--explain")
    assert first.exit_code == 0, first.output
    assert json.loads((folder / "first/results.json").read_text("utf-8"))["expectations"]

    fresh_examples()
    second = cli("run", example, "--out", "second", "--explain", "--report")
    assert without_timings(second.stdout) == without_timings(first.stdout)
    assert written(folder / "second") == written(folder / "first")
    report = (folder / "second/report.html").read_text("utf-8")
    assert "cannot be shown" not in first.output + report
