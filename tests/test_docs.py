"""The manual's snippets run, its links lead somewhere, and its reference is current."""

import re
import shutil
from inspect import ismodule
from pathlib import Path

import pytest
from support import ROOT, fresh_examples

import mlflowlang as mlw

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SNIPPET = re.compile(r"^```(mlw|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"# ([\w/-]+\.(?:mlw|py))(, continued)?\n")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if SNIPPET.search(page.read_text("utf-8"))],
    ids=lambda p: p.name,
)
def test_snippets_run(page, folder):
    """A first line such as `# name.mlw` saves the snippet; Python snippets share their names."""
    fresh_examples()
    shutil.copytree(ROOT / "workflows" / "data", ".", dirs_exist_ok=True)
    names = {"__name__": "__main__"}
    for language, text in SNIPPET.findall(page.read_text("utf-8")):
        if named := FILE_NAME.match(text):
            file = Path(named[1])
            text = file.read_text("utf-8") + text if named[2] else text
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, "utf-8")
        if language == "mlw":
            run = mlw.run_source(text, plugins=sorted(Path().glob("*.py")))
            assert run.ok, (text, run.expectations)
        elif not named:
            exec(compile(text, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize(("flag", "page"), [("--all", "reference.md"), ("--api", "api.md")])
def test_the_reference_is_current(cli, flag, page):
    written = (ROOT / "docs" / page).read_text("utf-8")
    assert cli("doc", flag).stdout == written, f"run: mlw doc {flag} > docs/{page}"


def test_every_public_name_has_an_entry_that_says_something(cli):
    entries = re.split(r"^## ", cli("doc", "--api").stdout, flags=re.MULTILINE)[1:]
    paragraphs = {entry.split("`")[1]: entry.strip().split("\n\n") for entry in entries}
    assert {f"mlw.{name}" for name in mlw.__all__ if not ismodule(getattr(mlw, name))} <= {
        *paragraphs
    }
    assert not [
        name for name, parts in paragraphs.items() if parts[2:3] == [] or parts[2][0] == "-"
    ]
    assert "transform(rows" in cli("doc", "Scaler").stdout
    assert "mlw.text.counted" in cli("doc", "counted").stdout
