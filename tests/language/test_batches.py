"""A formula on a whole batch gives what it gives on each item alone."""

import numpy as np
import pytest
from support import error_of, value_of

import mlflowlang as mlw

RNG = np.random.default_rng(0)
ROWS = {
    "key": RNG.integers(12, size=40).tolist(),
    "x": RNG.integers(-5, 5, 40).tolist(),
    "y": [None if y < 0.1 else y for y in RNG.random(40).tolist()],
    "word": [[None, "a", "b", "c"][at] for at in RNG.integers(4, size=40)],
}
PRELUDE = """dataset d {}
let price = { a = 1, b = 2.5, c = none }
let spec = { a = { w = 1 }, b = { w = 2 }, c = { w = 3 } }
"""


def same(found, expected):
    return all(a == b or a == pytest.approx(b) for a, b in zip(found, expected, strict=True))


@pytest.mark.parametrize(
    "formula",
    [
        "sum(rows[rows.x > 0].y)",
        "len(rows[rows.y > 0.5])",
        "len(rows[rows.x > 99])",
        'distinct(rows[rows.x < 0]["word"])',
        "rows[0].word",
        "rows[argmax(rows.x)].y",
        "sum(rows[:2].x)",
        "sum(rows[[0, -1]].x)",
        "sum(rows[rows.x > 0].x * rows[rows.x > 0].y)",
        "max(cumsum(2 * rows.x[rows.x > 0]) - min(rows.x))",
        'sum(present(rows.word) == "a")',
        "dot(present(rows.y), present(rows.y))",
        "sum(present(rows.y) in rows.y[rows.x > 0])",
        "sum(concat(present(rows.y), rows.x[rows.x > 0]))",
        "if len(rows[rows.x > 0]) > 1 then rows[rows.x > 0][1].x else 0",
        "len(rows[rows.x > 0][rows[rows.x > 0].y > 0.5])",
        "sum(present(price[rows.word]))",
        "sum(d[rows.key].x)",
    ],
)
def test_groups(formula):
    source = f'{PRELUDE}group g {{ data = d, by = "key", compute {{ v = {formula} }} }}'
    found = mlw.run_source(source, data={"d": ROWS})["g"]
    each = [
        value_of(formula, f"{PRELUDE}let rows = d[d.key == {key}]", data={"d": ROWS})
        for key in found["key"]
    ]
    assert same(found["v"], each)


@pytest.mark.parametrize(
    "formula",
    [
        "price[row.word]",
        "spec[row.word].w",
        "d[row.x].word",
        "(if row.x > 0 then d[row.x] else d[0]).y",
        "sum(d[d.key == row.key].x)",
        "len(d[d.x > row.x])",
    ],
)
def test_rows(formula):
    found = value_of(
        f"dataset(from = d, derive = {{ v = {formula} }}).v", PRELUDE, data={"d": ROWS}
    )
    each = [value_of(formula, f"{PRELUDE}let row = d[{at}]", data={"d": ROWS}) for at in range(12)]
    assert same(found[:12], each)


def test_a_key_that_the_record_lacks_is_named():
    source = f"{PRELUDE}dataset e {{ from = d, derive {{ v = {{ a = 1, b = 2 }}[row.word] }} }}"
    assert "no field `c`" in error_of(source, data={"d": ROWS})


def test_a_search_over_the_rows_of_a_table_is_the_search_over_its_columns():
    def best(chosen, goal):
        options = f"genes {{ b = bits(40) }}, define {{ c = {chosen} }}, {goal}, generations = 5"
        return value_of("g.history.mean", f"{PRELUDE}ga g {{ {options} }}", data={"d": ROWS})

    by_rows = best("d[b]", "maximize = sum(c.x), subject_to = [len(c) < 20]")
    assert by_rows == best("b * d.x", "maximize = sum(c), subject_to = [sum(b) < 20]")


@pytest.mark.parametrize(
    "count", [lambda frame: frame.height, mlw.batched(lambda frames: [f.height for f in frames])]
)
def test_python_gets_each_group_as_a_frame(count):
    source = 'dataset d {}\ngroup g { data = d, by = "key", compute { n = count(rows) } }'
    found = mlw.run_source(source, data={"d": ROWS}, functions={"count": count})["g"]
    assert found["n"].to_list() == [ROWS["key"].count(key) for key in found["key"]]


@pytest.mark.parametrize("gene", ["bits(3)", "integer(0, 2)", "permutation(3)"])
def test_a_misspelt_column_of_chosen_rows_is_found_by_checking(gene, folder):
    path = folder / "flow.mlw"
    source = "dataset d { columns { year = [1, 2, 3] } }\n"
    path.write_text(f"{source}ga g {{ genes {{ at = {gene} }}, maximize = sum(d[at].yeer) }}")
    (error,) = mlw.check(path)
    assert error.hint == 'did you mean "year"?'
