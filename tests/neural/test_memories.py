import itertools

import numpy as np
import polars as pl
import pytest
from support import error_of

import mlflowlang as mlw

RULES = ["hebb", "storkey", "pseudoinverse"]


def random_patterns(count, cells, seed=0):
    return np.random.default_rng(seed).choice([-1, 1], (count, cells))


def memory_of(block, stored, options=""):
    return block("hopfield", pl.DataFrame(stored, orient="row"), options, target=None)


@pytest.mark.parametrize("rule", RULES)
def test_energy_never_rises_in_any_asynchronous_update(rule, block):
    from mlw_neural.memories.kernels import settle

    memory = memory_of(block, random_patterns(9, 24), f'rule = "{rule}", noise = 0.4')
    weights, falls = np.array(memory.weights), 0
    assert (weights == weights.T).all()
    assert not weights.diagonal().any()
    for state in random_patterns(20, 24, seed=1).astype(float):
        fields = weights @ state
        for cell in np.tile(np.arange(24), 4):
            before = -state @ weights @ state / 2
            changed = settle(weights, fields, state, np.array([cell]), 1e-9, False, 1)
            after = -state @ weights @ state / 2
            assert after < before if changed else after == before
            falls += changed
    assert falls > 50
    assert memory.history.select(pl.col("energy").diff().over("row").max()).item() <= 1e-12


def test_the_rules_match_their_definitions(block):
    stored, storkey = random_patterns(3, 7), np.zeros((7, 7))
    for x in stored:
        old = storkey.copy()
        for i, j in itertools.permutations(range(7), 2):
            h_ij, h_ji = (
                sum(old[a, k] * x[k] for k in range(7) if k not in (i, j)) for a in (i, j)
            )
            storkey[i, j] += (x[i] * x[j] - x[i] * h_ji - h_ij * x[j]) / 7
    projection = stored.T @ np.linalg.inv(stored @ stored.T) @ stored
    for rule, weights in zip(RULES, [stored.T @ stored / 7, storkey, projection], strict=True):
        found = memory_of(block, stored, f'rule = "{rule}"').weights
        assert found == pytest.approx(weights * (1 - np.eye(7)))


@pytest.mark.parametrize("update", ["async", "sync"])
@pytest.mark.parametrize("off", [0, -1, False])
def test_noise_and_gaps_are_repaired_and_a_spurious_state_is_flagged(off, update, block):
    def written(patterns):
        on = True if off is False else 1
        return [[{1: on, -1: off, 0: None}[cell] for cell in row] for row in patterns]

    stored = random_patterns(3, 60)
    probes = np.vstack([stored, -stored[0], np.sign(stored.sum(axis=0))])
    probes[0, :6] *= -1
    probes[1, :30] = 0
    memory = memory_of(block, written(stored), f'update = "{update}"')
    found = memory.predictions(pl.DataFrame(written(probes), orient="row"))
    assert found["prediction"].to_list() == [0, 1, 2, None, None]
    assert found["status"].to_list() == ["stored"] * 3 + ["spurious"] * 2
    assert found["recalled"].to_list()[:3] == written(stored)


def test_a_synchronous_cycle_ends_and_is_flagged(block):
    memory = block("hopfield", {"a": [1], "b": [-1]}, 'update = "sync"', target=None)
    found = memory.predictions({"a": [1], "b": [1]})
    assert found["prediction", "status"].rows() == [(None, "oscillating")]


@pytest.mark.parametrize(("rule", "count"), [*itertools.product(RULES, [19, 3000])])
def test_too_many_patterns_are_named(rule, count, said):
    stored = pl.DataFrame(random_patterns(count, 16))
    message = said("hopfield", stored, f'rule = "{rule}"', target=None)
    assert "more patterns than the memory can hold" in message


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ([1, 2], 'must be binary: column "c" has 2 in row 1'),
        ([0.5, 1], 'column "c" has 0.5 in row 0'),
        ([1, -1], 'mix 0 with -1: column "c" has -1'),
        ([1, None], "cannot have a gap"),
        (["x", "y"], 'column "c" holds text'),
    ],
)
@pytest.mark.parametrize("kind", ["hopfield", "bam"])
def test_patterns_must_be_binary(kind, column, words, said):
    assert words in said(kind, {"a": [0, 1], "b": [1, 0], "c": column, "y": [0, 1]})


def test_a_probe_must_use_the_values_of_the_patterns(block):
    memory = block("hopfield", {"a": [1], "b": [-1]}, target=None)
    with pytest.raises(mlw.WorkflowError, match="must be -1 or 1"):
        memory.predict({"a": [1], "b": [0]})


def test_search_finds_the_least_energy_of_any_square_matrix():
    rng = np.random.default_rng(0)
    weights, bias = rng.normal(size=(9, 9)), rng.normal(size=9)
    source = f"hopfield_search s {{ weights = {weights.tolist()}, bias = {bias.tolist()} }}"
    found = mlw.run_source(source)["s"]
    states = np.array(list(itertools.product([-1, 1], repeat=9)))
    energies = -(states @ weights * states).sum(axis=1) / 2 - states @ bias
    assert found.energy == pytest.approx(energies.min())
    assert found.state.tolist() == states[energies.argmin()].tolist()


@pytest.mark.parametrize(
    "options",
    ["[[0, 1]]", "[[0, 1], [1]]", "[1, 2]", "[]", '[["a"]]', "[[none]]", "[[0]], bias = [1, 2]"],
)
def test_search_refuses_the_wrong_shape(options):
    message = error_of(f"hopfield_search s {{ weights = {options} }}")
    assert "expected" in message or "missing" in message


def test_bam_recalls_both_sides_from_a_noisy_one(block):
    left, right = random_patterns(3, 40), np.array([[1, 1, -1, -1], [1, -1, 1, -1], [-1, 1, 1, -1]])
    data = pl.DataFrame(left).hstack(pl.DataFrame(right, list("pqrs")))
    memory = block("bam", data, target='["p", "q", "r", "s"]')
    assert memory.stable == 3
    assert (memory.weights == left.T @ right).all()
    noisy = pl.DataFrame(left * np.where(np.arange(40) < 4, -1, 1))
    assert memory.predict(noisy).tolist() == right.tolist()
    assert memory.predictions(noisy)["recalled"].to_list() == left.tolist()


def test_bam_names_contradictory_pairs(said):
    assert "2 rows contradict" in said("bam", {"a": [1, 1, 0], "b": [0, 0, 1], "y": [0, 1, 1]})
