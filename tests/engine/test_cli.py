import json
import subprocess
import sys

import pytest
from click.testing import CliRunner
from support import PENGUINS, ROOT

from mlflowlang.cli import main

INFEASIBLE = "ga g { genes { x = bits(2) }, maximize = sum(x), subject_to = [sum(x) > 2] }"
TREE = PENGUINS + 'tree t { data = penguins, target = "species" }\n'
FAILING = (
    TREE + "tree u { data = penguins, target = t.root, max_depth = -t.leaves }\nlet v = u.root"
)


@pytest.mark.parametrize(
    ("source", "status"),
    [("expect true", 0), ("expect false", 1), (INFEASIBLE, 1), ("let a = [", 2), (FAILING, 3)],
)
def test_exit_status_and_json(source, status, cli, folder):
    (folder / "f.mlw").write_text(source)
    assert cli("run", "f.mlw").exit_code == status
    done = cli("run", "f.mlw", "--json")
    assert (done.exit_code, json.loads(done.stdout)["ok"]) == (status, status == 0)
    if status != 2:
        assert json.loads(done.stdout) == json.loads((folder / "runs/f/results.json").read_text())


def test_blocks_that_do_not_need_a_failed_one_still_finish(cli, folder):
    (folder / "f.mlw").write_text(FAILING + "\nevaluate cv { learner = t }")
    assert list(json.loads(cli("run", "f.mlw", "--json").stdout)["values"]) == [
        "penguins",
        "t",
        "cv",
    ]


@pytest.mark.parametrize(
    "arguments", [["missing.mlw"], ["f.mlw", "--seed", "x"], ["f.mlw", "--no"]]
)
def test_json_is_valid_when_the_command_is_not(arguments, cli):
    done = cli("run", *arguments, "--json")
    assert done.exit_code == 2
    assert json.loads(done.stdout)["diagnostics"][0]["severity"] == "error"


def test_set_takes_values_of_the_language_and_bare_text(cli, folder):
    (folder / "f.mlw").write_text('param n = 1\nparam code = "a"\nparam items = [1]')
    done = cli("run", "f.mlw", "--json", "--set=n=2.5", "--set=code=007", "--set=items=[3, 4]")
    assert json.loads(done.stdout)["values"] == {"n": 2.5, "code": "007", "items": [3, 4]}
    assert "--set n=two" in cli("run", "f.mlw", "--set", "n=two").stderr


def test_only_computes_what_is_needed(cli, folder):
    (folder / "f.mlw").write_text("let a = 1\nlet b = a\nlet c = 3\nexpect c > 5")
    done = cli("run", "f.mlw", "--json", "--only", "b")
    assert (done.exit_code, json.loads(done.stdout)["values"]) == (0, {"a": 1, "b": 1})


def test_a_file_from_windows_runs_and_one_in_another_encoding_is_named(cli, folder):
    source = 'let é = "é" # é\r\nexpect len(é) == 1\r\n'
    (folder / "f.mlw").write_bytes(source.encode("utf-8-sig"))
    assert cli("run", "f.mlw").exit_code == 0
    (folder / "f.mlw").write_bytes(source.encode("utf-16"))
    assert "not UTF-8" in cli("run", "f.mlw").stderr


def test_users_text_is_neither_markup_nor_control_codes(cli, folder):
    (folder / "f.mlw").write_text('let a = "[bold]x[/bold] :smile: \\u001b[2J"\nexpect a == ""')
    output = cli("run", "f.mlw").output
    assert "[bold]x[/bold] :smile: \\x1b[2J" in output
    assert "\x1b" not in output


def test_check_reports_on_every_file(cli, folder):
    (folder / "good.mlw").write_text(TREE)
    (folder / "bad.mlw").write_text("let a = b")
    assert cli("check", "good.mlw").exit_code == 0
    done = cli("check", "good.mlw", "bad.mlw", "--json")
    assert done.exit_code == 2
    assert [d["file"] for d in json.loads(done.stdout)["diagnostics"]] == ["bad.mlw"]
    assert not (folder / "runs").exists()


@pytest.mark.parametrize("template", ["tree", "ga", "cbr"])
def test_a_new_workflow_runs_and_is_never_overwritten(template, cli):
    assert cli("new", "demo", "--template", template).exit_code == 0
    assert cli("run", "demo/demo.mlw").exit_code == 0
    assert "already exists" in cli("new", "demo").stderr


def test_predict_can_be_told_how_to_read_an_ambiguous_file(cli, folder):
    cli("new", "demo")
    cli("run", "demo/demo.mlw")
    (folder / "new.csv").write_text("income;debt;job;owns_home\n45.000;2000;salaried;yes\n")
    predict = ["predict", "runs/demo/decision.mlwm", "new.csv"]
    assert "--read decimal=VALUE" in cli(*predict).stderr
    assert "45000,2000" in cli(*predict, "--read", "decimal=,").stdout
    assert "cannot be" in cli(*predict, "--read", "separator=;;").stderr
    assert "did you mean `decimal`?" in cli(*predict, "--read", "decimals=,").stderr


def test_doc_describes_blocks_operators_and_functions(cli):
    assert "`max_depth`" in cli("doc", "tree").stdout
    assert "`size`" in cli("doc", "tournament").stdout
    assert "clip(x, low, high)" in cli("doc", "clip").stdout
    assert "did you mean `tree`?" in cli("doc", "tre").stderr


def _modules_after(*arguments):
    script = (
        "import sys\nfrom mlflowlang.cli import main\n"
        "try: main()\nexcept SystemExit as end: print(end.code, *sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    status, *modules = done.stdout.splitlines()[-1].split()
    assert status == "0", done.stderr
    return set(modules)


def test_commands_load_only_what_they_use(folder):
    assert not _modules_after("--help") & {"numpy", "pydantic", "mlw_trees"}
    examples = map(str, (ROOT / "workflows").rglob("*.mlw"))
    assert not _modules_after("check", *examples) & {"numba", "matplotlib", "sklearn"}
    tour = str(ROOT / "workflows" / "tour.mlw")
    assert not _modules_after("run", tour) & {"matplotlib", "jinja2", "loky", "distributed"}
    assert "numba" not in _modules_after("run", tour), "a cached run needs no kernel"


@pytest.mark.parametrize("encoding", ["cp1252", "cp437"])
def test_every_command_can_print_in_a_narrow_encoding(encoding, folder):
    (folder / "表.mlw").write_text('param 表 = "Łódź"\nexpect 表 == "é"', "utf-8")

    def printed(*arguments):
        done = CliRunner(charset=encoding).invoke(main, arguments, catch_exceptions=False)
        return done.stdout_bytes.decode(encoding)

    assert "FAILED line 2: \\u8868" in printed("run", "表.mlw")
    assert "\\u0141ód\\u017a" in printed("run", "表.mlw")
    assert "\\u8868.mlw" in printed("runs")
    assert "\\u8868" in printed("diff")
    assert "\\u8868" in printed("new", "表表")
    assert "crossover" in printed("doc", "--all")
