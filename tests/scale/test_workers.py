import json
import os
import socket
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
from distributed import LocalCluster
from support import EXAMPLES, PENGUINS, ROOT, error_of, errors_of, fresh_examples, written

import mlflowlang as mlw
from mlflowlang.engine.workers import executors

WALKS = [ROOT / "tests/scale/walks.py"]
NESTED = (
    PENGUINS
    + """
tree t { data = penguins, target = "species" }
let shift = 3000
walk a {}
walk b {}
spread scores { each = evaluate(learner = t(max_depth = item + 1), folds = 3).accuracy }
spread sizes { each = len(penguins(where = row.body_mass_g > shift + 300 * item)) }
"""
)


@pytest.fixture(scope="module")
def scheduler():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(params=["pool", "dask"])
def workers(request):
    if request.param == "pool":
        return {"jobs": 2}
    return {"scheduler": request.getfixturevalue("scheduler")}


def test_work_leaves_the_process_and_gives_the_same_results_and_events(workers, folder):
    serial = mlw.run_source(NESTED, plugins=WALKS, out="serial")
    spread = mlw.run_source(NESTED, plugins=WALKS, out="spread", **workers)
    assert spread.diagnostics == []
    for name in ("a", "b"):
        assert spread[name].process != os.getpid()
        assert spread[name].position == serial[name].position
    for name in ("scores", "sizes"):
        assert os.getpid() not in spread[name].processes
        assert spread[name].values.tolist() == serial[name].values.tolist()
    lines = (folder / "spread/events.jsonl").read_text().splitlines()
    steps = [e["step"] for e in map(json.loads, lines) if e["block"] == "b" and "step" in e]
    assert steps == list(range(1, 21))


@pytest.mark.parametrize("example", EXAMPLES)
def test_every_example_gives_the_same_files_on_a_cluster(example, scheduler, folder):
    for out, address in (("serial", None), ("spread", scheduler)):
        fresh_examples()
        mlw.run(example, out=out, scheduler=address)
    assert written(folder / "spread") == written(folder / "serial")


def test_an_embedders_function_reaches_the_workers_and_its_failure_reads_the_same(workers):
    source, offset = "spread s { each = f(item) }", 10
    given = {"plugins": WALKS, "functions": {"f": lambda item: item + offset}}
    run = mlw.run_source(source, **given, **workers)
    assert run["s"].values.tolist() == list(range(10, 18))
    assert os.getpid() not in run["s"].processes
    given["functions"] = {"f": lambda item: 1 // (item - 5)}
    assert errors_of(source, **given, **workers) == errors_of(source, **given) != []


def test_a_subscriber_stops_a_block_at_the_same_step_with_workers():
    def stop(event):
        return mlw.STOP if getattr(event, "step", 0) == 5 else None

    run = mlw.run_source("walk a {}\nwalk b {}", plugins=WALKS, on_event=stop, jobs=2)
    assert run["a"].steps == run["b"].steps == 5


def test_a_killed_dask_worker_does_not_change_the_result(scheduler, folder):
    source = f'spread s {{ each = item * item, fatal = "{folder.as_posix()}/killed" }}'
    run = mlw.run_source(source, plugins=WALKS, scheduler=scheduler)
    assert (folder / "killed").exists()
    assert run["s"].values.tolist() == [n * n for n in range(8)]


def test_a_killed_pool_worker_is_reported(folder):
    source = f'spread s {{ each = item, fatal = "{folder.as_posix()}/killed" }}'
    assert "a worker process died" in error_of(source, plugins=WALKS, jobs=2)


def test_on_windows_a_worker_waits_for_its_parent_by_id(monkeypatch):
    monkeypatch.setattr(executors, "sys", SimpleNamespace(platform="win32"))
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent:
        waiting = threading.Thread(target=executors._wait_for_end, args=[parent.pid], daemon=True)
        waiting.start()
        waiting.join(0.1)
        assert waiting.is_alive()
        parent.kill()
        waiting.join(10)
    assert not waiting.is_alive()


def test_an_unreachable_scheduler_is_named_and_the_last_results_stay(folder, monkeypatch):
    monkeypatch.setattr(executors, "CONNECT_SECONDS", 0.3)
    mlw.run_source("let a = 1", out="out")
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert "cannot reach a Dask scheduler" in error_of(
            "let a = 2", out="out", scheduler=address
        )
    assert json.loads((folder / "out/results.json").read_text())["values"] == {"a": 1}


def test_functions_loops_and_imports_reach_the_workers(workers, folder):
    (folder / "sums.mlw").write_text(
        "param start = 0\nlet last(xs) = for x in xs with t = start { t = t + x }.t[-1]"
    )
    source = """import "sums.mlw" as sums with { start = 100 }
    spread totals { each = sums.last(i * i for i in range(item + 1)) }"""
    run = mlw.run_source(source, plugins=WALKS, **workers)
    found = run["totals"].values.tolist()
    assert (run.diagnostics, found[:3]) == ([], [100, 101, 105])
    assert os.getpid() not in run["totals"].processes
