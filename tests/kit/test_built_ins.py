"""The conformance kit on everything that the registry has, so a new built-in cannot miss it."""

import pytest

import mlflowlang as mlw
from mlflowlang.testing import check_learner, check_measure, check_operator

REGISTRY = mlw.current_context().registry
GENETIC = (mlw.Gene, mlw.Selection, mlw.Crossover, mlw.Mutation, mlw.Improvement, mlw.Migration)
TREE = 'tree(data = sample, target = "y", max_depth = 2)'
BAYES = 'naive_bayes(data = sample, target = "y")'
NEIGHBOURS = 'cbr(data = sample, target = "y")'
OPTIONS = {
    "tree": ["", 'method = "id3"', 'method = "cart"', "window = 10"],
    "boost": [f"learner = {inner}, rounds = 4" for inner in (TREE, BAYES, NEIGHBOURS)],
    "self_training": [
        f"learner = {inner}, confidence = 0.6"
        for inner in (TREE, BAYES, NEIGHBOURS, f"boost(learner = {TREE}, rounds = 2)")
    ],
    "blend": [f"learners = [{TREE}, {BAYES}, {NEIGHBOURS}]"],
    "decide": [f"learner = {BAYES}, min_confidence = 0.6"],
    "ebl": ['theory { big = row.size > 0, y = big or not row.boxed or row.colour == "red" }'],
}
"""What a type needs, or what sends it down another path. Any other runs with its defaults."""
CALLS = {
    "bits": ["bits(5)", "bits([2, 3])"],
    "integer": ["integer(-2, 7)", "integer([0, 5], [1, 5])"],
    "real": ["real(0, 1, size = [2, 2])", "real(-1, 1, bits = 6, gray = true)"],
    "choice": ['choice(["a", "b"], size = 3)'],
    "permutation": ["permutation(1)", "permutation(6)", "permutation([1, 1, 2])"],
    "partition": ["partition(5, into = 3)"],
    "subset": ["subset(5, size = 2)", "subset(5, size = [0, 3])"],
    "two_opt": ["two_opt(distances(range(8), range(8) ^ 2 % 5))"],
    "threshold": ["threshold(1)"],
    "linear": ["linear()", 'linear(range = 3, prefer = "less")'],
    "ordinal": ['ordinal(["a", "red", "only"])', "ordinal([0, 1, 2, 7])"],
    "cyclic": ['cyclic(["a", "red", "only"])'],
    "table": ['table([["a", "red", 0.4]])'],
    "taxonomy": ['taxonomy({ red = ["dark red", "a"], other = ["only"] })'],
}


def built_in(kind):
    return [name for name in REGISTRY.names(kind) if REGISTRY.owner(kind, name).built_in]


def calls(kinds):
    return [call for kind in kinds for name in built_in(kind) for call in CALLS.get(name, [name])]


LEARNERS = [n for n in built_in("block") if issubclass(REGISTRY.find("block", n), mlw.Trainable)]
LEARNERS.remove("model")  # It comes trained, and the kit is about training.


@pytest.mark.parametrize(
    ("name", "options"), [(name, text) for name in LEARNERS for text in OPTIONS.get(name, [""])]
)
def test_learner(name, options):
    assert check_learner(name, options)


@pytest.mark.parametrize("call", calls(contract.kind for contract in GENETIC))
def test_genetic_operator(call):
    check_operator(call)


@pytest.mark.parametrize("call", calls(["measure"]))
def test_measure(call):
    check_measure(call)
