"""`dataset`, `join`, `group` and `split`, against plain Python."""

from datetime import date

import pytest
from hypothesis import given, strategies as st
from support import error_of, value_of

import mlflowlang as mlw

PEOPLE = """dataset people {
  columns { name = ["b", "a", "c", "d"], kg = [80, none, 60, 80], team = ["x", "y", "y", "x"] }
}
"""
keys = st.none() | st.integers(0, 3)


def table(source, **data):
    blocks = "".join(f"dataset {name} {{}}\n" for name in data)
    return mlw.run_source(blocks + source, data=data)["t"]


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ('sort_by = "kg"', "cbda"),
        ('sort_by = "KG", descending = true', "bdca"),
        ('sort_by = ["team", "name"], descending = ["name"]', "dbca"),
        ("limit = 0", ""),
        (
            'drop = ["g"], limit = 1, sort_by = "g", where = row.g < -60, derive { g = -row.kg }',
            "b",
        ),
    ],
)
def test_sorting_and_limit(options, names):
    assert "".join(table(PEOPLE + f"dataset t {{ from = people, {options} }}")["name"]) == names


def test_quotes_in_a_workflow_make_text_or_a_date():
    found = table('dataset t { columns { a = ["2", "4"], b = ["2024-01-31", none] } }')
    assert found.rows() == [("2", date(2024, 1, 31)), ("4", None)]


def test_retyping_one_column_leaves_the_others():
    source = 'dataset s { columns { a = ["2"], b = ["3"] } }\n'
    assert table(source + 'dataset t { from = s, types { B = "number" } }').rows() == [("2", 3)]


@given(
    st.lists(st.tuples(keys, keys), min_size=1),
    st.lists(st.tuples(keys, keys), min_size=1, unique=True),
)
def test_join_is_a_look_up(left, right):
    found = table(
        'join t { left = l, right = r, on { a = "x", b = "y" } }',
        l=[{"a": a, "b": b} for a, b in left],
        r=[{"x": x, "y": y, "at": at} for at, (x, y) in enumerate(right)],
    )
    known = {key: at for at, key in enumerate(right) if None not in key}
    assert found.rows() == [(*key, known.get(key)) for key in left]


def test_join_keeps_both_columns_of_one_name():
    found = table(
        'join t { left = l, right = r, on = "id" }',
        l={"id": [2, 1], "v": ["a", "b"]},
        r={"ID": [1.0, 2.5], "v": ["c", "d"]},
    )
    assert found.to_dict(as_series=False) == {"id": [2, 1], "v": ["a", "b"], "v_right": [None, "c"]}


@given(st.lists(st.tuples(keys, keys, st.integers(-9, 9)), min_size=1, max_size=40))
def test_group_agrees_with_a_loop(rows):
    found = table(
        """group t { data = d, by = ["a", "b"], compute {
          total = sum(rows.v), count = len(rows), last = rows.v[-1], first = rows[0].v
          gains = sum(rows.v[rows.v > 0]), losses = len(rows[rows.v < 0])
          twice = if len(rows) > 1 then 2 * row.total else none
        } }""",
        d=[dict(zip("abv", row, strict=True)) for row in rows],
    )
    wanted = []
    for key in sorted({row[:2] for row in rows}, key=lambda k: [9 if x is None else x for x in k]):
        v = [row[2] for row in rows if row[:2] == key]
        signs = (sum(x for x in v if x > 0), sum(x < 0 for x in v))
        wanted.append((*key, sum(v), len(v), v[-1], v[0], *signs, 2 * sum(v) if v[1:] else None))
    assert found.rows() == wanted


def test_group_on_gaps_dates_and_lists():
    found = table(
        """group t { data = d, by = "k", compute {
          all = sum(rows.v), known = sum(present(rows.v)), latest = max(rows.d), words = rows.w
        } }""",
        d={
            "k": ["a", "b", "b"],
            "v": [1, None, 2],
            "d": [date(2024, 1, day) for day in (1, 3, 2)],
            "w": ["x", "y", "z"],
        },
    )
    assert found.rows() == [
        ("a", 1, 1, date(2024, 1, 1), ["x"]),
        ("b", None, 2, date(2024, 1, 3), ["y", "z"]),
    ]


def test_no_rows_make_no_groups():
    source = 'group g { data = people(where = false), by = "team", compute { n = len(rows) } }'
    assert value_of("g.n", PEOPLE + source) == []


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ('join t { left = people, right = people, on = "team" }', 'key "x" is repeated'),
        ('join t { left = people, right = people, on { kg = "name" } }', "is number in"),
        ('join t { left = people, right = people, on = "nam" }', 'did you mean "name"'),
        ('group t { data = people, by = "team", compute { n = sum(rows.kgs) } }', 'mean "kg"'),
        ('group t { data = people, by = "team", compute { team = 1 } }', "already a column"),
        ('dataset t { from = people, sort_by = ["kg", "age"] }', 'no column "age"'),
        ('dataset t { from = people, sort_by = "kg", descending = ["name"] }', "not in `sort_by`"),
        ('split t { data = people, order_by = "kg" }', "missing values"),
    ],
)
def test_mistakes(block, cause):
    assert cause in error_of(PEOPLE + block)


def sides(option):
    rows = [
        {"n": n, "rare": n % 10 == 0, "family": n % 25, "week": (99 - n) // 4} for n in range(100)
    ]
    source = f"dataset d {{}}\nsplit s {{ data = d, test = 0.2, {option} }}"
    parts = mlw.run_source(source, data={"d": rows})["s"]
    assert sorted([*parts.train["n"], *parts.test["n"]]) == list(range(100))
    assert len(parts.test) == 20
    return parts.train, parts.test


def test_split_keeps_proportions():
    assert sides('stratify = "rare"')[1]["rare"].sum() == 2


def test_split_keeps_a_group_on_one_side():
    train, test = sides('group_by = "family"')
    assert set(train["family"]).isdisjoint(test["family"])


def test_split_holds_out_the_latest():
    train, test = sides('order_by = "week"')
    assert train["week"].max() < test["week"].min()
