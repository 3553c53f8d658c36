import itertools

import pytest
from hypothesis import given, strategies as st
from support import error_of, errors_of, value_of

import mlflowlang as mlw

EVERY_ROW = [
    dict(zip("abc", r, strict=True)) for r in itertools.product([True, False, None], repeat=3)
]


def conditions(*names):
    return st.recursive(
        st.sampled_from(["row.a", "row.b", "row.c", *names]),
        lambda inner: (
            st.builds("(not {})".format, inner)
            | st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or", "=="]), inner)
        ),
        max_leaves=6,
    )


def holds(condition, prelude=""):
    expression = f"dataset(from = d, derive {{ {prelude} it = {condition} }}).it"
    return [v is True for v in value_of(expression, "dataset d {}", data={"d": EVERY_ROW})]


@given(conditions(), conditions("part"))
def test_the_rules_cover_exactly_what_the_theory_proves(learn, part, goal):
    proved = holds(goal.replace("part", part))
    if any(proved):
        model = learn(f"ebl it {{ data = d, theory {{ part = {part}, g = {goal} }} }}", EVERY_ROW)
        assert model.predict(EVERY_ROW).tolist() == proved
        assert model.unexplained == proved.count(False)
        written = [rule.removeprefix("IF ").removesuffix(" THEN g") for rule in model.rules]
        assert holds(" or ".join(written)) == proved
        assert len(set(written)) == len(written)


def test_one_example_gives_the_rule_of_its_own_proof(learn, folder):
    source = """
    let limit = 5
    dataset boxes { from = d, derive { litres = row.side ^ 3 } }
    ebl it {
      data = boxes
      theory {
        safe = not fragile or (light and (limit > 1 or limit < 0))
        kilos = row.litres * row.density
        light = kilos < limit
        fragile = row.glass
        unused = row.colour == "red"
      }
      goal = "safe"
    }"""
    model = learn(source, [{"side": 1, "density": 2, "glass": True, "colour": "red"}], out="out")
    assert model.rules == [
        "IF (row.litres * row.density) < limit and (limit > 1 or limit < 0) THEN safe"
    ]
    asked = {"side": [1, 2, 2], "density": [4, 4, 4], "glass": [True, True, False]}
    assert mlw.load("out/it.mlwm").predict(asked).tolist() == [True, False, False]


def test_a_column_named_as_the_goal_marks_the_examples(learn):
    rows = {"a": [True, True, False, False] * 3, "b": [True, False, True, False] * 3}
    rows["g"] = [True, True, False, False] * 3
    source = "ebl e { data = d, theory { g = row.a or row.b } }"
    assert learn(f"{source}\nlet it = e.rules", rows).tolist() == ["IF row.a THEN g"]
    assert learn(f"{source}\nevaluate it {{ learner = e, folds = 3 }}", rows).accuracy == 1


def test_a_theory_that_doubles_at_each_level_is_not_written_out(learn):
    levels = ", ".join(f"p{n + 1} = p{n} and p{n}" for n in range(300))
    model = learn(f"ebl it {{ data = d, theory {{ p0 = row.a, {levels} }} }}", {"a": [True]})
    assert model.rules == ["IF row.a THEN p300"]


def test_a_circular_theory_is_named_where_it_is_written():
    source = "dataset d { columns { a = [true] } }\nebl e { data = d, theory {\np = q\nq = p } }"
    (error,) = errors_of(source)
    assert (error.message, error.line) == ("the theory is circular: p -> q -> p", 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("theory { g = g and row.a }", "circular: g -> g"),
        ('theory { cup = row.a }, goal = "cap"', 'did you mean "cup"'),
        ("theory { g = not row.a }", "cannot prove `g` for 1 example"),
        ("theory { g = row.z }", 'no column "z"'),
        ("theory { g = row.a and row.t }", "expected true or false"),
        ("theory { g = row.t }", "expected true or false"),
        ("theory { g = lite }", "unknown name `lite`"),
        ("theory { t = row.a }", "is not true or false"),
        ("theory { d = row.a }", "would hide"),
        (
            f"theory {{ v0 = row.a, {', '.join(f'v{n + 1} = v{n} + v{n}' for n in range(40))}, "
            "g = v40 > 0 }",
            "over 10,000 characters",
        ),
    ],
)
def test_refusals(options, message):
    rows = 'dataset d { columns { a = [true], t = ["x"] } }'
    assert message in error_of(f"{rows}\nebl e {{ data = d, {options} }}")
