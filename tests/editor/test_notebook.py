"""`%%mlw` in a real IPython, in a process of its own since a shell changes its process."""

import os
import subprocess
import sys

SCRIPT = """
import polars as pl
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance()
shell.run_cell("%load_ext mlflowlang").raise_error()
shell.user_ns.update(sales=pl.DataFrame({"n": [1, 2, 3]}), own=pl.DataFrame({"n": [9]}))
cell = shell.run_cell('''%%mlw kept
dataset sales { where = row.n > 1 }
dataset own { rows = [{ n = 4 }] }
let total = sum(sales.n) + sum(own.n)
ga g { genes { x = integer(0, 9) }, maximize = x, generations = 3 }
''')
assert shell.user_ns["kept"]["total"] == 9
assert "<svg" in shell.display_formatter.format(cell.result)[0]["text/html"]
assert not shell.run_cell("%%mlw\\nlet a = nothing").success
"""


def test_a_cell_takes_frames_shows_figures_and_stops_at_an_error(folder):
    environment = os.environ | {"IPYTHONDIR": str(folder)}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "`nothing`" in done.stderr
    assert "Traceback" not in done.stdout + done.stderr
