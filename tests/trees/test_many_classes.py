"""Each node tallies every class, so a tree of many classes is bounded before it fills memory."""

import tracemalloc

import numpy as np
import pytest
from support import error_of

import mlflowlang as mlw


def source(options):
    block = f'tree t {{ data = d, target = "y", {options} }}'
    return f"dataset d {{}}\n{block}\nlet shown = [t.rules, t.importance]"


def table(classes):
    y = np.arange(3 * classes) % classes
    return {"d": {"a": y + np.random.default_rng(0).normal(size=len(y)), "y": [f"c{n}" for n in y]}}


@pytest.mark.parametrize("method", ["c45", "cart"])
def test_thousands_of_classes_are_refused_unless_the_tree_is_small(method):
    message = error_of(source(f'method = "{method}", min_leaf = 1'), data=table(5000))
    assert "has 5,000 classes, for which a tree may have 6,400 nodes" in message
    small = mlw.run_source(source(f'method = "{method}", max_depth = 4'), data=table(5000))
    assert small["t"].depth == 4


@pytest.mark.parametrize("method", ["c45", "cart"])
def test_the_memory_limit_is_never_passed(method):
    text, outcomes = source(f'method = "{method}"'), []
    mlw.run_source(text, data=table(10))
    for limit in (20e6, 45e6, 65e6, 90e6, 150e6):
        tracemalloc.start()
        try:
            outcomes.append(mlw.run_source(text, data=table(800), max_memory=int(limit)).ok)
        except mlw.WorkflowError as error:
            outcomes.append("of memory" not in str(error))
        finally:
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        assert peak < limit
    assert (outcomes[0], outcomes[-1]) == (False, True)
