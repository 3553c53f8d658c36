import datetime
import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import psutil
import pytest
from support import error_of

import mlflowlang as mlw
from mlflowlang.estimators import Classifier

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
ROWS = {
    "size": [float(n % 13) for n in range(40)],
    "colour": [["red", "green", "blue"][n % 3] for n in range(40)],
    "day": [datetime.date(2024, 1, 1 + n % 9) for n in range(40)],
    "y": ["ab"[n % 13 > 6] for n in range(40)],
}
PLUGIN = """
import numpy as np, mlflowlang as mlw
class FirstModel(mlw.Model):
    def predict(self, rows): return np.zeros(len(rows), int)
    def state(self): return {}
    @classmethod
    def restore(cls, state): return cls()
class First(mlw.Learner):
    model = FirstModel
    def fit(self, rows, weights, rng): return FirstModel()
@mlw.hookimpl
def mlw_register(registry):
    registry.block("first", First)
    registry.function("triple", lambda x: 3 * x)
"""
LEARNERS = ["tree", "naive_bayes", "mlp", "perceptron", "som", "cbr", "first"]
SOURCE = "\n".join(
    [
        "param step = 1\nlet shift = triple(step)\ndataset raw {}",
        "dataset d { from = raw",
        "  derive { centred = row.size - mean(raw.size), twice = double(row.size) + shift } }",
        *(f'{kind} {kind}_ {{ data = d, target = "y" }}' for kind in LEARNERS),
        "boost boost_ { learner = tree_, rounds = 2 }",
        "kmeans kmeans_ { data = d, k = 2 }",
    ]
)
NAMES = [f"{kind}_" for kind in [*LEARNERS, "boost", "kmeans"]]


def forked(function):
    """What a function gives in a forked child, which fails the test if it hangs."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(function()))
    child.start()
    sender.close()
    try:
        assert receiver.poll(240), "the child hangs"
        return receiver.recv()
    finally:
        child.kill()
        child.join()


def answers(model, data):
    chances = model.probabilities(data)
    return (
        model.predict(data).tolist(),
        None if chances is None else chances.tolist(),
        model.predictions(data).to_dicts(),
        model.classes,
    )


def test_every_model_answers_as_in_the_parent_however_it_came(folder):
    (folder / "first.py").write_text(PLUGIN)
    given = {"plugins": ["first.py"], "functions": {"double": lambda x: 2 * x}}
    run = mlw.run_source(SOURCE, data={"raw": ROWS}, out="out", **given)
    loaded = {name: mlw.load(f"out/{name}.mlwm", **given) for name in NAMES}
    frame = pl.DataFrame(ROWS)
    chunked = pl.concat([frame[:20], frame[20:]], rechunk=False)
    forms = [ROWS, frame.to_dicts(), chunked, pd.DataFrame(ROWS)]
    estimator = Classifier('dataset d {}\ntree t { data = d, target = "y" }')
    estimator.fit(features := frame.select("size").to_numpy(), ROWS["y"])

    def ask():
        late = {name: mlw.load(f"out/{name}.mlwm", **given) for name in NAMES}
        found = [answers(models[name], ROWS) for models in (run, loaded, late) for name in NAMES]
        with ThreadPoolExecutor(4) as pool:
            found += pool.map(lambda form: answers(late["tree_"], form), forms)
        return found, isinstance(late["tree_"], mlw.Fitted), estimator.predict(features).tolist()

    in_child = forked(ask)
    assert in_child == ask()
    assert in_child[0][0][0] == in_child[2] == ROWS["y"]


@pytest.fixture
def cases(folder):
    source = 'dataset d {}\ncbr c { data = d, target = "y" }\ntree t { data = d, target = "y" }'
    return mlw.run_source(source, data={"d": {"x": [1.0, 2, 8, 9], "y": [*"aabb"]}}, out="out")


def test_a_reasoner_learns_and_talks_and_a_grandchild_answers(cases):
    def work():
        reasoner = mlw.load("out/c.mlwm")
        before = forked(lambda: reasoner.predict({"x": [9]}).tolist())
        reasoner.retain([{"x": 50, "y": "c"}])
        dialogue = reasoner.dialogue()
        asked = dialogue.question.attribute
        dialogue.answer(1)
        with pytest.raises(mlw.WorkflowError, match='no column "x"'):
            cases["t"].predict({"z": [1]})
        with pytest.raises(mlw.WorkflowError, match=r"cannot be sent.*\n.*spawn"):
            cases["t"].predict(pl.LazyFrame({"x": [1]}))
        return before, len(reasoner.cases()), asked, dialogue.solution()

    assert forked(work) == (["b"], 5, "x", {"y": "a"})


def test_a_helper_that_dies_is_replaced_and_none_outlives_its_process(cases):
    def work():
        cases["t"].predict({"x": [1]})
        psutil.Process().children()[0].kill()
        with pytest.raises(mlw.WorkflowError, match="died"):
            cases["t"].predict({"x": [1]})
        return cases["t"].predict({"x": np.array([9])})[0], psutil.Process().children()[0].pid

    def is_running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    answer, helper = forked(work)
    assert answer == "b"
    deadline = time.monotonic() + 30
    while is_running(helper):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_what_cannot_work_fails_at_once_with_the_remedy():
    source = "dataset d { columns { x = [1, 2] } }\ndataset e { from = d }\nlet n = 1 + sum(e.x)"
    run = mlw.run_source(
        f"{source}\nga g {{ genes {{ b = bits(2) }}, maximize = sum(b) }}", only="n"
    )

    def work():
        with pytest.raises(mlw.WorkflowError) as unfinished:
            run["g"]
        (checked,) = mlw.check_source(source)
        return run["n"], [error_of(source), checked.hint, str(unfinished.value)]

    known, messages = forked(work)
    assert known == 4
    assert all('get_context("spawn")' in message for message in messages)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a fork is seen only after an import")
@pytest.mark.parametrize(
    ("parent", "printed"),
    [
        ("import polars; polars.DataFrame({'a': [2, 1]}).sort('a')", "forked after polars"),
        ("import polars", "[]"),
        ("from mlflowlang import check_source", "[]"),
    ],
)
def test_only_a_parent_that_used_polars_stops_a_child(parent, printed):
    script = f"""{parent}
import os
if not os.fork():
    import mlflowlang as mlw
    print(mlw.check_source('dataset d {{ columns {{ a = [2, 1] }}, sort_by = "a" }}'), flush=True)
    os._exit(0)
os.wait()"""
    assert printed in subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60)
