"""Bad input gets a message that names the cause."""

import pytest
from support import error_of

import mlflowlang as mlw

DATA = """dataset cases {
  columns = ["key", "size", "kilos", "same", "price"]
  rows = [["a", "S", 1, 7, 1.5], ["b", "M", 0, 7, 0], ["c", "S", 3, 7, 4.5]]
}
"""


def workflow(options, columns='["kilos"]', rows="[[2]]"):
    return f"""{DATA}
        cbr base {{ data = cases, target = "price", {options} }}
        dataset asked {{ columns = {columns}, rows = {rows} }}
        solve out {{ reasoner = base, queries = asked }}"""


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("similarity { size = linear() }", 'does not fit the text column "size"'),
        ("similarity { kilos = linear(), price = linear() }", '"price" is the target'),
        ("similarity { kilso = linear() }", 'did you mean "kilos"'),
        ("similarity { kilos = linear(weight = 0) }", "every weight is 0"),
        ('similarity { size = ordinal(["S", "S"]) }', '"S" is on the scale twice'),
        ('similarity { size = table([["S", "M", 2]]) }', "similarity from 0 to 1"),
        ('similarity { size = taxonomy({ a = ["S"], b = ["S"] }) }', '"S" is in two places'),
        ('id = "size"', '"size" is "S" in several rows'),
        ('maintain = "edit"', "needs a target of classes"),
        ("retrieve { where = case.kilso > 1 }", 'did you mean "kilos"'),
        ("retrieve { where = query.kilso > 1 }", 'did you mean "kilos"'),
        ("reuse { adapt { kilos = 1 } }", '"kilos" is not a solution column'),
        ("reuse { adapt { price = case.size } }", "expected numbers"),
        ("revise { require = [solution.prize > 1] }", "did you mean `price`"),
        ("reuse { adapt { price = query.kilos / case.kilos } }", "where case.kilos is 0"),
        ("reuse { adapt { price = case.price / case.kilos } }", "divides by zero"),
        ("revise { require = [false], repair { price = 1 / 0 } }", "divides by zero"),
        ('retain { store = "../cases.db" }', "outside the workflow's folder"),
        ('retain { store = "." }', "is a folder"),
    ],
)
def test_errors(options, words, folder):
    assert words in error_of(workflow(options))


def test_no_cases_and_no_question():
    empty = 'dataset few { from = cases, where = false }\ncbr c { data = few, target = "price" }'
    assert "has no rows" in error_of(DATA + empty)
    assert "has none of the columns that are compared" in error_of(workflow("", '["colour"]'))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (['similarity { kilos = linear(), size = ordinal(["S", "L"]) }'], 'measure lacks: "M"'),
        (['similarity { kilos = linear(), size = taxonomy({ a = ["M"] }) }'], 'lacks: "S"'),
        (["similarity { kilos = linear(), same = linear() }"], '"same" is the same in every'),
        (["retrieve { k = 9 }"], "only 3 cases"),
        (["", '["size"]', '[["XL"]]'], 'unknown values of "size": "XL"'),
        (["", '["size", "kilo"]', '[["S", 1]]'], '"kilo" is not compared'),
        (["", '["kilos"]', "[[1], [none]]"], "no compared column has a value in 1 row"),
        (["", '["kilos"]', "[]"], "nothing to solve"),
        (["retrieve { where = case.size == query.size }"], 'the queries lack "size"'),
    ],
)
def test_warnings(arguments, words):
    run = mlw.run_source(workflow(*arguments))
    (warning,) = run.diagnostics
    assert run.ok
    assert words in warning.message


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda base: base.solve([{}]), "no rows, or they are empty"),
        (lambda base: base.retrieve({"kilo": 1, "size": "S"}), 'did you mean "kilos"'),
        (lambda base: base.retrieve({"kilos": None}), "row 1 gives nothing that is compared"),
        (lambda base: base.retrieve({"kilos": "heavy"}), "heavy"),
        (lambda base: base.retain({"kilos": [8, 9], "price": [1, None]}), 'row 2 has no "price"'),
        (lambda base: base.retain({"kilos": 9, "prize": 1}), 'did you mean "price"'),
        (lambda base: base.correct(0, price=2), "changing one needs `id`"),
        (lambda base: base.forget(3), "there is no case 3"),
        (lambda base: base.forget("x"), 'there is no case "x"'),
    ],
)
def test_python_errors_change_nothing(call, words):
    reasoner = mlw.run_source(workflow(""))["base"]
    before = reasoner.cases()
    with pytest.raises(mlw.WorkflowError, match=words):
        call(reasoner)
    assert reasoner.cases().equals(before)
