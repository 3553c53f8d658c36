import hashlib
import json
import shutil
from pathlib import Path

import pytest

import mlflowlang as mlw

SAMPLES = Path(__file__).with_name("samples")
ROWS = "x,y\n1,a\n2,a\n3,b\n4,b\n"
FLOW = """
param top = 1
param wanted = 2
dataset d { path = "d.csv" }
ga g { genes { n = integer(0, 1) }, maximize = n * top, generations = 1 }
tree m { data = d, target = "y", max_depth = [1, 1][g.fitness], min_leaf = 1 }
expect m.leaves == wanted
"""


@pytest.fixture
def mlw_run(cli, folder):
    (folder / "d.csv").write_text(ROWS)
    (folder / "f.mlw").write_text(FLOW)
    (folder / "other").mkdir()
    (folder / "other/f.mlw").write_text("let a = 1")
    assert cli("run", "f.mlw").exit_code == 0
    return lambda *arguments: cli("run", *arguments)


def listed(cli, *where):
    return json.loads(cli("runs", *where, "--json").stdout)


def numbers(cli):
    return [run["number"] for run in listed(cli)]


@pytest.mark.parametrize(
    ("later", "status", "kept"),
    [
        (["f.mlw", "--set", "top=5"], 3, [6, 5, 4, 1]),
        (["f.mlw", "--set", "wanted=5"], 1, [6, 5, 4, 1]),
        (["f.mlw", "--only", "d"], 0, [6, 5, 4, 1]),
        (["other/f.mlw"], 0, [6, 5, 4, 1]),
        (["f.mlw"], 0, [6, 5, 4]),
    ],
)
def test_the_history_is_bounded_but_keeps_the_last_good_model(
    later, status, kept, mlw_run, cli, monkeypatch
):
    monkeypatch.setenv("MLW_HISTORY", "2")
    assert [mlw_run(*later).exit_code for _ in range(5)] == [status] * 5
    assert numbers(cli) == kept
    oldest = Path(listed(cli)[-1]["folder"])
    assert mlw.load(oldest / "m.mlwm").predict({"x": [1, 4]}).tolist() == ["a", "b"]


def test_a_failed_run_says_where_the_last_complete_one_is(mlw_run):
    summary = mlw_run("f.mlw", "--set", "top=5").stdout
    assert f"the last complete run is in {Path('runs/.f.history/1')}" in summary


def test_the_history_keeps_to_its_size_and_spares_a_run_with_a_note(mlw_run, cli, monkeypatch):
    monkeypatch.setenv("MLW_HISTORY_SIZE", "1KB")
    mlw_run("f.mlw")
    Path("runs/.f.history/1/why.txt").write_text("the one we shipped")
    for _ in range(3):
        mlw_run("f.mlw")
    assert numbers(cli) == [5, 4, 1]


def test_a_bad_bound_is_refused_before_any_work(mlw_run, cli, monkeypatch):
    monkeypatch.setenv("MLW_HISTORY", "all")
    done = mlw_run("f.mlw")
    assert (done.exit_code, numbers(cli)) == (2, [1])
    assert "MLW_HISTORY" in done.stderr


def test_a_run_that_was_copied_back_gets_a_new_number(mlw_run, cli):
    mlw_run("f.mlw")
    mlw_run("f.mlw")
    shutil.rmtree("runs/f")
    shutil.copytree("runs/.f.history/1", "runs/f")
    mlw_run("f.mlw")
    assert numbers(cli) == [4, 3, 2, 1]


def test_runs_lists_them_however_they_are_named(mlw_run, cli):
    mlw_run("f.mlw", "--set", "top=5")
    _, newest, oldest = [line.split() for line in cli("runs").stdout.splitlines()]
    assert newest[:1] + newest[3:] == ["2", "f.mlw", "failed", "0", str(Path("runs/f")), "top=5"]
    assert (oldest[4], oldest[-1]) == ("done", "top=1")
    assert listed(cli) == listed(cli, "f.mlw") == listed(cli, "f") == listed(cli, "runs/f")


def test_diff_shows_params_data_scores_and_rules(mlw_run, cli, folder):
    (folder / "d.csv").write_text(ROWS.replace("3,b", "3,a"))
    (folder / "f.mlw").write_text(FLOW.replace("min_leaf = 1", 'min_leaf = 1, method = "cart"'))
    mlw_run("f.mlw", "--set", "wanted=3")
    old, new = [
        hashlib.sha256(rows).hexdigest() for rows in (ROWS.encode(), Path("d.csv").read_bytes())
    ]
    text = cli("diff").stdout
    for line in [
        "m: changed",
        "wanted: 2 -> 3",
        f"d.csv: {old[:12]} -> {new[:12]}",
        "m.entropy: 1 -> 0.811278 (-0.1887)",
        "- IF x <= 2",
        "+ IF x <= 3",
        "m.leaves == wanted: true -> false",
        "m.mlwm: changed",
    ]:
        assert f"  {line}" in text
    for same in (["f.mlw"], ["1"], ["runs/f", "1", "2"]):
        assert cli("diff", *same).stdout == text
    found = json.loads(cli("diff", "runs/f", "runs/.f.history/1", "--json").stdout)
    assert found["data"] == [{"name": "d.csv", "before": new, "after": old}]


def test_diff_of_equal_runs_and_of_rows_from_python(cli):
    for cell in (1, 1, 2):
        mlw.run_source("dataset d {}", data={"d": {"x": [cell]}}, out="out")
    assert "no differences" in cli("diff", "out", "1", "2").stdout
    assert json.loads(cli("diff", "out", "--json").stdout)["data"][0]["name"] == "d"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["diff"], "only one run"),
        (["diff", "7"], "has no run 7"),
        (["diff", "a", "b", "c"], "give two folders"),
        (["runs", "never.mlw"], "there are no runs"),
        (["runs", "d.csv"], "there are no runs"),
    ],
)
def test_mistakes_are_named(arguments, words, mlw_run, cli):
    done = cli(*arguments)
    assert done.exit_code == 2
    assert words in done.stderr


@pytest.mark.parametrize("damage", ["", "[]", '{"format": "mlflowlang run", "number": "x"}'])
def test_a_run_with_a_damaged_record_is_kept(damage, mlw_run, cli):
    Path("runs/f/.mlw-run").write_text(damage)
    assert mlw_run("f.mlw").exit_code == 0
    assert numbers(cli) == [2, 1]
    assert cli("runs").exit_code == cli("diff").exit_code == 0


@pytest.mark.parametrize(("sample", "params"), [("no-record", {}), ("record-1", {"size": 2})])
def test_folders_of_every_format_are_listed_compared_and_kept(sample, params, cli, monkeypatch):
    """The samples are frozen: never write them again."""
    monkeypatch.setenv("MLW_HISTORY", "0")
    shutil.copytree(SAMPLES / sample, "out")
    mlw.run_source("param size = 3\nlet area = size ^ 2", out="out")
    _, old = listed(cli, "out")
    assert (old["number"], old["status"], old["seed"], old["params"]) == (1, "done", 5, params)
    assert "area: 4 -> 9 (+5)" in cli("diff", "out").stdout
