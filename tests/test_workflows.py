"""Every example runs through the command line, and its expectations hold."""

import json
import shutil

import pytest
from support import ROOT

EXAMPLES = sorted(p.relative_to(ROOT).as_posix() for p in (ROOT / "workflows").rglob("*.mlw"))


@pytest.mark.parametrize("example", EXAMPLES)
def test_example(example, cli, folder):
    shutil.copytree(ROOT / "workflows", "workflows", ignore=shutil.ignore_patterns("*.db*"))
    done = cli("run", example, "--out", "out", "--explain", "--report")
    assert done.exit_code == 0, done.output
    assert "cannot be shown" not in done.output + (folder / "out/report.html").read_text("utf-8")
    assert json.loads((folder / "out" / "results.json").read_text("utf-8"))["expectations"]
