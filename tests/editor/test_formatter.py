"""Formatting changes white space alone, and has nothing to do the second time."""

import pytest
from hypothesis import given, strategies as st
from support import ROOT

from mlflowlang.diagnostics import Span
from mlflowlang.syntax.files import source_of
from mlflowlang.syntax.formatter import formatted
from mlflowlang.syntax.nodes import Expression
from mlflowlang.syntax.parser import parse_workflow, tokens

# In these templates, ~ is any space, | may also be a line break, and @ is an expression.
ATOMS = ["1", "2.5e-3", "x", "λ", '"a  # 🙂"', "true", "none", "row~.~in", "{~}", "[|]"]
FORMS = [
    "(|@~+|@|)",
    "(@|-~-~@)",
    "(not |@ and |@)",
    "(if @ |then @ |else @)",
    "f~(|@~,|k~=|@|)",
    "x~[~@~:~-~1~,~:~]",
    "[|@|,|@~,|]",
    "[@ |for i in (@) |if (@)]",
    "{|a~=|@~\n|if~=~@|-~1~,|b~{~c~=~@|}|}",
    "(for i in (@) |with t~=~0~{|t~=~@~\n~u~[~0~]~=~@|})",
]
STATEMENTS = [
    "let a~=|@",
    "param p~=~@|*|@",
    "let f~(~a~,|b~)~=|@",
    "expect @",
    "tree t|{|data~=~@|}",
    'import "a.mlw" as a |with~{~p~=~@~}',
]
SPACES = ["", " ", "  \t"]
BREAKS = [*SPACES, "\n", "\n\n\n   ", ' # a "note" \n', "\n#λ {\n"]


@st.composite
def workflows(draw):
    def filled(template, depth):
        choices = {"~": SPACES, "|": BREAKS, "@": ATOMS + FORMS * 2 * (depth < 2)}
        return "".join(
            filled(draw(st.sampled_from(choices[c])), depth + 1) if c in choices else c
            for c in template
        )

    statements = draw(st.lists(st.sampled_from(STATEMENTS), max_size=4))
    return filled("|" + "~\n|".join(statements) + "|", 0)


def shape(part):
    if isinstance(part, Span):
        return None
    if isinstance(part, Expression):
        return type(part), {key: shape(value) for key, value in vars(part).items()}
    return [shape(item) for item in part] if isinstance(part, list | tuple) else part


def meaning(text):
    workflow = parse_workflow(source_of(text))
    assert not workflow.problems
    comments = [token.rstrip() for token in tokens(text) if token.startswith("#")]
    return shape([workflow.statements, workflow.expectations]), comments


@given(workflows())
def test_random_workflows_keep_their_tree_and_comments(text):
    once = formatted(text)
    assert meaning(once) == meaning(text)
    assert formatted(once) == once


def test_the_examples_keep_their_tree_and_comments():
    texts = [path.read_text("utf-8") for path in (ROOT / "workflows").rglob("*.mlw")]
    assert texts
    assert [meaning(formatted(text)) for text in texts] == [meaning(text) for text in texts]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\n\nlet  a=- 1--2\n\n\n\nexpect(a)in[ 1 ]\n\n", "let a = -1 - -2\n\nexpect (a) in [1]\n"),
        ("let a=m [ : ,1 : -1 ] . in [0]", "let a = m[:, 1:-1].in[0]\n"),
        (
            "ga g{\n#why\nx=[\n1,\n]\n     y=1+\n2\n }",
            "ga g {\n  #why\n  x = [\n    1,\n  ]\n  y = 1 +\n    2\n}\n",
        ),
        ("let a=1 # x\r\nlet abc=1#y", "let a = 1    # x\r\nlet abc = 1  #y\r\n"),
        ("", ""),
    ],
)
def test_the_layout(text, expected):
    assert formatted(text) == expected


def test_the_command_checks_rewrites_and_leaves_broken_files(cli, folder):
    good, broken = folder / "good.mlw", folder / "broken.mlw"
    good.write_text("let a=1")
    broken.write_text("let a=(1")
    assert cli("fmt", "--check", good).exit_code == 1
    assert good.read_text() == "let a=1"
    result = cli("fmt", broken, "absent.mlw", good)
    assert result.exit_code == 2
    assert "broken.mlw:1" in result.stderr
    assert 'cannot read "absent.mlw"' in result.stderr
    assert (good.read_text(), broken.read_text()) == ("let a = 1\n", "let a=(1")
    assert cli("fmt", "--check", good).exit_code == 0
