"""The examples, the templates and the manual's snippets have the standard layout."""

import re

import pytest
from support import ROOT

from mlflowlang.syntax.formatter import formatted


@pytest.mark.parametrize("place", ["workflows", "plugins", "mlflowlang"])
def test_files(cli, place):
    result = cli("fmt", "--check", *(ROOT / place).rglob("*.mlw"))
    assert result.exit_code == 0, result.output


def test_snippets():
    pages = [page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]]
    snippets = re.findall(r"(?ms)^```mlw\n(.*?)^```", "\n".join(pages))
    assert snippets
    for snippet in snippets:
        assert snippet == formatted(snippet)
