from pathlib import Path

import numpy as np
import pytest
from support import error_of

import mlflowlang as mlw
from mlflowlang.api import Keywords
from mlflowlang.estimators import Classifier

ODD = [object(), b"x", 1.5, -1, 10**400, float("nan"), "x\0", "1GB", [1], [None], {1: 2}, {"a": 3}]


@pytest.mark.parametrize("name", sorted(Keywords.__optional_keys__ - {"scheduler"}))
def test_an_odd_argument_works_or_is_refused_by_name(name, folder):
    unnamed = []
    for value in ODD:
        try:
            mlw.run_source("param a = 1", **{"out": "out", name: value})
        except mlw.WorkflowError:
            pass
        except (TypeError, ValueError) as error:
            unnamed += [] if f"`{name}" in str(error) else [(value, error)]
    assert unnamed == []


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: mlw.run(None), "`path` must be a path"),
        (lambda: mlw.check(3), "`path` must be a path"),
        (lambda: mlw.load(b"m.mlwm"), "`path` must be a path"),
        (lambda: mlw.load("m.mlwm", functions=[len]), "`functions` must be a dict"),
        (lambda: mlw.run_source(Path("f.mlw")), "`text` must be the workflow itself"),
        (lambda: mlw.check_source("", base=1), "`base` must be a path"),
        (lambda: mlw.run_source("", explain="no"), "`explain` must be True or False"),
        (lambda: mlw.run_source("", seed="1"), "`seed` must be an int"),
        (lambda: mlw.run_source("", scheduler=8786), "`scheduler` must be a str"),
        (lambda: mlw.run_source("", on_event=[]), "`on_event` must be a function"),
        (lambda: mlw.run_source("", param={}), "did you mean `params`"),
        (lambda: mlw.run_source("let a = 1")[0], "a name"),
        (lambda: Classifier("", params=[1]).fit([[1], [2]], [0, 1]), "`params` must be a dict"),
        (lambda: Classifier(None).fit([[1], [2]], [0, 1]), "`workflow` must be a path"),
    ],
)
def test_the_wrong_type_is_named(call, words):
    with pytest.raises(TypeError, match=words):
        call()


@pytest.mark.parametrize("size", ["1MB", "1 mb", 10**6, 1e6, np.int64(10**6)])
def test_a_memory_limit_may_be_written_as_on_the_command_line(size):
    assert "the limit is 1 MB" in error_of("let a = range(10 ^ 7)", max_memory=size)


def test_a_numpy_seed_is_the_same_seed(folder):
    source = "ga g { genes { x = real(0, 1) }, maximize = x, generations = 1 }"
    given = mlw.run_source(source, seed=np.int64(3), out="out")
    assert given.to_dict() == mlw.run_source(source, seed=3).to_dict()
