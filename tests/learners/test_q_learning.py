import signal

import numpy as np
import pytest
from support import error_of

COLUMNS = ("state", "action", "next", "reward", "probability")


def table(*rows):
    return [dict(zip(COLUMNS, row, strict=False)) for row in rows]


def block(options=""):
    return f"q_learning it {{ transitions = d, {options} }}"


def random_world(seed):
    """Six states and an end, with each action's outcomes scattered through the table."""
    rng = np.random.default_rng(seed)
    chances, rewards = rng.dirichlet(np.ones(7), (6, 3)), rng.normal(size=(6, 3, 7))
    places = rng.permutation(list(np.ndindex(6, 3, 7))).tolist()
    rows = [(s, f"a{a}", n, rewards[s, a, n], chances[s, a, n]) for s, a, n in places]
    return table(*rows), chances, rewards


@pytest.mark.parametrize("seed", [0, 1])
def test_it_finds_the_values_of_value_iteration(seed, learn):
    rows, chances, rewards = random_world(seed)
    best = np.zeros(7)
    for _ in range(200):
        values = (chances * (rewards + 0.8 * best)).sum(axis=2)
        best[:6] = values.max(axis=1)
    found = learn(block("discount = 0.8, episodes = 100_000, explore = 0.5"), rows)
    for state, action, value, _ in found.values.rows():
        assert value == pytest.approx(values[state, int(action[1])], abs=0.15)
    assert found.policy["state"].to_list() == list(dict.fromkeys(row["state"] for row in rows))
    for state, action, _ in found.policy.rows():
        assert values[state, int(action[1])] > best[state] - 0.1


def test_each_step_is_the_textbooks(learn):
    rows = table(("a", "go", "b", 0), ("b", "go", "end", 10))
    found = learn(block("rate = 0.5, discount = 0.9, episodes = 2"), rows)
    assert found.policy["value"].to_list() == [0.5 * 0.9 * 5, 7.5]
    assert found.history.rows() == [(1, 10, 2), (2, 10, 2)]


def test_ties_are_broken_at_random(learn):
    found = learn(block("explore = 0"), table(*[("a", action, "end", 0) for action in "xyz"]))
    assert found.values["visits"].min() > 270


def test_numbered_states_may_lead_to_named_ones_and_some_are_never_reached(learn):
    rows = table((1, "go", "2", 0), (2, "go", "goal", 1), (3, "go", "goal", 1))
    policy = learn(block("start = 1"), rows).policy
    assert policy.rows() == [(1, "go", pytest.approx(0.9)), (2, "go", 1), (3, None, None)]
    assert learn(block("start = [1, 3]"), rows).policy["action"].null_count() == 0


def test_steps_cuts_a_task_without_an_end(learn):
    found = learn(block("steps = 20, discount = 0.5"), table(("a", "stay", "a", 1)))
    assert found.policy["value"][0] == pytest.approx(2)
    assert set(found.history["steps"]) == {20}


def test_a_resumed_run_is_the_unbroken_one(learn, folder):
    rows, events = random_world(0)[0], []

    def interrupt(event):
        if event.name == "q.episodes" and event.episode == 500:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        learn(block(), rows, out="out", on_event=interrupt)
    resumed = learn(block(), rows, out="out", resume=True, on_event=events.append)
    assert resumed.values.equals(learn(block(), rows).values)
    assert next(event.episode for event in events if event.name == "q.episodes") == 505


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([("a", "x", "b", 0), ("a", "y", "end", 0), ("b", "x", "b", 0)], "", '"b" never ends'),
        ([("a", "x", "a", 0, 1), ("a", "x", "end", 0, 0)], "", '"a" never ends'),
        ([("a", "x", "a", 1), ("a", "y", "end", 0)], "explore = 0", "has not ended after"),
        ([("a", "x", "b", 0, 0.5), ("a", "x", "c", 0, 0.2)], "", "add up to 0.7, not 1"),
        ([("a", "x", "b", 0, 2), ("a", "x", "c", 0, -1)], "", "negative probability"),
        ([("home", "x", "b", 0)], 'start = "hom"', 'did you mean "home"'),
        ([("a", "x", "b", 0)], 'start = "b"', "no action to start with"),
        ([("a", "x", "b", 0), ("b", "x", None, 0)], "", 'row 2 of dataset `d` has no "next"'),
        ([("a", "x", "b", "much")], "", "must hold finite numbers"),
        ([("a", "x", "b")], "", 'no column "reward"'),
        ([("a", "x", "b", 0)], "episodes = 1e13", "would need"),
    ],
)
def test_refusals(rows, options, message):
    assert message in error_of(f"dataset d {{}}\n{block(options)}", data={"d": table(*rows)})
