"""One mistake gives one error, which points at the slip itself."""

import pytest
from support import PENGUINS, errors_of

import mlflowlang as mlw

DATA = 'dataset d { columns = ["a", "b"], rows = [[1, "x"], [2, "y"]] }\n'

# The part between « and » is what the error must underline.
SYNTAX = [
    ("let a = 2 «**» 3", "write `^` for a power"),
    ("let a = [1« »2]", "a comma is missing after `1`"),
    ("let a = «[»1, 2", "this `[` is never closed"),
    ('let a = «"abc»', "no closing quote"),
    ("let a = «'»abc'", "straight double quotes"),
    ("let a = «“»abc”", "straight double quotes"),
    ("tree t { data«:» d }", "expected `=`, not `:`"),
    ('tree t { data = d« »target = "b" }', "a comma is missing after `d`"),
    ("tree t «{» data = d\n\nlet x = 1", "this `{` is never closed"),
    ("«tree» { data = d }", "this block needs a name"),
    ("let a = 1 < 2 «<» 3", "cannot be chained"),
    ("let a = 1 «&»& 2", "write `and`"),
    ("let a = 1 «=» 2", "to compare, write `==`"),
    ("let a = «.»5", "cannot start with a dot"),
    ("let a = (1«,» 2)", "square brackets"),
    ("«a» = 1", "write `let a = ...`"),
    ("let «for» = 1", "is a keyword"),
    ("import «os»", "path in quotes"),
    ('import "a.mlw" «is» b', "expected `as`"),
    ('import «"a.mlw"»', "needs a name"),
    ("«def» f(x): return x", "write `let f(x) = ...`"),
    ("let a = 0«,»5", "write 0.5"),
    ("tree t { min_gain = 0«,»05 }", "write 0.05"),
    ("«for» x in [1] { y = x }", "a loop is a value"),
    ("let a = for x in [1] «where» y = 0 { y = x }", "expected `with`"),
    ("let f(x, «x») = x", "named twice"),
    ("let a = max(1, x «for» x in [1])", "needs brackets"),
    ("let a = 1 «+»", "missing after `+`"),
    ("let a = if 1 then «2»", "this `if` is not complete"),
    ("«//» note", "comments start with `#`"),
    ("let a = 1 «}»", "closes nothing"),
    ('let a = «"C:\\data"»', "invalid escape"),
    ("let a = «1e999»", "too large"),
    ("let a = round(digits = 1, «2»)", "cannot follow a named one"),
]
MEANING = [
    ("let a = «True»", "write `true`"),
    ("let a = 1\nlet «a» = 2", "already defined on line 2"),
    ("let a = 1\nlet «A» = 2", "differs only in case"),
    ("let a = «b»\nlet b = a", "cycle: b -> a -> b"),
    ("let speed = 1\nlet b = «sped» + 1\nlet c = b * 2", "did you mean `speed`?"),
    ("let a = «sqr»(2)", "did you mean `sqrt`?"),
    ("let a = «sqrt(1, 2)»", "write sqrt(x)"),
    ("let a = «[1, 2] + [1, 2, 3]»", "do not match in size"),
    ("let a = «[1, 2][5]»", "outside a list of 2 items"),
    ('let a = «1 + "x"»', "expected numbers"),
    ("let a = { x = 1 }.«y»", "no field `y`"),
    ("let a = { x = 1, «x» = 2 }", "`x` is given twice"),
    ('let a = "x".«__class__»', "no field `__class__`"),
    ("«tre» t { }", "did you mean `tree`?"),
    ("tree t { data = d, target = «b» }", 'text goes in quotes: "b"'),
    ('tree t { data = d, target = «"c"» }\nexpect t.leaves > 1', 'has no column "c"'),
    ('tree t { data = d, target = "b", «max_dept» = 2 }', "did you mean `max_depth`?"),
    ('tree t { data = d, target = "b", «target» = "a" }', "given twice"),
    ("tree «t» { data = d }", "needs `target`"),
    ('tree t { data = d, target = "b", max_depth = «"x"» }', "must be a whole number"),
    ('tree t { data = d, target = "b", method = «"c46"» }', 'did you mean "c45"?'),
    ('tree t { data = d, target = "b", costs { x = «-1» } }', "not -1"),
    ('tree t { data = d, target = "b" }\nexpect t.«leafs» > 1', "did you mean `leaves`?"),
    ('tree t { data = d, target = "b" }\nlet v = t(«max_dept» = 1).leaves', "`max_depth`"),
    ("let x = d.«c»", 'has no column "c"'),
    ("dataset e { from = d, where = row.«c» > 1 }", 'has no column "c"'),
    ("dataset e { from = d, where = «a» > 1 }", "a column is written `row.a`"),
    ("evaluate e { learner = «d» }", "expected a learner"),
    ('dataset e { path = «"nope.csv"» }', 'there is no file "nope.csv"'),
    ('expect «"x"»', "expected true or false"),
    ("ga g { genes { x = bits(3) }, maximize = sum(«y») }", "unknown name `y`"),
    ("ga g { genes { «d» = bits(3) }, maximize = 1 }", "would hide"),
]


@pytest.mark.parametrize(("marked", "words"), SYNTAX + [(DATA + s, w) for s, w in MEANING])
def test_slip(marked, words):
    before, rest = marked.split("«")
    (error,) = mlw.check_source(before + rest.replace("»", ""))
    assert words in f"{error.message} {error.hint}"
    assert (error.line, error.column) == (before.count("\n") + 1, len(before.split("\n")[-1]) + 1)
    assert error.end_column - error.column == rest.index("»")


def test_a_number_out_of_range_is_not_told_to_be_a_list():
    (error,) = mlw.check_source("ga g { genes { x = integer(0, 10 ^ 17) }, maximize = x }")
    assert ("at most" in error.message, error.hint) == (True, None)


def test_all_errors_come_in_one_pass_in_order():
    source = DATA + 'tree t { data = d, target = "c", max_dept = 1 }\nlet x = y\nlet z = sqr(1)'
    assert [error.line for error in mlw.check_source(source)] == [2, 2, 3, 4]


def test_an_error_reads_as_documented():
    (error,) = mlw.check_source(PENGUINS + 'tree t {\n  data = penguins\n  target = "specie"\n}')
    assert str(error).splitlines() == [
        'error: dataset `penguins` has no column "specie"',
        " --> <source>:4:12",
        "  |",
        '4 |   target = "specie"',
        "  |            ^^^^^^^^",
        '  = did you mean "species"?',
    ]


def test_an_option_that_waits_for_a_result_is_checked_when_it_is_known():
    source = DATA + (
        'tree t { data = d, target = "b" }\n'
        'tree u { data = d, target = "b", max_depth = t.leaves - 100 }'
    )
    assert mlw.check_source(source) == []
    (error,) = errors_of(source)
    assert error.line == 3
    assert "`max_depth` must be" in error.message


def test_checking_calls_no_function_of_the_embedder():
    calls = []
    assert mlw.check_source("let a = note(1)", functions={"note": calls.append}) == []
    assert calls == []
