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


def test_a_table_made_from_a_blocks_answer_is_written_and_shown(cli, folder):
    (folder / "f.mlw").write_text(
        'dataset items { columns { name = ["axe", "bow"], worth = [3, -1] } }\n'
        "ga g { genes { b = bits(2) }, maximize = sum(b * items.worth) }\n"
        "let take = g.best.b\n"
        "dataset answer { columns { item = items.name, take = take } }\n"
        "dataset taken { from = answer, where = row.take }\n"
        "dataset doubled { columns { twice = 2 * items.worth } }\n"
    )
    summary = cli("run", "f.mlw", "--report").stdout
    files = contents("runs/f")
    assert files["answer.csv"].split() == [b"item,take", b"axe,true", b"bow,false"]
    assert files["doubled.csv"].split() == [b"twice", b"6", b"-2"]
    assert "items.csv" not in files
    assert (summary.count("axe"), summary.count("bow")) == (2, 1)
    assert b">bow<" in files["report.html"]


def test_a_block_with_the_name_of_a_windows_device(folder, monkeypatch):
    monkeypatch.setattr("mlflowlang.engine.output._HAS_DEVICE_NAMES", True)
    source = TREE.replace("tree t", "tree Aux") + "evaluate com1 { learner = Aux }\n"
    files = mlw.run_source(source + "dataset auxiliary { from = penguins }", out="out").files
    assert {"Aux-.mlwm", "com1-.folds.csv", "auxiliary.csv"} <= set(files)
    assert not {name.partition(".")[0] for name in files} & {"Aux", "com1"}


def test_a_crash_in_the_middle_of_the_swap_loses_nothing(folder):
    mlw.run_source(TABLE, out="out")
    (folder / "out" / "notes.txt").write_text("mine")
    (folder / "out").rename(".out.previous")
    mlw.run_source(TABLE, out="out")
    assert contents("out")["notes.txt"] == b"mine"
