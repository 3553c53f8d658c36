"""What an editor needs: all of the text, every error, and fixes as data."""

import pytest
from hypothesis import given, settings, strategies as st
from support import EXAMPLES, ROOT

import mlflowlang as mlw
from mlflowlang.diagnostics import Source
from mlflowlang.syntax.parser import parse_workflow, tokens


@pytest.mark.parametrize("example", EXAMPLES[::5])
def test_the_tokens_of_a_workflow_are_all_of_it(example):
    text = (ROOT / example).read_text("utf-8")
    assert "".join(tokens(text)) == text


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text('ab1 .="#\n{}[$é\\', max_size=30))
def test_the_tokens_of_any_text_are_all_of_it(text):
    assert "".join(tokens(text)) == text


def test_checking_goes_on_after_a_syntax_error():
    source = "let a = 1 +* 2\nlet b = a + 1\nlet c = [1 2]\nlet d = sqr(b)"
    found = [(problem.line, problem.code) for problem in mlw.check_source(source)]
    assert found == [(1, "syntax"), (3, "syntax"), (4, "unknown-name")]


@pytest.mark.parametrize(
    "line",
    [
        "let a = sqr(4)",
        "let a = 2 ** 3",
        "let a = sped + 1",
        'tree t { data = d, target = "kind", max_dept = 2 }',
        'tree t { data = d, target = "kinb" }',
        'tre t { data = d, target = "kind" }',
    ],
)
def test_a_fix_puts_the_workflow_right(line):
    start = 'let speed = 1\ndataset d { columns { x = [1, 2], kind = ["a", "b"] } }\n'
    (problem,) = mlw.check_source(start + line)
    fixed = line[: problem.column - 1] + problem.fix + line[problem.end_column - 1 :]
    assert [p for p in mlw.check_source(start + fixed) if p.severity == "error"] == []


@pytest.mark.parametrize("place", range(5))
def test_every_other_statement_survives_a_syntax_error(place):
    lines = ["let a = 1", "expect a == 1", "  dataset d {\n}", "expect len(d) == 0", "let f(x) = x"]
    lines.insert(place + 1, "let broken = [1, 2 3]")
    workflow = parse_workflow(Source("\n".join(lines)))
    assert sorted(s.name.name for s in workflow.statements) == ["a", "broken", "d", "f"]
    assert [e.span.text for e in workflow.expectations] == ["a == 1", "len(d) == 0"]
    assert len(workflow.problems) == 1
