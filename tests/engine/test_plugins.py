import json
import os
import subprocess
import sys
from types import SimpleNamespace

from support import error_of

import mlflowlang as mlw

PACKAGE = """
import sys
import numpy as np
import mlflowlang as mlw

class Greeting(mlw.Block):
    "Greets somebody."
    outputs = {"text": "The greeting."}
    who: str

    def run(self, context):
        return mlw.Result({"text": f"hello, {self.who}"})

class Fittest(mlw.Selection):
    def select(self, scores, count, rng):
        print("fittest selects", file=sys.stderr)
        return np.full(count, scores.argmax())

@mlw.hookimpl
def mlw_register(registry):
    registry.block("greeting", Greeting)
    registry.operator("fittest", Fittest)
    registry.function("double", lambda x: 2 * x)

@mlw.hookimpl
def mlw_event(event):
    print("heard", event.name, event.block, file=sys.stderr)
"""
PROJECT = """
[project]
name = "mlw-extras"
version = "1.2"
entry-points.mlflowlang.extras = "mlw_extras"
"""
WORKFLOW = """
greeting g { who = "world" }
ga search { genes { x = bits(4) }, maximize = double(sum(x)), select = fittest(), generations = 2 }
"""


def plugin(name, register):
    return SimpleNamespace(__name__=name, mlw_register=mlw.hookimpl(register))


def test_a_package_installed_by_pip_adds_a_block_an_operator_a_function_and_a_listener(folder):
    (folder / "extras").mkdir()
    (folder / "extras" / "mlw_extras.py").write_text(PACKAGE)
    (folder / "extras" / "pyproject.toml").write_text(PROJECT)
    (folder / "f.mlw").write_text(WORKFLOW)
    install = ["install", "-q", "--no-index", "--no-build-isolation", "--target=site", "./extras"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)

    def mlw_command(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(folder / "site")}
        command = [sys.executable, "-m", "mlflowlang", *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)

    done = mlw_command("run", "f.mlw", "--json")
    values = json.loads(done.stdout)["values"]
    assert (values["g"], values["search"]["fitness"]) == ({"text": "hello, world"}, 8)
    assert "fittest selects" in done.stderr
    assert "heard ga.generation search" in done.stderr
    assert "extras (mlw-extras 1.2)" in mlw_command("plugins").stdout


def test_a_plugin_file_works_and_is_documented(cli, folder):
    (folder / "extras.py").write_text(PACKAGE)
    (folder / "f.mlw").write_text(WORKFLOW)
    assert "hello, world" in cli("run", "f.mlw", "--plugin", "extras.py").stdout
    assert "Greets somebody." in cli("doc", "greeting", "--plugin", "extras.py").stdout


def test_a_broken_plugin_is_named_and_the_rest_work(folder):
    (folder / "broken.py").write_text("import no_such_module")
    good = plugin("good", lambda registry: registry.function("one", lambda: 1))
    run = mlw.run_source("let a = one()", plugins=["broken.py", good])
    assert run["a"] == 1
    assert "plugin `broken` failed to load: ModuleNotFoundError" in run.diagnostics[0].message


def test_two_claims_on_a_name_are_an_error_only_where_it_is_used():
    both = [plugin(name, lambda registry: registry.function("one", lambda: 1)) for name in "ab"]
    assert mlw.run_source("let a = 1", plugins=both).diagnostics == []
    assert "plugins `a` and `b` both provide `one`" in error_of("let a = one()", plugins=both)


def test_a_built_in_blocks_name_cannot_be_taken():
    thief = plugin("thief", lambda registry: registry.function("split", lambda x: 0))
    source = "dataset d { columns { x = range(10) } }\nlet a = len(split(data = d).train)"
    run = mlw.run_source(source, plugins=[thief])
    assert 0 < run["a"] < 10
    assert "cannot take the built-in name" in run.diagnostics[0].message


def test_a_built_in_function_gives_way_so_that_a_new_one_breaks_nobody():
    own = plugin("own", lambda registry: registry.function("tanh", lambda x: 7))
    run = mlw.run_source(
        "let a = tanh(0) + sign(0)", plugins=[own], functions={"sign": lambda x: 1}
    )
    assert (run["a"], run.diagnostics) == (8, [])


def test_a_plugins_crash_is_blamed_on_it_with_a_traceback_only_on_request(cli, folder):
    (folder / "extras.py").write_text(PACKAGE.replace('f"hello, {self.who}"', "1 / 0"))
    (folder / "f.mlw").write_text(WORKFLOW)
    done = cli("run", "f.mlw", "--plugin", "extras.py")
    assert done.exit_code == 3
    assert "plugin `extras` raised ZeroDivisionError" in done.stderr
    assert "Traceback" not in done.stderr
    assert "Traceback" in cli("run", "f.mlw", "--plugin", "extras.py", "--debug").stderr
