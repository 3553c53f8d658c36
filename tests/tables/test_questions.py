"""Files that were once misread or refused, and the options that messages offer for them."""

from datetime import date
from pathlib import Path

import pytest
from support import error_of

import mlflowlang as mlw

pytestmark = pytest.mark.usefixtures("either_size")
ANSWERS = "".join(f"{3001 + n},{('Yes', 'No')[n % 2]}\n" for n in range(12))
WEATHER = "sunny,hot,no\nrain,mild,yes\nsunny,mild,no\nrain,hot,yes\n"
TICKS = 'who,answers,salary,kilos\na,1,"52,000",1.250\nb,"2,3","61,500",2.125\n'


@pytest.mark.parametrize(
    ("text", "cause", "option", "values"),
    [
        (
            TICKS,
            "could be a list of answers",
            'types { "answers" = "text" }',
            {"answers": ["1", "2,3"], "salary": [52_000, 61_500], "kilos": [1.25, 2.125]},
        ),
        ('a,b\n"7,25","52,000"\n', "decimals or thousands", 'decimal = ","', {"b": [52]}),
        (
            'id\tname\tn\n1\t"Alba\t4\n2\tBeta\t5\n3\tGamma"\t6\n4\tDelta\t7\n',
            "row 2 opens a quote",
            "quotes = false",
            {"name": ['"Alba', "Beta", 'Gamma"', "Delta"]},
        ),
        (
            'town,shop\nLyon,"a,b"\n",c\n",d\nGraz,e\n',
            "row 3 opens a quote",
            "quotes = false",
            {"town": ["Lyon", '"', '"', "Graz"], "shop": ["a,b", "c", "d", "e"]},
        ),
        ('a,b,c\n"x,u,2\ny,v",4\nz,w,6\n', "row 2 opens", "quotes = false", {"c": [2, 4, 6]}),
        ('a,b\n1,"x\ny, z"\n2,w\n', "row 2 opens", "quotes = true", {"b": ["x\ny, z", "w"]}),
        (
            "id,cooks\n,Response\n" + ANSWERS,
            "second header",
            "skip_rows = 1",
            {"id": [*range(3001, 3013)]},
        ),
        ("w,h\nkg,cm\n70,180\n60,170\n", "second header", "skip_rows = 1", {"w": [70, 60]}),
        (WEATHER, "looks like data", "header_row = 0", {"column_1": ["sunny", "rain"] * 2}),
        (
            "well\n1E1\n2E12\n",
            "a code or a number",
            'types { "well" = "text" }',
            {"well": ["1E1", "2E12"]},
        ),
        ("n\n5\n1e3\n", "a code or a number", 'types { "n" = "number" }', {"n": [5, 1000]}),
        (
            "sort\n20-11-45\n",
            "a code or a date",
            'types { "sort" = "text" }',
            {"sort": ["20-11-45"]},
        ),
        ("due\n1/31/45\n", "last century", "first_year = 1970", {"due": [date(2045, 1, 31)]}),
        ("a,b\nx\ny\n", "has 1 cell", 'odd_rows = "keep"', {"a": ["x", "y"]}),
        (
            "a,b\n1,2,3\n4,5,6\n",
            "has 3 cells",
            "header_row = 0, skip_rows = 1",
            {"column_3": [3, 6]},
        ),
        (
            "n\n1\n2\n" + "#" * 255,
            "not a number",
            f'missing = ["{"#" * 255}"]',
            {"n": [1, 2, None]},
        ),
        ('n\n1\n2\na\\"b', "not a number", r'missing = ["a\\\"b"]', {"n": [1, 2, None]}),
    ],
)
def test_a_hint_can_be_pasted(text, cause, option, values, read, refusal):
    message = refusal(text)
    assert cause in message
    assert option in message
    found = read(text, option)
    assert {name: found[name] for name in values} == values


@pytest.mark.parametrize("options", ["", 'date_format = "%m/%d/%y"'])
def test_a_birth_is_not_in_the_future(options, read, refusal):
    text, past = "born\n1/31/45\n6/15/62\n", f"first_year = {date.today().year - 99}"
    assert past in refusal(text, options)
    assert read(text, f"{options}\n{past}")["born"] == [date(1945, 1, 31), date(1962, 6, 15)]


def test_every_question_is_asked_at_once(read, refusal):
    text = (
        "name;day;size;score;kind\n;(date);(mm);(points);\n"
        "Zoe;01/02/2024;1.250;1;Big\nBo;03/04/2024;2.500;lost;big\nshort\n"
        "Cy;05/06/2024;3.750;-;Big\nDi;07/08/2024;5.000;4;Big\nEd;09/10/2024;6.250;5;Big\n"
        "Total;;18.750;10;\n"
    )
    message = refusal(text, 'missing = ["-"]')
    assert "there are 7 things to settle" in message
    assert read(text, message.splitlines()[-1].removesuffix(")")) == {
        "name": ["Zoe", "Bo", "Cy", "Di", "Ed"],
        "day": [date(2024, n + 1, n) for n in (1, 3, 5, 7, 9)],
        "size": [1.25, 2.5, 3.75, 5, 6.25],
        "score": [1, None, None, 4, 5],
        "kind": ["Big"] * 5,
    }


def test_no_hint_leads_to_an_empty_table(refusal):
    assert "skip" not in refusal("a,b,c\nx,1\ny,2\n")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (
            'mpg  cyl\tname\n18.0   8\t"car one"\n 9.5  6 \t"car two"\n',
            {"mpg": [18, 9.5], "cyl": [8, 6], "name": ["car one", "car two"]},
        ),
        ("x y\n1 2.5\n3 4\n", {"x": [1, 3], "y": [2.5, 4]}),
        ("x\ty\n1\t\t2\n3\t4\n5\t6\n", {"x": [1, 3, 5], "y": [2, 4, 6]}),
        ("full name\tage\nAda King\t36\n", {"full name": ["Ada King"], "age": [36]}),
        ("net sum\n1 234\n12 500\n", {"net sum": [1234, 12500]}),
        ("a,b,a,a_2\n1,2,3,4\n", {"a": [1], "b": [2], "a_3": [3], "a_2": [4]}),
        (
            "a,b,c\nx,1,M\ny,2,F\n\nLegend:\nM,male\nF,female\n\n* counted twice\n",
            {"a": ["x", "y"], "b": [1, 2], "c": ["M", "F"]},
        ),
        (
            'a;b\n5" pipe;"' + "word " * 40_000 + 'x"\n',
            {"a": ['5" pipe'], "b": ["word " * 40_000 + "x"]},
        ),
        (
            'a,b\nx,"1 High St\nYork, UK"\ny,"2 Low St\nBath, UK"\n',
            {"a": ["x", "y"], "b": ["1 High St\nYork, UK", "2 Low St\nBath, UK"]},
        ),
        (
            "tea,milk\ntea,\n,milk\ntea,\n",
            {"tea": ["tea", None, "tea"], "milk": [None, "milk", None]},
        ),
        ("a;b\n1,2;1e3\n3,4;0,5\n", {"a": [1.2, 3.4], "b": [1000, 0.5]}),
        ("*,^a$\n1, x\n2,?\n", {"*": [1, 2], "^a$": ["x", None]}),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fair_file_is_read_at_once(text, values, read):
    assert read(text) == values


def test_what_was_assumed_is_said(cli, saved):
    Path("f.mlw").write_text(saved("a;a;day\n1.234;2,5;1/31/24\n\nSource: a shop\n"))
    shown = " ".join(cli("run", "f.mlw").output.split())
    for part in ('is called "a_2"', '"a" could be read two ways', "2024 to 2024", "Source: a shop"):
        assert part in shown


def test_a_numeric_marker_is_a_number(read):
    assert read("x\n-999.0\n0.5\n", 'missing = ["-999"]') == {"x": [None, 0.5]}


@pytest.mark.parametrize(
    "rows",
    [
        'columns { a = ["Yes", "yes", "Yes"] }',
        'columns = ["a"], rows = [["Yes"], ["yes"], ["Yes"]]',
    ],
)
def test_inline_categories_are_checked_as_in_a_file(rows):
    assert "fold_case = true" in error_of(f"dataset d {{ {rows} }}")
    assert set(mlw.run_source(f"dataset d {{ {rows}, fold_case = true }}")["d"]["a"]) == {"Yes"}


def test_rows_for_a_model_are_not_skipped_as_in_training(cli, saved):
    source = saved("x,z,y\nkg,cm,\n" + "1,1,a\n5,5,b\n" * 4, "skip_rows = 1")
    Path("f.mlw").write_text(source + 'tree t { data = d, target = "y" }')
    assert cli("run", "f.mlw", "--out", "out").exit_code == 0
    Path("new.csv").write_text("x,z\n1,1\n,\n\n5,5\n\n")
    done = cli("predict", "out/t.mlwm", "new.csv")
    assert [line[:2] for line in done.stdout.splitlines()[1:]] == ["1,", ",,", "5,"]
    assert "skipped 1 empty row" in done.stderr
    Path("new.csv").write_text("x,z\nkg,cm\n1,1\n5,5\n")
    assert "--read skip_rows=1" in cli("predict", "out/t.mlwm", "new.csv").stderr


def test_a_column_named_like_a_pattern_is_written(saved):
    mlw.run_source(saved("*,^a$\n1,=x\n", 'sort_by = "*"'), out="out")
    assert Path("out/d.csv").read_text() == "*,^a$\n1,'=x\n"


def test_a_first_row_that_recurs_as_data_is_no_second_header(folder):
    (folder / "d.csv").write_text("tier,outcome\n" + "low,lost\nhigh,kept\n" * 12)
    assert len(mlw.run_source('dataset d { path = "d.csv" }')["d"]) == 24
