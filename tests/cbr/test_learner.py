"""`cbr` as a learner: evaluated, maintained and saved."""

import numpy as np
import polars as pl
import pytest
from support import PENGUINS, PENGUINS_CSV, value_of

import mlflowlang as mlw

BIRDS = pl.read_csv(PENGUINS_CSV, null_values="NA")
GUESS = PENGUINS + 'cbr guess { data = penguins, target = "species", ignore = ["year"] }\n'


def cloud(count, seed=0):
    points = np.random.default_rng(seed).random((count, 2))
    return {"a": points[:, 0], "b": points[:, 1], "y": np.where(points.sum(1) > 1, "far", "near")}


def plane(options):
    return f"""dataset cases {{}}
        cbr base {{
          data = cases, target = "y", similarity {{ a = linear(1), b = linear(1) }}, {options}
        }}
        """


def test_leave_one_out_is_what_scikit_learn_gives_one_row_at_a_time():
    from sklearn.model_selection import LeaveOneOut, cross_val_predict
    from sklearn.neighbors import KNeighborsRegressor

    cases = cloud(60) | {"y": np.random.default_rng(1).random(60)}
    source = plane("") + 'evaluate held { learner = base, folds = "all" }'
    found = mlw.run_source(source, data={"cases": cases})["held"].predictions["prediction"]
    peer = KNeighborsRegressor(5, weights=lambda distances: 1 - distances / 2, p=1)
    points = np.column_stack([cases["a"], cases["b"]])
    assert found.to_numpy() == pytest.approx(
        cross_val_predict(peer, points, cases["y"], cv=LeaveOneOut())
    )


def test_probabilities_are_shares_of_the_vote():
    cases = {"a": [0, 0.5, 1], "b": [0, 0.5, 0.5], "y": ["p", "q", "q"]}
    reasoner = mlw.run_source(plane(""), data={"cases": cases})["base"]
    assert reasoner.probabilities({"a": [0], "b": [0]})[0] == pytest.approx([1 / 1.75, 0.75 / 1.75])


@pytest.mark.parametrize("maintain", ["none", '"edit"', '"condense"'])
@pytest.mark.parametrize("folds", ["5", '"all"'])
def test_shuffled_labels_score_about_the_baseline(maintain, folds):
    cases = cloud(60) | {"y": np.random.default_rng(5).permutation(["p", "q"] * 30)}
    score = f"evaluate(learner = base, folds = {folds}).accuracy"
    options = f"maintain = {maintain}, retrieve {{ k = 1 }}"
    assert value_of(score, plane(options), data={"cases": cases}) < 0.68


def test_edit_removes_the_cases_that_their_neighbours_outvote():
    from sklearn.neighbors import NearestNeighbors

    cases = cloud(200)
    cases["y"][::17] = "near"
    run = mlw.run_source(plane('maintain = "edit", retrieve { k = 3 }'), data={"cases": cases})
    points = np.column_stack([cases["a"], cases["b"]])
    neighbours = NearestNeighbors(n_neighbors=3, p=1).fit(points).kneighbors()[1]
    agree = (cases["y"][neighbours] == cases["y"][:, None]).sum(axis=1) >= 2
    assert run["base"].cases()["case"].to_list() == np.flatnonzero(agree).tolist()
    assert run["base"].removed == (~agree).sum() > 0


def test_condense_keeps_few_cases_that_still_get_all_right():
    cases = cloud(1000)
    run = mlw.run_source(plane('maintain = "condense", retrieve { k = 1 }'), data={"cases": cases})
    assert run["base"].size < 150
    assert run["base"].predict(cases).tolist() == cases["y"].tolist()


def test_it_is_compared_and_predicts_from_some_of_its_columns():
    run = mlw.run_source(
        GUESS + 'tree rules { data = penguins, target = "species" }\n'
        "compare both { learners = [guess, rules], folds = 5 }"
    )
    assert dict(run["both"].scores.select("learner", "score").rows())["guess"] > 0.96
    assert run["guess"].predict([{"flipper_length_mm": 228}]).tolist() == ["Gentoo"]


def test_a_saved_model_has_its_formulas_measures_and_learned_cases_but_no_ignored_column(folder):
    source = """
        let rate = 2
        dataset cases { derive { double = row.a * 2 } }
        cbr base {
          data = cases, target = "y", ignore = ["owner"]
          similarity { double = gaussian(), note = text(), size = ordinal(["S", "M", "L"]) }
          retrieve { k = 2, where = case.a <= query.a + 1 }
          reuse { adapt { y = case.y + rate * (query.a - case.a) } }
          revise { require = [solution.y > 3], repair { y = solution.y + 1 } }
          retain { store = "cases.db" }
        }"""
    cases = {"a": [1, 2, 5], "note": ["red door", "red roof", "old roof"], "y": [1.5, 2.5, 9.5]}
    data = {"cases": cases | {"size": ["S", "M", "L"], "owner": ["secret"] * 3}}
    learned = {"a": 3, "note": "new roof", "y": 7.5, "owner": "secret"}
    mlw.run_source(source, data=data)["base"].retain(learned)
    live = mlw.run_source(source, data=data, out="out")["base"]
    queries = [{"a": 3, "note": "new roof"}, {"a": 1.5, "size": "M"}]
    saved = mlw.load("out/base.mlwm")
    assert saved.solve(queries, retain=False).equals(live.solve(queries, retain=False))
    assert saved.predict(queries).tolist() == live.predict(queries).tolist()
    assert saved.retrieve(queries)["case"][0] == -1
    assert saved.store is None
    assert b"secret" not in (folder / "out/base.mlwm").read_bytes()


def test_a_cached_reasoner_answers_as_a_new_one(folder):
    source = GUESS + 'cbr few { data = penguins, target = "species", maintain = "condense" }'
    first, second = (mlw.run_source(source, cache=folder / "cache") for _ in range(2))
    assert all(section.outcome.cached for section in second.sections if section.type == "cbr")
    assert second["few"].retrieve(BIRDS).equals(first["few"].retrieve(BIRDS))


def test_a_search_may_try_all_weights_zero():
    variant = "guess(similarity = { island = equal(weight = 0) })"
    assert value_of(f"evaluate(learner = {variant}).accuracy", GUESS) == 0


HOMES = """dataset homes {
  columns { year = [2000, 2010, 2020], owner = ["Ann", "Bo", "Cy"], price = [1.5, 2, 3] }
  derive { age = 2024 - row.year }
}
"""


def test_a_saved_model_keeps_an_ignored_column_optional_and_private(folder):
    where = 'is_missing(query.owner) or query.owner != "Ann"'
    options = f'data = homes, target = "price", ignore = ["owner"], retrieve {{ where = {where} }}'
    live = mlw.run_source(f"{HOMES}cbr base {{ {options} }}", out=folder / "out")["base"]
    saved = mlw.load(folder / "out" / "base.mlwm")
    assert saved.solve({"year": 2011}).equals(live.solve({"year": 2011}))
    assert saved.cases()["owner"].count() == 0


def test_a_dialogue_derives_what_follows_from_its_answers():
    base = mlw.run_source(HOMES + 'cbr base { data = homes, target = "price" }')["base"]
    dialogue = base.dialogue({"year": 2015})
    assert dialogue.answers == {"year": 2015, "age": 9}
    dialogue.answer(2020, "year")
    assert dialogue.answers["age"] == 4
