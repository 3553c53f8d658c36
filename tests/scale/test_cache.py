import json
import os
import re
import shutil
import sys

import pytest
from support import ROOT

import mlflowlang as mlw
from mlflowlang.engine import cache, sources

ROWS = "x,y\n" + "".join(f"{n % 7},{'ab'[n % 7 > 2]}\n" for n in range(30))
FLOW = """
param leaf = 2
dataset d { path = "d.csv" }
tree t { data = d, target = "y", min_leaf = leaf }
evaluate cv { learner = t, folds = 3 }
let goal = 3
ga g { genes { v = bits(6) }, minimize = abs(sum(v) - goal), generations = 2 }
"""
REUSED = "reused from the cache"


@pytest.fixture
def rerun(cli, folder):
    """Runs the workflow again, and gives what the summary says of each block's origin."""
    (folder / "d.csv").write_text(ROWS)
    (folder / "f.mlw").write_text(FLOW)

    def run(*options):
        done = cli("run", "f.mlw", *options)
        assert done.exit_code == 0, done.output
        return dict(re.findall(r"^\w+ (\w+)  [\d.]+ m?s, (.*)$", done.stdout, re.MULTILINE))

    assert run() == {}
    return run


def edit(path, old, new):
    times = os.stat(path)
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))


def test_an_unchanged_workflow_is_reused_whatever_its_layout(rerun, folder):
    before = json.loads((folder / "runs/f/results.json").read_text())
    edit(folder / "f.mlw", "tree t {", "# A remark.\ntree t {\n")
    assert rerun() == dict.fromkeys(["t", "cv", "g"], REUSED)
    assert json.loads((folder / "runs/f/results.json").read_text()) == before
    assert rerun("--no-cache") == {}


def test_only_what_an_edit_reaches_runs_again(rerun, folder):
    assert rerun("--set", "leaf=3") == {
        "t": "ran again: `min_leaf` changed",
        "cv": "ran again: `learner` changed",
        "g": REUSED,
    }
    edit(folder / "f.mlw", "goal = 3", "goal = 4")
    assert rerun() == {"t": REUSED, "cv": REUSED, "g": "ran again: `minimize` changed"}
    assert rerun("--seed", "1")["g"] == "ran again: the seed changed"


def test_a_changed_file_of_the_same_size_and_time_is_noticed(rerun, folder):
    edit(folder / "d.csv", "6,b", "6,a")
    assert rerun()["t"] == "ran again: `data` changed"


def test_a_changed_plugin_is_noticed(rerun, folder):
    shutil.copy(ROOT / "tests/scale/walks.py", folder)
    (folder / "f.mlw").write_text("walk w {}")
    rerun("--plugin", "walks.py")
    assert rerun("--plugin", "walks.py") == {"w": REUSED}
    edit(folder / "walks.py", "rng.normal()", "rng.random()")
    assert rerun("--plugin", "walks.py") == {"w": "ran again: the software changed"}


CONSTANT = """
import importlib, sys
import mlflowlang as mlw
{top}
class Constant(mlw.Block):
    outputs = {{"value": "It."}}
    def run(self, context):
        {inside}
        return mlw.Result({{"value": V}})
@mlw.hookimpl
def mlw_register(registry):
    registry.block("constant", Constant)
"""


@pytest.fixture
def constant(folder, monkeypatch):
    """Runs a plugin that gets its value from lib/kit/deep/numbers.py, through other modules."""
    (folder / "lib/kit/deep").mkdir(parents=True)
    (folder / "lib/helper.py").write_text("from kit import V")
    (folder / "lib/kit/__init__.py").write_text("from .deep.numbers import V")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def restart():
        sources._first_seen.clear()
        for name in ("helper", "kit", "kit.deep", "kit.deep.numbers"):
            sys.modules.pop(name, None)
        for name in [name for name in sys.modules if name.startswith("mlw_plugin_plug_")]:
            del sys.modules[name]

    def run(value, top="", inside="", new_process=True):
        if new_process:
            restart()
        (folder / "lib/kit/deep/numbers.py").write_text(f"V = {value}")
        code = CONSTANT.format(top=top, inside=inside).replace("LIB", repr(str(folder / "lib")))
        (folder / "plug.py").write_text(code)
        run = mlw.run_source("constant c {}", plugins=["plug.py"], cache=True)
        return run["c"].value, run.sections[0].outcome.cached

    yield run
    restart()


@pytest.mark.parametrize(
    ("top", "inside", "is_cached"),
    [
        ("sys.path.append(LIB); from helper import V", "", True),
        ("sys.path.append(LIB)", "from helper import V", True),
        ("sys.path.append(LIB)", "V = importlib.import_module('helper').V", True),
        ("sys.path.append(LIB)", "V = importlib.import_module('HELPER'.lower()).V", False),
        ("", "sys.path.append(LIB); from helper import V; sys.path.pop()", False),
    ],
)
def test_an_edit_to_what_a_plugin_imports_is_noticed(top, inside, is_cached, constant):
    answers = [constant(value, top, inside) for value in (1, 1, 2)]
    assert answers == [(1, False), (1, is_cached), (2, False)]


def test_a_program_that_still_runs_the_old_module_does_not_cache_it_as_the_new(constant):
    top = "sys.path.append(LIB); from helper import V"
    constant(1, top)
    assert constant(2, top, new_process=False) == (1, False)
    assert constant(2, top) == (2, False)


@pytest.mark.parametrize(("bound", "most"), [("1GB", 1), ("100KB", 40)])
def test_the_folder_is_not_searched_on_every_save(bound, most, folder, monkeypatch):
    searches, entries = [], cache.entries
    monkeypatch.setattr(cache, "entries", lambda path: searches.append(path) or entries(path))
    monkeypatch.setenv("MLW_CACHE_SIZE", bound)
    source = "\n".join(f"walk w{n} {{ steps = 1 }}" for n in range(200))
    mlw.run_source(source, plugins=[ROOT / "tests/scale/walks.py"], cache=True)
    assert 1 <= len(searches) <= most
    assert sum(entries(folder.parent / "cache").values()) <= cache.size_bound()


def test_the_clock_is_never_cached(rerun, folder):
    edit(folder / "f.mlw", "generations = 2", "generations = 2, until = seconds > 50")
    rerun()
    assert rerun()["g"].startswith("not cached")


def test_a_python_function_is_never_cached(folder):
    source = "ga g { genes { v = bits(2) }, maximize = f(v), generations = 1 }"
    for n in (1, 2):
        run = mlw.run_source(source, functions={"f": lambda v, n=n: n}, cache=True)
        assert run["g"].fitness == n


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b"", bytes.swapcase])
def test_a_damaged_entry_is_computed_again(damage, rerun, folder):
    before = (folder / "runs/f/results.json").read_text()
    for entry in (folder.parent / "cache").iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert REUSED not in rerun().values()
    assert (folder / "runs/f/results.json").read_text() == before
    assert set(rerun().values()) == {REUSED}


def test_the_cache_keeps_to_its_bound_and_clears_only_its_own_files(
    rerun, cli, folder, monkeypatch
):
    cache = folder.parent / "cache"
    (cache / "mine.txt").write_text("mine")
    monkeypatch.setenv("MLW_CACHE_SIZE", "4KB")
    rerun("--seed", "1")
    assert 0 < sum(entry.stat().st_size for entry in cache.glob("*.mlwc")) <= 4000
    assert cli("cache", "clear").exit_code == 0
    assert os.listdir(cache) == ["mine.txt"]


def test_a_cache_that_cannot_be_written_costs_only_a_warning(rerun, cli, monkeypatch):
    monkeypatch.setenv("MLW_CACHE", "d.csv/cache")
    done = cli("run", "f.mlw")
    assert done.exit_code == 0
    assert done.stderr.count("cannot write the cache") == 1
