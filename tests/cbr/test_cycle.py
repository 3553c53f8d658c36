"""Reuse, revise and retain, with their events and explanations."""

import signal

import numpy as np
import polars as pl
import pytest

import mlflowlang as mlw

CASES = {"x": [0.0, 2.0, 4.0], "price": [10.5, 20.5, 40.5], "kind": ["low", "high", "high"]}


def run_with(options, queries, target='"price"', cases=CASES, **keywords):
    source = f"""
        dataset cases {{}}
        dataset asked {{}}
        cbr base {{ data = cases, target = {target}, similarity {{ x = linear(10) }}, {options} }}
        solve out {{ reasoner = base, queries = asked }}"""
    return mlw.run_source(source, data={"cases": cases, "asked": queries}, **keywords)


def answer(options, query, **keywords):
    return run_with(options, [query], **keywords)["out"].row(0, named=True)


def test_solutions_are_combined_by_weighted_mean_and_vote():
    found = answer("", {"x": 0}, target='["price", "kind"]')
    assert found["price"] == pytest.approx((10.5 + 0.8 * 20.5 + 0.6 * 40.5) / 2.4)
    assert (found["kind"], found["status"], found["retained"]) == ("high", "proposed", False)
    assert answer('reuse { combine = "best" }', {"x": 0}, target='"kind"')["kind"] == "low"
    assert answer("costs { low = 2 }", {"x": 0}, target='"kind"')["kind"] == "low"


def test_each_case_is_adapted_before_they_are_combined():
    found = answer("reuse { adapt { price = case.price + 5 * (query.x - case.x) } }", {"x": 2})
    assert found["price"] == pytest.approx((0.8 * 20.5 + 20.5 + 0.8 * 30.5) / 2.6)


def test_a_case_that_cannot_be_adapted_is_left_out():
    options = "reuse { adapt { price = case.price * query.n / case.n } }"
    run = run_with(options, {"x": [0, 0], "n": [4, None]}, cases=CASES | {"n": [None, 2, None]})
    assert run["out"].select("price", "status").rows() == [(41.0, "proposed"), (None, "rejected")]
    assert "`adapt` gives no solution for 1 query" in run.diagnostics[-1].message


def test_at_least_is_inclusive_and_the_best_similarity_is_still_told():
    out = run_with("retrieve { at_least = 0.3 }", {"x": [11, 11.5, 99]})["out"]
    assert out["cases"].to_list() == [[2], [], []]
    assert out["similarity"].to_list() == pytest.approx([0.3, 0.25, 0])
    assert out["status"].to_list() == ["proposed", "no_match", "no_match"]
    assert out["price"].to_list() == [40.5, None, None]


@pytest.mark.parametrize(
    ("low", "high", "status", "price"),
    [
        (0, 99, "confirmed", 10.5),
        (12, 13, "repaired", 12.5),
        (20, 21, "repaired", 20.5),  # The second case alone,
        (42, 43, "repaired", 42.5),  # and the third, repaired.
        (13, 14, "rejected", None),
    ],
)
def test_revise_repairs_then_tries_each_case_alone(low, high, status, price):
    options = """reuse { combine = "best" }
        revise {
          require = [solution.price >= query.low, solution.price <= query.high]
          repair { price = solution.price + 1 }, attempts = 2
        }"""
    found = answer(options, {"x": 0, "low": low, "high": high})
    assert (found["status"], found["price"]) == (status, price)


def test_a_repair_may_give_a_class_that_no_case_has():
    options = 'revise { require = [solution.kind == "new"], repair { kind = "new" } }'
    run = run_with(options, {"x": [1]}, target='"kind"')
    assert run["out"]["kind"].to_list() == run["base"].predict({"x": [1]}).tolist() == ["new"]


LEARNING = """retrieve { k = 2 }
    reuse { adapt { price = case.price + query.x - case.x } }
    revise { require = [solution.price < 44] }
    retain { merge_above = 0.99 }"""


def test_a_batch_learns_as_if_its_queries_came_one_by_one():
    rng = np.random.default_rng(0)
    new = rng.integers(-300, 120, 90) / 10
    queries = {"x": np.concatenate([new[:60], np.tile(new[:5], 8), new[60:], new[60:70]])}
    run = run_with(LEARNING, queries)
    singly = pl.concat(run["base"].solve({"x": [x]}) for x in queries["x"])
    assert run["out"].equals(singly)
    assert {"confirmed", "no_match"} <= set(singly["status"])
    assert 20 < singly["retained"].sum() == len(run["base"].cases(learned=True))


def test_a_duplicate_is_not_retained_twice_and_a_contradiction_is_flagged():
    reasoner = run_with("", {"x": [0]})["base"]
    offered = {"x": [7, 7.1, 7.1, 2, 7.3], "price": [1, 1 + 1e-10, 2, 20.5, 1]}
    assert reasoner.retain(offered).rows() == [
        (-1, True, False),
        (-1, False, False),
        (-2, True, True),
        (-3, True, False),  # A row agrees, but its neighbours would move the mean.
        (-4, True, True),
    ]
    assert reasoner.conflicts().select("case", "other_case").rows() == [(-2, -1), (-4, -2)]
    reasoner.forget(-2)
    assert reasoner.conflicts().is_empty()


def test_a_twin_is_found_behind_many_rivals():
    cases = {"x": [1.0] * 100, "price": np.arange(100) + 0.5}
    reasoner = run_with("", {"x": [0]}, cases=cases)["base"]
    # The row that agrees is outvoted, so the first offer is kept, and the second repeats that.
    assert reasoner.retain({"x": 1, "price": 99.5}).rows() == [(-1, True, True)]
    assert reasoner.retain({"x": 1, "price": 99.5}).rows() == [(99, False, False)]


def test_untested_solutions_are_not_learned_and_predicting_learns_nothing():
    assert not run_with("retain {}", {"x": [1, 1]})["out"]["retained"].any()
    reasoner = run_with(LEARNING, {"x": [0]})["base"]
    reasoner.predict({"x": [1.0, 3.0]})
    reasoner.solve({"x": [1.0]}, retain=False)
    assert len(reasoner.cases()) == 3


def test_each_step_has_an_event():
    heard = []
    run_with(LEARNING, {"x": [1, 99]}, on_event=heard.append)
    events = [event.to_dict() for event in heard if event.name.startswith("cbr.")]
    first = {event.pop("name"): event for event in events if event["query"] == 0}
    assert list(first) == ["cbr.retrieved", "cbr.reused", "cbr.revised", "cbr.retained"]
    assert first["cbr.retrieved"]["cases"] == [0, 1]
    assert first["cbr.reused"]["solution"] == {"price": 15.5}
    assert first["cbr.revised"]["status"] == "confirmed"
    assert (first["cbr.retained"]["case"], first["cbr.retained"]["retained"]) == (-1, True)
    assert len(events) == 5


def test_shares_add_up_and_steps_show_the_solution_before_and_after():
    source = """dataset cases {}
        cbr base {
          data = cases, target = "price", retrieve { k = 1 }
          similarity { x = linear(10, weight = 3), kind = equal() }
          reuse { adapt { price = 2 * case.price } }
          revise { require = [solution.price > 22], repair { price = solution.price + 4 } }
        }"""
    told = mlw.run_source(source, data={"cases": CASES})["base"].explain({"x": -2, "kind": "low"})
    assert told.shares["attribute"].to_list() == ["x", "kind"]
    assert told.shares["share"].to_list() == pytest.approx([0.6, 0.25])
    assert told.answers["similarity"][0] == pytest.approx(0.85)
    assert told.steps.select("step", "before", "after").rows() == [
        ("retrieve", None, "price = 10.5"),
        ("reuse", "price = 10.5", "price = 21"),
        ("revise", None, "price = 21"),
        ("revise", "price = 21", "price = 25"),
    ]
    assert told.steps["what"][2] == "test: fails solution.price > 22"


def test_columns_of_the_same_name_are_all_kept():
    cases = {"x": [1], "status": ["open"]}
    found = answer("", {"x": 1, "similarity": "mine"}, target='"status"', cases=cases)
    assert (found["solution_status"], found["status"]) == ("open", "proposed")
    assert (found["input_similarity"], found["similarity"]) == ("mine", 1)


def test_workers_change_no_answer_and_a_stop_keeps_those_so_far():
    queries = {"x": np.random.default_rng(0).random(5000) * 20}
    options = "reuse { adapt { price = case.price + query.x } }"
    whole = run_with(options, queries)["out"]
    assert run_with(options, queries, jobs=2)["out"].equals(whole)
    stopped = run_with(options, queries, on_event=lambda e: e.name == "cbr.reused" and mlw.STOP)
    assert 0 < len(stopped["out"]) < len(whole)
    assert stopped["out"].equals(whole.head(len(stopped["out"])))


def test_an_interrupted_solve_resumes_to_the_same_answers(folder):
    queries, heard = {"x": np.random.default_rng(0).random(5000) * 20}, []

    def interrupt(event):
        if event.name == "cbr.retrieved" and event.query == 2500:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        run_with("", queries, out="out", on_event=interrupt)
    resumed = run_with("", queries, out="out", resume=True, on_event=heard.append)
    assert resumed["out"].equals(run_with("", queries)["out"])
    assert min(event.query for event in heard if event.name == "cbr.retrieved") > 2500


def test_a_python_test_of_a_solution_is_called_once():
    tested = []
    options = "revise { require = [works(query.n)] }, retain {}"
    queries = {"x": [1] * 40 + [8, 8], "n": range(42)}
    run_with(options, queries, functions={"works": lambda n: tested.append(n) or True})
    assert tested == list(range(42))
