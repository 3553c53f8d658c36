"""The work on each error must not grow with the size of the workflow."""

import difflib

import pytest

import mlflowlang as mlw


def lines(pattern, count):
    return "\n".join(pattern.replace("#", str(n)) for n in range(count))


@pytest.mark.parametrize(
    ("known", "wrong"),
    [
        ("", "let value_# = valeu_#"),
        ("", "dataset value_# { from = valeu_#() }"),
        ("let r = {" + lines("value_# = 1", 600) + "}", "let v_# = r.valeu_#"),
    ],
    ids=["names", "calls", "fields"],
)
def test_all_are_reported_and_the_first_hundred_get_hints(known, wrong, monkeypatch):
    compared, nearest = [], difflib.get_close_matches

    def counting(name, names, **keywords):
        compared.append(len(names))
        return nearest(name, names, **keywords)

    monkeypatch.setattr(difflib, "get_close_matches", counting)
    errors = mlw.check_source(f"{known}\n{lines(wrong, 600)}")
    assert len(errors) == 600
    assert errors[57].hint == "did you mean `value_57`?"
    assert sum(compared) <= 100 * 50
    assert mlw.check_source("let value = valeu")[0].hint == "did you mean `value`?"


def test_the_check_stops_at_five_thousand():
    errors = mlw.check_source(lines("let a# = b#", 5_500))
    assert (len(errors), errors[-1].message) == (5_001, "the check stopped after 5,000 errors")


def test_a_blocks_mistakes_past_a_hundred_are_counted():
    errors = mlw.check_source("dataset d {" + lines("wrong_# = 1", 250) + "}")
    assert (len(errors), errors[-1].message) == (
        101,
        "`dataset` has 150 more mistakes, from here on",
    )


def test_errors_on_one_line_share_its_text():
    errors = mlw.check_source("let a = 1\nlet b = [" + lines("x#,", 50).replace("\n", " ") + "]")
    assert (len(errors), len({id(error.excerpt) for error in errors})) == (50, 1)
