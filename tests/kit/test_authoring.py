"""The template and the tutorial, installed by pip and used as their readers would."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, value_of

FILE = re.compile(r"^```\w+\n(# (\S+\.(?:py|mlw|toml))(?:, continued)?\n.*?)^```", re.M | re.S)


def python(*arguments):
    environment = {**os.environ, "PYTHONPATH": str(Path("site").absolute())}
    done = subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def install(project):
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    python("-m", "pip", "install", "-q", *offline, "--target=site", f"./{project}")


@pytest.fixture
def tutorial(folder):
    project = folder / "project"
    (project / "tests").mkdir(parents=True)
    for text, name in FILE.findall((ROOT / "docs" / "plugins.md").read_text("utf-8")):
        with (project / name).open("a", encoding="utf-8") as file:
            file.write(text)
    return project


def test_the_template_installs_and_its_tests_pass(cli):
    assert "pip install -e" in cli("new", "3 Größen-kit", "--template", "plugin").stdout
    install("3 Größen-kit")
    assert "4 passed" in python("-m", "pytest", "-q", "3 Größen-kit")


def test_the_tutorial_installs_runs_and_passes_its_tests(tutorial):
    install("project")
    assert "opened in generation" in python("-m", "mlflowlang", "run", "project/fruit.mlw")
    assert "1 passed" in python("-m", "pytest", "-q", "project/tests")


def test_the_guides_reader_and_figure_work(tutorial, cli, folder):
    (folder / "a.words").write_text("1 2\n3")
    words = 'dataset(path = "a.words")'
    assert value_of(f"{words}.word", plugins=[tutorial / "extras.py"]) == [1, 2, 3]
    (folder / "f.mlw").write_text(f"bootstrap b {{ data = {words}, of = row.word }}")
    assert cli("run", "f.mlw", "--plugin", tutorial / "extras.py", "--report").exit_code == 0
    assert "Resampled means" in (folder / "runs/f/report.html").read_text("utf-8")
