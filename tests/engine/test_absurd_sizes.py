"""Every whole-number option of every block and operator, at sizes that nobody could mean."""

import pytest
from support import errors_of

import mlflowlang as mlw
from mlflowlang.checking.option_types import option_types
from mlflowlang.sdk.loading import load_registry

DATA = """
let bit = [0, 1, 0, 1, 0, 1]
dataset d { columns { a = bit, b = [0, 0, 1, 1, 0, 1], y = bit == 1 } }
dataset moves { columns { state = [1], action = ["go"], next = [2], reward = [1] } }
"""
LEARNS = 'data = d, target = "y"'
SEARCH = "maximize = 1, generations = 2"
NEEDS = {
    "dataset": "from = d",
    "split": "data = d",
    "evaluate": f"learner = tree({LEARNS}), folds = 2",
    "compare": f"learners = [tree({LEARNS}), naive_bayes({LEARNS})], folds = 2",
    "experiment": f"block = tree({LEARNS})",
    "boost": f"learner = tree({LEARNS})",
    "self_training": f"learner = tree({LEARNS})",
    "kmeans": "data = d, k = 2",
    "associations": 'data = d, basket = "a", item = "b"',
    "q_learning": "transitions = moves",
    "hopfield_search": "weights = [[0, 1], [1, 0]]",
    "ga": f"genes = {{ x = bits(4) }}, {SEARCH}",
    "integer": "low = 0, high = 5",
    "real": "low = 0, high = 1",
    "choice": "values = [1]",
    "two_opt": "matrix = eye3",
}
IN_A_GA = {
    "gene": "genes = { x = CALL }",
    "selection": "genes = { x = bits(4) }, select = CALL",
    "crossover": "genes = { x = bits(4) }, crossover = CALL",
    "mutation": "genes = { x = bits(4) }, mutate = CALL",
    "improvement": "genes = { x = permutation(3) }, improve = CALL",
    "migration": "genes = { x = bits(4) }, islands = 2, migrate = CALL",
}


def whole_options(options):
    for key, shape in option_types(options).items():
        if shape.whole and not shape.real and key != "seed":
            yield key, "SIZE"
        if shape.items and shape.items.whole and not shape.items.real:
            yield key, "[SIZE, SIZE]"
        for inner, value in whole_options(shape.options) if shape.options else []:
            yield key, f"{{ {inner} = {value} }}"


def workflows():
    for (kind, name), (claim, *_) in load_registry().claims.items():
        if claim.plugin.built_in and (kind == "block" or kind in IN_A_GA):
            for key, value in whole_options(claim.item):
                needs = NEEDS.get(name, LEARNS if kind == "block" else "").split(", ")
                given = [entry for entry in needs if entry and not entry.startswith(f"{key} =")]
                options = ", ".join([*given, f"{key} = {value}"])
                block = f"{name} it {{ {options} }}"
                if kind != "block":
                    search = IN_A_GA[kind].replace("CALL", f"{name}({options})")
                    block = f"ga it {{ {search}, {SEARCH} }}"
                source = f"{DATA}let eye3 = [[1, 0, 0], [0, 1, 0], [0, 0, 1]]\n{block}"
                yield pytest.param(source, id=f"{name}.{key}")


@pytest.mark.parametrize("source", list(workflows()))
def test_a_size_past_64_bits_is_refused_at_its_option(source):
    for size in ("1e308", "-1e308", "9" * 19):
        found = mlw.check_source(source.replace("SIZE", size))
        errors = [error for error in found if "is too " in error.message]
        assert errors[0].excerpt[errors[0].column - 1 :].startswith(size)


@pytest.mark.parametrize("source", list(workflows()))
def test_a_huge_size_is_refused_plainly_or_works(source):
    """Work that is merely long is asked to stop."""
    for size in ("1e18", "3e9"):
        given = {"max_memory": 10**8, "on_event": lambda event: mlw.STOP}
        for error in errors_of(source.replace("SIZE", size), **given):
            assert not any(words in error.message for words in ("raised", "ran out of memory"))
