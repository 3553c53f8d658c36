import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import PENGUINS, error_of

import mlflowlang as mlw

TREE = PENGUINS + 'tree t { data = penguins, target = "species" }\n'
SEARCH = "ga g { genes { x = real(0, 1, size = 5) }, maximize = sum(x), generations = 3 }\n"
ROWS = {"size": [1, 2, 3, 7, 8, 9], "kind": ["s", "s", "s", "l", "l", "l"]}


@pytest.mark.parametrize(
    "data", [ROWS, pl.DataFrame(ROWS), pd.DataFrame(ROWS), pl.DataFrame(ROWS).to_dicts()]
)
def test_data_goes_in_and_predictions_come_out(data):
    run = mlw.run_source('dataset d {}\ntree t { data = d, target = "kind" }', data={"d": data})
    predicted = run["t"].predict(data)
    assert isinstance(predicted, np.ndarray)
    assert predicted.tolist() == ROWS["kind"]
    assert run["d"].to_dict(as_series=False) == ROWS


def test_dropping_a_run_frees_its_tables_without_the_garbage_collector():
    gc.disable()
    try:
        sizes = np.array(ROWS["size"])
        source = TREE + 'dataset d {}\ntree u { data = d, target = "kind" }'
        run = mlw.run_source(source, data={"d": {**ROWS, "size": sizes}})
        tables = [section.result.table for section in run.sections if section.type == "dataset"]
        watched = [weakref.ref(each) for each in (sizes, *tables)]
        del run, tables, sizes
        assert [each() for each in watched] == [None] * 3
    finally:
        gc.enable()


def test_a_model_outlives_its_run_and_the_files_that_its_formulas_use(folder):
    (folder / "steps.csv").write_text("step\n2\n3\n")
    source = """
    dataset steps { path = "steps.csv" }
    dataset d { derive { scaled = row.size * sum(steps.step) }, drop = ["size"] }
    tree t { data = d, target = "kind" }
    """
    predict = mlw.run_source(source, data={"d": ROWS})["t"].predict
    (folder / "steps.csv").unlink()
    assert predict({"size": [2, 8]}).tolist() == ["s", "l"]


def test_an_embedded_run_prints_and_writes_nothing(folder, capfd):
    assert mlw.run_source(TREE).ok
    assert capfd.readouterr() == ("", "")
    assert [path.name for path in folder.parent.rglob("*")] == ["work"]


def test_params_override_defaults_and_must_exist():
    source = "param n = 1\nlet r = { twice = 2 * n }"
    assert mlw.run_source(source, params={"n": 4})["r"] == {"twice": 8}
    assert "no param `m`" in error_of(source, params={"m": 4})


def test_a_failed_expectation_shows_its_values_and_does_not_raise():
    run = mlw.run_source("let a = 2\nexpect a > 3\nexpect [1, 2][[false, false]] > 0\nexpect none")
    assert not run.ok
    assert [e["passed"] for e in run.to_dict()["expectations"]] == [False] * 3
    assert run.to_dict()["expectations"][0]["detail"] == "a is 2"


def test_a_seed_repeats_and_another_block_changes_nothing():
    def best(source, seed):
        return mlw.run_source(source, seed=seed)["g"].best["x"].tolist()

    assert best(SEARCH, 1) == best(SEARCH.replace("ga g", "ga f") + SEARCH, 1) != best(SEARCH, 2)


def test_a_variant_is_not_trained_on_all_rows():
    events = []
    source = TREE + "evaluate cv { learner = t(max_depth = 1), folds = 3 }"
    run = mlw.run_source(source, only=["cv"], on_event=events.append)
    assert [e.block for e in events if e.name == "block.started"] == ["penguins", "cv"]
    assert run["cv"].accuracy < 0.85


def test_events_frame_the_run_and_cannot_be_changed():
    events = []
    mlw.run_source(SEARCH, on_event=events.append)
    names = [e.name for e in events if e.name not in ("block.progress", "kernel.compiling")]
    assert names[:2] + names[-2:] == [
        "run.started",
        "block.started",
        "block.finished",
        "run.finished",
    ]
    assert set(names[2:-2]) == {"ga.generation"}
    with pytest.raises(AttributeError):
        events[0].seed = 1


def test_a_subscriber_can_stop_a_block_which_keeps_its_best():
    def watch(event):
        return mlw.STOP if event.name == "ga.generation" and event.generation == 4 else None

    run = mlw.run_source(SEARCH.replace("= 3", "= 500"), on_event=watch)
    assert run["g"].generations == 4
    assert run["g"].fitness == pytest.approx(run["g"].best["x"].sum())


def test_a_subscriber_that_raises_is_dropped_and_the_run_goes_on():
    run = mlw.run_source(SEARCH, on_event=lambda event: 1 / 0)
    (warning,) = run.diagnostics
    assert run.ok
    assert "raised ZeroDivisionError" in warning.message


def test_runs_in_threads_do_not_affect_each_other():
    def run(n):
        events = []
        source = SEARCH.replace("sum(x)", "mine(x)")
        functions = {"mine": lambda x: n + x.sum()}
        done = mlw.run_source(source, seed=n, functions=functions, on_event=events.append)
        return done["g"].fitness, sum(event.name == "ga.generation" for event in events)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(8))) == [run(n) for n in range(8)]


def test_wrong_names_get_hints():
    run = mlw.run_source(TREE)
    with pytest.raises(KeyError, match="penguins"):
        run["penguin"]
    with pytest.raises(AttributeError, match="leaves"):
        _ = run["t"].leafs
    with pytest.raises(TypeError, match="parms"):
        mlw.run_source(TREE, parms={})
