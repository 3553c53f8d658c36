import json
import os
import signal
import subprocess
import sys
import time

import pytest
from support import ROOT, error_of

import mlflowlang as mlw

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
WALKS = str(ROOT / "tests/scale/walks.py")


def interrupted(source, event_name, count, **keywords):
    """Presses Ctrl-C at an event, and gives what the run wrote."""
    heard = []

    def press(event):
        heard.append(event.name)
        if event.name == event_name and heard.count(event_name) == count:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        mlw.run_source(source, out="out", on_event=press, **keywords)
    with open("out/results.json") as file:
        return json.load(file)


def test_ctrl_c_reports_the_best_so_far_and_resume_gives_the_unbroken_result(folder):
    source, events = "walk w {}\nwalk later {}", []
    whole = mlw.run_source(source, plugins=[WALKS]).to_dict()
    partial = interrupted(source, "walk.stepped", 7, plugins=[WALKS])
    assert (partial["ok"], list(partial["values"])) == (False, ["w"])
    assert partial["values"]["w"]["steps"] == 7
    run = mlw.run_source(source, plugins=[WALKS], out="out", resume=True, on_event=events.append)
    assert run.to_dict() == whole
    assert next(event.step for event in events if event.name == "walk.stepped") == 8
    assert not (folder / ".out.checkpoints").exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"seed": 1}, "the seed has changed"),
        ({"params": {"n": 2}}, "a param has changed"),
        ({"data": {"d": {"x": [2]}}}, "the data of `d` has changed"),
        ({"source": "walk w {}\ndataset d {}"}, "the workflow has changed"),
    ],
)
def test_resume_refuses_a_changed_run_and_keeps_the_checkpoint(change, words, folder):
    source = "param n = 1\ndataset d {}\nwalk w {}"
    same = {"plugins": [WALKS], "data": {"d": {"x": [1]}}}
    interrupted(source, "walk.stepped", 3, **same)
    assert words in error_of(**{"source": source, **same, **change}, out="out", resume=True)
    assert mlw.run_source(source, **same, out="out", resume=True).diagnostics == []


@pytest.mark.parametrize(
    "between",
    [
        {"only": ["n"]},
        {"only": ["other"]},
        {"only": ["other"], "seed": 1},
        {"params": {"n": 2}},
        {"source": "walk w {}"},
    ],
)
def test_another_run_leaves_a_checkpoint_alone(between, folder, monkeypatch):
    source, events = "param n = 1\nwalk w {}\nwalk other {}", []
    interrupted(source, "walk.stepped", 7, plugins=[WALKS])
    monkeypatch.setattr("mlflowlang.engine.checkpoints.SECONDS_BETWEEN", 0)
    mlw.run_source(between.pop("source", source), **between, plugins=[WALKS], out="out")
    mlw.run_source(source, plugins=[WALKS], out="out", resume=True, on_event=events.append)
    assert next(event.step for event in events if event.name == "walk.stepped") == 8
    assert not (folder / ".out.checkpoints").exists()


def test_checkpoints_are_bounded_and_refuse_nothing_once_a_run_has_finished(folder):
    for seed in range(8):
        interrupted("walk w {}", "walk.stepped", 3, plugins=[WALKS], seed=seed)
    assert len(list(folder.glob(".out.checkpoints/*.run"))) == 5
    mlw.run_source("walk w {}", plugins=[WALKS], out="out", seed=9)
    assert mlw.run_source("walk w {}", plugins=[WALKS], out="out", seed=9, resume=True).ok


def test_resume_with_no_checkpoint_says_so_and_starts(folder):
    run = mlw.run_source("walk w {}", plugins=[WALKS], out="out", resume=True)
    assert run.ok
    assert "no checkpoint" in run.diagnostics[0].message


@pytest.mark.parametrize(
    ("number", "jobs"), [(signal.SIGKILL, 1), (signal.SIGKILL, 2), (signal.SIGINT, 2)]
)
def test_a_process_that_is_ended_resumes_exactly(number, jobs, folder, cli):
    source = "walk a { steps = 160, pause = 0.02 }\nwalk b { steps = 160, pause = 0.02 }"
    source = source if jobs > 1 else source.splitlines()[0]
    (folder / "f.mlw").write_text(source)
    arguments = ["run", "f.mlw", "--plugin", WALKS, "--json"]
    command = [sys.executable, "-m", "mlflowlang", *arguments, f"--jobs={jobs}"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        while len(list(folder.glob("runs/.f.checkpoints/[!.]*"))) <= jobs:
            assert process.poll() is None
            time.sleep(0.01)
        os.killpg(process.pid, number)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == (130 if number == signal.SIGINT else -number)
    resumed = json.loads(cli(*arguments, "--resume").stdout)["values"]
    whole = mlw.run_source(source.replace("0.02", "0"), plugins=[WALKS]).to_dict()["values"]
    assert resumed == whole
    assert (folder / "runs/f/events.jsonl").read_text().count("walk.stepped") < 150 * jobs


def test_resume_notices_an_edit_to_an_imported_file(folder):
    source, library = 'import "library.mlw" as library\nwalk w {}', folder / "library.mlw"
    library.write_text("let f(x) = x + 1")
    interrupted(source, "walk.stepped", 3, plugins=[WALKS])
    library.write_text("let f(x) = x - 1")
    assert "the workflow has changed" in error_of(source, plugins=[WALKS], out="out", resume=True)
