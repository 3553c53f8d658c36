"""Every highlighter knows the grammar's keywords."""

import json
import re

from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, Keyword, String
from support import ROOT

from mlflowlang.syntax.layout import KEYWORDS

GRAMMAR = re.sub(r"(?m)^//.*", "", (ROOT / "grammar" / "mlw.lark").read_text("utf-8"))
WORDS = set(re.findall(r'"([a-z]+)"', GRAMMAR))


def test_the_textmate_grammar_has_the_keywords():
    rules = json.loads((ROOT / "editors/vscode/mlw.tmLanguage.json").read_text())["patterns"]
    listed = re.findall(r"\\b\(([a-z|]+)\)", " ".join(rule.get("match", "") for rule in rules))
    assert set("|".join(listed).split("|")) == WORDS | {"as", "with"}
    assert WORDS == KEYWORDS


def test_pygments_finds_the_lexer_and_loses_no_text():
    text = " ".join(sorted(WORDS)) + '\ntree t { a = "🙂" ? } # note\n"open\n'
    found = list(get_lexer_for_filename("flow.mlw").get_tokens(text))
    assert "".join(piece for _, piece in found) == text
    assert {piece for kind, piece in found if kind is Keyword} == WORDS
    assert {(Keyword.Type, "tree"), (String.Double, '"🙂"'), (Comment.Single, "# note")} <= {*found}
