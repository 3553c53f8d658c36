import errno
import json
import os
from pathlib import Path

import pytest
from support import PENGUINS, error_of

import mlflowlang as mlw

TREE = PENGUINS + 'tree t { data = penguins, target = "species" }\n'
TABLE = "dataset d { columns { a = [1, 2] } }\ndataset e { from = d, where = row.a > 1 }"


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_folder_holds_results_events_tables_and_models(folder):
    mlw.run_source(TREE + "evaluate cv { learner = t }", out="out")
    files = contents("out")
    assert {"results.json", "events.jsonl", "t.mlwm", "cv.folds.csv"} <= files.keys()
    events = [json.loads(line)["name"] for line in files["events.jsonl"].splitlines()]
    assert (events[0], events[-1]) == ("run.started", "run.finished")


def test_a_rerun_removes_the_last_runs_files_and_keeps_the_users(folder):
    mlw.run_source(TREE, out="out")
    (folder / "out" / "notes.txt").write_text("mine")
    mlw.run_source(TABLE, out="out")
    assert "t.mlwm" not in contents("out")
    assert contents("out")["notes.txt"] == b"mine"


def test_a_folder_of_other_files_is_refused(folder):
    (folder / "out").mkdir()
    (folder / "out" / "e.csv").write_text("mine")
    assert "not from a run" in error_of(TABLE, out="out")
    assert contents("out") == {"e.csv": b"mine"}


def test_an_input_is_never_replaced(folder):
    mlw.run_source(TABLE, out="out")
    before = contents("out")
    assert "would replace it" in error_of('dataset e { path = "out/e.csv" }', out="out")
    assert contents("out") == before


def test_a_second_run_aimed_at_the_same_folder_is_refused(folder):
    def second_run():
        return error_of(TABLE, out="out")

    run = mlw.run_source("let a = second_run()", functions={"second_run": second_run}, out="out")
    assert "another run is writing" in run["a"]
    assert "a" in json.loads(contents("out")["results.json"])["values"]


@pytest.mark.parametrize(
    ("method", "code"),
    [("write_text", errno.ENOSPC), ("mkdir", errno.EROFS), ("touch", errno.EACCES)],
)
def test_a_full_or_read_only_disk_leaves_the_last_results(method, code, folder, monkeypatch):
    def fail(*arguments, **keywords):
        raise OSError(code, os.strerror(code))

    mlw.run_source(TABLE, out="out")
    before = contents("out")
    monkeypatch.setattr(Path, method, fail)
    assert os.strerror(code) in error_of(TREE, out="out")
    assert contents("out") == before
    assert sorted(os.listdir()) == [".out.lock", "out"]


def test_a_crash_in_the_middle_of_the_swap_loses_nothing(folder):
    mlw.run_source(TABLE, out="out")
    (folder / "out" / "notes.txt").write_text("mine")
    (folder / "out").rename(".out.previous")
    mlw.run_source(TABLE, out="out")
    assert contents("out")["notes.txt"] == b"mine"
