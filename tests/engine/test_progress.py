import os
import re
import subprocess
import sys

import pytest

from mlflowlang.cli import progress
from mlflowlang.sdk.events import Progress

PLUGIN = """
import time
import mlflowlang as mlw

class Slow(mlw.Block):
    def run(self, context):
        for step in range(10):
            context.progress(step, 10, "steps", "best [red]7")
            time.sleep(0.11)
        return mlw.Result()

@mlw.hookimpl
def mlw_register(registry):
    registry.block("slow", Slow)
"""
RUN = ["run", "f.mlw", "--plugin", "slow.py"]
STATUS = r"\d of 10 steps, best \[red\]7, [\d.]+ m?s left"


@pytest.fixture(autouse=True)
def slow_workflow(folder):
    (folder / "slow.py").write_text(PLUGIN)
    (folder / "f.mlw").write_text("slow s {}")


def test_time_left_follows_the_pace_since_the_first_report():
    work = progress._Work("ga g", started=0, next_line=0)
    work.advance(Progress(500, 1000, "generations"), now=10)
    work.advance(Progress(600, 1000, "generations", "best 3"), now=20)
    assert work.status(now=20) == "600 of 1,000 generations, best 3, 40 s left"


def test_away_from_a_terminal_it_is_plain_lines_on_standard_error(cli, monkeypatch):
    monkeypatch.setattr(progress, "FIRST_LINE_AFTER", 0.1)
    done = cli(*RUN)
    assert re.fullmatch(f"(slow s: {STATUS}\n)+", done.stderr)
    assert cli(*RUN, "--quiet", "--no-cache").output == ""


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("no_color", ["", "1"])
def test_in_a_terminal_it_is_live_and_honours_no_color(no_color):
    screen, terminal = os.openpty()
    environment = {**os.environ, "TERM": "xterm-256color", "COLUMNS": "120", "NO_COLOR": no_color}
    command = [sys.executable, "-m", "mlflowlang", *RUN]
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=environment):
        shown = b""
        while b"done after" not in shown:
            shown += os.read(screen, 4096)
    os.close(terminal)
    os.close(screen)
    assert re.search(STATUS, shown.decode(errors="replace"))
    assert b"\x1b[2K" in shown
    assert bool(re.search(rb"\x1b\[(\d;)?3\d", shown)) != bool(no_color)
